"""Conversion of a frame's columns to numbers or labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.base.forks import require_polars_threads, require_polars_threads_for_copy
from rgfast.errors import InputError
from rgfast.tables.matrix import to_matrix


def to_numeric_array(frame: pl.DataFrame) -> NDArray[Any]:
    require_polars_threads_for_copy(frame)
    return to_matrix(frame, "data").values


def find_non_numeric_rows(column: pl.Series) -> list[int]:
    """Return the indices of the rows whose value is neither numeric nor missing."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return []
    if column.dtype.is_nested() or column.dtype == pl.Object:
        return column.is_not_null().arg_true().to_list()
    require_polars_threads("Analysing a table")
    text = column.cast(pl.String).str.strip_chars()
    return (text.cast(pl.Float64, strict=False).is_null() & (text != "")).arg_true().to_list()


def validate_numeric(frame: pl.DataFrame, names: Sequence[str]) -> None:
    for name in names:
        if len(row_indices := find_non_numeric_rows(frame[name])):
            raise InputError(
                f"Row {row_indices[0] + 1} of column '{name}' contains '{frame[name][row_indices[0]]}', "
                "which is not a number. Leave missing cells empty, or list the column in keep to exclude it."
            )


def factorize_column(
    frame: pl.DataFrame, column: str, null_label: str | None = None
) -> tuple[list[str], NDArray[np.intp]]:
    """Return the sorted distinct labels of `column`, and each row's label index.

    Missing values get `null_label`; if that is None, they raise an error.
    """
    values = frame[column]
    if values.dtype.is_nested() or values.dtype == pl.Object:
        raise InputError(
            f"The column '{column}' has type {values.dtype}, but requires one number or string per person."
        )
    if values.dtype.is_float():
        values = values.fill_nan(None)
    text = values.cast(pl.String).str.strip_chars().str.normalize("NFC").replace("", None)
    if null_label is not None:
        text = text.fill_null(null_label)
    if text.null_count():
        row_number = text.is_null().arg_true()[0] + 1
        raise InputError(f"Row {row_number} has no value in column '{column}'. Add a value, or drop the row.")
    if values.dtype.is_float():
        text = text.str.strip_suffix(".0")
    labels = text.unique().sort()
    # Sort numeric labels by value, so that their order does not depend on the column's dtype.
    if not (numeric_labels := labels.cast(pl.Float64, strict=False)).null_count():
        labels = labels[numeric_labels.arg_sort()]
    return labels.to_list(), text.cast(pl.Enum(labels)).to_physical().to_numpy().astype(np.intp)
