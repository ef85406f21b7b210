"""Recovery of the population's group mean difference from plausible values."""

import numpy as np

from rgfast.models.fit_result import get_fitted_model
from rgfast.study.outcomes.recovery import EstimationErrors, build_recovery_outcomes
from rgfast.study.trial import Trial, get_cache, get_generator_settings, get_scale_transform


def _compute_mean_difference_errors(trial: Trial) -> EstimationErrors | None:
    """Return the error of the focal minus reference mean for each trait, on the generator's scale."""
    fit, settings = trial.analysis.fit, get_generator_settings(trial)
    if fit is None or settings is None or get_fitted_model(fit).data.context.groups is None:
        return None
    is_weighted = get_fitted_model(fit).result.data.weights is not None
    differences = get_cache(trial).get_or_compute(
        ("gaps", fit),
        lambda: (
            fit.plausible_values(
                weights=is_weighted, reference="reference", seed=get_cache(trial).derive_seed()
            ).gaps
        ),
    )
    if differences.is_empty() or set(differences["group"]) != {"focal"}:
        return None
    unit = 1 if (transform := get_scale_transform(trial)) is None else transform.unit
    difference, upper = (np.asarray(differences[name].to_numpy() * unit) for name in ("gap", "upper"))
    return EstimationErrors(difference - settings.ability_gap, upper - difference)


OUTCOMES = build_recovery_outcomes({"pv_gap": _compute_mean_difference_errors})
