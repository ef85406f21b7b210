"""The bias, RMSE and interval coverage of any set of parameters."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from rgfast.base.numeric import Z_95, Floats
from rgfast.study.trial import Trial


class EstimationErrors(NamedTuple):
    """For each parameter: estimate minus true value, and the half-width of its 95% interval or NaN."""

    errors: Floats
    half_widths: Floats

    @classmethod
    def from_standard_errors(cls, errors: Floats, standard_errors: Floats) -> EstimationErrors:
        """Build Wald intervals, excluding the parameters that have no estimate or no true value."""
        finite_mask = np.isfinite(errors)
        return cls(errors[finite_mask], Z_95 * standard_errors[finite_mask])


ErrorFunction = Callable[[Trial], EstimationErrors | None]


def _compute_coverage(estimation_errors: EstimationErrors) -> float | None:
    finite_mask = np.isfinite(estimation_errors.half_widths)
    return (
        float((np.abs(estimation_errors.errors) <= estimation_errors.half_widths)[finite_mask].mean())
        if finite_mask.any()
        else None
    )


_STATISTICS: dict[str, Callable[[EstimationErrors], float | None]] = {
    "bias": lambda estimation_errors: float(estimation_errors.errors.mean()),
    "rmse": lambda estimation_errors: math.sqrt((estimation_errors.errors**2).mean()),
    "coverage": _compute_coverage,
}


def _compute_outcome(compute_errors: ErrorFunction, statistic: str, trial: Trial) -> float | None:
    estimation_errors = compute_errors(trial)
    return (
        None
        if estimation_errors is None or not estimation_errors.errors.size
        else _STATISTICS[statistic](estimation_errors)
    )


def build_recovery_outcomes(
    error_functions: dict[str, ErrorFunction],
) -> dict[str, Callable[[Trial], float | None]]:
    """Return the outcomes NAME_bias, NAME_rmse and NAME_coverage for each key of `error_functions`."""
    return {
        f"{name}_{statistic}": partial(_compute_outcome, compute_errors, statistic)
        for name, compute_errors in error_functions.items()
        for statistic in _STATISTICS
    }
