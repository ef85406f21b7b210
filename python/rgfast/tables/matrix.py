"""Conversion of arrays and data frames to numeric matrices and to the packed format."""

import math
from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast import _core
from rgfast.base.forks import require_polars_threads_for_copy
from rgfast.base.validation import format_names, validate_unique
from rgfast.errors import InputError, InvalidScoreError, ResourceLimitError
from rgfast.tables.columns import (
    DURATION_REMEDY,
    ITEM_PATTERNS,
    is_name_match,
    to_text,
    validate_column_names,
    validate_table_columns,
)
from rgfast.tables.index import get_row_index, has_index

MAX_ITEMS = 100_000
RECODE_REMEDY = "Recode missing codes to NaN or null, and drop columns that are not items."
_NATIVE_NUMPY_DTYPES = tuple(
    np.dtype(dtype) for dtype in ("float64", "float32", "int64", "int32", "int8", "uint8")
)
_NATIVE_POLARS_DTYPES = {
    pl.Float64(),
    pl.Float32(),
    pl.Int64(),
    pl.Int32(),
    pl.Int16(),
    pl.Int8(),
    pl.UInt32(),
    pl.UInt8(),
}
# Above this row count, it is faster to cast a frame's scores to bytes before copying them to NumPy.
_BYTE_ENCODING_ROW_THRESHOLD = 20_000


class Matrix(NamedTuple):
    values: NDArray[Any]
    column_names: tuple[str, ...] | None
    """None if the input has no column names."""
    is_byte_encoded: bool = False
    """Whether `values` is uint8, with `MISSING` instead of NaN."""


def is_frame(table: object) -> bool:
    return hasattr(type(table), "columns")


def to_polars(table: Any) -> pl.DataFrame:
    """Converts a Polars, pandas or other data frame, or a mapping of columns, to a Polars frame."""
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return validate_table_columns(table.collect() if isinstance(table, pl.LazyFrame) else table)
    try:
        if not is_frame(table):
            return validate_table_columns(pl.DataFrame(table, strict=False))
        import narwhals

        columns = narwhals.from_native(table, eager_only=True).iter_columns()
        return validate_table_columns(pl.DataFrame([_convert_column(column) for column in columns]))
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot use this {type(table).__name__} as a table: {error}") from error


def to_series(name: str, source: Any) -> pl.Series:
    """Converts a list, an array or a pandas column to a series, with null for its missing values."""
    values = source.tolist() if hasattr(source, "tolist") else list(source)
    if hasattr(source, "isna"):
        values = [None if is_null else value for value, is_null in zip(values, source.isna(), strict=True)]
    else:
        values = [None if isinstance(value, float) and math.isnan(value) else value for value in values]
    series = to_polars({name: values})[name]
    # `pd.cut` returns a categorical of `Interval` objects.
    if series.dtype == pl.Object and str(getattr(source, "dtype", "")) == "category":
        return pl.Series(name, [None if value is None else str(value) for value in values])
    return series


def extract_index_levels(table: Any) -> list[pl.Series]:
    """Returns the named levels of a pandas index, except those that share a name with a column."""
    if not (has_index(table) and is_frame(table)):
        return []
    index_by_name = {str(name): index for index, name in enumerate(table.index.names) if name is not None}
    level_indices = (index for name, index in index_by_name.items() if name not in map(str, table.columns))
    return [_convert_index_level(table.index.get_level_values(index).to_frame()) for index in level_indices]


def _convert_index_level(frame: Any) -> pl.Series:
    """Converts an index level to a series. Non-serialisable labels (UUIDs, tuples) become strings."""
    level = to_polars(frame).to_series()
    needs_string_cast = level.dtype == pl.Object or level.dtype.is_nested()
    return to_polars(frame.astype("string")).to_series() if needs_string_cast else level


def to_polars_with_index(table: Any) -> pl.DataFrame:
    """Like `to_polars`, with a pandas frame's row labels as the first column.

    Index levels are joined into one label, unless there is an item column: then each becomes a column.
    """
    frame = to_polars(table)
    columns = [*(levels := extract_index_levels(table)), *frame]
    if levels and any(is_name_match(column.name, ITEM_PATTERNS) for column in columns):
        return pl.DataFrame(columns)
    labels = get_row_index(table).labels
    return frame if labels is None or labels.name in frame.columns else pl.DataFrame([labels, *frame])


def _convert_column(column: Any) -> pl.Series:
    # Convert via NumPy or lists, because Polars requires PyArrow for pandas' string and nullable dtypes.
    if column.dtype.is_numeric():
        series = pl.Series(str(column.name), column.to_numpy(), nan_to_null=True)
        # NumPy has no nullable integers, so `to_numpy` returns floats. Restore the integer dtype.
        return (
            series.cast(getattr(pl, str(column.dtype)), strict=False) if column.dtype.is_integer() else series
        )
    if has_index(native := column.to_native()):
        return to_series("values", native).alias(str(column.name))
    values = [None if is_null else value for value, is_null in zip(column, column.is_null(), strict=True)]
    return pl.Series(str(column.name), values, strict=False)


def to_matrix(table: Any, input_name: str, *, has_scores: bool = False) -> Matrix:
    """Converts `table` to a contiguous persons-by-items matrix with NaN for missing values.

    If `has_scores` is true, a large data frame may be byte-encoded instead.
    """
    names, is_byte_encoded = None, False
    if isinstance(table, pl.LazyFrame) or is_frame(table):
        columns, table, is_byte_encoded = _extract_frame_values(table, input_name, has_scores)
        # pandas labels unnamed columns 0, 1, ..., which are not item names.
        names = None if all(name == str(index) for index, name in enumerate(columns)) else tuple(columns)
    elif isinstance(table, str | PathLike):
        raise InputError(
            f"The {input_name} are a file name, but must be a table. Read the file with rg.read."
        )
    elif isinstance(table, np.ma.MaskedArray):
        table = np.ma.filled(table.astype(np.float64), np.nan)
    try:
        values = np.asarray(table)
        if values.dtype.kind == "m":
            raise TypeError(f"these are durations. {DURATION_REMEDY}")
        if values.dtype.kind in "cM":
            raise TypeError(f"these are of type {values.dtype}.")
        if values.dtype == np.bool_:
            values = values.view(np.uint8)
        elif values.dtype not in _NATIVE_NUMPY_DTYPES:
            values = values.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"The {input_name} must be a matrix or data frame of numbers: {error}") from error
    if values.ndim != 2 or values.size == 0:
        raise InputError(
            f"The {input_name} have shape {values.shape}, but need a row per person and a column per item. "
            "For one person, write [[1, 0, 1]]."
        )
    if values.shape[1] > MAX_ITEMS:
        raise ResourceLimitError(
            f"The {input_name} have {values.shape[1]:,} columns; the limit is {MAX_ITEMS:,} items."
        )
    return Matrix(
        values if values.flags.forc and values.flags.aligned else values.copy(), names, is_byte_encoded
    )


def _extract_frame_values(
    table: Any, input_name: str, has_scores: bool
) -> tuple[list[str], NDArray[Any], bool]:
    """Returns the column names, the values and `is_byte_encoded`. Per-column conversion is the slow path."""
    if has_index(table) and all(
        isinstance(dtype, np.dtype) and dtype in _NATIVE_NUMPY_DTYPES for dtype in set(table.dtypes)
    ):
        columns = [str(name) for name in table.columns.tolist()]
        validate_column_names(columns)
        if len(set(columns)) == len(columns):
            return columns, table.to_numpy(), False
    frame = to_polars(table)
    require_polars_threads_for_copy(frame)
    if not set(frame.dtypes) <= _NATIVE_POLARS_DTYPES:
        frame = pl.DataFrame([to_numeric_column(column, input_name) for column in frame])
    if (
        is_byte_encoded := has_scores
        and frame.height > _BYTE_ENCODING_ROW_THRESHOLD
        and all(map(_has_integer_scores, frame))
    ):
        frame = frame.select(pl.all().cast(pl.UInt8).fill_null(_core.MISSING))
    return frame.columns, frame.to_numpy(), is_byte_encoded


def _has_integer_scores(column: pl.Series) -> bool:
    return column.dtype.is_integer() and column.is_between(0, _core.MAX_SCORE).all()


def to_numeric_column(column: pl.Series, input_name: str) -> pl.Series:
    if column.dtype in (pl.Int128, pl.UInt128):  # NumPy has no 128-bit integers.
        return column.cast(pl.Float64)
    if column.dtype.is_integer() or column.dtype.is_float():
        return column
    if column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Int8)
    text = to_text(column).str.strip_chars().str.replace("\N{MINUS SIGN}", "-", literal=True)
    values = text.cast(pl.Float64, strict=False)
    if (invalid_rows := (values.is_null() & (text != "")).arg_true()).len():
        raise InputError(
            f"Row {invalid_rows[0] + 1} of column '{column.name}' in the {input_name} "
            f"contains '{text[invalid_rows[0]]}', which is not a number. Use null for a missing value; "
            f"if the column contains ids, pass persons='{column.name}'."
        )
    return values


def pack_matrix(matrix: Matrix, input_name: str, max_score: int) -> _core.Responses:
    try:
        return (_core.Responses.from_coded if matrix.is_byte_encoded else _core.Responses)(
            matrix.values, max_score
        )
    except InvalidScoreError as error:
        row_index, column_index, value = error.args
        allowed = "0, 1" if max_score == 1 else f"integers from 0 to {max_score}"
        raise InputError(
            f"{format_cell_value(matrix.column_names, input_name, row_index, column_index, value)}, "
            f"but values must be {allowed} or missing. {RECODE_REMEDY}"
        ) from None


def format_cell_value(
    names: Sequence[str] | None, input_name: str, row_index: int, column_index: int, value: float
) -> str:
    name = f"'{names[column_index]}'" if names else column_index + 1
    return f"Row {row_index + 1} of column {name} in the {input_name} contains {value:g}"


def match_column_order(
    names: Sequence[str] | None,
    shape: tuple[int, ...],
    items: Sequence[str] | None,
    expected_shape: tuple[int, int],
    input_name: str,
) -> list[int] | None:
    """Returns the permutation that puts `names` in the order of `items`, or None if none is needed."""
    if shape != expected_shape:
        raise InputError(
            f"The {input_name} have {shape[0]} rows and {shape[1]} columns, "
            f"but the responses have {expected_shape[0]} and {expected_shape[1]}."
        )
    if names is None or items is None or tuple(names) == tuple(items):
        return None
    index_by_name = {name: index for index, name in enumerate(names)}
    if missing_items := [item for item in items if item not in index_by_name]:
        raise InputError(
            f"The {input_name} have no column for {format_names(missing_items)}. "
            "Use the item names as column names, or pass an array to match them by position."
        )
    return [index_by_name[item] for item in items]


def validate_item_names(items: Sequence[object], column_count: int) -> tuple[str, ...]:
    if not isinstance(items, Iterable):
        raise InputError(f"items is {items!r}, but must be a list of names.")
    names = tuple(str(name) for name in items)
    if len(names) != column_count:
        raise InputError(f"There are {len(names)} item names for {column_count} columns.")
    validate_unique("item", names)
    return names
