"""Model-level outcomes. A distortion is the difference from the same sample before guessing was added."""

from collections.abc import Callable
from functools import partial

from rgfast.classical import Reliability, alpha, omega
from rgfast.data import ResponseData
from rgfast.data.dataset import Dataset
from rgfast.data.metadata import ResponseMetadata
from rgfast.data.responses import get_dataset
from rgfast.errors import IdentificationError, MemoryLimitError, ResourceLimitError
from rgfast.guessing.approaches.holman_glas import PROPENSITY
from rgfast.irt.estimation import MAX_ITERATIONS, TOLERANCE
from rgfast.models import Fit
from rgfast.models.fit_result import get_fitted_model
from rgfast.study.trial import BuiltInAnalysis, Trial, get_cache


def compute_bic_distortion(trial: Trial) -> float | None:
    """Return the BIC distortion, or None if there is no comparable baseline fit that converges."""
    fit_result, effortful = trial.analysis.fit, trial.sample.effortful
    if fit_result is None or effortful is None or fit_result.data.shape != effortful.shape:
        return None
    # Built-in analyses that differ only in their approach share a baseline.
    chance = get_fitted_model(fit_result).data.context.chance
    key = (
        "baseline",
        trial.analysis.options if isinstance(trial.analysis, BuiltInAnalysis) else fit_result,
        fit_result.models,
        fit_result.priors,
        None if chance is None else chance.tobytes(),
    )
    baseline = get_cache(trial).get_or_compute(key, lambda: _fit_baseline(fit_result, effortful))
    return fit_result.bic - baseline.bic if baseline.converged else None


def _fit_baseline(fit_result: Fit, effortful: ResponseData) -> Fit:
    """Fit the same model to `effortful`. The default start makes it independent of the approach."""
    model = get_fitted_model(fit_result)
    context, model_data = model.data.context, model.result.data
    metadata = ResponseMetadata(groups=context.groups, weights=context.weights, chance=context.chance)
    return fit_result.refit(
        data=Dataset(get_dataset(effortful).packed_responses, model.data.labels, metadata),
        groups=model_data.grouping is not None,
        weights=model_data.weights is not None,
        model=fit_result.models,
        priors=fit_result.priors,
        flags=None,
        approach=None,
        se=False,
        start=None,
        max_iterations=MAX_ITERATIONS,
        tolerance=TOLERANCE,
        verify=True,
    )


def _compute_reliability_distortion(
    coefficient: Callable[[ResponseData], Reliability], trial: Trial
) -> float | None:
    """Return the distortion of `coefficient`. None if it cannot be computed, or guesses are not recoded."""
    fit_result, effortful = trial.analysis.fit, trial.sample.effortful
    if fit_result is None or effortful is None or get_fitted_model(fit_result).approach.estimates_guesses:
        return None
    try:
        return get_cache(trial).compute_reliability(coefficient, fit_result.data) - get_cache(
            trial
        ).compute_reliability(coefficient, effortful)
    except MemoryLimitError:
        raise
    except IdentificationError, ResourceLimitError:
        return None


def detect_slope_at_bound(trial: Trial) -> float | None:
    """Return 1 if any slope estimate is at its bound, and otherwise 0."""
    fit_result = trial.analysis.fit
    return (
        None
        if fit_result is None
        else float(get_fitted_model(fit_result).result.item_estimates.status_masks["slope-at-bound"].any())
    )


def get_estimated_correlation(trial: Trial) -> float | None:
    """Return the Holman-Glas estimate of the correlation between ability and guessing propensity."""
    fit_result = trial.analysis.fit
    if fit_result is None or PROPENSITY not in get_fitted_model(fit_result).result.spec.traits:
        return None
    return get_fitted_model(fit_result).result.populations[0].correlations[-len(fit_result.traits)].value


OUTCOMES: dict[str, Callable[[Trial], float | None]] = {
    "bic_distortion": compute_bic_distortion,
    "omega_distortion": partial(_compute_reliability_distortion, omega),
    "alpha_distortion": partial(_compute_reliability_distortion, alpha),
    "estimated_correlation": get_estimated_correlation,
    "at_bound": detect_slope_at_bound,
}
