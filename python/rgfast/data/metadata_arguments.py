"""Validation of the arguments `max_score`, `chance` and `weights`."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rgfast._core import MAX_SCORE
from rgfast.base.numeric import Floats
from rgfast.base.validation import validate_integer, validate_range
from rgfast.data.log.items import CHANCE_ALIASES, MAX_SCORE_ALIASES, read_item_values
from rgfast.errors import InputError
from rgfast.tables.matrix import to_matrix


class DeclaredMaxScores(NamedTuple):
    """Arrays by item, with NaN where no value is declared."""

    limits: Floats
    """The inclusive upper bound on the item's scores."""
    full_credit_scores: Floats
    """NaN if `max_score` is a scalar, which is only a bound: some of the items may be binary."""


def resolve_max_scores(max_score: Any, items: Sequence[str]) -> DeclaredMaxScores:
    """Resolves `max_score`: None, a scalar limit, or per-item maxima in a list, mapping or table."""
    undeclared = np.full(len(items), np.nan)
    if max_score is None:
        return DeclaredMaxScores(undeclared, undeclared)
    if isinstance(max_score, Real):
        return DeclaredMaxScores(
            np.full(len(items), float(validate_integer("max_score", max_score, 1, MAX_SCORE))), undeclared
        )
    declared = read_item_values(max_score, MAX_SCORE_ALIASES, items)
    if (invalid_mask := ~np.isnan(declared) & ~np.isin(declared, range(1, MAX_SCORE + 1))).any():
        item_index = int(invalid_mask.argmax())
        raise InputError(
            f"Item {items[item_index]} has the maximum score {declared[item_index]:g}, "
            f"but it must be an integer from 1 to {MAX_SCORE}."
        )
    return DeclaredMaxScores(declared, declared)


def resolve_chance_levels(chance: Any, items: Sequence[str], max_scores: Any) -> Floats:
    """Resolves `chance`, a scalar or per-item values in a list, mapping or table. NaN means undeclared.

    A scalar applies to the binary items only, because constructed-response items cannot be guessed.
    If no item is binary, it applies to all items.
    """
    if isinstance(chance, Real):
        binary_mask = np.asarray(max_scores) == 1
        return np.where(binary_mask | ~binary_mask.any(), validate_range("chance", chance, 0, 0.99), np.nan)
    levels = read_item_values(chance, CHANCE_ALIASES, items)
    if (invalid_mask := (levels < 0) | (levels >= 1)).any():
        item_index = int(invalid_mask.argmax())
        raise InputError(
            f"Item {items[item_index]} has the chance level {levels[item_index]:g}, but it must be in [0, 1)."
        )
    return levels


def validate_weights(column: pl.Series, format_person: Callable[[int], str], remedy: str = "") -> Floats:
    weights: Floats = to_matrix(column.to_frame(), "weights").values[:, 0].astype(np.float64)
    if not (valid_mask := np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise InputError(
            f"{format_person(int(valid_mask.argmin()))} has the weight {weights[valid_mask.argmin()]:g}, "
            f"but weights must be finite, non-negative and not all zero.{remedy}"
        )
    return weights
