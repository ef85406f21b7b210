"""The built-in outcomes. Each maps a `Trial` to a number, or to None if it does not apply."""

from collections.abc import Callable

from rgfast.study.outcomes import ability, fit, flags, items, latent, mixture, plausible
from rgfast.study.trial import Trial

OUTCOMES: dict[str, Callable[[Trial], float | None]] = {
    name: outcome
    for module in (ability, plausible, items, latent, fit, flags, mixture)
    for name, outcome in module.OUTCOMES.items()
}
# Requesting an outcome also records its companion, which counts the items excluded from its mean.
COMPANION_OUTCOMES = dict.fromkeys(items.OUTCOMES, "extreme_items")
DEFAULT_OUTCOMES = ("bias", "rmse", "coverage", "unscored", "at_bound", "extreme_items")
# Fits compute standard errors only if one of these outcomes is requested.
STANDARD_ERROR_OUTCOMES = frozenset(
    name for name in items.OUTCOMES | latent.OUTCOMES if name.endswith("_coverage")
)
# These may have one error per sample, so the summary averages their squares before taking the root.
POOLED_RMSE_OUTCOMES = frozenset(
    name for name in latent.OUTCOMES | plausible.OUTCOMES if name.endswith("_rmse")
)
