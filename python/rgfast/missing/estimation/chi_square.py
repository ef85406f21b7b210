"""The result of a chi-square test."""

from typing import NamedTuple


class ChiSquare(NamedTuple):
    """The result of a chi-square test.

    Attributes
    ----------
    statistic
        The chi-square statistic.
    df
        The degrees of freedom.
    """

    statistic: float
    df: int

    @property
    def p(self) -> float:
        """The upper-tail p-value, which is 1 if `df` is 0."""
        from scipy.special import chdtrc

        return float(chdtrc(self.df, self.statistic)) if self.df > 0 else 1.0
