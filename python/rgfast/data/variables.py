"""Selection of the analysis variables, and their values as a validated matrix."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rgfast.base.numeric import Floats
from rgfast.base.validation import format_names
from rgfast.data.wide_frames import MAX_CELL_COUNT, to_wide_frame
from rgfast.errors import InputError, ResourceLimitError
from rgfast.tables.column_selection import Selection, select_columns
from rgfast.tables.column_values import to_numeric_array, validate_numeric
from rgfast.tables.identifier_columns import exclude_identifier_columns
from rgfast.tables.missing_codes import (
    MissingCodes,
    ensure_no_undeclared_codes,
    parse_missing_codes,
    replace_codes_with_nan,
)

MAX_VARIABLE_COUNT = 1_000
# Transposing to row-major order in slices fits the CPU cache and avoids a second copy of the table.
_ROWS_PER_SLICE = 16_384
# Standard errors of variances involve fourth powers, which must neither overflow nor underflow.
_MAX_ABS_VALUE = 1e50


@dataclass(frozen=True, eq=False)
class Variables:
    frame: pl.DataFrame
    """The complete input table."""
    items: tuple[str, ...]
    auxiliary: tuple[str, ...]
    """Variables that are modelled with the items."""
    values: Floats
    """The items, then the auxiliary variables: C-contiguous, with NaN for missing values."""
    notes: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.items + self.auxiliary

    def get_indices(self, names: Iterable[str]) -> list[int]:
        return [self.names.index(name) for name in names]

    def get_columns(self, names: Iterable[str]) -> Floats:
        """Return the columns `names`. The result may alias `values` and must not be modified."""
        names = tuple(names)
        return self.values if names == self.names else self.values.take(self.get_indices(names), axis=1)


def load_variables(table: Any, items: Selection, keep: Selection, missing: MissingCodes) -> Variables:
    """Select the variables of an analysis that has no auxiliary variables."""
    frame = to_wide_frame(table)
    return select_variables(frame, items, keep=select_columns("keep", keep, frame.columns), missing=missing)


def select_variables(
    frame: pl.DataFrame,
    items: Selection,
    *,
    auxiliary: Sequence[str] = (),
    keep: Sequence[str | None] = (),
    missing: MissingCodes = None,
) -> Variables:
    """Select and validate the variables. Default `items` exclude `auxiliary`, `keep` and identifiers."""
    notes = []
    if items is None:
        candidate_names = [name for name in frame.columns if name not in auxiliary and name not in keep]
        item_names = exclude_identifier_columns(frame, candidate_names)
        if excluded_names := [name for name in candidate_names if name not in item_names]:
            notes.append(f"Excluded as identifier or label columns: {format_names(excluded_names, 12)}.")
    else:
        item_names = select_columns("items", items, frame.columns)
    if conflicting_names := [name for name in (*item_names, *auxiliary) if name in keep]:
        raise InputError(
            f"The column '{conflicting_names[0]}' is a group, form or keep column, so it cannot also be "
            "analysed. Remove it from items, scales and auxiliary."
        )
    auxiliary_names = [name for name in dict.fromkeys(auxiliary) if name not in item_names]
    if not item_names or frame.height < 2:
        raise InputError(
            f"The table has {frame.height:,} rows and {len(item_names):,} item columns; at least 2 rows and "
            "1 numeric column are required. Pass the column names as items."
        )
    if (
        variable_count := len(item_names) + len(auxiliary_names)
    ) > MAX_VARIABLE_COUNT or variable_count * frame.height > MAX_CELL_COUNT:
        raise ResourceLimitError(
            f"The table has {frame.height:,} rows and {variable_count:,} variables; the limits are "
            f"{MAX_VARIABLE_COUNT:,} variables and {MAX_CELL_COUNT:,} cells. Select fewer items."
        )
    names, codes = [*item_names, *auxiliary_names], parse_missing_codes(missing)
    values = _build_value_matrix(frame, names)
    notes += replace_codes_with_nan(values, names, len(item_names), codes)
    if missing is None or codes.size:
        ensure_no_undeclared_codes(values, names)
    return Variables(frame, tuple(item_names), tuple(auxiliary_names), values, tuple(notes))


def _build_value_matrix(frame: pl.DataFrame, names: Sequence[str]) -> Floats:
    validate_numeric(frame, names)
    values, frame = np.empty((frame.height, len(names))), frame[list(names)]
    for start in range(0, len(values), _ROWS_PER_SLICE):
        row_slice = values[start : start + _ROWS_PER_SLICE]
        row_slice[:] = to_numeric_array(frame.slice(start, _ROWS_PER_SLICE))
        if (out_of_range_mask := np.abs(row_slice) > _MAX_ABS_VALUE).any():
            row_index, column_index = np.argwhere(out_of_range_mask)[0].tolist()
            raise InputError(
                f"Row {start + row_index + 1} of column '{names[column_index]}' contains "
                f"{row_slice[row_index, column_index]:g}, whose magnitude exceeds {_MAX_ABS_VALUE:g}. "
                "Correct the value, or set it to missing."
            )
    ranges = np.fmax.reduce(values) - np.fmin.reduce(values)
    if (underflow_mask := (ranges > 0) & (ranges < 1 / _MAX_ABS_VALUE)).any():
        raise InputError(
            f"Column '{names[int(underflow_mask.argmax())]}' varies by only {ranges[underflow_mask][0]:g}; "
            f"the minimum nonzero range is {1 / _MAX_ABS_VALUE:g}. Rescale the column."
        )
    return values
