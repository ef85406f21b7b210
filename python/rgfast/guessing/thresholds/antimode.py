"""Thresholds at the antimode between the fast and the main mode of the log-time density."""

import numpy as np

from rgfast.guessing.thresholds.response_times import MIN_TIME_COUNT, ResponseTimeSummary, ThresholdResult

BIN_COUNT = 200
# An antimode's density must be below MAX_DENSITY_RATIO times the lower mode's, and differ from it by
# more than CRITICAL_Z standard errors.
MAX_DENSITY_RATIO = 0.75
CRITICAL_Z = 1.5


def find_antimode_thresholds(time_summary: ResponseTimeSummary) -> ThresholdResult:
    histograms = time_summary.build_histograms(BIN_COUNT)
    x = histograms.midpoints
    robust_sd = (histograms.compute_quantile(0.75) - histograms.compute_quantile(0.25)) / 1.349
    seconds = np.full(time_summary.item_count, np.nan)
    for item in np.flatnonzero(time_summary.counts >= MIN_TIME_COUNT):
        # Use twice Silverman's bandwidth, because the antimode is in a low-density region.
        bandwidth = max(1.8 * robust_sd[item] * time_summary.counts[item] ** -0.2, 2 * (x[1] - x[0]))
        kernel = np.exp(-0.5 * ((x[:, None] - x) / bandwidth) ** 2)
        density, variance = kernel @ histograms.counts[item], kernel**2 @ histograms.counts[item]
        left_maximum, right_maximum = (
            np.maximum.accumulate(density),
            np.maximum.accumulate(density[::-1])[::-1],
        )
        lower_mode = np.minimum(left_maximum, right_maximum)
        fast_mask = histograms.counts[item].cumsum() < 0.7 * time_summary.counts[item]
        antimode_mask = (
            fast_mask
            & (density < MAX_DENSITY_RATIO * lower_mode)
            & (lower_mode - density > CRITICAL_Z * np.sqrt(variance + lower_mode / 2**0.5))
        )
        if antimode_mask.any():
            seconds[item] = np.exp(
                x[antimode_mask][(density / lower_mode.clip(1e-300))[antimode_mask].argmin()]
            )
    return ThresholdResult(
        seconds, np.where(time_summary.counts < MIN_TIME_COUNT, "too-few-times", "one-mode")
    )
