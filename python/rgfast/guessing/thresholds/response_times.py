"""Response-time summaries that the threshold methods share."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rgfast.base.numeric import Floats, subsample_values
from rgfast.data.dataset import Dataset
from rgfast.errors import InputError
from rgfast.guessing.chance import compute_chance_scores
from rgfast.tables.columns import format_option

# The minimum number of response times for estimating an item's time distribution.
MIN_TIME_COUNT = 50
# The number of response times sampled to estimate the histogram range.
_SUBSAMPLE_SIZE = 400_000
# In seconds. Shorter times are clipped to this value before taking logarithms.
MIN_RESPONSE_TIME = 0.01


class ThresholdResult(NamedTuple):
    seconds: Floats
    """Each item's threshold, or NaN if the method finds none."""
    reasons: NDArray[np.str_]
    """Each item's status code, which applies where `seconds` is NaN."""


class Histograms(NamedTuple):
    edges: Floats
    """Equally spaced bin edges, in log seconds."""
    counts: Floats
    """Response counts by item and bin."""
    score_sums: Floats
    """Sums of normalized scores by item and bin."""

    @property
    def midpoints(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1]) / 2

    def compute_quantile(self, probability: float) -> Floats:
        """Return each item's quantile of log time."""
        cumulative = self.counts.cumsum(axis=1)
        quantiles: Floats = self.midpoints[(cumulative >= probability * cumulative[:, -1:]).argmax(axis=1)]
        return quantiles


class ResponseTimeSummary:
    """Per-item counts, sums and histograms of the non-missing response times."""

    def __init__(self, data: Dataset, chance: float | None = None) -> None:
        if (times := data.observed_times) is None:
            raise InputError(
                f"The data have no response times. Pass them with {format_option('time')} or "
                f"{format_option('times')}."
            )
        self.data, self.times = data, times
        self.item_count, self.chance_scores = data.shape[1], compute_chance_scores(data, chance)
        self.counts, self.sums = self.sum_times_above(np.full(self.item_count, -np.inf))

    def sum_times_above(self, seconds: Floats) -> tuple[Floats, Floats]:
        """Return the count and the sum of each item's response times above its entry in `seconds`."""
        time_sums = self.data.packed_responses.sum_times_above(self.times, seconds.tolist())
        return time_sums.counts, time_sums.sums

    @cached_property
    def means(self) -> Floats:
        """Each item's mean response time, or NaN if it has no times."""
        return self.sums / np.where(self.counts > 0, self.counts, np.nan)

    def build_histograms(self, bin_count: int, tail_probability: float = 0.0005) -> Histograms:
        """Bin the log times. Times beyond the tail quantiles go in the end bins; integers are jittered."""
        times, observed_mask = self.times, ~np.isnan(self.times)
        sampled_times = subsample_values(times, observed_mask, _SUBSAMPLE_SIZE)
        if (sampled_times == sampled_times.round()).all():
            times = times.copy()
            times[observed_mask] = np.abs(
                times[observed_mask] + np.random.default_rng(0).uniform(-0.5, 0.5, observed_mask.sum())
            )
            sampled_times = subsample_values(times, observed_mask, _SUBSAMPLE_SIZE)
        low, high = (
            np.quantile(
                np.log(sampled_times.clip(MIN_RESPONSE_TIME)), [tail_probability, 1 - tail_probability]
            )
            if sampled_times.size
            else (0, 1)
        )
        edges, responses = np.linspace(low - 0.1, high + 0.1, bin_count + 1), self.data.packed_responses
        inner_edges = np.exp(edges[1:-1])
        counts = responses.compute_time_histograms(
            times, np.where(inner_edges > MIN_RESPONSE_TIME, inner_edges, 0).tolist()
        )
        return Histograms(
            edges,
            counts.sum(axis=2),
            np.einsum("ibs,is->ib", counts, self.data.build_normalized_score_table(responses)),
        )
