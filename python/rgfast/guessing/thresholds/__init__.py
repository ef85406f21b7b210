"""Methods that estimate each item's response-time threshold."""

from collections.abc import Callable

from rgfast.guessing.thresholds.antimode import find_antimode_thresholds
from rgfast.guessing.thresholds.cump import find_cump_thresholds
from rgfast.guessing.thresholds.mixture import find_mixture_thresholds
from rgfast.guessing.thresholds.response_times import ResponseTimeSummary, ThresholdResult

# Per-item methods. Each returns NaN for an item where it finds no threshold.
METHODS: dict[str, Callable[[ResponseTimeSummary], ThresholdResult]] = {
    "cump": find_cump_thresholds,
    "antimode": find_antimode_thresholds,
    "mixture": find_mixture_thresholds,
}
