"""The statistics that distinguish guesses from effortful responses: accuracy and correlation with ability."""

import math
from typing import NamedTuple

import numpy as np

from rgfast._core import Responses
from rgfast.base.numeric import Z_95
from rgfast.data.dataset import Dataset

# Differences below these margins are practically negligible, even if statistically significant.
ACCURACY_MARGIN = 0.05
CORRELATION_MARGIN = 0.1
MIN_FLAG_COUNT = 20
MIN_CORRELATION_SAMPLE_SIZE = 100


class Interval(NamedTuple):
    """A point estimate with its 95% confidence interval.

    Attributes
    ----------
    estimate
        The point estimate.
    low
        The lower confidence limit.
    high
        The upper confidence limit.
    n
        The number of responses.
    """

    estimate: float
    low: float
    high: float
    n: int


def estimate_accuracy(data: Dataset, responses: Responses) -> Interval | None:
    """Estimate the mean normalized score, or return None if there are no responses."""
    if not (n := int((counts := responses.count_by_item()).sum())):
        return None
    return estimate_proportion(float((counts * data.build_normalized_score_table(responses)).sum()), n)


def estimate_proportion(score_sum: float, n: int) -> Interval:
    """Estimate a mean normalized score with Wilson's interval, which is conservative for partial credit."""
    proportion, z2_over_n = score_sum / n, Z_95 * Z_95 / n
    half_width = math.sqrt(z2_over_n * proportion * (1 - proportion) + z2_over_n * z2_over_n / 4)
    return Interval(
        proportion,
        (proportion + z2_over_n / 2 - half_width) / (1 + z2_over_n),
        (proportion + z2_over_n / 2 + half_width) / (1 + z2_over_n),
        n,
    )


def estimate_rest_correlation(
    data: Dataset, responses: Responses, rest_responses: Responses | None = None
) -> Interval | None:
    """Estimate the within-item correlation of score and rest score, with Fisher's z interval.

    Rest scores are computed from `rest_responses`, which defaults to `responses`.
    """
    rest_scores = responses.sum_rest_scores(data.score_ranges.tolist(), rest_responses)
    counts, sums, squares = rest_scores.counts, rest_scores.sums, rest_scores.sums_of_squares
    item_counts, normalized_scores = counts.sum(axis=1), data.build_normalized_score_table(responses)
    y = normalized_scores - ((counts * normalized_scores).sum(axis=1) / item_counts.clip(1))[:, None]
    xx = squares.sum() - (sums.sum(axis=1) ** 2 / item_counts.clip(1)).sum()
    yy, xy, n = (counts * y * y).sum(), (sums * y).sum(), int(item_counts.sum())
    if (df := n - np.count_nonzero(item_counts) - 2) < 2 or min(xx, yy) < 1e-9:
        return None
    z, half_width = math.atanh(np.clip(xy / math.sqrt(xx * yy), -0.999, 0.999)), Z_95 / math.sqrt(df)
    return Interval(math.tanh(z), math.tanh(z - half_width), math.tanh(z + half_width), n)


def exceeds_correlation(correlation: Interval | None, limit: float = CORRELATION_MARGIN) -> bool:
    """Return whether `correlation` is significantly above `limit`, on a large enough sample."""
    return (
        correlation is not None and correlation.n >= MIN_CORRELATION_SAMPLE_SIZE and correlation.low > limit
    )
