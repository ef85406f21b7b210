"""The format-independent representation of a log: one row per response, with unparsed values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast._core import Responses
from rgfast.base.read_options import ReadOptions
from rgfast.base.validation import suggest_name
from rgfast.errors import InputError
from rgfast.tables.columns import format_option, to_labels, to_text
from rgfast.tables.index import IndexOrder

Indices = NDArray[np.uint32]
# The dtypes whose physical representation can be used directly as a factorisation key.
_FIXED_WIDTH_DTYPES = (
    *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64),
    *(pl.Float32, pl.Float64, pl.Categorical, pl.Enum),
)


@dataclass(frozen=True)
class LogRows:
    persons: pl.Series
    items: tuple[str, ...]
    person_indices: Indices
    """Each row's index into `persons`. `item_indices` likewise indexes `items`."""
    item_indices: Indices
    responses: pl.Series
    times: pl.Series | None
    time_unit: str | None
    positions: pl.Series | None
    groups: pl.Series | None
    """One value per person, as in `weights`."""
    weights: pl.Series | None
    notes: list[str] = field(default_factory=list)
    is_presentation_implied: bool = True
    """Whether a row implies that its item was presented. False for the cells of a wide file."""
    index_order: IndexOrder = None
    """The order of the pandas index of a wide frame."""

    def format_row(self, row_index: int | np.integer) -> str:
        return self.format_cell(int(self.person_indices[row_index]), int(self.item_indices[row_index]))

    def format_cell(self, person_index: int, item_index: int) -> str:
        return f"Person {self.persons[person_index]}, item {self.items[item_index]}"


def factorize_values(column: pl.Series) -> tuple[pl.Series, Indices]:
    """Returns the unique values of `column` in order of appearance, and each row's index into them."""
    if column.dtype not in _FIXED_WIDTH_DTYPES:
        column = to_text(column).cast(pl.Categorical)
    # `to_numpy` converts null to NaN, which promotes an integer column with nulls to float.
    keys = column.to_physical().to_numpy()
    factorization = Responses.factorize_keys(keys.view(f"u{keys.itemsize}"))
    return column.gather(factorization.first_rows), factorization.key_indices


def _factorize_stripped_labels(column: pl.Series) -> tuple[pl.Series, Indices]:
    """Like `factorize_values`, for stripped strings. Only the unique values are stripped, for speed."""
    values, codes = factorize_values(column)
    if (labels := to_labels(values)).equals(to_text(values)):
        return labels, codes
    labels, merged_codes = factorize_values(labels)
    return to_text(labels), merged_codes[codes]


def factorize_labels(column: pl.Series) -> tuple[pl.Series, Indices]:
    """Returns the unique labels as strings, and each row's index into them. Raises on a missing label."""
    # Convert floats to text first, because different bit patterns (0.0 and -0.0) can be the same label.
    labels, codes = _factorize_stripped_labels(to_text(column) if column.dtype.is_float() else column)
    if (null_mask := labels.is_null().to_numpy()).any():
        raise InputError(
            f"Row {null_mask[codes].argmax() + 1} below the header has no {column.name}. "
            "Add the value or delete the row."
        )
    return labels, codes


def collapse_by_person(column: pl.Series, persons: pl.Series, person_indices: Indices) -> pl.Series:
    """Reduces `column` to one value per person, ignoring nulls. Raises if a person's values conflict."""
    values, codes = (factorize_values if column.dtype.is_numeric() else _factorize_stripped_labels)(
        column.drop_nulls()
    )
    person_indices = person_indices[column.is_not_null().to_numpy()]
    if values.has_nulls():
        non_null_mask = values.is_not_null().to_numpy()[codes]
        person_indices, codes = person_indices[non_null_mask], codes[non_null_mask]
    person_codes = np.full(persons.len(), values.len(), np.uint32)
    person_codes[person_indices] = codes
    if (conflict_mask := person_codes[person_indices] != codes).any():
        person_index = int(person_indices[conflict_mask].min())
        conflicting_values = " and ".join(
            map(str, values.gather(codes[person_indices == person_index]).unique(maintain_order=True).head(2))
        )
        raise InputError(
            f"Person {persons[person_index]} has {conflicting_values} in column '{column.name}', but may "
            "have only one value. If the column is not a person-level variable, exclude it with "
            f"{format_option('ignore', column.name)}."
        )
    return values.extend_constant(None, 1).gather(person_codes)


def is_glob_match(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name.casefold(), pattern.casefold()) for pattern in patterns)


def select_items(names: Sequence[str], options: ReadOptions) -> list[str]:
    """Returns the names that match `options.items` and do not match `options.ignore`."""
    for pattern in options.items or ():
        if not any(is_glob_match(name, [pattern]) for name in names):
            raise InputError(f"No item matches '{pattern}'. {suggest_name(pattern, names)}")
    included_names = [name for name in names if options.items is None or is_glob_match(name, options.items)]
    return [name for name in included_names if not is_glob_match(name, options.ignore)]
