"""Thresholds from a two-component lognormal mixture (Schnipke and Scrams, 1997), with skewness checks."""

import numpy as np

from rgfast.base.numeric import Floats
from rgfast.guessing.thresholds.response_times import MIN_TIME_COUNT, ResponseTimeSummary, ThresholdResult

BIN_COUNT = 160
EM_ITERATION_COUNT = 60
# A guess takes at most one third of the item's upper-quartile time.
MIN_LOG_TIME_SEPARATION = np.log(3)
MAX_GUESS_LOG_TIME_SD = 0.7


def find_mixture_thresholds(time_summary: ResponseTimeSummary) -> ThresholdResult:
    """Set each threshold where the effortful component becomes more probable than the guessing one."""
    histograms = time_summary.build_histograms(BIN_COUNT)
    x, counts, n = histograms.midpoints, histograms.counts, time_summary.counts.clip(1)
    max_guess_log_time = histograms.compute_quantile(0.75)[:, None] - MIN_LOG_TIME_SEPARATION

    def compute_log_density(
        weights: Floats, max_mean: Floats | float = np.inf, max_sd: float = np.inf
    ) -> Floats:
        """Return log(mixing proportion * density) by item and bin, up to a constant."""
        total = weights.sum(axis=1, keepdims=True) + 1e-9
        mean = np.minimum((weights * x).sum(axis=1, keepdims=True) / total, max_mean)
        sd = np.sqrt((weights * (x - mean) ** 2).sum(axis=1, keepdims=True) / total).clip(0.15, max_sd)
        log_density: Floats = np.log(total / n[:, None] / sd) - 0.5 * ((x - mean) / sd) ** 2
        return log_density

    guess_posterior = (x < max_guess_log_time - 0.5).astype(np.float64)
    for _ in range(EM_ITERATION_COUNT):
        fast = compute_log_density(counts * guess_posterior, max_guess_log_time, MAX_GUESS_LOG_TIME_SD)
        slow = compute_log_density(counts * (1 - guess_posterior))
        guess_posterior = 0.5 + 0.5 * np.tanh((fast - slow) / 2)
    gain = (counts * (np.logaddexp(fast, slow) - compute_log_density(counts))).sum(axis=1)
    guess_mask = (fast > slow) & (x < max_guess_log_time)
    end_bins = np.where(guess_mask.any(axis=1), BIN_COUNT - guess_mask[:, ::-1].argmax(axis=1), 0)
    flagged_mask = np.arange(BIN_COUNT) < end_bins[:, None]
    flagged_counts, score_sums = (
        (counts * flagged_mask).sum(axis=1),
        (histograms.score_sums * flagged_mask).sum(axis=1),
    )
    # Accuracy above chance + 0.1 + 2 standard errors means that the fast responses are mostly effortful.
    max_score_sums = flagged_counts * (time_summary.chance_scores + 0.1) + np.sqrt(flagged_counts)
    rejection_masks = {
        "too-few-times": time_summary.counts < MIN_TIME_COUNT,
        "one-component": (gain < 1.5 * np.log(n)) | (flagged_counts == 0),
        "skew-only": x[fast.argmax(axis=1)] > max_guess_log_time[:, 0] - (x[1] - x[0]),
        "fast-but-accurate": score_sums > max_score_sums,
    }
    reasons = np.select(list(rejection_masks.values()), list(rejection_masks), "")
    return ThresholdResult(np.where(reasons == "", np.exp(histograms.edges[end_bins]), np.nan), reasons)
