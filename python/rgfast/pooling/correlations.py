"""Correlations, pooled on Fisher's z scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rgfast.base.display import Displayable, View
from rgfast.base.validation import validate_integer
from rgfast.pooling.inputs import stack_imputations
from rgfast.pooling.rubin import Pooled, Values, apply_rubins_rules

_MAX_ABS_CORRELATION = 1 - 1e-15


@dataclass(frozen=True, eq=False, repr=False)
class PooledCorrelation(Displayable):
    """The result of `pool_correlations`.

    Attributes
    ----------
    z
        The pooled values of atanh(r), with their standard errors and tests.
    """

    z: Pooled

    @property
    def estimate(self) -> Values:
        """The pooled correlation, tanh of `z.estimate`."""
        return np.tanh(self.z.estimate)

    def interval(self, level: float = 0.95) -> tuple[Values, Values]:
        """Compute the confidence interval on Fisher's z scale and transform it to correlations.

        Parameters
        ----------
        level
            The confidence level.

        Returns
        -------
        tuple
            The lower and upper limits.

        Raises
        ------
        InputError
            If `level` is not between 0 and 1.
        """
        lower, upper = self.z.interval(level)
        return np.tanh(lower), np.tanh(upper)

    @property
    def notes(self) -> tuple[str, ...]:
        """A warning if the Monte Carlo error is large; otherwise empty."""
        return self.z.notes

    def _build_view(self) -> View:
        values = (self.estimate, *self.interval(), self.z.p, self.z.fmi)
        table = pl.DataFrame([np.ravel(column) for column in values], ["r", "lower", "upper", "p", "fmi"])
        return View(f"Correlations pooled over {self.z.m} imputations", table, self.notes)


def pool_correlations(correlations: Any, n: int) -> PooledCorrelation:
    """Pool correlations over imputations on Fisher's z scale.

    Parameters
    ----------
    correlations
        One correlation, or one array of correlations, per imputation.
    n
        The sample size, at least 4.

    Returns
    -------
    PooledCorrelation
        The pooled correlations, with their intervals and tests.

    Raises
    ------
    InputError
        If there are fewer than 2 imputations, a correlation is outside [-1, 1], or `n` is below 4.

    Examples
    --------
    >>> round(float(rg.pooling.pool_correlations([0.31, 0.28, 0.35], n=1027).estimate), 2)
    0.31
    """
    z = np.arctanh(
        stack_imputations("correlations", correlations, -1 - 1e-12, 1 + 1e-12).clip(
            -_MAX_ABS_CORRELATION, _MAX_ABS_CORRELATION
        )
    )
    return PooledCorrelation(apply_rubins_rules(z, np.full_like(z, 1 / (validate_integer("n", n, 4) - 3))))
