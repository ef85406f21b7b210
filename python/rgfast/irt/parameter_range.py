"""Validation that fixed item parameters are within the numerical range of the core."""

import numpy as np

from rgfast._core import MAX_LOGIT, MAX_MEAN, compute_derived_parameters
from rgfast.errors import InputError
from rgfast.irt.estimation import EstimationResult
from rgfast.irt.measurement_model import MeasurementModel
from rgfast.irt.populations import Population

# Abilities are assumed to lie within this many SDs of the latent mean.
THETA_RANGE_IN_SDS = 3
# A larger median difficulty or a smaller median slope indicates a scale far from N(0, 1).
MAX_TYPICAL_DIFFICULTY, MIN_TYPICAL_SLOPE = 10, 0.3


def validate_logit_range(model: MeasurementModel, population: Population) -> None:
    """Raise if an item's logit is clamped over the whole ability range, so its responses affect no score.

    The range includes theta = 0, where an estimated item's logit equals its bounded intercept, so
    estimated items always pass.
    """
    (mean, cov), slopes = population.select_traits(slice(model.trait_count)), model.values.slopes
    logit_means = slopes @ mean
    logit_half_ranges = THETA_RANGE_IN_SDS * np.sqrt(((slopes @ cov) * slopes).sum(axis=1))
    intercept_mask = model.mask.intercepts
    intercepts_per_point = model.tabulate_rows(
        model.parameters.value / model.shift_multipliers, np.nan
    ).intercepts
    max_logits = intercepts_per_point.max(axis=1, where=intercept_mask, initial=-np.inf) + np.maximum(
        logit_means + logit_half_ranges, 0
    )
    min_logits = intercepts_per_point.min(axis=1, where=intercept_mask, initial=np.inf) + np.minimum(
        logit_means - logit_half_ranges, 0
    )
    if (
        out_of_range_mask := intercept_mask.any(axis=1)
        & ((max_logits < -MAX_LOGIT) | (min_logits > MAX_LOGIT))
    ).any():
        raise InputError(
            f"Item {model.items.format_names(out_of_range_mask)}: abs(a * theta + d) exceeds "
            f"{MAX_LOGIT:g} within {THETA_RANGE_IN_SDS} SD of the latent mean. Remove the item, or rescale "
            "the items to the ability scale (for calibrated items, set latent_mean and latent_cov)."
        )


def validate_anchor_scale(result: EstimationResult) -> None:
    """Raise if the anchors imply a latent mean or variance outside the estimator's bounds.

    Extreme responses also put those estimates on a bound, but the anchor values are then typical.
    """
    ability = result.spec.ability
    derived, trait_count = compute_derived_parameters(ability.clear_free_values()), ability.trait_count
    median_difficulty = abs(_compute_finite_median(derived.difficulties, 0))
    median_slope = _compute_finite_median(np.abs(derived.discriminations[ability.find_anchor_items()]), 1)
    is_at_bound = any(
        mean.is_at_bound or (variance.is_at_bound and variance.value > 1)
        for group in result.populations
        for mean, variance in zip(group.means[:trait_count], group.variances, strict=False)
    )
    # Items with slopes near 0 have extreme difficulties on any scale, which do not indicate the mean.
    if (median_difficulty > MAX_MEAN and median_slope >= MIN_TYPICAL_SLOPE) or (
        is_at_bound and (median_difficulty > MAX_TYPICAL_DIFFICULTY or median_slope < MIN_TYPICAL_SLOPE)
    ):
        raise InputError(
            "The anchors' scale is out of range: estimation restricts the latent mean to within "
            f"{MAX_MEAN:g} of 0 and the SD to below 10. For a scale with mean M and SD S, specify a * S and "
            "(b - M) / S, and report M + S * theta."
        )
    validate_logit_range(ability, result.spec.latent.populations[0])


def _compute_finite_median(values: np.ndarray, default: float) -> float:
    finite_values = values[np.isfinite(values)]
    return float(np.median(finite_values)) if finite_values.size else default
