"""The command that builds a planned missingness design, or infers one from data."""

from pathlib import Path

from rgfast.cli.options import BooleanFlag, NumberList, RepeatedOption, parse_definitions, parse_numbers
from rgfast.cli.output import REPORT_FILE_NAME, validate_output_paths, write_outputs
from rgfast.errors import InputError


def build_design(
    kind: str = "custom",
    /,
    *,
    items: str | None = None,
    blocks: int | None = None,
    block: RepeatedOption = None,
    per_form: int | None = None,
    common: str | None = None,
    forms: str | None = None,
    persons: int = 1000,
    seed: int = 1,
    data: Path | None = None,
    sheet: str | None = None,
    form: str | None = None,
    missing: NumberList = None,
    out: Path | None = None,
    overwrite: BooleanFlag = False,
) -> None:
    """Build the forms of a planned missingness design, or infer the design from data.

    Args:
        kind: matrix, bib, three-form, six-form or custom.
        items: The number of items, or their comma-separated names.
        blocks: The number of blocks.
        block: NAME=ITEMS defines a block, such as A=i1:i10. May be repeated.
        per_form: The number of blocks on each form of a bib design.
        common: The common items at the start of every form: their number, or their names.
        forms: The forms of a custom design, such as AB,BC,CA.
        persons: The number of examinees, for the form assignment and the expected sample sizes.
        seed: The random seed of the form assignment.
        data: A response file to infer the design from, instead of building one.
        sheet: The worksheet, if --data is a workbook.
        form: The column of --data with each examinee's form.
        missing: The missing-value codes in --data.
        out: The output directory for the tables and the report. If omitted, the design is only printed.
        overwrite: Replace existing files.
    """
    from rgfast.missing import design, read_design
    from rgfast.tables.files import read_table

    if data is not None:
        if kind != "custom" or any((blocks, block, per_form, common, forms)):
            raise InputError(
                "--data infers the design, so it cannot be combined with a design kind, --blocks, --block, "
                "--per-form, --common or --forms."
            )
        missingness = read_design(
            read_table(data, sheet), form=form, items=items, missing=parse_numbers("--missing", missing)
        )
        form_design, tables = missingness.design, {"missingness": missingness.table}
        persons = len(missingness.forms)
    elif (items is None and block is None) or (blocks and block) or form or missing:
        raise InputError(
            "Give --items, and at most one of --blocks and --block; or read a design with --data."
        )
    else:
        form_design = design(
            kind,
            _parse_count_or_names(items),
            blocks=parse_definitions("--block", block) or blocks,
            per_form=per_form,
            common=_parse_count_or_names(common),
            forms=forms,
        )
        missingness, tables = None, {"assignment": form_design.assign(persons, seed)}
    print(missingness or form_design)
    if out is None:
        return
    from rgfast.reporting.missing.designs import build_design_page, build_missingness_page

    tables["forms"] = form_design.positions
    tables["coverage"] = form_design.coverage(persons)
    validate_output_paths(
        [out / REPORT_FILE_NAME, *(out / f"{name}.csv" for name in tables)], overwrite, data
    )
    page = (
        build_design_page(form_design, persons)
        if missingness is None
        else build_missingness_page(missingness)
    )
    write_outputs(out, tables, page.render_html())


def _parse_count_or_names(text: str | None) -> int | list[str] | None:
    if text is None:
        return None
    try:
        return int(text)
    except ValueError:
        return [name.strip() for name in text.split(",")]
