"""The D2 test, which pools chi-square statistics over imputations."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rgfast.base.display import Displayable, View
from rgfast.base.numeric import Floats
from rgfast.base.validation import validate_range
from rgfast.pooling.inputs import stack_imputations
from rgfast.pooling.rubin import Values


@dataclass(frozen=True, eq=False, repr=False)
class PooledTest(Displayable):
    """The result of `d2`. Values are floats, or arrays with one entry per test.

    Attributes
    ----------
    statistic
        The F statistic. It can be negative, in which case `p` is 1.
    df1
        The numerator degrees of freedom.
    df2
        The denominator degrees of freedom.
    riv
        The relative increase in variance due to missing data.
    p
        The p-value.
    notes
        Automatic decisions and warnings.
    """

    statistic: Values
    df1: float
    df2: Values
    riv: Values
    p: Values
    notes: tuple[str, ...] = ()

    def _build_view(self) -> View:
        table = pl.DataFrame({name: np.atleast_1d(getattr(self, name)) for name in ("statistic", "df2", "p")})
        return View(f"D2 test on {self.df1:g} degrees of freedom", table, self.notes)


def combine_tests(statistics: Floats, df: float, df_complete: float = math.inf) -> PooledTest:
    """Compute D2 without validation. NaN propagates, and a single row gives the complete-data test."""
    from scipy.special import chdtrc, fdtrc

    m, between_df = len(statistics), max(1, len(statistics) - 1)
    roots = np.sqrt(statistics)
    riv = (1 + 1 / m) * (roots - roots[0]).var(axis=0, ddof=m - between_df)
    f = (statistics.mean(axis=0) / df - (m + 1) / between_df * riv) / (1 + riv)
    with np.errstate(divide="ignore"):
        df2 = 1 / (df ** (3 / m) / between_df * (riv / (1 + riv)) ** 2 + 1 / df_complete)
    nonnegative_f = np.maximum(f, 0)
    p = np.where(df2 > 1e12, chdtrc(df, nonnegative_f * df), fdtrc(df, np.minimum(df2, 1e12), nonnegative_f))
    return PooledTest(f, df, df2, riv, p[()])


def d2(statistics: Any, df: float, df_complete: float = math.inf) -> PooledTest:
    """Pool chi-square statistics by the D2 test of Li, Meng, Raghunathan and Rubin.

    Parameters
    ----------
    statistics
        The chi-square statistics, with one row per imputation. Multiply F statistics by `df` first.
    df
        The degrees of freedom of each chi-square statistic.
    df_complete
        For F statistics, their complete-data denominator degrees of freedom.

    Returns
    -------
    PooledTest
        The F statistic, its degrees of freedom and its p-value.

    Raises
    ------
    InputError
        If there are fewer than 2 imputations, a statistic is negative or not finite, or `df` or
        `df_complete` is below 1.

    Examples
    --------
    >>> round(float(rg.pooling.d2([3.84, 3.84, 3.84], df=1).p), 3)
    0.05
    """
    df, df_complete = (
        validate_range("df", df, 1, 1e9),
        validate_range("df_complete", df_complete, 1, math.inf),
    )
    return combine_tests(stack_imputations("statistics", statistics, minimum=0), df, df_complete)
