"""Item parameter recovery outcomes, on the scale that the fit identifies.

One outlier would dominate a mean, so items with extreme estimates, a slope at its bound or no estimates
are excluded, and counted by `extreme_items`. Anchor items are also excluded.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from rgfast.base.numeric import Floats
from rgfast.generation.true_items import TrueItems
from rgfast.irt.estimates import ItemEstimates
from rgfast.irt.scores import split_by_trait
from rgfast.models.fit_result import get_fitted_model
from rgfast.study.ground_truth import has_true_traits
from rgfast.study.outcomes.recovery import EstimationErrors, build_recovery_outcomes
from rgfast.study.trial import Trial, get_cache, get_scale_transform


def _find_extreme_items(items: ItemEstimates) -> NDArray[np.bool_]:
    return items.status_masks["extreme"] | items.status_masks["slope-at-bound"] | np.isnan(items.values["a"])


def count_extreme_items(trial: Trial) -> float | None:
    fit = trial.analysis.fit
    return (
        None if fit is None else float(_find_extreme_items(get_fitted_model(fit).result.item_estimates).sum())
    )


def _compute_true_parameters(parameter: str, items: TrueItems, traits: tuple[str, ...]) -> dict[str, Floats]:
    """Return the true values by column name of `Fit.items`, with NaN where an item lacks the parameter."""
    is_binary = items.score_ranges[:, 1] == 1
    match parameter:
        case "a":
            return split_by_trait("a", traits, np.where(items.slopes == 0, np.nan, items.slopes))
        case "d":
            return {"d": np.where(is_binary, items.intercepts[:, 0], np.nan)}
        case "b":
            return {"b": items.compute_binary_difficulties()}
        case "c":
            return {"c": np.where(is_binary, items.lower_asymptotes, np.nan)}
    steps = np.where(is_binary, np.nan, items.intercepts.T)
    return {f"d{score}": column for score, column in enumerate(steps, 1)}


def _compute_item_errors(parameter: str, trial: Trial) -> EstimationErrors | None:
    fit, sample = trial.analysis.fit, trial.sample
    if fit is None or sample.curves is None or not has_true_traits(fit, sample):
        return None
    true_items = get_cache(trial).get_or_compute(
        "true_items",
        partial(TrueItems.from_arrays, sample.curves, sample.slopes, sample.steps, sample.models),
    )
    if (transform := get_scale_transform(trial)) is not None:
        true_items = true_items.transform_scale(*transform)
    items = get_fitted_model(fit).result.item_estimates
    included_mask = ~_find_extreme_items(items) & ~items.status_masks["anchor"]
    if parameter == "step":
        # The intercepts of different families are not comparable.
        included_mask &= np.equal(items.model.items.families, true_items.families)
        # If score 0 is unobserved, the estimated and true intercepts have different reference categories.
        included_mask &= items.model.items.score_ranges[:, 0] == 0
    true_parameters = _compute_true_parameters(parameter, true_items, fit.traits)
    names = [name for name in true_parameters if name in items.values]
    return EstimationErrors.from_standard_errors(
        np.ravel([(items.values[name] - true_parameters[name])[included_mask] for name in names]),
        np.ravel([items.standard_errors[name][included_mask] for name in names]),
    )


OUTCOMES: dict[str, Callable[[Trial], float | None]] = build_recovery_outcomes(
    {parameter: partial(_compute_item_errors, parameter) for parameter in ("a", "d", "b", "c", "step")}
) | {"extreme_items": count_extreme_items}
