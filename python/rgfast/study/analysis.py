"""The built-in analysis of one sample, and its settings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from rgfast.base.settings import StrictSettings
from rgfast.base.validation import suggest_name
from rgfast.data import Flags
from rgfast.data.responses import to_dataset
from rgfast.errors import InputError
from rgfast.generation import Sample
from rgfast.guessing import flag
from rgfast.guessing.approaches.base import Approach
from rgfast.guessing.approaches.registry import APPROACHES
from rgfast.guessing.flagging import validate_method
from rgfast.irt import estimation
from rgfast.irt.item_models.registry import MODEL_NAMES, extend_to_polytomous_items
from rgfast.irt.scores import SCORING_METHODS
from rgfast.models import fit
from rgfast.study.fit_options import FitOptions
from rgfast.study.trial import Analysis, BuiltInAnalysis, ReplicationCache


class AnalysisSettings(StrictSettings):
    """Settings of an analysis. Result keys omit defaults, so changing a default requires a migration."""

    approach: str | None = None
    """The treatment of flagged responses. The default is the name of the analysis."""
    flags: str = "given"
    """The generator's "given" flags, or a response-time flagging method such as "auto" or "nt10"."""
    model: Literal[*MODEL_NAMES] = "3pl"  # type: ignore[valid-type]
    """The item model, as in `fit`. Under "2pl" and "3pl", polytomous items follow the GPCM."""
    use_traits: bool = True
    """Whether a multidimensional sample is fitted with its true traits instead of a single trait."""
    use_groups: bool = False
    """Whether the reference and focal groups have separate latent means and variances."""
    use_weights: bool = True
    """Whether any sampling weights are used."""
    anchor_items: Annotated[int, Field(ge=0)] = 0
    """The number of items, starting at the first, that are fixed at their true parameters."""
    fix_chance: bool = False
    """Whether the lower asymptotes are fixed at the generator's chance setting."""
    priors: Literal["default", "weak", "none"] = "default"
    """Item priors: "default" (weak, for the 3PL only), "weak" (the 2PL too), or "none" (plain ML)."""
    scores: Literal[*SCORING_METHODS] = "eap"  # type: ignore[valid-type]
    """The ability estimate: any method of `Fit.scores`, such as "eap" or "wle"."""
    guessing_variance: Annotated[float, Field(ge=1e-4, le=100)] | Literal["free"] = "free"
    """The propensity variance of Holman-Glas: a number, or "free" to estimate it."""
    max_iterations: Annotated[int, Field(ge=0, le=10**9)] = estimation.MAX_ITERATIONS
    """The maximum number of optimiser iterations in a fit."""
    tolerance: Annotated[float, Field(ge=1e-12, le=1)] = estimation.TOLERANCE
    """A fit has converged when a Newton step would increase the objective by less than this."""
    cut_score: float = 0.0
    """The ability that separates pass from fail in the misclassification outcomes."""

    @field_validator("approach")
    @classmethod
    def _validate_approach(cls, approach: str | None) -> str | None:
        if approach is not None and approach not in APPROACHES:
            raise ValueError(f"Unknown approach '{approach}'. {suggest_name(approach, APPROACHES)}")
        return approach

    @field_validator("priors", mode="before")
    @classmethod
    def _normalize_priors(cls, priors: object) -> object:
        return "none" if priors is None else priors

    @field_validator("flags", mode="before")
    @classmethod
    def _validate_flag_method(cls, flags: object) -> str:
        try:
            return "given" if flags == "given" else validate_method(str(flags))
        except InputError as error:
            raise ValueError(f"flags: {error}") from error


def build_fit_arguments(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that determine a fit. Analyses with equal arguments reuse one cached fit."""
    arguments = {name: settings[name] for name in ("approach", "priors", "max_iterations", "tolerance")}
    arguments["model"] = extend_to_polytomous_items(settings["model"])
    approach = _get_approach_type(settings["approach"])
    arguments["flags"] = None if approach.estimates_guesses else settings["flags"]
    arguments["options"] = FitOptions(*(settings[name] for name in FitOptions._fields))
    if "guessing_variance" in approach.get_argument_names() and settings["guessing_variance"] != "free":
        arguments["guessing_variance"] = settings["guessing_variance"]
    return arguments


def analyze_sample(
    sample: Sample,
    cache: ReplicationCache,
    *,
    approach: str | None,
    flags: str | None,
    options: FitOptions,
    **arguments: Any,
) -> Analysis:
    """Fit `sample` with the arguments from `build_fit_arguments`."""
    data, resolved_flags = (
        to_dataset(sample.data),
        None if flags is None else _resolve_flags(sample, cache, flags),
    )
    if data.context.chance is not None and not (
        _get_approach_type(approach).estimates_guesses or options.fix_chance
    ):
        # The success rate of rapid guesses is unrelated to the generator's lower asymptotes and their prior.
        data = replace(data, context=replace(data.context, chance=None))
    fit_result = fit(
        data, flags=resolved_flags, approach=approach, **options.build_arguments(sample), **arguments
    )
    return BuiltInAnalysis(fit=fit_result, flags=resolved_flags, options=options)


def _get_approach_type(name: str | None) -> type[Approach]:
    """Return the named approach. Without a name, return the base class, which has no special inputs."""
    return Approach if name is None else APPROACHES[name]


def _resolve_flags(sample: Sample, cache: ReplicationCache, method: str) -> Flags | None:
    if method == "given":
        return sample.flags
    return cache.get_or_compute(("flags", method), lambda: flag(sample.data, method))
