"""Regression of the total score on effort, group and their interaction, pooled over imputations."""

from typing import NamedTuple

import numpy as np

from rgfast.base.numeric import Floats
from rgfast.missing.comparison.groups import GroupPair
from rgfast.pooling.rubin import Pooled, apply_rubins_rules


class Regression(NamedTuple):
    """The regression of the total score on effort, group and their interaction.

    Attributes
    ----------
    coefficients
        The pooled intercept and the effort, group and interaction coefficients.
    r_squared
        The coefficient of determination, averaged over the imputations.
    sigma
        The residual standard deviation, averaged over the imputations.
    """

    coefficients: Pooled
    r_squared: float
    sigma: float


def fit_effort_regression(
    total: Floats, effort: Floats, groups: GroupPair, effort_name: str
) -> Regression | None:
    """Fit an intercept and a slope per group, which is equivalent to the interaction model.

    Return None if `effort` is constant within a group or the residual variance is zero.
    """
    total, effort = np.broadcast_arrays(total, effort)
    group_coefficients, variance_factors, residual_ss = [], [], np.zeros(len(total))
    for mask in groups.masks:
        x, y = effort[:, mask], total[:, mask]
        x_mean, y_mean = x.mean(axis=1), y.mean(axis=1)
        x, y = x - x_mean[:, None], y - y_mean[:, None]
        if not ((x_ss := (x * x).sum(axis=1)) > 1e-12).all():
            return None
        slope = (x * y).sum(axis=1) / x_ss
        residual_ss += ((y - slope[:, None] * x) ** 2).sum(axis=1)
        group_coefficients.append(np.column_stack([y_mean - slope * x_mean, slope]))
        variance_factors.append(np.column_stack([1 / mask.sum() + x_mean**2 / x_ss, 1 / x_ss]))
    if not residual_ss.all():
        return None
    n, focal_label = total.shape[1], groups.labels[1]
    estimates = np.hstack([group_coefficients[0], group_coefficients[1] - group_coefficients[0]])
    variances = (
        np.hstack([variance_factors[0], variance_factors[0] + variance_factors[1]])
        * residual_ss[:, None]
        / (n - 4)
    )
    pooled = apply_rubins_rules(
        estimates, variances, n - 4, ("intercept", effort_name, focal_label, f"{effort_name} x {focal_label}")
    )
    r_squared = 1 - residual_ss / (n * total.var(axis=1))
    return Regression(pooled, float(r_squared.mean()), float(np.sqrt(residual_ss / (n - 4)).mean()))
