"""Readers for the supported file formats. No other module reads users' data files."""

import csv
import io
import os
import re
import statistics
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from rgfast.base import files
from rgfast.base.forks import require_polars_threads
from rgfast.base.validation import suggest_name, validate_unique
from rgfast.errors import InputError, ResourceLimitError, RgfastError
from rgfast.tables.columns import (
    ITEM_PATTERNS,
    PERSON_PATTERNS,
    is_name_match,
    split_unit,
    validate_table_columns,
)
from rgfast.tables.matrix import to_polars_with_index

CategoricalSelector = Callable[[Sequence[str]], Sequence[int]]
"""Maps a text file's header to the indices of columns to store as categoricals, in 1/4 of the memory."""

MAX_FILE_BYTES = 4 * 2**30
NULL_STRINGS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "."]
# The number of leading rows used to detect the separator and the header.
_SNIFF_ROW_COUNT = 60
_READSTAT_FORMATS = {
    ".sav": "sav",
    ".zsav": "sav",
    ".por": "por",
    ".dta": "dta",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
}


def load_table(
    source: Any, sheet: str | None = None, select_categorical: CategoricalSelector | None = None
) -> pl.DataFrame:
    """Converts a file, a data frame or a mapping of columns to a Polars frame."""
    return (
        read_table(source, sheet, select_categorical)
        if isinstance(source, str | Path)
        else to_polars_with_index(source)
    )


def read_table(
    path: files.PathLike, sheet: str | None = None, select_categorical: CategoricalSelector | None = None
) -> pl.DataFrame:
    """Reads a delimited text, spreadsheet, Parquet, SPSS, Stata or SAS file.

    Cells of text files and spreadsheets are returned as strings, to preserve ids such as 007, with
    decimal commas converted to points. Title rows and empty rows are skipped.
    """
    path, suffix = Path(path), Path(path).suffix.lower()
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file fails on a name that is too long)
        raise InputError(f"Cannot read {path}: there is no such file.")
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ResourceLimitError(f"{path} has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}.")
    try:
        if suffix in (".parquet", ".pq"):
            table = pl.read_parquet(path, glob=False)
        elif suffix in _READSTAT_FORMATS:
            import pyreadstat

            table = getattr(pyreadstat, f"read_{_READSTAT_FORMATS[suffix]}")(
                str(path), output_format="polars"
            )[0]
        elif suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            table = _read_sheet(path, sheet)
        else:
            table = _read_delimited(path, select_categorical)
    except RgfastError, MemoryError:
        raise
    except Exception as error:  # Each library raises its own exception types for a corrupt file.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"Cannot read {path}: {cause}") from error
    if table.width:
        table = validate_table_columns(table).filter(pl.any_horizontal(pl.all().is_not_null()))
    if table.is_empty():
        raise InputError(f"{path} has no rows below its header.")
    return table


def _read_delimited(path: Path, select_categorical: CategoricalSelector | None) -> pl.DataFrame:
    require_polars_threads("Reading a file")
    text = files.read_text(path)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    separator, header, header_line_count, column_count = _detect_layout(path, text)
    # Stripping and decimal-comma conversion each scan every cell, so they run only if the text requires them.
    needs_stripping = any(character in text for character in ' \t\xa0"'.replace(separator, ""))
    may_have_decimal_commas = separator == ";" or ('"' if separator == "," else ",") in text
    scan = pl.scan_csv(
        text.encode(),
        has_header=False,
        separator=separator,
        skip_lines=header_line_count,
        schema={str(index): pl.String for index in range(column_count)},
        null_values=NULL_STRINGS,
        raise_if_empty=False,
        missing_columns="insert",
    )
    del text
    categorical_columns = pl.nth(select_categorical(header) if select_categorical else []).cast(
        pl.Categorical
    )
    try:
        cells = (
            (_strip_cells(scan) if needs_stripping else scan)
            .with_columns(categorical_columns)
            .collect(engine="streaming")
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"Cannot read {path}: a row has more cells than the header's "
            f"{len(header)}, or an unmatched quotation mark."
        ) from error
    table = _apply_header(path, cells, header)
    return (
        _convert_decimal_commas(path, table, "." if separator == ";" else "")
        if may_have_decimal_commas
        else table
    )


def _detect_layout(path: Path, text: str) -> tuple[str, Sequence[str], int, int]:
    """Returns the separator, the header, the line count up to the header's end, and the column count."""
    import clevercsv

    head_lines = text[: 2**22].split("\n", _SNIFF_ROW_COUNT)[:_SNIFF_ROW_COUNT]
    # Detect the dialect from the last 20 lines of `head_lines`, to exclude any title rows.
    sample = "\n".join([line for line in head_lines if line.strip()][-20:])
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"]) if sample else None
    separator = (dialect and dialect.delimiter) or ","
    reader = csv.reader(io.StringIO("\n".join(head_lines)), delimiter=separator, skipinitialspace=True)
    rows, end_line_numbers = (
        zip(*((row, reader.line_num) for row in islice(reader, _SNIFF_ROW_COUNT)), strict=True)
        if sample
        else ((), ())
    )
    body = [row for row in rows[1:] if row]
    if all(len(row) == len(rows[0]) + 1 for row in body) and any(row[-1] for row in body):
        rows = (["", *rows[0]], *rows[1:])  # R's write.table omits the header of the row-name column.
    header_index = _find_header_row(path, rows)
    return separator, rows[header_index], end_line_numbers[header_index], max(map(len, rows[header_index:]))


def _read_sheet(path: Path, sheet: str | None) -> pl.DataFrame:
    import fastexcel

    workbook = fastexcel.read_excel(path)
    if sheet is not None and sheet not in workbook.sheet_names:
        raise InputError(f"{path} has no sheet '{sheet}'. {suggest_name(sheet, workbook.sheet_names)}")
    sheets = [
        workbook.load_sheet(name, header_row=None, dtypes="string")
        for name in ([sheet] if sheet else workbook.sheet_names)
    ]
    tables = [worksheet for worksheet in sheets if worksheet.width > 1 and worksheet.height > 1] or sheets[:1]
    if len(tables) > 1:
        raise InputError(
            f"{path} has tables on sheets {', '.join(worksheet.name for worksheet in tables)}. "
            "Select one with sheet= (--sheet)."
        )
    cells = tables[0].to_polars().cast(pl.String)
    rows = [[cell or "" for cell in row] for row in cells.head(_SNIFF_ROW_COUNT).iter_rows()]
    header_index = _find_header_row(path, rows)
    return _convert_decimal_commas(
        path,
        _apply_header(path, _strip_cells(cells.lazy().slice(header_index + 1)).collect(), rows[header_index]),
        "",
    )


def _find_header_row(path: Path, rows: Sequence[Sequence[str]]) -> int:
    """Returns the index of the first row with at least the median count of non-empty cells.

    Among the first four such rows, one that names a person or item column takes priority.
    """
    nonempty_counts = [sum(bool(cell.strip()) for cell in row) for row in rows]
    median_count = max(2, statistics.median_high([count for count in nonempty_counts if count > 1] or [2]))
    candidate_indices = [
        index
        for index, count in enumerate(nonempty_counts)
        if count > 1 and count + (not rows[index][0].strip()) >= median_count
    ]
    if candidate_indices:
        return next(
            (index for index in candidate_indices[:4] if _has_id_column(rows[index])), candidate_indices[0]
        )
    raise InputError(f"{path} has no table: no row has two cells separated by a comma, semicolon, tab or |.")


def _has_id_column(column_names: Sequence[str]) -> bool:
    return any(is_name_match(name, (*PERSON_PATTERNS, *ITEM_PATTERNS)) for name in column_names)


def _strip_cells(cells: pl.LazyFrame) -> pl.LazyFrame:
    """Strips surrounding whitespace and quotation marks. A regular expression is ten times slower."""
    cell = pl.all()
    is_quoted = cell.str.starts_with('"') & cell.str.ends_with('"') & (cell.str.len_bytes() > 1)
    return (
        cells.select(cell.str.strip_chars())
        .select(pl.when(is_quoted).then(cell.str.slice(1).str.head(-1)).otherwise(cell).name.keep())
        .select(pl.when(~cell.is_in(NULL_STRINGS)).then(cell).name.keep())
    )


def _apply_header(path: Path, cells: pl.DataFrame, header: Sequence[str]) -> pl.DataFrame:
    """Names the columns of `cells` from `header`, dropping those that are both unnamed and empty."""
    names = [name.strip() for name in (*header, *[""] * cells.width)][: cells.width]
    is_numeric_header = all(name in NULL_STRINGS or re.fullmatch(r"[-+]?[\d.,]+", name) for name in names)
    if set(names) <= {"0", "1", *NULL_STRINGS} or (
        is_numeric_header and sum(len(name) > 4 and not name.isdecimal() for name in names) > 1
    ):
        raise InputError(f"{path} has no header row. Add a first row with the column names.")
    named_columns = [
        column.alias(name or ("unnamed" if index == 0 else f"unnamed {index + 1}"))
        for index, (name, column) in enumerate(zip(names, cells, strict=True))
        if name or column.count()
    ]
    if extra_columns := [column for column in cells[:, len(header) :] if column.count()]:
        row = cells.row(extra_columns[0].is_not_null().arg_max() or 0)
        raise InputError(f"In {path}, the row {row} has more cells than the header's {len(header)}.")
    validate_unique("column", [column.name for column in named_columns])
    return validate_table_columns(pl.DataFrame(named_columns))


def _convert_decimal_commas(path: Path, table: pl.DataFrame, ambiguous_separator: str) -> pl.DataFrame:
    """Converts decimal commas to points in numeric columns. Raises on a possible thousands separator."""
    converted_columns = []
    for column in (column.cast(pl.String) for column in table if not _has_id_column([column.name])):
        for separator in "," + ambiguous_separator:
            if (matching_values := column.filter(column.str.contains(separator, literal=True))).is_empty():
                continue
            has_thousands_pattern = (
                matching_values.head(1000).str.contains(rf"^[1-9]\d{{0,2}}([{separator}]\d{{3}})+$").all()
            )
            if has_thousands_pattern and (
                split_unit(column.name)[1] == "ms" or column.str.contains(r"^\d{3}$").any()
            ):
                raise InputError(
                    f"In column '{column.name}' of {path}, the '{separator}' of "
                    f"{matching_values[0]} could be a decimal or a thousands separator. "
                    "Save the numbers without thousands separators."
                )
            if separator == ",":
                converted_column = column.str.replace(",", ".", literal=True)
                if 2 * converted_column.cast(pl.Float64, strict=False).count() > column.count():
                    converted_columns.append(converted_column)
    return table.with_columns(converted_columns)
