"""Column names of item parameter tables, and their aliases in other IRT software."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from rgfast._core import MAX_SCORE, MAX_TRAIT_COUNT
from rgfast.base.validation import validate_unique
from rgfast.tables.columns import ITEM_TABLE_PATTERNS, find_column, normalize_name, to_text

POSITIVE_SCORES = range(1, MAX_SCORE + 1)
_COLUMN_ALIASES = {
    "a": ("slope", "discrimination", "apar", "dscrmn"),
    "b": ("difficulty", "location", "bpar", "dffclt"),
    "c": ("g", "guess", "guessing", "asymptote", "lowerasymptote", "cpar", "gussng"),
    "d": ("intercept",),
}
_PARAMETER_COLUMNS = (
    *_COLUMN_ALIASES,
    *(f"{letter}{score}" for letter in "db" for score in POSITIVE_SCORES),
    *(f"a{trait}" for trait in range(1, MAX_TRAIT_COUNT)),
    *("u", "min_score", "max_score"),
)
_STANDARD_NAMES = {
    normalize_name(alias): name
    for name in (*_PARAMETER_COLUMNS, "model")
    for alias in (name, *_COLUMN_ALIASES.get(name, ()))
}


def standardize_column_names(frame: pl.DataFrame, extra_columns: Collection[str]) -> pl.DataFrame:
    """Rename the columns of `frame` to the names used by `Fit.items`, or to those in `extra_columns`."""
    known_names = _STANDARD_NAMES | {normalize_name(name): name for name in extra_columns}
    standard_names = {name: known_names.get(normalize_name(name), name) for name in frame.columns}
    if sum(name.startswith("a_") for name in frame.columns) > 1:
        # Trait names may be numeric, so a_1, a_2, ... are not treated as aliases of a1, a2, ...
        standard_names |= {name: name for name in frame.columns if re.fullmatch(r"a_\d+", name)}
    if item_column := _find_item_name_column(frame, known_names):
        standard_names[item_column] = "item"
    validate_unique("column", list(standard_names.values()))
    return pl.DataFrame([column.alias(standard_names[column.name]) for column in frame])


def find_parameter_columns(frame: pl.DataFrame, extra_columns: Collection[str]) -> list[str]:
    """Return the numeric parameter columns of a frame with standardised column names."""
    names = [name for name in frame.columns if name in _PARAMETER_COLUMNS or name in extra_columns]
    return names + _find_trait_slope_columns(frame)


def _find_item_name_column(frame: pl.DataFrame, known_names: Mapping[str, str]) -> str | None:
    """Find the item name column by its name, or else as the only column of unique non-numeric values."""
    if matched_column := find_column(frame.columns, "item", ITEM_TABLE_PATTERNS):
        return matched_column
    text_columns = [
        column.name
        for column in frame
        if normalize_name(column.name) not in known_names
        and _cast_to_float(column).count() < column.count()
        and column.is_unique().all()
    ]
    return text_columns[0] if len(text_columns) == 1 else None


def _find_trait_slope_columns(frame: pl.DataFrame) -> list[str]:
    """Return the per-trait slope columns (a_A, a_B, ...).

    If a column `a` exists, it must equal their Euclidean norm. This excludes columns such as a_low, a_high.
    """
    columns = [name for name in frame.columns if name.startswith("a_")]
    if not 2 <= len(columns) < MAX_TRAIT_COUNT:
        return []
    if "a" in frame.columns:
        a, *slopes = (_cast_to_float(frame[name]).to_numpy() for name in ("a", *columns))
        if (np.abs(np.abs(a) - np.hypot.reduce(np.nan_to_num(slopes))) > 0.02).any():
            return []
    return columns


def _cast_to_float(column: pl.Series) -> pl.Series:
    return to_text(column).cast(pl.Float64, strict=False)
