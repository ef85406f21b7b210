"""Evidence in the gate's table of candidates: whether it shows guessing, and what conflicts with that."""

import math

import numpy as np
import polars as pl

from rgfast.base.numeric import Z_95, Floats
from rgfast.guessing.evidence import MIN_FLAG_COUNT, estimate_proportion
from rgfast.guessing.thresholds.antimode import MAX_DENSITY_RATIO

# If speed correlates with ability, flags that cut through effortful times gain likelihood without any
# guessing, in proportion to the sample size. So the required gain rises by this much per unit of density.
GAIN_PER_DENSITY = 0.005
# The elasticity of the flag count to the threshold is near 0 in a gap between guesses and effortful times,
# and above the second limit in the lower tail of the effortful times.
GAP_ELASTICITY, TAIL_ELASTICITY = 1, 2.5
# The flagged responses are split into faster and slower ones at about this proportion of the threshold.
SPLIT_RATIO = 2 / 3
# A mode with a smaller proportion of the responses has a negligible effect on the results.
MIN_MODE_PROPORTION = 0.01
# The lower edge of the first bin of log times, as a percentage of the anchor.
MIN_PERCENTAGE = 1


def shows_guessing(search: pl.DataFrame, min_gain: float) -> bool:
    """Return whether some candidate gains more than `min_gain` plus the allowance for its density."""
    return bool((search["gain"].to_numpy() > min_gain + GAIN_PER_DENSITY * _compute_densities(search)).any())


def describe_overlap(search: pl.DataFrame, index: int) -> str | None:
    """Describe the overlap of guesses with effortful responses, if it is heavy at candidate `index`.

    It is heavy if the threshold is in the tail of the effortful times, or if it is not in a gap and
    accuracy already rises below it.
    """
    elasticity = _compute_densities(search)[index] / search["flagged"][index]
    if elasticity > TAIL_ELASTICITY or (elasticity > GAP_ELASTICITY and _has_rising_accuracy(search, index)):
        return "Guesses and effortful responses overlap heavily in time, so no threshold separates them."
    return None


def _has_rising_accuracy(search: pl.DataFrame, index: int) -> bool:
    """Return whether the slower responses that candidate `index` flags are significantly more accurate."""
    percentages, counts = search["percentage"].to_numpy(), search["flagged"].to_numpy()
    score_sums = search["accuracy"].fill_null(0).to_numpy() * counts
    split = np.flatnonzero(percentages <= SPLIT_RATIO * percentages[index])[-1]
    if not 0 < counts[split] < counts[index]:
        return False
    slower_count = counts[index] - counts[split]
    slower = estimate_proportion(
        np.clip(score_sums[index] - score_sums[split], 0, slower_count), slower_count
    )
    return slower.low > estimate_proportion(score_sums[split], counts[split]).high


def describe_fast_mode(search: pl.DataFrame, response_count: int) -> str | None:
    """Describe a separate mode of fast responses, if the log times between the candidates have one."""
    cumulative = search["flagged"].to_numpy()
    counts, widths = np.diff(cumulative), _compute_bin_widths(search)
    half_widths = Z_95 * np.sqrt(counts + 1)
    mode_densities = np.maximum.accumulate((counts - half_widths) / widths)
    antimode_mask = ((counts + half_widths) / widths < MAX_DENSITY_RATIO * mode_densities) & (
        cumulative[1:] >= max(MIN_FLAG_COUNT, math.ceil(MIN_MODE_PROPORTION * response_count))
    )
    if not antimode_mask.any():
        return None
    _, count, accuracy, _ = search.row(1 + int(np.where(antimode_mask, counts / widths, np.inf).argmin()))
    return (
        f"Nothing is flagged, but {count / response_count:.1%} of the responses form a separate, very fast "
        f"mode. As a whole they are not guesses (accuracy {accuracy:.0%}), but they may mix guesses with the "
        "responses of fast experts."
    )


def _compute_densities(search: pl.DataFrame) -> Floats:
    """Return the responses per unit of log time just above each threshold, and just below the last."""
    densities = np.diff(search["flagged"].to_numpy()) / _compute_bin_widths(search)
    return np.append(densities, densities[-1])


def _compute_bin_widths(search: pl.DataFrame) -> Floats:
    """Return the distances in log time between successive thresholds."""
    return np.diff(np.log(search["percentage"].to_numpy().clip(MIN_PERCENTAGE)))
