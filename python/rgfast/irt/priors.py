"""Priors on item parameters."""

from collections.abc import Collection
from dataclasses import dataclass

from rgfast.base.validation import validate_choice, validate_range
from rgfast.errors import InputError
from rgfast.irt.item_models.registry import ITEM_MODELS

Hyperparameters = tuple[float, float] | None
PRIOR_NAMES = ("default", "weak", "none")


@dataclass(frozen=True)
class Priors:
    """Independent prior distributions on the item parameters. The defaults are those of a 3PL fit.

    Parameters
    ----------
    a
        The mean and SD of the normal prior on the slopes, or `None` for a flat prior. A normal prior
        allows the slope of a mis-keyed item to be negative.
    d
        The mean and SD of the normal prior on the intercepts, or `None` for a flat prior.
    c
        The two shape parameters of the beta prior on the lower asymptotes, or `None` for a flat prior.

    Attributes
    ----------
    a
        The validated slope prior.
    d
        The validated intercept prior.
    c
        The validated lower asymptote prior.

    Raises
    ------
    InputError
        If a prior is not a pair of numbers, or a mean is outside [-100, 100], an SD outside [0.001, 1e6]
        or a shape outside [1, 1e6].

    Examples
    --------
    >>> print(rg.Priors(a=(1.2, 0.5), c=None))
    a ~ Normal(1.2, 0.5), d ~ Normal(0, 3)
    """

    a: Hyperparameters = (1.0, 1.5)
    d: Hyperparameters = (0.0, 3.0)
    c: Hyperparameters = (5.0, 17.0)

    def __post_init__(self) -> None:
        normal_limits = (("mean", -100, 100), ("SD", 1e-3, 1e6))
        beta_limits = (("first shape", 1, 1e6), ("second shape", 1, 1e6))
        for name, limits in (("a", normal_limits), ("d", normal_limits), ("c", beta_limits)):
            if (pair := getattr(self, name)) is None:
                continue
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise InputError(f"The prior on {name} is {pair!r}, but must be two numbers or None.")
            validated_values = (
                validate_range(f"The {label} of the prior on {name}", value, minimum, maximum)
                for value, (label, minimum, maximum) in zip(pair, limits, strict=True)
            )
            object.__setattr__(self, name, tuple(validated_values))

    def __str__(self) -> str:
        distributions = (("a", "Normal", self.a), ("d", "Normal", self.d), ("c", "Beta", self.c))
        return ", ".join(
            f"{name} ~ {family}({pair[0]:g}, {pair[1]:g})" for name, family, pair in distributions if pair
        )


def resolve_priors(priors: Priors | str | None, models: Collection[str]) -> Priors | None:
    """Resolve the `priors` argument of a fit with the item `models`. None means maximum likelihood."""
    if priors is None or isinstance(priors, Priors):
        return priors
    prior_name = validate_choice("priors", priors, PRIOR_NAMES)
    item_models = [ITEM_MODELS[name] for name in set(models)]
    if prior_name != "none" and any(model.has_lower_asymptote for model in item_models):
        return Priors()
    has_free_slopes = not all(model.has_unit_slopes for model in item_models)
    return Priors(c=None) if prior_name == "weak" and has_free_slopes else None


def is_automatic(priors: Priors | str | None) -> bool:
    """Whether `priors` names a preset, which allows the fit to select the priors."""
    return isinstance(priors, str) and validate_choice("priors", priors, PRIOR_NAMES) != "none"
