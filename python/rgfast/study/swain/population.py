"""A synthetic population modelled on Swain's examinees: 66 items, two motivation scales and no DIF."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rgfast.base.numeric import Floats
from rgfast.base.validation import validate_choice, validate_count, validate_range
from rgfast.classical.coefficient_alpha import compute_alpha
from rgfast.irt.diagnostics import compute_item_curves
from rgfast.irt.item_table import read_item_bank
from rgfast.irt.measurement_model import MeasurementModel
from rgfast.irt.populations import Population
from rgfast.missing import Comparison, compare_forms
from rgfast.missing.designs import planning

ITEMS = tuple(f"i{number:02d}" for number in range(1, 67))
SCALES = {name: [f"{name}{number}" for number in range(1, 6)] for name in ("effort", "importance")}
RATINGS = tuple(item for scale in SCALES.values() for item in scale)
DESIGNS = ("six-form", "three-form", "bib")

# The latent traits are ability, effort and importance, in that order.
_CORRELATIONS = np.array([[1, 0.33, 0.15], [0.33, 1, 0.45], [0.15, 0.45, 1]])
_LOADINGS = np.array([0.8, 0.75, 0.7, 0.75, 0.8, 0.8, 0.7, 0.75, 0.8, 0.7])
_THRESHOLDS = np.repeat([[-2, -1.2, -0.3, 0.85], [-1.2, -0.35, 0.55, 1.45]], 5, axis=0)
# Unplanned missingness. The rating rate applies both to the entire questionnaire and to each rating.
_ITEM_OMISSION_RATE, _RATING_OMISSION_RATE = 0.003, 0.0115


@cache
def _draw_items() -> MeasurementModel:
    """Draw the fixed 3PL items. About half of the lower asymptotes are 0."""
    rng, item_count = np.random.default_rng(2015), len(ITEMS)
    a, d = np.exp(rng.normal(np.log(0.755), 0.3, item_count)), rng.normal(0.98, 0.95, item_count)
    c = np.where(rng.random(item_count) < 0.5, rng.uniform(0.1, 0.25, item_count), 0.0)
    return read_item_bank({"a": a, "d": d, "c": c}).model


def compute_probabilities(theta: Floats) -> Floats:
    """Return the probability of a correct response, with a row per ability and a column per item."""
    expected_scores, _ = compute_item_curves(_draw_items(), Population(np.zeros(1), np.eye(1)), 0, theta)
    return np.ascontiguousarray(expected_scores.T)


def build_quadrature() -> tuple[Floats, Floats]:
    """Return Gauss-Hermite nodes and weights for expectations over a standard normal ability."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(81)
    return nodes, weights / weights.sum()


class PopulationStatistics(NamedTuple):
    """The total score's mean, SD and alpha, and the correlation of each pair of items."""

    mean: float
    sd: float
    alpha: float
    correlations: Floats


def compute_pair_correlations(cov: Floats) -> Floats:
    """Return the upper-triangle correlations of `cov`, with NaN for pairs with a zero-variance item."""
    sd = np.sqrt(np.where(cov.diagonal() > 0, cov.diagonal(), np.nan))
    return np.asarray((cov / np.outer(sd, sd))[np.triu_indices(len(cov), 1)])


@cache
def compute_population_statistics(shift: float) -> PopulationStatistics:
    nodes, weights = build_quadrature()
    probabilities = compute_probabilities(nodes + shift)
    means = weights @ probabilities
    cov = (probabilities.T * weights) @ probabilities - np.outer(means, means)
    np.fill_diagonal(cov, means * (1 - means))
    return PopulationStatistics(
        means.sum(), np.sqrt(cov.sum()), compute_alpha(cov), compute_pair_correlations(cov)
    )


def draw_responses(rng: np.random.Generator, person_count: int, shift: float) -> Floats:
    """Draw complete responses, with the columns `ITEMS` and then `RATINGS`."""
    traits = rng.standard_normal((person_count, 3)) @ np.linalg.cholesky(_CORRELATIONS).T
    correct_mask = rng.random((person_count, len(ITEMS))) < compute_probabilities(traits[:, 0] + shift)
    noise = rng.standard_normal((person_count, len(RATINGS))) * np.sqrt(1 - _LOADINGS**2)
    latent_ratings = np.repeat(traits[:, 1:], 5, axis=1) * _LOADINGS + noise
    return np.hstack([correct_mask, 1.0 + (latent_ratings[:, :, None] > _THRESHOLDS).sum(axis=2)])


@dataclass(frozen=True, eq=False)
class SwainSample:
    """One simulated administration of the long form and the short forms. Returned by `generate`.

    Attributes
    ----------
    table
        A row per examinee, with the columns `id`, `condition` and `form`, the 66 items and the 10 ratings.
    shift
        The short-form group's mean ability minus the long-form group's, in SDs.
    """

    table: pl.DataFrame
    shift: float
    _comparison_cache: dict[tuple[int, ...], Comparison] = field(default_factory=dict)


def select_group(sample: SwainSample, condition: str) -> tuple[pl.DataFrame, PopulationStatistics]:
    """Return the responses and the true statistics of the "long" or "short" group."""
    responses = sample.table.filter(condition=condition).select(*ITEMS, *RATINGS)
    return responses, compute_population_statistics(sample.shift if condition == "short" else 0)


def compute_comparison(sample: SwainSample, m: int, burn_in: int, seed: int) -> Comparison:
    """Run `compare_forms`, and cache the result because several analyses use the same imputations."""
    if (key := (m, burn_in, seed)) not in sample._comparison_cache:
        sample._comparison_cache[key] = compare_forms(
            sample.table, scales=SCALES, m=m, burn_in=burn_in, seed=seed
        )
    return sample._comparison_cache[key]


def generate(
    seed: int, *, long: int = 216, short: int = 1027, shift: float = 0.19, design: str = "six-form"
) -> SwainSample:
    """Simulate a planned-missingness study with a long-form group and a short-form group.

    Parameters
    ----------
    seed
        The random seed.
    long
        The number of examinees who take all 66 items, from 4 to 1,000,000.
    short
        The number of examinees who take a short form, from 4 to 1,000,000.
    shift
        The short-form group's mean ability minus the long-form group's, in SDs, from -3 to 3.
    design
        The design of the short forms: `"six-form"`, `"three-form"` or `"bib"`.

    Returns
    -------
    SwainSample
        The sample. Its `table` has the columns `id`, `condition` and `form`, the items and the ratings.

    Raises
    ------
    InputError
        If an argument is out of range, or `design` is unknown.
    ResourceLimitError
        If `long` or `short` exceeds 1,000,000.
    """
    rng, item_count = np.random.default_rng(seed), len(ITEMS)
    long, short = (
        validate_count(name, size, 4, 1_000_000) for name, size in (("long", long), ("short", short))
    )
    form_design = planning.design(validate_choice("design", design, DESIGNS), ITEMS)
    values = np.vstack(
        [
            draw_responses(rng, long, 0),
            draw_responses(rng, short, validate_range("shift", shift, -3, 3)),
        ]
    )
    form_indices = np.arange(short) % len(form_design.layout)
    items, ratings = values[:, :item_count], values[:, item_count:]
    items[long:][~form_design.administered[form_indices]] = np.nan
    items[rng.random(items.shape) < _ITEM_OMISSION_RATE] = np.nan
    ratings[rng.random(len(values)) < _RATING_OMISSION_RATE] = np.nan
    ratings[rng.random(ratings.shape) < _RATING_OMISSION_RATE] = np.nan
    labels: dict[str, Any] = {
        "id": np.arange(1, len(values) + 1),
        "condition": ["long"] * long + ["short"] * short,
        "form": ["".join(form_design.blocks)] * long
        + np.array(list(form_design.layout))[form_indices].tolist(),
    }
    responses = pl.DataFrame(values, [*ITEMS, *RATINGS], orient="row").fill_nan(None).cast(pl.Int8)
    return SwainSample(pl.DataFrame(labels).hstack(responses), shift)
