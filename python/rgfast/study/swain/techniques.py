"""The bias and 95% interval coverage of each missing-data technique on the short forms."""

import math
from typing import Any

import numpy as np

from rgfast import missing
from rgfast.base.numeric import Z_95, Floats
from rgfast.classical.coefficient_alpha import compute_alpha, compute_alpha_interval
from rgfast.missing.comparison.differential import DIF_TESTS, SIGNIFICANCE_LEVEL
from rgfast.pooling import pool, pool_correlations
from rgfast.study.swain.population import (
    ITEMS,
    PopulationStatistics,
    SwainSample,
    compute_comparison,
    compute_pair_correlations,
    select_group,
)

Outcomes = dict[str, float]
_ITEM_COUNT = len(ITEMS)
_PAIR_INDICES = np.triu_indices(_ITEM_COUNT, 1)


def _evaluate_estimate(name: str, true_value: Any, estimate: Any, interval: tuple[Any, Any]) -> Outcomes:
    """Return the bias and coverage. For an array, average them over the finite elements of `estimate`."""
    covered = (interval[0] <= true_value) & (true_value <= interval[1])
    finite_mask = np.isfinite(estimate)
    return {
        f"{name}_bias": float(np.mean(estimate - true_value, where=finite_mask)),
        f"{name}_coverage": float(np.mean(covered, where=finite_mask)),
    }


def _evaluate_wald_estimate(name: str, true_value: float, estimate: float, se: float) -> Outcomes:
    return _evaluate_estimate(name, true_value, estimate, (estimate - Z_95 * se, estimate + Z_95 * se))


def _evaluate_moments(
    population: PopulationStatistics,
    mean: float,
    cov: Floats,
    pair_counts: Floats,
    standard_errors: tuple[float, float, float],
) -> Outcomes:
    """Evaluate the total score's moments. `standard_errors` are those of the mean, the SD and alpha."""
    alpha, r = compute_alpha(cov), compute_pair_correlations(cov)
    z, half_width = (
        np.arctanh(r.clip(-0.999999, 0.999999)),
        Z_95 / np.sqrt(np.maximum(pair_counts[_PAIR_INDICES] - 3, 1e-9)),
    )
    return (
        _evaluate_wald_estimate("mean", population.mean, mean, standard_errors[0])
        | _evaluate_wald_estimate("sd", population.sd, math.sqrt(cov.sum()), standard_errors[1])
        | _evaluate_estimate(
            "alpha", population.alpha, alpha, compute_alpha_interval(alpha, standard_errors[2])
        )
        | _evaluate_estimate(
            "correlation", population.correlations, r, (np.tanh(z - half_width), np.tanh(z + half_width))
        )
    )


def evaluate_default_comparison(
    sample: SwainSample, *, seed: int, m: int = 40, burn_in: int = 200
) -> Outcomes:
    """Evaluate the `compare_forms` defaults: imputed mean, available-case alpha and DIF Type I error rates.

    Parameters
    ----------
    sample
        A sample from `generate`.
    seed
        The random seed of the imputations.
    m
        The number of imputations.
    burn_in
        The number of burn-in iterations of the imputation sampler.

    Returns
    -------
    dict[str, float]
        `NAME_bias` and `NAME_coverage` for `mean` and `alpha`, and `dif_type_1_TEST` for each DIF test.
    """
    comparison, population = compute_comparison(sample, m, burn_in, seed), select_group(sample, "short")[1]
    mean = comparison.means.filter(scale="total", group="short").row(0, named=True)
    alpha, se = comparison.reliability.select("alpha_focal", "se_focal").row(0)
    assert comparison.dif is not None
    type_1_error_rates = {
        f"dif_type_1_{test}": (comparison.dif.items[f"{test}_p"].drop_nulls() < SIGNIFICANCE_LEVEL)
        .to_numpy()
        .mean()
        for test in DIF_TESTS
    }
    return (
        _evaluate_estimate("mean", population.mean, mean["mean"], (mean["lower"], mean["upper"]))
        | _evaluate_estimate("alpha", population.alpha, alpha, compute_alpha_interval(alpha, se))
        | type_1_error_rates
    )


def evaluate_multiple_imputation(
    sample: SwainSample, *, seed: int, m: int = 40, burn_in: int = 200
) -> Outcomes:
    """Evaluate multiple imputation, computing every statistic in each imputation and pooling the results.

    Parameters
    ----------
    sample
        A sample from `generate`.
    seed
        The random seed of the imputations.
    m
        The number of imputations.
    burn_in
        The number of burn-in iterations of the imputation sampler.

    Returns
    -------
    dict[str, float]
        `NAME_bias` and `NAME_coverage` for `mean`, `sd`, `alpha` and `correlation`.
    """
    imputations, population = (
        compute_comparison(sample, m, burn_in, seed).imputations,
        select_group(sample, "short")[1],
    )
    short_mask = (sample.table["condition"] == "short").to_numpy()
    imputation_statistics = [
        missing.available_cases(imputations.to_matrix(index)[short_mask, :_ITEM_COUNT]) for index in range(m)
    ]
    outcomes: Outcomes = {}
    for name in ("mean", "sd", "alpha"):
        estimates, standard_errors = np.array(
            [
                (getattr(statistics, name), getattr(statistics, f"se_{name}"))
                for statistics in imputation_statistics
            ]
        ).T
        pooled = pool(estimates, standard_errors**2, short_mask.sum() - 1)
        outcomes |= _evaluate_estimate(name, getattr(population, name), pooled.estimate, pooled.interval())
    correlations = np.array(
        [compute_pair_correlations(statistics.cov) for statistics in imputation_statistics]
    )
    finite_mask = np.isfinite(correlations).all(axis=0)
    r = pool_correlations(correlations[:, finite_mask], short_mask.sum())
    return outcomes | _evaluate_estimate(
        "correlation", population.correlations[finite_mask], r.estimate, r.interval()
    )


def evaluate_fiml(sample: SwainSample) -> Outcomes:
    """Evaluate full-information maximum likelihood (FIML).

    The likelihood has no proper maximum on such data, so only the mean has a FIML standard error. The
    intervals of the other statistics use the available-case standard errors.

    Parameters
    ----------
    sample
        A sample from `generate`.

    Returns
    -------
    dict[str, float]
        `NAME_bias` and `NAME_coverage` for `mean`, `sd`, `alpha` and `correlation`.
    """
    responses, population = select_group(sample, "short")
    fit = missing.fiml(responses, information="expected", max_iterations=100)
    available_cases, pairwise_moments = (
        missing.available_cases(responses, items=ITEMS),
        missing.moments(responses, "pairwise"),
    )
    standard_errors = (
        math.sqrt(fit.mean_cov[:_ITEM_COUNT, :_ITEM_COUNT].sum()),
        available_cases.se_sd,
        available_cases.se_alpha,
    )
    return _evaluate_moments(
        population,
        fit.mean[:_ITEM_COUNT].sum(),
        fit.cov[:_ITEM_COUNT, :_ITEM_COUNT],
        pairwise_moments.n,
        standard_errors,
    )


def evaluate_traditional_method(sample: SwainSample, *, seed: int, method: str) -> Outcomes:
    """Evaluate a deletion or single-imputation method.

    Listwise deletion would remove every short-form examinee, so it is evaluated on the long-form group.

    Parameters
    ----------
    sample
        A sample from `generate`.
    seed
        The random seed of stochastic regression imputation.
    method
        `"listwise"`, `"pairwise"`, `"mean"`, `"regression"` or `"stochastic"`.

    Returns
    -------
    dict[str, float]
        `NAME_bias` and `NAME_coverage` for `mean`, `sd`, `alpha` and `correlation`.

    Raises
    ------
    InputError
        If `method` is unknown.
    """
    responses, population = select_group(sample, "long" if method == "listwise" else "short")
    moments = missing.moments(responses, method, seed=seed)
    available_cases = missing.available_cases(moments.data[:, :_ITEM_COUNT])
    return _evaluate_moments(
        population,
        available_cases.mean,
        available_cases.cov,
        moments.n,
        (available_cases.se_mean, available_cases.se_sd, available_cases.se_alpha),
    )
