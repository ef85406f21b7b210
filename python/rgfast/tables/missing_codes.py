"""Missing-value codes, such as 9 in a 0/1 column: replacing declared ones and detecting undeclared ones."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.base.numeric import Floats
from rgfast.base.validation import format_names
from rgfast.errors import InputError

MissingCodes = float | str | Iterable[float] | None

_POSITIVE_CODES = (7, 8, 9, 66, 77, 88, 97, 98, 99, 777, 888, 996, 997, 998, 999, 9998, 9999, 99999)
_CONVENTIONAL_CODES = np.array([-1, *_POSITIVE_CODES, *(-code for code in _POSITIVE_CODES)], dtype=np.float64)
_MAX_ORDINAL_VALUE = 10
# With fewer valid values, a code could lie outside their range by chance.
_MIN_VALUE_COUNT = 10
_MIN_OUTLIER_MARGIN = 3
_SUBSAMPLE_SIZE = 2000


def parse_missing_codes(missing: MissingCodes) -> Floats:
    """Convert `missing` to an array. As in `read`, the string "8,9" is two codes."""
    codes: object = missing.split(",") if isinstance(missing, str) else () if missing is None else missing
    try:
        return np.array(list(codes) if isinstance(codes, Iterable) else [codes], np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"missing is {missing!r}, but must be a number or a list of numbers.") from error


def replace_codes_with_nan(matrix: Floats, names: Sequence[str], item_count: int, codes: Floats) -> list[str]:
    """Replace `codes` with NaN in place, and return notes.

    In auxiliary columns (index >= `item_count`), a code within the column's range is valid, such as age 9.
    """
    in_range_names = []
    for column_index in np.flatnonzero(np.isin(matrix, codes).any(axis=0)).tolist():
        values = matrix[:, column_index]
        code_mask = np.isin(values, codes)
        if column_index >= item_count and (valid_values := values[~code_mask & ~np.isnan(values)]).size:
            in_range_mask = code_mask & (values > valid_values.min()) & (values < valid_values.max())
            if in_range_mask.any():
                in_range_names.append(names[column_index])
                code_mask &= ~in_range_mask
        values[code_mask] = np.nan
    if not in_range_names:
        return []
    return [
        f"A missing code lies within the range of {format_names(in_range_names)}, so it is treated as a "
        "valid value in those columns."
    ]


def subsample_rows[Rows: (Floats, pl.DataFrame)](rows: Rows) -> Rows:
    """Return evenly spaced rows, enough to infer each column's scale."""
    return rows[:: max(1, len(rows) // _SUBSAMPLE_SIZE)]


def is_ordinal(matrix: Floats) -> NDArray[np.bool_]:
    """Return whether each column contains only small integers, NaN and conventional missing codes."""
    sample = subsample_rows(matrix)
    small_integer_mask = (sample == np.round(sample)) & (np.abs(sample) <= _MAX_ORDINAL_VALUE)
    ordinal_mask: NDArray[np.bool_] = np.all(
        small_integer_mask | np.isnan(sample) | np.isin(sample, _CONVENTIONAL_CODES), axis=0
    )
    return ordinal_mask


def ensure_no_undeclared_codes(matrix: Floats, names: Sequence[str]) -> None:
    """Raise if a column contains a conventional missing code outside the range of its other values."""
    ordinal_mask = is_ordinal(matrix)
    candidate_mask = (np.fmin.reduce(matrix) <= -1) | (np.fmax.reduce(matrix) >= min(_POSITIVE_CODES))
    for column_index in np.flatnonzero(candidate_mask).tolist():
        values = matrix[:, column_index].copy()
        if not (code_mask := np.isin(values, _CONVENTIONAL_CODES)).any():
            continue
        valid_values = values[~code_mask & ~np.isnan(values)]
        if valid_values.size < _MIN_VALUE_COUNT:
            continue
        codes = np.unique(values[code_mask])
        if undeclared_codes := (
            _detect_ordinal_codes if ordinal_mask[column_index] else _detect_outlying_codes
        )(codes, valid_values):
            row_index, code_list = (
                np.isin(values, undeclared_codes).argmax(),
                ",".join(f"{code:g}" for code in undeclared_codes),
            )
            raise InputError(
                f"Row {row_index + 1} of column '{names[column_index]}' contains {values[row_index]:g}, but "
                f"its other values range from {valid_values.min():g} to {valid_values.max():g}. If it is a "
                f"missing code, declare it with missing={code_list}. If it is valid, pass missing=[]."
            )


def _detect_ordinal_codes(codes: Floats, valid_values: Floats) -> list[float]:
    minimum, maximum = valid_values.min(), valid_values.max()
    # If the maximum is rare, as in counts and small samples, higher valid values need not be consecutive.
    max_increment = (
        1
        if (valid_values == maximum).sum() >= max(_MIN_VALUE_COUNT, 0.03 * valid_values.size)
        else 1 + (maximum - minimum) / 2
    )
    for code in codes[codes > maximum]:
        maximum = code if code <= maximum + max_increment else maximum
    # On a nonnegative scale, an isolated -1 is far more often a missing code than a response.
    return [code for code in codes.tolist() if code > maximum or code < (0 if minimum >= 0 else minimum - 1)]


def _detect_outlying_codes(codes: Floats, valid_values: Floats) -> list[float]:
    minimum, maximum = valid_values.min(), valid_values.max()
    margin = max((maximum - minimum) / 2, _MIN_OUTLIER_MARGIN)
    is_integer = (valid_values == np.round(valid_values)).all()
    # Integers with minimum 0 may validly include -1, unless frequent zeros indicate a lower bound.
    is_nonnegative = minimum >= 0 and (
        not is_integer or minimum > 0 or (valid_values == 0).sum() >= _MIN_VALUE_COUNT
    )
    return [
        code
        for code in codes.tolist()
        if not minimum - margin <= code <= maximum + margin or (code < 0 and is_nonnegative)
    ]
