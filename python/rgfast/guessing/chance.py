"""Chance levels: the probability that a guess scores above an item's minimum."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rgfast.base.numeric import Floats, fill_nan
from rgfast.base.validation import validate_range
from rgfast.data.dataset import Dataset
from rgfast.data.metadata_arguments import resolve_chance_levels

DEFAULT_CHANCE = 0.25
# The upper bound of an estimated guess rate. It leaves room for sampling error on true/false items.
MAX_GUESS_RATE = 0.55
# Guesses on constructed-response items are almost never correct, but bounding their rate at 0 would make
# the log-likelihood -inf after a single correct one.
MIN_CHANCE = 0.01


def get_default_chance_levels(max_scores: NDArray[np.int64]) -> Floats:
    """Return `DEFAULT_CHANCE` for binary items, and 0 for partial credit."""
    return np.where(max_scores > 1, 0.0, DEFAULT_CHANCE)


def complete_chance_levels(data: Dataset, chance: float | None) -> Floats:
    """Return each item's declared level, else `chance` if it applies, else the default level."""
    levels = get_default_chance_levels(data.max_scores)
    if chance is not None:
        level = validate_range("chance", chance, 0, 0.99)
        levels = fill_nan(resolve_chance_levels(level, data.labels.items, data.max_scores), levels)
    return fill_nan(data.context.chance, levels)


def compute_chance_scores(data: Dataset, chance: float | None) -> Floats:
    """Return a guess's expected normalized score at the levels of `complete_chance_levels`."""
    return convert_to_chance_scores(data, complete_chance_levels(data, chance))


def convert_to_chance_scores(data: Dataset, levels: Floats) -> Floats:
    """Return a guess's expected normalized score, taking scores above the minimum as equally likely."""
    return levels * (data.score_ranges + 1) / (2 * data.score_ranges)


class GuessCounts(NamedTuple):
    """Counts by item of the responses that are taken to be guesses."""

    totals: Floats
    successes: Floats
    """The number that score above the item's minimum."""

    @classmethod
    def from_category_counts(cls, data: Dataset, counts: Floats) -> Self:
        is_success = np.arange(counts.shape[1]) > data.min_scores[:, None]
        return cls(counts.sum(axis=1), counts.sum(axis=1, where=is_success))


class GuessRateModel(NamedTuple):
    """The success rates of guesses. Each is shared by a class of items, and has an upper bound.

    Items with the same declared chance level form a class, which that level bounds. The other binary items
    form one class, and the other polytomous items another, both bounded by `MAX_GUESS_RATE`.
    """

    levels: Floats
    """Each item's declared or default chance level."""
    is_declared: NDArray[np.bool_]
    classes: NDArray[np.intp]

    @classmethod
    def from_data(cls, data: Dataset, chance: float | None) -> Self:
        levels = complete_chance_levels(data, chance)
        is_declared = ~np.isnan(fill_nan(data.context.chance, np.full(len(levels), np.nan)))
        is_declared |= chance is not None
        keys = levels + is_declared
        return cls(levels, is_declared, np.sort(keys).searchsorted(keys))

    def estimate_rates(self, counts: GuessCounts, min_count: int = 1) -> Floats:
        """Return each item's rate by maximum likelihood, or its level if its class is under `min_count`."""
        totals, successes = (np.bincount(self.classes, values)[self.classes] for values in counts)
        bounds = np.where(self.is_declared, np.maximum(self.levels, MIN_CHANCE), MAX_GUESS_RATE)
        return np.where(totals >= min_count, np.minimum(successes / totals.clip(1), bounds), self.levels)
