"""Item fit, person fit, item characteristic curves and test information."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from rgfast import _core
from rgfast.base.display import to_nullable_series
from rgfast.base.numeric import Floats
from rgfast.errors import InputError
from rgfast.irt.measurement_model import MeasurementModel
from rgfast.irt.populations import Population
from rgfast.irt.scores import Scorer

MAX_BIN_COUNT = 10
# The minimum variance of a bin's residual for its normal approximation to be adequate.
MIN_BIN_VARIANCE = 4
MAX_POINT_COUNT = 100_000
# The maximum of item_count * point_count in one evaluation of the item curves, which bounds memory use.
_BLOCK_SIZE = 1_000_000


def compute_residual_bins(scorer: Scorer) -> Floats:
    """Return, by item and bin, the sums of 1, theta, observed score, expected score and residual variance.

    Examinees are ordered by their ability estimate from the other items, in bins of about equal variance.
    """
    bins = scorer.bound_model.compute_item_residuals(scorer.thread_count)
    variances = bins.variances
    fine_bins = np.stack([bins.weights, bins.theta, bins.observed, bins.expected, variances], axis=2)
    total_variances = variances.sum(axis=1, keepdims=True)
    cumulative_proportions = (variances.cumsum(axis=1) - variances / 2) / total_variances.clip(1e-300)
    bin_counts = (total_variances // MIN_BIN_VARIANCE).clip(1, MAX_BIN_COUNT)
    merged_bins = np.zeros((len(fine_bins), MAX_BIN_COUNT, 5))
    np.add.at(
        merged_bins,
        (
            np.arange(len(fine_bins))[:, None],
            np.minimum(cumulative_proportions * bin_counts, bin_counts - 1).astype(int),
        ),
        fine_bins,
    )
    return merged_bins


def compute_item_fit(
    scorer: Scorer, names: Sequence[str], free_parameter_counts: NDArray[np.int64] | int
) -> pl.DataFrame:
    """Return the chi-square and RMSD of each item; `free_parameter_counts` is subtracted from its df."""
    from scipy.special import chdtrc

    person_counts, _, observed, expected, variance = compute_residual_bins(scorer).transpose(2, 0, 1)
    bin_mask = variance > 1e-9
    score_spans = np.diff(scorer.spec.ability.items.score_ranges).ravel()
    with np.errstate(all="ignore"):
        statistic = np.where(bin_mask, (observed - expected) ** 2 / variance, 0).sum(axis=1)
        rmsd = (
            np.sqrt(
                np.where(bin_mask, (observed - expected) ** 2 / person_counts, 0).sum(axis=1)
                / person_counts.sum(axis=1)
            )
            / score_spans
        )
    df = bin_mask.sum(axis=1) - free_parameter_counts
    return pl.DataFrame(
        [
            pl.Series("item", names),
            to_nullable_series("chi_square", np.where(df > 0, statistic, np.nan)),
            pl.Series("df", df.clip(0)),
            to_nullable_series("p", np.where(df > 0, chdtrc(df.clip(1), statistic), np.nan)),
            to_nullable_series("rmsd", rmsd),
        ]
    )


def compute_person_fit(scorer: Scorer, persons: pl.Series) -> pl.DataFrame:
    """Return the lz, lz*, infit and outfit statistics of each examinee."""
    from scipy.special import ndtr

    fit = scorer.bound_model.compute_person_fit(scorer.thread_count)
    columns = {
        "lz": fit.lz,
        "lz_star": fit.lz_star,
        "p": ndtr(fit.lz_star),
        "infit": fit.infit,
        "outfit": fit.outfit,
    }
    return pl.DataFrame([persons, *(to_nullable_series(name, column) for name, column in columns.items())])


def compute_item_curves(
    model: MeasurementModel, population: Population, trait_index: int, theta: Floats
) -> tuple[Floats, Floats]:
    """Return expected scores and information by item and `theta`, with the other traits at their means.

    The rows of excluded items are NaN.
    """
    curves = _core.compute_item_curves(model, trait_index, population.mean.tolist(), theta.tolist())
    expected, information = np.full((2, len(model.items.names), len(theta)), np.nan)
    expected[model.is_modeled], information[model.is_modeled] = curves.expected_categories, curves.information
    return expected + model.items.score_ranges[:, :1], information


def compute_test_information(
    model: MeasurementModel, population: Population, theta: ArrayLike | None
) -> pl.DataFrame:
    """Return the test information I, the SE 1 / sqrt(I) and the reliability I / (I + 1 / variance)."""
    tables, traits = [], model.traits
    for trait_index, name in enumerate(traits):
        mean, sd = population.mean[trait_index], population.sds[trait_index]
        points = mean + sd * np.linspace(-4, 4, 81) if theta is None else _validate_theta(theta)
        blocks = np.array_split(
            points, min(len(points), 1 + len(points) * len(model.items.names) // _BLOCK_SIZE)
        )
        information = np.concatenate(
            [np.nansum(compute_item_curves(model, population, trait_index, block)[1], 0) for block in blocks]
        )
        with np.errstate(divide="ignore"):
            columns = {
                "theta": points,
                "information": information,
                "se": information**-0.5,
                "reliability": information / (information + sd**-2),
            }
        table = pl.DataFrame([to_nullable_series(*column) for column in columns.items()])
        tables.append(table if len(traits) == 1 else table.select(pl.lit(name).alias("trait"), pl.all()))
    return pl.concat(tables)


def _validate_theta(theta: ArrayLike) -> Floats:
    try:
        points = np.asarray(theta, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"theta must be numeric: {error}") from error
    if not (0 < points.size <= MAX_POINT_COUNT and (np.abs(points) <= 1000).all()):
        raise InputError(f"theta must contain 1 to {MAX_POINT_COUNT:,} values between -1000 and 1000.")
    return points.flatten()
