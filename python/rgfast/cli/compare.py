"""The command that compares long and short forms."""

from pathlib import Path

from rgfast.cli.imputation_options import ImputationOptions
from rgfast.cli.options import BooleanFlag, NumberList, RepeatedOption, parse_definitions, parse_numbers
from rgfast.cli.output import REPORT_FILE_NAME, validate_output_paths, write_outputs

_TABLE_NAMES = ("missingness", "means", "differences", "reliability", "dif", "filtering", "regression")


def run_comparison(
    file: Path,
    /,
    *,
    out: Path,
    sheet: str | None = None,
    group: str | None = None,
    reference: str | None = None,
    form: str | None = None,
    scale: RepeatedOption = None,
    reverse: RepeatedOption = None,
    scale_range: NumberList = None,
    effort: str | None = None,
    min_effort: str | None = None,
    reliability: str = "available-case",
    overwrite: BooleanFlag = False,
    options: ImputationOptions | None = None,
) -> None:
    """Compare long and short forms: means, reliability, DIF, motivation, and regression on effort.

    Args:
        file: A table with one row per examinee and one column per item.
        out: The output directory for the tables and the report.
        sheet: The worksheet, if the file is a workbook.
        group: The column with the two groups. Defaults to a column named condition or group.
        reference: The reference group. Defaults to the group with the long form.
        form: The column with each examinee's form. Defaults to a column named form, booklet or version.
        scale: NAME=ITEMS defines an additional scale, such as effort=effort1:effort5. May be repeated.
        reverse: The reverse-keyed items.
        scale_range: The minimum and maximum response to reverse-keyed items, such as 1,5. Defaults to the
            scale's observed range.
        effort: The scale to regress the total score on. Defaults to a scale named effort.
        min_effort: Also compare after excluding examinees below this effort score. Accepts several cutoffs.
        reliability: available-case alpha, or the biased averaged alpha with Feldt's test.
        overwrite: Replace existing files.
    """
    from rgfast.missing import compare_forms
    from rgfast.missing.comparison.report_data import compute_comparison_report_data
    from rgfast.tables.files import read_table

    validate_output_paths(
        [out / REPORT_FILE_NAME, *(out / f"{name}.csv" for name in _TABLE_NAMES)], overwrite, file
    )
    comparison = compare_forms(
        read_table(file, sheet),
        group,
        reference=reference,
        form=form,
        scales=parse_definitions("--scale", scale),
        reverse=reverse,
        scale_range=parse_numbers("--scale-range", scale_range, 2),
        effort=effort,
        min_effort=parse_numbers("--min-effort", min_effort),
        reliability=reliability,
        **(options or ImputationOptions()).to_keyword_arguments(),
    )
    report_data = compute_comparison_report_data(comparison)
    print(comparison)
    from rgfast.reporting.missing.comparisons import build_comparison_page

    write_outputs(out, comparison.tables, build_comparison_page(report_data).render_html())
    for name in _TABLE_NAMES:
        if name not in comparison.tables and (path := out / f"{name}.csv").exists():
            print(f"Note: {path} is not from this run.")
