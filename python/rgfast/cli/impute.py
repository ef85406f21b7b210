"""The command that imputes a file."""

from pathlib import Path

from rgfast.cli.imputation_options import ImputationOptions
from rgfast.cli.options import BooleanFlag
from rgfast.cli.output import REPORT_FILE_NAME, validate_output_paths


def impute_file(
    file: Path,
    /,
    *,
    out: Path,
    sheet: str | None = None,
    group: str | None = None,
    layout: str = "mice",
    overwrite: BooleanFlag = False,
    options: ImputationOptions | None = None,
) -> None:
    """Multiply impute a file's missing values, and write the completed data sets in stacked format.

    Args:
        file: A table with one row per examinee and one column per item.
        out: The output directory for imputations.csv and a convergence report, or a path ending in .csv.
        sheet: The worksheet, if the file is a workbook.
        group: The column whose groups are imputed separately. Defaults to a column named condition or group.
        layout: mice (.imp and .id, with the incomplete data as set 0) or sas (_Imputation_).
        overwrite: Replace existing files.
    """
    from rgfast.base import files
    from rgfast.base.validation import validate_choice
    from rgfast.missing import impute
    from rgfast.missing.imputation.export import LAYOUTS
    from rgfast.missing.imputation.report_data import compute_imputation_report_data
    from rgfast.tables.files import read_table

    validate_choice("--layout", layout, LAYOUTS)
    has_report = out.suffix.lower() != ".csv"
    paths = [out / "imputations.csv", out / REPORT_FILE_NAME] if has_report else [out]
    validate_output_paths(paths, overwrite, file)
    imputations = impute(
        read_table(file, sheet), group=group, **(options or ImputationOptions()).to_keyword_arguments()
    )
    report_data = compute_imputation_report_data(imputations) if has_report else None
    print(imputations)
    imputations.save(paths[0], layout, overwrite=True)
    if report_data is not None:
        from rgfast.reporting.missing.imputations import build_imputations_page

        files.write_file(out / REPORT_FILE_NAME, build_imputations_page(report_data).render_html())
    print(f"Wrote {' and '.join(map(str, paths))}")
