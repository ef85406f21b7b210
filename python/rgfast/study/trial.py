"""One analysis of one sample, which is the input of the outcome functions."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rgfast._core import Responses
from rgfast.base.numeric import Floats
from rgfast.classical import Reliability
from rgfast.data import Flags, ResponseData
from rgfast.data.responses import get_dataset
from rgfast.errors import InputError
from rgfast.generation import Sample, Settings
from rgfast.models import Fit
from rgfast.models.fit_result import get_fitted_model
from rgfast.study.fit_options import FitOptions
from rgfast.study.ground_truth import ScaleTransform, compute_scale_transform, has_true_traits


@dataclass(frozen=True, eq=False)
class Analysis:
    """The result of one analysis. A plug-in analysis may return it to supply several parts at once.

    An outcome that requires an absent part is null. Every attribute is a constructor parameter.

    Attributes
    ----------
    theta
        An ability estimate per examinee, with NaN for those not scored. It may have a column per trait.
        If it is None and `fit` is set, a study scores the fit by the `scores` setting.
    se
        The standard errors of `theta`.
    fit
        The fitted model, for the item, latent distribution and model-level outcomes.
    values
        Additional outcomes by name, recorded unchanged.
    converged
        Whether the analysis converged. The summary excludes it if this or `fit.converged` is false.
    flags
        The flags that the analysis used, for the flag outcomes.
    """

    theta: Floats | None = None
    se: Floats | None = None
    fit: Fit | None = None
    values: Mapping[str, float | None] = field(default_factory=dict)
    converged: bool = True
    flags: Flags | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class BuiltInAnalysis(Analysis):
    """The result of a built-in analysis."""

    options: FitOptions


def to_analysis(result: Any, method: str, sample: Any) -> Analysis:
    """Convert the return value of an analysis function. A fit without estimates is scored by `method`."""
    match result:
        case Fit():
            return to_analysis(Analysis(fit=result), method, sample)
        case Analysis(theta=None, fit=Fit() as fit):
            theta, se, _ = get_fitted_model(fit).scorer.compute_score_arrays(method)
            trait_selector = 0 if len(fit.traits) == 1 else slice(None)
            return replace(result, theta=theta[:, trait_selector], se=se[:, trait_selector])
        case Analysis():
            return result
        case pl.DataFrame() if "theta" in result.columns:
            scores = _align_scores(result, sample)
            return Analysis(
                scores["theta"].to_numpy(), scores["se"].to_numpy() if "se" in scores.columns else None
            )
        case pl.DataFrame() if "theta_A" in result.columns:
            scores = _align_scores(result, sample)
            thetas, standard_errors = (scores.select(f"^{name}_[A-Z]$") for name in ("theta", "se"))
            return Analysis(thetas.to_numpy(), standard_errors.to_numpy() if standard_errors.width else None)
        case np.ndarray() | pl.Series():
            return Analysis(theta=np.asarray(result, dtype=np.float64))
        case Mapping():
            return Analysis(values=result)
    raise InputError(
        f"The analysis returned a {type(result).__name__}, not a Fit, a frame of scores, an array of "
        "estimates, a dict of numbers or an Analysis."
    )


def _align_scores(scores: pl.DataFrame, sample: Any) -> pl.DataFrame:
    """Match `scores` to the sample by the `person` column, because a join or group-by may reorder rows."""
    if "person" not in scores.columns or not isinstance(sample, Sample):
        return scores
    person_table = get_dataset(sample.data).labels.persons.to_frame()
    return person_table.join(
        scores.cast({"person": person_table.dtypes[0]}), on="person", how="left", maintain_order="left"
    )


class ReplicationCache:
    """Memoises the computations common to the analyses and outcomes of one sample."""

    def __init__(self, derive_seed: Callable[[], int] = lambda: 1) -> None:
        self.derive_seed = derive_seed
        """Returns the seed for the random draws of outcome functions."""
        self._entries: dict[Hashable, Any] = {}
        self._reliabilities: list[tuple[object, Responses, float]] = []

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._entries:
            self._entries[key] = compute()
        result: T = self._entries[key]
        return result

    def compute_reliability(
        self, coefficient: Callable[[ResponseData], Reliability], data: ResponseData
    ) -> float:
        responses = get_dataset(data).packed_responses
        for cached_coefficient, cached_responses, estimate in self._reliabilities:
            if cached_coefficient is coefficient and cached_responses == responses:
                return estimate
        self._reliabilities.append((coefficient, responses, coefficient(data).estimate))
        return self._reliabilities[-1][2]


@dataclass(frozen=True, eq=False)
class Trial:
    """One analysis of one replication: the argument of an outcome function. Returned by `Replay.trial`.

    Attributes
    ----------
    sample
        A `Sample`, or the return value of a plug-in generator.
    analysis
        The result of the analysis.
    settings
        The generator and analysis settings, by name.
    """

    sample: Any
    analysis: Analysis
    settings: Mapping[str, Any]
    _cache: ReplicationCache = field(repr=False)

    @cached_property
    def _scale_transform(self) -> ScaleTransform | None:
        return compute_scale_transform(self.analysis.fit, get_generator_settings(self))

    @property
    def abilities(self) -> Floats:
        """The true abilities, with a column per trait for a multidimensional sample."""
        is_multidimensional = isinstance(self.sample, Sample) and self.sample.abilities is not None
        abilities: Floats = self.sample.abilities if is_multidimensional else self.sample.theta
        return abilities

    @cached_property
    def errors(self) -> Floats | None:
        """Each estimate minus the true ability, on the generator's scale, with NaN for unscored examinees.

        None if the analysis has no estimates, or is multidimensional with traits other than the sample's.
        """
        fit = self.analysis.fit
        has_different_traits = (
            fit is not None and len(fit.traits) > 1 and not has_true_traits(fit, self.sample)
        )
        if self.analysis.theta is None or has_different_traits:
            return None
        theta = self._broadcast_to_traits(self.analysis.theta)
        if self._scale_transform is not None:
            theta = self._scale_transform.origin + self._scale_transform.unit * theta
        errors: Floats = np.where(np.isfinite(theta), theta, np.nan) - self.abilities
        return errors

    @cached_property
    def standard_errors(self) -> Floats | None:
        """The standard errors of the ability estimates on the generator's scale, or None if absent."""
        if self.analysis.se is None:
            return None
        se = self._broadcast_to_traits(self.analysis.se)
        return se if self._scale_transform is None else se * self._scale_transform.unit

    def _broadcast_to_traits(self, estimates: Floats) -> Floats:
        """Reshape `estimates` to broadcast against `abilities`. A single score applies to every trait."""
        values, shape = np.asarray(estimates, dtype=np.float64), self.abilities.shape
        values = np.full(shape, values) if values.ndim == 0 else values
        if values.shape not in (shape, shape[:1]):
            raise InputError(
                f"The analysis returned estimates of shape {values.shape} for {shape[0]} examinees. "
                f"The expected shape is {shape}."
            )
        return values if values.shape == shape else values[:, None]


def get_cache(trial: Trial) -> ReplicationCache:
    """Return the cache of the trial's sample, which all of its analyses share."""
    return trial._cache


def get_scale_transform(trial: Trial) -> ScaleTransform | None:
    """Return the transform from the fit's scale to the generator's, or None if they coincide."""
    return trial._scale_transform


def get_generator_settings(trial: Trial) -> Settings | None:
    """Return the settings of a sample from `simulate`, or None for any other sample."""
    return trial.sample.settings if isinstance(trial.sample, Sample) else None
