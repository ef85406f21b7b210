"""Time anchors: the upper quartile of each item's effortful response times."""

import math
from typing import NamedTuple

import numpy as np

from rgfast.base.numeric import Floats
from rgfast.guessing.thresholds.response_times import Histograms, ResponseTimeSummary

BIN_COUNT = 256
# A time is idle above this multiple of both its item's upper quartile and the median item's.
IDLE_TIME_FACTOR = 10
# The robust anchor A is the upper quartile of the times above A / FAST_TIME_FACTOR.
FAST_TIME_FACTOR = 5
STARTING_PROBABILITY = 0.98
ITERATION_COUNT = 10


class Anchors(NamedTuple):
    """Two estimates by item, in seconds. They are NaN for an item without times."""

    robust: Floats
    """Excludes idle times and the fast mode. It is too high if an item has a second, very slow mode."""
    upper_quartile: Floats
    """Of all times. It is too low if most examinees guess."""


def compute_anchors(time_summary: ResponseTimeSummary) -> Anchors:
    """Estimate each item's anchor from a histogram of its log times."""
    histograms, has_times = time_summary.build_histograms(BIN_COUNT), time_summary.counts > 0
    log_quartiles = _interpolate_quantile(histograms, histograms.counts, 0.75)
    median_log_quartile = np.median(log_quartiles[has_times]) if has_times.any() else 0.0
    idle_limits = np.maximum(log_quartiles, median_log_quartile) + math.log(IDLE_TIME_FACTOR)
    counts = histograms.counts * (histograms.midpoints < idle_limits[:, None])
    log_anchors = _interpolate_quantile(histograms, counts, STARTING_PROBABILITY)
    for _ in range(ITERATION_COUNT):
        slow_mask = histograms.midpoints > log_anchors[:, None] - math.log(FAST_TIME_FACTOR)
        previous, log_anchors = log_anchors, _interpolate_quantile(histograms, counts * slow_mask, 0.75)
        if np.array_equal(previous, log_anchors):
            break
    # The histograms clip times from below, so bound the anchors to keep that of an all-zero item at 0.
    upper_bounds = np.where(has_times, time_summary.sums, np.nan)
    return Anchors(*np.minimum(np.exp([log_anchors, log_quartiles]), upper_bounds))


def _interpolate_quantile(histograms: Histograms, counts: Floats, probability: float) -> Floats:
    """Return each item's quantile of log time, given `counts` in the bins of `histograms`."""
    cumulative, items = counts.cumsum(axis=1), np.arange(len(counts))
    excess = cumulative - probability * cumulative[:, -1:]
    bins, edges = (excess >= 0).argmax(axis=1), histograms.edges
    fractions = excess[items, bins] / counts[items, bins].clip(1)
    quantiles: Floats = edges[bins + 1] - fractions * (edges[1] - edges[0])
    return quantiles
