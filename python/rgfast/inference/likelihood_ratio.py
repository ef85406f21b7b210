"""The likelihood-ratio test of two nested fits."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from rgfast.base.display import Displayable, View
from rgfast.errors import InputError
from rgfast.irt.estimation import EstimationResult
from rgfast.irt.measurement_model import MeasurementModel
from rgfast.irt.populations import Grouping
from rgfast.irt.priors import Priors
from rgfast.irt.specification import ModelSpec

# The quadrature error of each log-likelihood is at most half of this value.
LOG_LIKELIHOOD_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodRatio(Displayable):
    """A likelihood-ratio test. Returned by `likelihood_ratio`.

    Attributes
    ----------
    statistic
        Twice the difference of the log-likelihoods, truncated at 0.
    df
        The difference in the number of free parameters.
    p
        The upper-tail chi-square probability.
    models
        Columns `model`, `approach`, `parameters`, `log_likelihood` and `bic`, with the restricted model
        in the first row.
    notes
        Caveats about priors and parameters on a boundary.
    """

    statistic: float
    df: int
    p: float
    models: pl.DataFrame
    notes: tuple[str, ...]

    def _build_view(self) -> View:
        return View(
            f"Likelihood ratio {self.statistic:.3f} on {self.df} df, p = {self.p:.3g}",
            self.models,
            self.notes,
        )


class Candidate(NamedTuple):
    """One of the two fits that the test compares."""

    model: str
    approach: str
    priors: Priors | None
    result: EstimationResult


def compute_likelihood_ratio(first: Candidate, second: Candidate) -> LikelihoodRatio:
    """Test the candidate with fewer parameters against the other, in which it must be nested."""
    from scipy.special import chdtrc

    candidates = sorted((first, second), key=lambda candidate: candidate.result.parameter_count)
    restricted, general = (candidate.result for candidate in candidates)
    if list(restricted.data.responses) != list(general.data.responses):
        raise InputError(
            "The fits use different data, so their likelihoods are not comparable. They require the same "
            "examinees and items in the same order, and approaches that model the same responses and flags."
        )
    if restricted.data.weights is not None or general.data.weights is not None:
        raise InputError(
            "With sampling weights the ratio has no chi-square distribution. Compare unweighted fits."
        )
    if not (restricted.optimizer_record.converged and general.optimizer_record.converged):
        raise InputError("A fit has not converged, so its likelihood is not a maximum.")
    statistic = 2 * (general.log_likelihood - restricted.log_likelihood)
    df = general.parameter_count - restricted.parameter_count
    has_priors = any(str(candidate.priors or "") for candidate in candidates)
    if (
        df == 0
        or not _is_nested(restricted, general)
        or (statistic < -LOG_LIKELIHOOD_TOLERANCE and not has_priors)
    ):
        raise InputError("Neither model is nested in the other. Compare them by BIC.")
    notes = ["A fit has priors, so the test is approximate. Use priors=None for the exact test."] * has_priors
    if _is_on_boundary(restricted.spec, general.spec):
        notes.append("The restricted model lies on a boundary of the general model, so p is conservative.")
    rows = [
        (model, approach, result.parameter_count, result.log_likelihood, result.bic)
        for model, approach, _, result in candidates
    ]
    models = pl.DataFrame(rows, ["model", "approach", "parameters", "log_likelihood", "bic"], orient="row")
    return LikelihoodRatio(max(statistic, 0), df, float(chdtrc(df, max(statistic, 0))), models, tuple(notes))


def _is_nested(restricted: EstimationResult, general: EstimationResult) -> bool:
    """Return whether every free parameter of `restricted` is also free in `general`."""
    return (
        (
            restricted.spec.has_independent_responses
            or restricted.spec.process.name == general.spec.process.name
        )
        and _has_nested_items(restricted.spec.ability, general.spec.ability)
        and _has_nested_groups(restricted.data.grouping, general.data.grouping)
        and _has_nested_traits(restricted.spec, general.spec)
    )


def _has_nested_items(restricted_model: MeasurementModel, general_model: MeasurementModel) -> bool:
    """Return whether the response functions agree, and so does each value that `general_model` fixes."""
    family_mask = np.equal(restricted_model.items.families, general_model.items.families)
    restricted, general = (model.clear_free_values().values for model in (restricted_model, general_model))
    asymptote_mask = np.isnan(general.lower_asymptotes) | (
        general.lower_asymptotes == restricted.lower_asymptotes
    )
    # The traits may differ, and the restricted model is then the case of perfectly correlated traits.
    slope_sums = general.slopes.sum(axis=1)
    slope_mask = np.isnan(slope_sums) | (slope_sums == restricted.slopes.sum(axis=1))
    width = min(restricted.intercepts.shape[1], general.intercepts.shape[1])
    general_intercepts, restricted_intercepts = (
        general.intercepts[:, :width],
        restricted.intercepts[:, :width],
    )
    intercept_mask = np.all(
        ~np.isfinite(general_intercepts) | (general_intercepts == restricted_intercepts), axis=1
    )
    return bool(
        (family_mask & asymptote_mask & slope_mask & intercept_mask)[restricted_model.is_modeled].all()
    )


def _has_nested_groups(coarse: Grouping | None, fine: Grouping | None) -> bool:
    """Return whether each group of `fine` is a subset of one group of `coarse`."""
    if coarse is None or fine is None:
        return coarse is None
    return len(np.unique(fine.codes * len(coarse.names) + coarse.codes)) <= len(fine.names)


def _has_nested_traits(restricted: ModelSpec, general: ModelSpec) -> bool:
    """Return whether `general` splits the traits of `restricted`, or adds loadings or traits to them."""
    restricted_loadings, general_loadings = restricted.ability.mask.slopes, general.ability.mask.slopes
    shared_counts = restricted_loadings.T.astype(int) @ general_loadings
    is_refinement = (shared_counts == general_loadings.sum(axis=0)).any(axis=0).all()
    containment = shared_counts == restricted_loadings.sum(axis=0)[:, None]
    is_extension = (
        containment.any(axis=1).all() and containment.any(axis=0).sum() >= restricted_loadings.shape[1]
    )
    if _has_correlated_traits(general):
        return bool(is_refinement or is_extension)
    # An orthogonal model can reproduce the restricted model's correlations only with an additional trait.
    return bool(
        is_extension
        and (
            general_loadings.shape[1] > restricted_loadings.shape[1] or not _has_correlated_traits(restricted)
        )
    )


def _has_correlated_traits(spec: ModelSpec) -> bool:
    population = spec.latent.populations[0].select_traits(slice(spec.ability.trait_count))
    return any(population.list_correlations())


def _is_on_boundary(restricted: ModelSpec, general: ModelSpec) -> bool:
    is_free = general.ability.tabulate_rows(general.ability.parameters.is_free, False)
    return bool(
        (is_free.lower_asymptotes & ~restricted.ability.mask.lower_asymptotes).any()
        or restricted.latent.trait_count < general.latent.trait_count
        or restricted.process.name != general.process.name
    )
