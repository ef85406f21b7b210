"""Latent distribution recovery outcomes, on the scale that the fit identifies."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from rgfast.generation.settings import build_groups
from rgfast.guessing.approaches.holman_glas import PROPENSITY
from rgfast.irt.estimates import Estimate
from rgfast.models.fit_result import get_fitted_model
from rgfast.study.ground_truth import build_true_populations, has_true_traits
from rgfast.study.outcomes.recovery import EstimationErrors, build_recovery_outcomes
from rgfast.study.trial import Trial, get_generator_settings, get_scale_transform

# In the field order of `PopulationEstimates`.
_PARAMETER_NAMES = ("latent_mean", "latent_variance", "trait_correlation")


def _compare_estimates(pairs: Iterable[tuple[Estimate, float]]) -> EstimationErrors:
    table = np.array(
        [(estimate.value - true_value, estimate.se) for estimate, true_value in pairs], np.float64
    ).reshape(-1, 2)
    return EstimationErrors.from_standard_errors(table[:, 0], table[:, 1])


def _compute_latent_errors(parameter_index: int, trial: Trial) -> EstimationErrors | None:
    """Return the errors of `_PARAMETER_NAMES[parameter_index]` in each group and trait where it is free."""
    fit = trial.analysis.fit
    settings, transform = get_generator_settings(trial), get_scale_transform(trial)
    if fit is None or settings is None or not has_true_traits(fit, trial.sample):
        return None
    if (true_populations := build_true_populations(fit, settings)) is None:
        return None
    pairs: list[tuple[Estimate, float]] = []
    for estimates, population in zip(
        get_fitted_model(fit).result.populations,
        true_populations,
        strict=True,
    ):
        scaled = population if transform is None else transform.to_fit_scale(population)
        values = (scaled.mean, scaled.cov.diagonal(), scaled.list_correlations())[parameter_index]
        # Under Holman-Glas `estimates` has trailing entries for the propensity, which are skipped.
        pairs += [
            (estimates[parameter_index][k], value)
            for k, value in enumerate(values)
            if estimates[parameter_index][k].is_free
        ]
    return _compare_estimates(pairs)


def _compute_propensity_correlation_errors(trial: Trial) -> EstimationErrors | None:
    """Return the errors of the propensity's correlation with the first trait, if Holman-Glas is true."""
    fit, settings = trial.analysis.fit, get_generator_settings(trial)
    if fit is None or settings is None or PROPENSITY not in get_fitted_model(fit).result.spec.traits:
        return None
    is_all_disengaged = all(group.size == group.disengaged_count for group in build_groups(settings))
    has_true_groups = get_fitted_model(fit).result.data.grouping is not None or not settings.focal_share
    if not (
        settings.guess_counts == "rasch"
        and is_all_disengaged
        and has_true_groups
        and has_true_traits(fit, trial.sample)
    ):
        return None
    correlation_index = -len(fit.traits)
    return _compare_estimates(
        (population.correlations[correlation_index], settings.correlation)
        for population in get_fitted_model(fit).result.populations
    )


OUTCOMES = build_recovery_outcomes(
    {
        name: partial(_compute_latent_errors, parameter_index)
        for parameter_index, name in enumerate(_PARAMETER_NAMES)
    }
    | {"propensity_correlation": _compute_propensity_correlation_errors}
)
