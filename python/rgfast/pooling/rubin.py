"""Rubin's rules, with the degrees of freedom of Barnard and Rubin."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rgfast.base.display import Displayable, View
from rgfast.base.numeric import Floats
from rgfast.base.validation import validate_range
from rgfast.pooling.inputs import parse_estimates, parse_results

Values = Any
"""A float, or an array with one value per term."""

# Above this ratio of Monte Carlo error to standard error, another seed could change the reported digits.
_MAX_MC_ERROR_RATIO = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Pooled(Displayable):
    """Estimates pooled by Rubin's rules. Values are floats, or arrays with one entry per term.

    Attributes
    ----------
    estimate
        The mean of the estimates.
    within
        The within-imputation variance: the mean of the squared standard errors.
    between
        The between-imputation variance of the estimates.
    m
        The number of imputations.
    df_complete
        The complete-data degrees of freedom.
    terms
        The term names, or None if the inputs had none.
    """

    estimate: Values
    within: Values
    between: Values
    m: int
    df_complete: Values
    terms: tuple[str, ...] | None = None

    @property
    def variance(self) -> Values:
        """The total variance, `within + (1 + 1 / m) * between`."""
        return self.within + (1 + 1 / self.m) * self.between

    @property
    def se(self) -> Values:
        """The standard error of `estimate`."""
        return self.variance**0.5

    @property
    def lambda_(self) -> Values:
        """The proportion of the total variance that is due to missing data."""
        return _compute_ratio((1 + 1 / self.m) * self.between, self.variance)

    @property
    def riv(self) -> Values:
        """The relative increase in variance due to missing data."""
        return _compute_ratio((1 + 1 / self.m) * self.between, self.within)

    @property
    def df(self) -> Values:
        """The degrees of freedom of Barnard and Rubin."""
        if self.m == 1:
            return self.df_complete + 0 * self.estimate
        df_observed = (1 - 2 / (self.df_complete + 3)) * self.df_complete
        # If the within-imputation variance is zero (lambda_ == 1), df is m - 1 regardless of df_complete.
        within_term = _compute_ratio(np.where(self.lambda_ == 1, 0, 1 / df_observed), 1 - self.lambda_)
        return _compute_ratio(1, self.lambda_**2 / (self.m - 1) + within_term)

    @property
    def fmi(self) -> Values:
        """The fraction of missing information."""
        return self.lambda_ + (1 - self.lambda_) * 2 / (self.df + 3) * (self.m > 1)

    @property
    def mc_error(self) -> Values:
        """The Monte Carlo error: the standard deviation of `estimate` over seeds."""
        return (self.between / self.m) ** 0.5

    @property
    def t(self) -> Values:
        """The t statistic, `estimate / se`."""
        return _compute_ratio(self.estimate, self.se)

    @property
    def p(self) -> Values:
        """The two-sided p-value for the null hypothesis that the parameter is zero."""
        from scipy.special import stdtr

        return 2 * stdtr(self.df, -abs(self.t))

    def interval(self, level: float = 0.95) -> tuple[Values, Values]:
        """Compute the confidence interval from the t distribution with `df` degrees of freedom.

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
        from scipy.special import stdtrit

        margin = stdtrit(self.df, (1 + validate_range("level", level, 0, 1)) / 2) * self.se
        return self.estimate - margin, self.estimate + margin

    @property
    def table(self) -> pl.DataFrame:
        """One row per term.

        The columns are `term` (if named), `estimate`, `se`, the 95% limits `lower` and `upper`, `t`, `df`,
        `p`, `lambda`, `fmi` and `mc_error`.
        """
        lower, upper = self.interval()
        columns = {"estimate": self.estimate, "se": self.se, "lower": lower, "upper": upper}
        columns |= {"t": self.t, "df": self.df, "p": self.p}
        columns |= {"lambda": self.lambda_, "fmi": self.fmi, "mc_error": self.mc_error}
        table = pl.DataFrame(
            {name: np.atleast_1d(values) for name, values in columns.items()}, nan_to_null=True
        )
        return table if self.terms is None else table.insert_column(0, pl.Series("term", self.terms))

    @property
    def notes(self) -> tuple[str, ...]:
        """A warning if the Monte Carlo error exceeds 10% of the standard error; otherwise empty."""
        if (max_lambda := np.max(self.lambda_)) / (self.m + 1) <= _MAX_MC_ERROR_RATIO**2:
            return ()
        required_m = math.ceil(max_lambda / _MAX_MC_ERROR_RATIO**2)
        return (
            f"The Monte Carlo error exceeds 10% of the standard error. Use about {required_m} imputations.",
        )

    def _build_view(self) -> View:
        return View(f"Pooled over {self.m} imputations", self.table, self.notes, max_row_count=30)


def _compute_ratio(numerator: Values, denominator: Values) -> Values:
    """Divide, returning 0 if `numerator` is 0, and infinity if only `denominator` is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(numerator == 0, 0.0, np.divide(numerator, denominator))[()]


def apply_rubins_rules(
    estimates: Floats, variances: Floats, df_complete: Values = math.inf, terms: tuple[str, ...] | None = None
) -> Pooled:
    """Pool without validation. NaN propagates, and a single row gives the complete-data analysis."""
    m = len(estimates)
    # Subtract the first estimate, so that equal estimates have exactly zero variance.
    shifts = estimates - estimates[0]
    between_variance = shifts.var(axis=0, ddof=min(1, m - 1))
    return Pooled(
        estimates[0] + shifts.mean(axis=0), variances.mean(axis=0), between_variance, m, df_complete, terms
    )


def pool(estimates: Any, variances: Any = None, df_complete: float | None = None) -> Pooled:
    """Pool one analysis per imputation by Rubin's rules.

    Parameters
    ----------
    estimates
        The estimates, with one row per imputation. If `variances` is None, a list of statsmodels results
        or of `(estimates, variances)` tuples. Named terms are aligned by name.
    variances
        The squared standard errors, or one covariance matrix per imputation.
    df_complete
        The complete-data degrees of freedom. The default is that of statsmodels results, and otherwise
        infinite.

    Returns
    -------
    Pooled
        The pooled estimates, standard errors and tests.

    Raises
    ------
    InputError
        If there are fewer than 2 imputations, the shapes or terms differ, a value is not finite, or a
        variance is negative.

    Examples
    --------
    >>> pooled = rg.pool([1, 2, 3], [1, 1, 1])
    >>> float(pooled.estimate), round(float(pooled.variance), 3)
    (2.0, 2.333)
    """
    pooling_input = parse_results(estimates) if variances is None else parse_estimates(estimates, variances)
    df = validate_range(
        "df_complete", pooling_input.df if df_complete is None else df_complete, 1e-3, math.inf
    )
    return apply_rubins_rules(pooling_input.estimates, pooling_input.variances, df, pooling_input.terms)
