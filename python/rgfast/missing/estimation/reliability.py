"""Available-case mean, SD and alpha of a sum score, and Feldt's test of equal alphas."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rgfast import _core
from rgfast.base.display import Displayable, View
from rgfast.base.numeric import Floats, make_read_only
from rgfast.base.threads import resolve_thread_count
from rgfast.base.validation import validate_integer, validate_range
from rgfast.classical.coefficient_alpha import compute_alpha, compute_alpha_interval
from rgfast.data.variable_roles import validate_common_scale
from rgfast.data.variables import load_variables
from rgfast.errors import IdentificationError, InputError
from rgfast.missing.designs import coverage
from rgfast.missing.estimation.chi_square import ChiSquare
from rgfast.tables.column_selection import Selection
from rgfast.tables.missing_codes import MissingCodes


@dataclass(frozen=True, eq=False, repr=False)
class AvailableCases(Displayable):
    """Available-case estimates for the sum of the items, with sandwich standard errors that assume MCAR.

    Attributes
    ----------
    items
        The item names.
    item_means
        The mean of each item's observed responses.
    cov
        The pairwise covariance matrix, with each item centred on its entry of `item_means`.
    mean
        The mean of the sum score.
    se_mean
        The standard error of `mean`.
    sd
        The standard deviation of the sum score.
    se_sd
        The standard error of `sd`.
    alpha
        Coefficient alpha.
    se_alpha
        The standard error of `alpha`.
    notes
        Automatic decisions and warnings.
    """

    items: tuple[str, ...]
    item_means: Floats
    cov: Floats
    mean: float
    se_mean: float
    sd: float
    se_sd: float
    alpha: float
    se_alpha: float
    notes: tuple[str, ...] = ()

    @property
    def alpha_interval(self) -> tuple[float, float]:
        """The 95% confidence interval of `alpha`, computed on the log(1 - alpha) scale."""
        return compute_alpha_interval(self.alpha, self.se_alpha)

    def _build_view(self) -> View:
        rows = [(name, getattr(self, name), getattr(self, f"se_{name}")) for name in ("mean", "sd", "alpha")]
        table = pl.DataFrame(rows, ["statistic", "estimate", "se"], orient="row")
        return View(f"The sum of {len(self.items)} items, from available cases", table, self.notes)


def available_cases(
    table: Any,
    *,
    items: Selection = None,
    keep: Selection = None,
    missing: MissingCodes = None,
    threads: int | None = None,
) -> AvailableCases:
    """Estimate the sum score's mean, SD and alpha from the available cases of each item and item pair.

    Parameters
    ----------
    table
        Data with one row per person: a data frame, an array, a `ResponseData` or a file path.
    items
        The item columns, as names, patterns or ranges. The default is every column except `keep`,
        identifiers and labels.
    keep
        Columns to exclude from the analysis.
    missing
        Missing-value codes. An empty list disables the detection of undeclared codes.
    threads
        The number of threads, which does not affect the results. None uses the default.

    Returns
    -------
    AvailableCases
        The estimates and their standard errors.

    Raises
    ------
    InputError
        If an argument or a value is invalid.
    IdentificationError
        If a pair of items is never observed together, or the sum score has zero variance.
    ResourceLimitError
        If the table exceeds the size limits.
    """
    thread_count, variables = resolve_thread_count(threads), load_variables(table, items, keep, missing)
    if items is None:
        validate_common_scale(variables)
    coverage.validate_pair_coverage(
        _core.missing.count_pairwise_cases(variables.values, thread_count), variables.names
    )
    result = summarize_available_cases(variables.values, variables.names, thread_count, variables.notes)
    if math.isnan(result.sd):
        raise IdentificationError("The sum score has no variance. Check for reverse-keyed or constant items.")
    return result


def summarize_available_cases(
    values: Floats, names: Sequence[str], thread_count: int, notes: Sequence[str] = ()
) -> AvailableCases:
    """Compute the available-case estimates without validation. Undefined statistics are NaN."""
    moments = _core.missing.compute_available_case_moments(values, thread_count)
    means, cov, item_count = moments.mean, moments.covariance, len(names)
    sd = math.sqrt(cov.sum()) if cov.sum() > 1e-12 * cov.trace() else math.nan
    se_alpha = item_count / (item_count - 1) * moments.variance_ratio_se if item_count > 1 else math.nan
    return AvailableCases(
        items=tuple(names),
        item_means=make_read_only(means),
        cov=make_read_only(cov),
        mean=float(means.sum()),
        se_mean=moments.total_mean_se,
        sd=sd,
        se_sd=moments.total_variance_se / (2 * sd),
        alpha=compute_alpha(cov),
        se_alpha=se_alpha,
        notes=tuple(notes),
    )


def feldt_test(alphas: Sequence[float], people: Sequence[int], items: int) -> ChiSquare:
    """Test whether independent groups have equal alphas (Feldt, Woodruff and Salih), for complete data.

    Parameters
    ----------
    alphas
        Coefficient alpha in each of two or more groups.
    people
        The sample size of each group, at least 4.
    items
        The number of items, which is the same in every group.

    Returns
    -------
    ChiSquare
        The `statistic`, its `df` and `p`.

    Raises
    ------
    InputError
        If `alphas` and `people` differ in length, or a value is out of range.

    Examples
    --------
    >>> test = rg.missing.feldt_test([0.85, 0.85], [200, 300], items=20)
    >>> test.df, round(test.p, 3)
    (1, 1.0)
    """
    if not 2 <= len(alphas) == len(people):
        raise InputError(
            f"alphas has {len(alphas)} values and people has {len(people)}, but both require one value for "
            "each of two or more groups."
        )
    error_proportions = 1 - np.array([validate_range("alpha", alpha, -1e6, 1 - 1e-12) for alpha in alphas])
    n = (
        np.array([validate_integer("people", count, 4) for count in people])
        * (validate_integer("items", items, 2) - 1)
        / (items + 1)
    )
    roots = error_proportions ** (-1 / 3)
    return ChiSquare(
        float(((roots - roots.mean()) ** 2).sum() / (2 * roots**2 / (9 * (n - 1))).mean()), len(n) - 1
    )
