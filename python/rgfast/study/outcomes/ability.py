"""Ability recovery outcomes. Examinees without an estimate are excluded, and reported by `unscored`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rgfast.base.numeric import Z_95, Floats
from rgfast.data.flags import get_flag_matrix
from rgfast.generation import Sample
from rgfast.study.trial import Trial, get_cache


def _select_heavy_guessers(sample: Sample) -> NDArray[np.bool_] | None:
    """Return a mask of the examinees who guessed on at least half of their administered items."""
    if sample.guesses is None:
        return None
    guesses = get_flag_matrix(sample.guesses).packed_flags
    return guesses.count_by_person(1) >= guesses.count_by_person(0).clip(1)


_SUBGROUP_SELECTORS: dict[str, Callable[[Sample], Any]] = {
    "": lambda sample: slice(None),
    "_engaged": lambda sample: None if sample.disengaged is None else ~sample.disengaged,
    "_disengaged": lambda sample: sample.disengaged,
    "_heavy": _select_heavy_guessers,
    "_reference": lambda sample: None if sample.focal is None else ~sample.focal,
    "_focal": lambda sample: sample.focal,
}


def _mask_unscored(errors: Floats, indicator: NDArray[np.bool_]) -> Floats:
    return np.where(np.isnan(errors), np.nan, indicator)


def _compute_coverage_indicators(trial: Trial, errors: Floats) -> Floats:
    if trial.standard_errors is None:
        return np.full_like(errors, np.nan)
    half_width = Z_95 * trial.standard_errors
    return _mask_unscored(errors + half_width, np.abs(errors) <= half_width)


def _compute_misclassification_indicators(trial: Trial, errors: Floats) -> Floats:
    distance = trial.abilities - trial.settings["cut_score"]
    return _mask_unscored(errors, (distance >= 0) != (distance + errors >= 0))


# The terms that each statistic averages over examinees and traits.
_STATISTIC_TERMS: dict[str, Callable[[Trial, Floats], Floats]] = {
    "bias": lambda trial, errors: errors,
    "mae": lambda trial, errors: np.abs(errors),
    "rmse": lambda trial, errors: errors**2,
    "coverage": _compute_coverage_indicators,
    "misclassified": _compute_misclassification_indicators,
    "unscored": lambda trial, errors: np.isnan(errors).astype(np.float64),
}


def _compute_subgroup_statistic(statistic: str, subgroup: str, trial: Trial) -> float | None:
    if trial.errors is None:
        return None
    subgroup_mask = get_cache(trial).get_or_compute(
        ("group", subgroup), lambda: _SUBGROUP_SELECTORS[subgroup](trial.sample)
    )
    if subgroup_mask is None:
        return None
    terms = _STATISTIC_TERMS[statistic](trial, trial.errors)[subgroup_mask]
    terms = terms[~np.isnan(terms)]
    if not terms.size:
        return None
    mean = float(terms.sum()) / terms.size
    return math.sqrt(mean) if statistic == "rmse" else mean


def compute_gap_bias(trial: Trial) -> float | None:
    """Return the estimated mean difference (focal minus reference) minus the same examinees' true one."""
    focal, reference = (
        _compute_subgroup_statistic("bias", "_focal", trial),
        _compute_subgroup_statistic("bias", "_reference", trial),
    )
    return None if focal is None or reference is None else focal - reference


OUTCOMES: dict[str, Callable[[Trial], float | None]] = {
    f"{statistic}{subgroup}": partial(_compute_subgroup_statistic, statistic, subgroup)
    for statistic in _STATISTIC_TERMS
    for subgroup in _SUBGROUP_SELECTORS
} | {"gap_bias": compute_gap_bias}
