"""Writing a command's tables and report."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from rgfast.errors import InputError

if TYPE_CHECKING:
    import polars as pl

REPORT_FILE_NAME = "report.html"


def validate_output_paths(paths: Iterable[Path], overwrite: bool, input_path: Path | None) -> None:
    """Raise if a path is below a regular file, equals `input_path`, or exists and `overwrite` is false."""
    from rgfast.base import files

    paths = list(paths)
    if file_parents := [parent for path in paths for parent in path.parents if parent.is_file()]:
        raise InputError(f"{file_parents[0]} is a file, not a directory. Choose another --out.")
    if input_path is not None and input_path.resolve() in [path.resolve() for path in paths]:
        raise InputError(
            f"The output would overwrite the input file {input_path} itself. Choose another --out."
        )
    if not overwrite:
        files.ensure_paths_absent(paths, "Pass --overwrite to replace it.")


def write_outputs(output_directory: Path, tables: Mapping[str, pl.DataFrame], html: str) -> None:
    from rgfast.base import files

    for name, table in tables.items():
        files.write_csv(output_directory / f"{name}.csv", table)
    files.write_file(output_directory / REPORT_FILE_NAME, html)
    print(f"Wrote {', '.join(f'{name}.csv' for name in tables)} and {REPORT_FILE_NAME} in {output_directory}")
