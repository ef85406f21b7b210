"""R reference results, data generators and NumPy reference implementations for the missing-data tests."""

import json
from functools import cache

import numpy as np
import polars as pl
from hypothesis import strategies as st

import rgfast as rg
from support import REFERENCE_DIRECTORY

DATA_DIRECTORY = REFERENCE_DIRECTORY / "missing"
SCALES = {"effort": "effort*", "importance": "importance*"}


@cache
def load_reference(name):
    return json.loads((DATA_DIRECTORY / f"ref_{name}.json").read_text())


@cache
def load_table(name="six_form", condition=None):
    frame = pl.read_csv(DATA_DIRECTORY / f"{name}.csv")
    return frame if condition is None else frame.filter(condition=condition)


@cache
def run_comparison(name="six_form", **settings):
    return rg.compare_forms(load_table(name), scales=SCALES, **settings)


def generate_normal_data(seed, row_count, column_count, mcar_rate=0.0, form_count=0):
    """Generate correlated variables on unequal scales. Each form omits a different block of columns."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(row_count, 1)) * rng.uniform(0.4, 1, column_count) + rng.normal(
        size=(row_count, column_count)
    )
    values = scores * rng.uniform(0.5, 5, column_count) + rng.normal(0, 10, column_count)
    values[rng.random(values.shape) < mcar_rate] = np.nan
    if form_count:
        values[
            np.arange(row_count)[:, None] % form_count == np.arange(column_count) * form_count // column_count
        ] = np.nan
    return values


incomplete_data = st.builds(
    generate_normal_data,
    seed=st.integers(0, 10**6),
    row_count=st.integers(150, 700),
    column_count=st.integers(3, 14),
    mcar_rate=st.sampled_from([0.01, 0.05, 0.2]),
    form_count=st.sampled_from([0, 3, 4]),
)


def iter_conditional_moments(values, mean, cov):
    """Yield each pattern's row indices, missing mask, conditional means by row and conditional covariance."""
    patterns, pattern_indices = np.unique(np.isnan(values), axis=0, return_inverse=True)
    for pattern_index, missing_mask in enumerate(patterns):
        row_indices, observed_mask = np.flatnonzero(pattern_indices == pattern_index), ~missing_mask
        slopes = np.linalg.solve(
            cov[np.ix_(observed_mask, observed_mask)], cov[np.ix_(observed_mask, missing_mask)]
        )
        means = (
            mean[missing_mask] + (values[np.ix_(row_indices, observed_mask)] - mean[observed_mask]) @ slopes
        )
        yield (
            row_indices,
            missing_mask,
            means,
            cov[np.ix_(missing_mask, missing_mask)] - cov[np.ix_(missing_mask, observed_mask)] @ slopes,
        )


def run_em_step(values, mean, cov):
    completed, residual_scatter = values.copy(), np.zeros_like(cov)
    for row_indices, missing_mask, means, residual_cov in iter_conditional_moments(values, mean, cov):
        completed[np.ix_(row_indices, missing_mask)] = means
        residual_scatter[np.ix_(missing_mask, missing_mask)] += len(row_indices) * residual_cov
    return completed.mean(axis=0), np.cov(completed.T, bias=True) + residual_scatter / len(values)


def compute_log_likelihood(values, mean, cov):
    from scipy.stats import multivariate_normal

    return sum(
        multivariate_normal(mean[~missing_mask], cov[np.ix_(~missing_mask, ~missing_mask)])
        .logpdf(values[np.ix_(row_indices, ~missing_mask)])
        .sum()
        for row_indices, missing_mask, _, _ in iter_conditional_moments(values, mean, cov)
        if not missing_mask.all()
    )


def run_data_augmentation(values, step_count, ridge, seed):
    """Yield the completed data at each step of one reference data augmentation chain."""
    from scipy.stats import invwishart

    rng, n, variances = np.random.default_rng(seed), len(values), np.nanvar(values, axis=0)
    mean, cov = np.nanmean(values, axis=0), np.diag(variances)
    for _ in range(step_count):
        completed = values.copy()
        for row_indices, missing_mask, means, residual_cov in iter_conditional_moments(values, mean, cov):
            completed[np.ix_(row_indices, missing_mask)] = (
                means + rng.normal(size=means.shape) @ np.linalg.cholesky(residual_cov).T
            )
        scatter = n * np.cov(completed.T, bias=True) + ridge * np.diag(variances)
        cov = invwishart.rvs(n + ridge if ridge else n - 1, scatter, random_state=rng)
        mean = completed.mean(axis=0) + np.linalg.cholesky(cov / n) @ rng.normal(size=len(mean))
        yield completed
