"""Group means and their difference, pooled over imputations. Score arrays have one row per imputation."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from rgfast.base.numeric import Floats
from rgfast.missing.comparison.groups import GroupPair
from rgfast.pooling.chi_square import combine_tests
from rgfast.pooling.rubin import Pooled, apply_rubins_rules

Row = dict[str, Any]


def build_table(rows: Iterable[Row]) -> pl.DataFrame:
    return pl.DataFrame(list(rows)).fill_nan(None)


def _summarize_estimate(pooled: Pooled, name: str) -> Row:
    lower, upper = pooled.interval()
    return {name: pooled.estimate, "se": pooled.se, "lower": lower, "upper": upper}


def compute_group_means(scores: Floats, groups: GroupPair) -> list[Row]:
    rows = []
    for label, mask in zip(groups.labels, groups.masks, strict=True):
        n, variances = int(mask.sum()), scores[:, mask].var(axis=1, ddof=1)
        mean = apply_rubins_rules(scores[:, mask].mean(axis=1), variances / n, n - 1)
        other_columns = {
            "sd": np.sqrt(variances).mean(),
            "df": mean.df,
            "fmi": mean.fmi,
            "mc_error": mean.mc_error,
        }
        rows.append({"group": label, "n": n} | _summarize_estimate(mean, "mean") | other_columns)
    return rows


def _compute_contrast(reference: Floats, focal: Floats) -> tuple[Floats, Floats]:
    """Return the mean difference and the pooled within-group variance (NaN if zero), by imputation."""
    sum_of_squares = sum(group.var(axis=1) * group.shape[1] for group in (reference, focal))
    pooled_variance = np.asarray(sum_of_squares / (reference.shape[1] + focal.shape[1] - 2))
    return focal.mean(axis=1) - reference.mean(axis=1), np.where(pooled_variance > 0, pooled_variance, np.nan)


def compute_mean_difference(scores: Floats, groups: GroupPair) -> Row:
    """Compute Student's and Welch's tests, Cohen's d, and Levene's test on deviations from the median."""
    group_scores = [scores[:, mask] for mask in groups.masks]
    group_sizes = [values.shape[1] for values in group_scores]
    df, variance_factor = sum(group_sizes) - 2, 1 / group_sizes[0] + 1 / group_sizes[1]
    difference, pooled_variance = _compute_contrast(*group_scores)
    student = apply_rubins_rules(difference, pooled_variance * variance_factor, df)
    mean_variances = np.array([values.var(axis=1, ddof=1) / values.shape[1] for values in group_scores])
    welch_denominator = float((mean_variances.mean(axis=1) ** 2 / (np.array(group_sizes) - 1)).sum())
    welch_df = mean_variances.mean(axis=1).sum() ** 2 / welch_denominator if welch_denominator else math.nan
    welch = apply_rubins_rules(
        difference, np.where(pooled_variance > 0, mean_variances.sum(axis=0), np.nan), welch_df
    )
    d = difference / np.sqrt(pooled_variance)
    effect_size = apply_rubins_rules(d, variance_factor + d**2 / (2 * sum(group_sizes)))
    deviation_difference, deviation_variance = _compute_contrast(
        *(np.abs(values - np.median(values, axis=1, keepdims=True)) for values in group_scores)
    )
    levene = combine_tests(deviation_difference**2 / (deviation_variance * variance_factor), 1, df)
    return (
        _summarize_estimate(student, "difference")
        | {"t": student.t, "df": student.df, "p": student.p, "fmi": student.fmi, "mc_error": student.mc_error}
        | {"d": effect_size.estimate, "se_d": effect_size.se}
        | {"welch_t": welch.t, "welch_df": welch.df, "welch_p": welch.p}
        | {"levene_f": levene.statistic, "levene_df": levene.df2, "levene_p": levene.p}
    )
