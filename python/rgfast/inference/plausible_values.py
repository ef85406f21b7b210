"""Plausible values: posterior draws of each examinee's traits, for group-level inference (Mislevy, 1991).

A Gibbs sampler alternates between the examinees' traits and the group means and covariances, so the
draws also reflect the uncertainty in the group parameters. The item parameters are fixed.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from rgfast.base.numeric import Floats
from rgfast.base.validation import validate_count, validate_integer
from rgfast.errors import ResourceLimitError
from rgfast.inference.group_estimates import PlausibleValues
from rgfast.inference.scale_error import ScaleIdentification
from rgfast.irt.populations import Grouping, Population
from rgfast.irt.scores import Scorer
from rgfast.irt.specification import LatentSpec

# The prior sample sizes for a group's covariance and mean, respectively.
PRIOR_SAMPLE_SIZES = (3, 0.1)
MAX_VALUE_COUNT = 10**9
MAX_BURN_IN, MAX_THINNING = 100, 15


def draw_plausible_values(
    scorer: Scorer,
    persons: pl.Series,
    grouping: Grouping | None,
    m: int,
    seed: int,
    scale_identification: ScaleIdentification | None = None,
) -> PlausibleValues:
    """Draw `m` sets. The one population of `scorer` is each group's initial value and weak prior."""
    m, rng = validate_count("m", m, 2, 1000), np.random.default_rng(validate_integer("seed", seed, 0))
    if m * len(persons) * len(scorer.traits) > MAX_VALUE_COUNT:
        raise ResourceLimitError(f"m={m} would give more than {MAX_VALUE_COUNT:,} plausible values. Lower m.")
    draws = np.empty((m, len(persons), len(scorer.traits)))
    for draw_index, draw in enumerate(_run_gibbs_sampler(scorer, grouping, m, rng)):
        draws[draw_index] = draw
    return PlausibleValues(draws, scorer.traits, persons, scorer.data.weights, grouping, scale_identification)


def _run_gibbs_sampler(
    scorer: Scorer, grouping: Grouping | None, m: int, rng: np.random.Generator
) -> Iterator[Floats]:
    (pooled_population,), data = scorer.spec.latent.populations, replace(scorer.data, grouping=grouping)
    burn_in, thinning = _select_burn_in_and_thinning(scorer, pooled_population)
    members: Sequence[Any] = [slice(None)] if grouping is None else grouping.split_person_indices()
    group_weights = [data.effective_weights[person_indices] for person_indices in members]
    latent = LatentSpec.from_populations([pooled_population] * len(members), data.group_names)
    scorer = Scorer(scorer.spec._replace(latent=latent), data, scorer.threads)
    latent_values, trait_count = latent.parameters.value, latent.trait_count
    for iteration in range(-burn_in, (m - 1) * thinning + 1):
        uniforms, variates = [], []
        for weights in group_weights:
            uniforms.append(rng.random(len(weights) * (trait_count + 1)))
            variates.append(_PopulationVariates.draw(weights, trait_count, rng) if weights.any() else None)
        draws = scorer.bound_model.draw_plausible_values(
            latent_values, np.concatenate(uniforms), scorer.thread_count
        ).reshape(-1, trait_count)
        populations = []
        for person_indices, group_variates in zip(members, variates, strict=True):
            if group_variates is None:
                draws[person_indices] = np.nan
                populations.append(pooled_population)
            else:
                populations.append(_draw_population(draws[person_indices], group_variates, pooled_population))
        if iteration >= 0 and iteration % thinning == 0:
            yield draws[:, : len(scorer.traits)]
        latent_values = np.ravel([population.list_parameters() for population in populations])


def _select_burn_in_and_thinning(scorer: Scorer, pooled_population: Population) -> tuple[int, int]:
    """Derive both from the autocorrelation of a variance, the slowest-mixing parameter.

    Its lag-1 autocorrelation is the fraction of missing information, 1 - reliability^2.
    """
    standard_errors = scorer.compute_score_arrays("eap")[1]
    if not (scored_mask := np.isfinite(standard_errors[:, 0])).any():
        return 0, 1
    reliability = (
        1
        - (standard_errors[scored_mask] ** 2).mean(axis=0)
        / pooled_population.cov.diagonal()[: standard_errors.shape[1]]
    ).min()
    decay_rate = -math.log(np.clip(1 - max(reliability, 0) ** 2, 0.1, 0.99))
    # Burn-in reduces the initial bias to 0.2 SE, and thinning reduces the autocorrelation to below 1/3.
    burn_in, thinning = math.log(5 * math.sqrt(scored_mask.sum())) / decay_rate, 1.2 / decay_rate
    return min(math.ceil(burn_in), MAX_BURN_IN), min(math.ceil(thinning), MAX_THINNING)


class _PopulationVariates(NamedTuple):
    """The part of one group's population draw that does not depend on its examinees' traits."""

    normalized_weights: Floats
    effective_size: float
    """Kish's effective sample size."""
    bartlett_factor: Floats
    """Bartlett's decomposition of a standard Wishart draw."""
    mean_deviates: Floats

    @classmethod
    def draw(cls, weights: Floats, trait_count: int, rng: np.random.Generator) -> Self:
        normalized_weights = weights / weights.sum()
        effective_size = 1 / np.square(normalized_weights).sum()
        degrees_of_freedom = effective_size + PRIOR_SAMPLE_SIZES[0] + trait_count - np.arange(trait_count)
        bartlett_factor = np.tril(rng.standard_normal((trait_count, trait_count)), -1)
        bartlett_factor += np.diag(np.sqrt(rng.chisquare(degrees_of_freedom)))
        return cls(normalized_weights, effective_size, bartlett_factor, rng.standard_normal((trait_count,)))


def _draw_population(
    draws: Floats, variates: _PopulationVariates, pooled_population: Population
) -> Population:
    """Transform `variates` to a draw from the normal-inverse-Wishart posterior."""
    normalized_weights, effective_size, bartlett_factor, mean_deviates = variates
    cov_prior_size, mean_prior_size = PRIOR_SAMPLE_SIZES
    mean = np.einsum("p,pt->t", normalized_weights, draws)
    centered = draws - mean
    scatter = (
        effective_size * np.einsum("p,ps,pt->st", normalized_weights, centered, centered)
        + cov_prior_size * pooled_population.cov
    )
    cov_factor = np.linalg.solve(bartlett_factor, np.linalg.cholesky(scatter).T).T
    posterior_mean = (effective_size * mean + mean_prior_size * pooled_population.mean) / (
        effective_size + mean_prior_size
    )
    # Kish's size overstates the mean's precision if large weights coincide with extreme trait values.
    sandwich = (
        effective_size**2 * np.einsum("p,pt->t", normalized_weights**2, centered**2)
        + cov_prior_size * pooled_population.cov.diagonal()
    )
    mean_scale = np.sqrt(sandwich / scatter.diagonal() / (effective_size + mean_prior_size))
    return Population(
        posterior_mean + mean_scale * (cov_factor @ mean_deviates),
        cov_factor @ cov_factor.T,
    )
