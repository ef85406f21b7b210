"""Validation of scores above 1, which may be partial credit, missing codes or data-entry errors."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from rgfast._core import Responses
from rgfast.base.numeric import Floats, fill_nan
from rgfast.base.validation import format_names
from rgfast.data.score_diagnostics import ResponseSample, detect_missing_codes, detect_non_item_columns
from rgfast.errors import InputError
from rgfast.tables.columns import format_option

# The smallest typical missing code. A score of at least this value is valid only if score - 1 also occurs.
MIN_MISSING_CODE = 7
# Below `MIN_MISSING_CODE`, a small sample (such as one person) may skip this many consecutive scores.
MAX_SKIPPED_SCORE_COUNT = 2
# The adjacent response count at which an item's unused scores are implausible: (one score, two or more).
MIN_ADJACENT_COUNTS = (30, 5)
# Scores above 1 are data-entry errors at this many responses per occurrence: (in an item, in the test).
RARE_SCORE_RATIOS = (200, 50)
# With at least this many responses, an item is expected to have a 0 if 0 is a valid score.
MIN_COUNT_TO_EXPECT_ZERO = 100

ImplausibleScore = tuple[int, int, str]
"""The item index, the score, and the reason why the score is implausible."""
CellFormatter = Callable[[int, int, int], str]
"""Formats (person index, item index, score) as the start of an error message."""


def find_nonconstant_items(packed_responses: Responses) -> list[bool]:
    """Returns a mask of the items with at least two distinct observed scores."""
    nonconstant_mask: list[bool] = (np.count_nonzero(packed_responses.count_by_item(), axis=1) > 1).tolist()
    return nonconstant_mask


def _is_binary(packed_responses: Responses) -> bool:
    """Checks only the width of the count table, whose last column is the highest observed score."""
    return bool(packed_responses.count_by_item().shape[1] <= 2)


def compute_max_scores(packed_responses: Responses, declared: Floats | None = None) -> NDArray[np.int64]:
    """Returns each item's declared maximum, or else its highest observed score, and at least 1."""
    counts = packed_responses.count_by_item()
    if _is_binary(packed_responses):
        observed_maxima = np.ones(len(counts), np.int64)
    else:
        observed_maxima = ((counts > 0) * np.arange(counts.shape[1])).max(axis=1).clip(1)
    return np.asarray(fill_nan(declared, observed_maxima), np.int64)


def compute_min_scores(packed_responses: Responses, max_scores: NDArray[np.int64]) -> NDArray[np.int64]:
    """Returns each item's minimum: 0, or the common minimum of a rating scale that starts above 0."""
    if _is_binary(packed_responses):
        return np.zeros_like(max_scores)
    counts, rating_mask = packed_responses.count_by_item(), max_scores > 1
    if (zero_based_mask := rating_mask & (counts[:, 0] > 0)).any():
        # If other polytomous items have a 0, an item without one may be easy rather than on another scale.
        rating_mask &= ~np.isin(max_scores, max_scores[zero_based_mask]) & (
            counts.sum(axis=1) >= MIN_COUNT_TO_EXPECT_ZERO
        )
    pooled_counts = counts[rating_mask].sum(axis=0)
    scale_minimum = (
        int((pooled_counts > 0).argmax()) if pooled_counts.sum() >= MIN_COUNT_TO_EXPECT_ZERO else 0
    )
    return np.where(rating_mask, np.minimum(scale_minimum, max_scores - 1), 0)


def build_partial_credit_notes(max_scores: NDArray[np.int64], items: Sequence[str]) -> tuple[str, ...]:
    descriptions = [
        f"{items[item]} (up to {max_scores[item]})" for item in np.flatnonzero(max_scores > 1).tolist()
    ]
    return (f"Items with partial credit: {format_names(descriptions, 12)}.",) if descriptions else ()


def validate_score_limits(
    packed_responses: Responses,
    limits: Floats,
    format_cell: CellFormatter,
    format_remedy: Callable[[int], str],
) -> None:
    """Raises on a score above its item's entry in `limits`. NaN means no limit."""
    if _is_binary(packed_responses):
        return
    max_scores = compute_max_scores(packed_responses)
    for item in np.flatnonzero(max_scores > limits):
        cell_description = _format_first_cell(packed_responses, item, max_scores[item], format_cell)
        raise InputError(
            f"{cell_description}, but the item's maximum score is {limits[item]:g}. "
            f"{format_remedy(int(max_scores[item]))}"
        )


def validate_score_plausibility(
    packed_responses: Responses,
    names: Sequence[str],
    limits: Floats,
    format_cell: CellFormatter,
    format_remedy: Callable[[int], str],
    *,
    require_zero: bool = False,
) -> None:
    """Raises on an implausible score or a non-item column, among the items whose limit is NaN.

    If `require_zero` is true, as for files, scores that start at 1 are treated as unscored options.
    """
    if _is_binary(packed_responses):
        return
    counts = packed_responses.count_by_item()
    if not (candidate_items := np.flatnonzero(np.isnan(limits) & counts[:, 2:].any(axis=1))).size:
        return
    sample = ResponseSample.from_packed(packed_responses)
    max_score_remedy = (
        f"If it is partial credit or a rating, declare the maximum with {format_option('max_score')}."
    )
    for item, reason in detect_non_item_columns(sample, counts, candidate_items, names):
        raise InputError(
            f"Column '{names[item]}' does not appear to be an item: {reason}. Exclude it. {max_score_remedy}"
        )
    detectors = (
        _detect_test_discontinuities,
        *[_detect_items_without_zero] * require_zero,
        _detect_item_discontinuities,
        _detect_rare_scores,
    )
    for item, score, reason in chain(
        *(detect(counts, candidate_items) for detect in detectors),
        detect_missing_codes(sample, counts, candidate_items),
    ):
        raise InputError(
            f"{_format_first_cell(packed_responses, item, score, format_cell)}, but {reason}. "
            f"{format_remedy(score)} {max_score_remedy}"
        )


def _format_first_cell(
    packed_responses: Responses, item: int | np.integer, score: int | np.integer, format_cell: CellFormatter
) -> str:
    cells = packed_responses.select_items([int(item)]).to_cells()
    person_indices, scores = cells.person_indices, cells.categories
    return format_cell(int(person_indices[(scores == score).argmax()]), int(item), int(score))


def _find_unused_ranges(used_mask: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    """Yields the exclusive bounds (low, high) of each range of unused scores."""
    return ((low, high) for low, high in pairwise(np.flatnonzero(used_mask).tolist()) if high > low + 1)


def _detect_test_discontinuities(
    counts: Floats, candidate_items: NDArray[np.intp]
) -> Iterator[ImplausibleScore]:
    for low, high in _find_unused_ranges(counts.any(axis=0) | (np.arange(counts.shape[1]) <= 1)):
        if high >= MIN_MISSING_CODE or high - low - 1 > MAX_SKIPPED_SCORE_COUNT:
            for item in candidate_items[counts[candidate_items, high] > 0]:
                yield item, high, f"no item has a score between {low} and {high}"


def _detect_item_discontinuities(
    counts: Floats, candidate_items: NDArray[np.intp]
) -> Iterator[ImplausibleScore]:
    for item in candidate_items:
        for low, high in _find_unused_ranges(counts[item] > 0):
            # A sparse lower tail skips scores by chance, so the count is capped by the total below `high`.
            adjacent_count = min(counts[item, :high].sum(), max(counts[item, low], counts[item, high]))
            if adjacent_count >= MIN_ADJACENT_COUNTS[high > low + 2]:
                yield item, high, f"no person has a score between {low} and {high} on that item"


def _detect_rare_scores(counts: Floats, candidate_items: NDArray[np.intp]) -> Iterator[ImplausibleScore]:
    partial_credit_counts, response_counts = counts[:, 2:].sum(axis=1), counts.sum(axis=1)
    # No item has more than one score above 1, and such scores are rare in the whole test.
    is_sporadic = partial_credit_counts.max() == 1 and partial_credit_counts.sum() <= max(
        1, response_counts.sum() / RARE_SCORE_RATIOS[1]
    )
    # On a difficult item scores of 1 are rare too, so scores above 1 must also be rare relative to those.
    rare_mask = (RARE_SCORE_RATIOS[0] * partial_credit_counts <= response_counts) & (
        RARE_SCORE_RATIOS[1] * partial_credit_counts <= counts[:, 1]
    )
    for item in candidate_items[(rare_mask | (is_sporadic & (response_counts > 2)))[candidate_items]]:
        reason = (
            f"all but {partial_credit_counts[item]:,.0f} of the item's "
            f"{response_counts[item]:,.0f} responses are 0 or 1"
        )
        yield item, 2 + int(counts[item, 2:].argmax()), reason


def _detect_items_without_zero(
    counts: Floats, candidate_items: NDArray[np.intp]
) -> Iterator[ImplausibleScore]:
    expects_zero_mask = (counts.sum(axis=1) >= MIN_COUNT_TO_EXPECT_ZERO) | ~counts[:, 0].any()
    for item in candidate_items[(expects_zero_mask & (counts[:, 0] == 0))[candidate_items]]:
        yield item, 2 + int(counts[item, 2:].argmax()), "no person has a 0 on that item"
