"""Detection, from rest scores, of totals, covariates and missing codes that resemble partial credit."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rgfast._core import Responses
from rgfast.base.numeric import Floats
from rgfast.tables.columns import COVARIATE_PATTERN, normalize_name

# This many responses suffice for detection, which bounds the cost for larger logs.
MAX_SAMPLED_RESPONSE_COUNT = 200_000
# With fewer nonzero scores, a column can equal a sum score by chance.
MIN_NONZERO_SCORE_COUNT = 10
# Minimum sizes for testing the correlation of the only polytomous column with the binary items.
MIN_CATEGORY_COUNT, MIN_BINARY_ITEM_COUNT = 4, 5
# An item's correlation with the other items is below the maximum, and not significantly below the minimum.
MAX_ITEM_CORRELATION, MIN_ITEM_CORRELATION = 0.95, 0.15
# The significance threshold, in standard errors.
CRITICAL_Z = 3


class RestScoreMoments(NamedTuple):
    """Sums over responses, by item and score, of the powers of a rest score."""

    counts: Floats
    sums: Floats
    squares: Floats


class ResponseSample(NamedTuple):
    """The responses of a systematic (evenly spaced) sample of persons."""

    responses: Responses
    residuals: Floats
    """By item and score: the score minus the item's mean over all persons."""

    @classmethod
    def from_packed(cls, responses: Responses) -> ResponseSample:
        counts = responses.count_by_item()
        if (step := math.ceil(counts.sum() / MAX_SAMPLED_RESPONSE_COUNT)) > 1:
            responses = responses.select_persons(np.arange(0, responses.shape[0], step, dtype=np.uint32))
        scores = np.arange(counts.shape[1])
        return cls(responses, scores - (counts @ scores / counts.sum(axis=1).clip(1))[:, None])

    def tabulate_scores(self, item_mask: NDArray[np.bool_]) -> Floats:
        """Returns the score by item and score, or 0 for the items outside `item_mask`."""
        return np.outer(item_mask, np.arange(self.residuals.shape[1], dtype=np.float64))

    def sum_rest_scores(self, terms: Floats, subtracted: Floats) -> RestScoreMoments:
        """A response's rest score is its person's sum of `terms`, minus its entry in `subtracted`."""
        totals, moments = self.responses.sum_by_person(terms), np.zeros((3, *terms.shape))
        for moment, values in zip(moments, (np.ones_like(totals), totals, totals**2), strict=True):
            sums = self.responses.sum_by_item(values)
            moment[:, : sums.shape[1]] = sums  # The sample may lack the highest scores.
        counts, first, second = moments
        return RestScoreMoments(
            counts, first - counts * subtracted, second - subtracted * (2 * first - counts * subtracted)
        )

    def find_sum_items(self, term_mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Returns the mask of the items that always equal the sum of the other items in `term_mask`."""
        terms = self.tabulate_scores(term_mask)
        # All values are integers, so the sums of squares are exact.
        differences = self.sum_rest_scores(terms, terms + np.arange(terms.shape[1]))
        has_enough_scores = differences.counts[:, 1:].sum(axis=1) >= MIN_NONZERO_SCORE_COUNT
        return np.asarray(~differences.squares.any(axis=1) & has_enough_scores)


def detect_non_item_columns(
    sample: ResponseSample, counts: Floats, candidate_items: NDArray[np.intp], names: Sequence[str]
) -> Iterator[tuple[int, str]]:
    """Yields (item index, reason) for each of `candidate_items` that appears to be a total or a covariate."""
    binary_mask = counts[:, 2:].sum(axis=1) == 0
    for term_mask, term_count, description in (
        (np.ones_like(binary_mask), binary_mask.size - 1, "other"),
        (binary_mask, binary_mask.sum(), "0/1"),
    ):
        if term_count > 1:
            for item in candidate_items[sample.find_sum_items(term_mask)[candidate_items]]:
                yield item, f"it is the sum of the {description} columns"
    if 2 * binary_mask.sum() > binary_mask.size:
        for item in candidate_items:
            if COVARIATE_PATTERN.fullmatch(normalize_name(names[item])):
                yield item, "its name denotes a total or a covariate, and most other columns are 0/1"
    if (
        binary_mask.sum() == binary_mask.size - 1 >= MIN_BINARY_ITEM_COUNT
        and np.count_nonzero(counts[candidate_items[0]]) >= MIN_CATEGORY_COUNT
    ):
        for reason in _check_correlations(sample, candidate_items[0], binary_mask):
            yield candidate_items[0], reason


def _check_correlations(sample: ResponseSample, item: int, binary_mask: NDArray[np.bool_]) -> Iterator[str]:
    """Yields a reason if the only polytomous `item` correlates too much or too little with the others."""
    cells = sample.responses.to_cells()
    scores, item_mask = cells.categories, cells.item_indices == item
    if (person_count := item_mask.sum()) < 3 * MIN_NONZERO_SCORE_COUNT:
        return
    binary_sums = sample.responses.sum_by_person(sample.tabulate_scores(binary_mask))[cells.person_indices]
    if _compute_correlation(scores[item_mask], binary_sums[item_mask]) > MAX_ITEM_CORRELATION:
        yield f"its correlation with the sum of the 0/1 columns exceeds {MAX_ITEM_CORRELATION}"
    # In an adaptive test no item correlates with the sum score, so require that the binary items do.
    if _compute_correlation(scores[~item_mask], (binary_sums - scores)[~item_mask]) > MIN_ITEM_CORRELATION:
        totals = sample.responses.sum_by_person(sample.residuals)[cells.person_indices[item_mask]]
        rest_scores = totals - sample.residuals[item, scores[item_mask]]
        correlation = _compute_correlation(scores[item_mask], rest_scores)
        if abs(correlation) + 2 / math.sqrt(person_count) < MIN_ITEM_CORRELATION:
            yield "it is unrelated to the other columns, which are all 0/1"


def detect_missing_codes(
    sample: ResponseSample, counts: Floats, candidate_items: NDArray[np.intp]
) -> Iterator[tuple[int, int, str]]:
    """Yields (item index, score, reason) for each score that appears to be a missing code.

    Such a score occurs on most items and has a significantly lower mean rest score than the score below it.
    """
    category_counts, sums, squares = sample.sum_rest_scores(sample.residuals, sample.residuals)
    means, response_count, shape = sums / category_counts.clip(1), max(category_counts.sum(), 1), counts.shape
    rest_score_sd = math.sqrt(max(squares.sum() / response_count - (sums.sum() / response_count) ** 2, 0))

    def compute_z_statistic(item_indices: NDArray[np.intp], first_score: int, second_score: int) -> float:
        """Returns the z statistic for the mean rest score at `first_score` minus that at `second_score`."""
        weights = (
            category_counts[item_indices, first_score]
            * category_counts[item_indices, second_score]
            / (category_counts[item_indices, first_score] + category_counts[item_indices, second_score]).clip(
                1
            )
        )
        standard_error = rest_score_sd * math.sqrt(weights.sum())
        return (
            float(weights @ (means[item_indices, first_score] - means[item_indices, second_score]))
            / standard_error
            if standard_error
            else 0.0
        )

    for score in range(2, shape[1]):
        item_indices = candidate_items[counts[candidate_items, score] > 0]
        # A rare top score may be mostly guesses, but high-ability examinees keep its mean rest score above 0.
        is_at_most_average = sums[item_indices, score].sum() <= CRITICAL_Z * rest_score_sd * math.sqrt(
            category_counts[item_indices, score].sum()
        )
        # On reverse-keyed ratings the rest score falls at every step, so require a rise at the previous step.
        min_z_statistic = min(
            compute_z_statistic(item_indices, score - 1, score),
            compute_z_statistic(item_indices, score - 1, score - 2),
        )
        if 2 * item_indices.size > shape[0] and is_at_most_average and min_z_statistic > CRITICAL_Z:
            reason = f"persons with a {score} score lower on the other items than persons with a {score - 1}"
            yield item_indices[0], score, reason


def _compute_correlation(x: NDArray[np.uint8], y: Floats) -> float:
    return float(np.corrcoef(x, y)[0, 1]) if x.std() and y.std() else 0.0
