"""Full-information maximum likelihood for the means and covariances of incomplete data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast import _core
from rgfast.base.display import Displayable, View
from rgfast.base.numeric import Floats, make_read_only
from rgfast.base.threads import resolve_thread_count
from rgfast.base.validation import format_names, validate_choice, validate_integer, validate_range
from rgfast.data.variables import load_variables
from rgfast.errors import IdentificationError
from rgfast.missing.designs import coverage
from rgfast.missing.estimation.chi_square import ChiSquare
from rgfast.tables.column_selection import Selection
from rgfast.tables.missing_codes import MissingCodes

MAX_ITERATIONS = 1000
TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Fiml(Displayable):
    """Full-information maximum likelihood estimates, from `fiml`. Arrays are ordered as `variables`.

    Attributes
    ----------
    variables
        The variable names.
    n
        The number of rows with at least one observed value.
    mean
        The estimated means.
    cov
        The estimated covariance matrix, with divisor `n`. Unidentified covariances are NaN.
    mean_cov
        The sampling covariance matrix of the means.
    se_cov
        The standard errors of `cov`, or None if `information` is `"expected"`.
    information
        The information matrix behind the standard errors: `"observed"` or `"expected"`.
    log_likelihood
        The observed-data log-likelihood at the estimates.
    little
        Little's test that the data are missing completely at random (MCAR).
    patterns
        The number of missingness patterns.
    converged
        Whether EM converged.
    iterations
        The number of EM iterations.
    notes
        Automatic decisions and warnings.
    """

    variables: tuple[str, ...]
    n: int
    mean: Floats
    cov: Floats
    mean_cov: Floats
    se_cov: Floats | None
    information: str
    log_likelihood: float
    little: ChiSquare
    patterns: int
    converged: bool
    iterations: int
    notes: tuple[str, ...]

    @property
    def se_mean(self) -> Floats:
        """The standard errors of the means."""
        return np.sqrt(self.mean_cov.diagonal())

    @property
    def table(self) -> pl.DataFrame:
        """One row per variable: `variable`, `mean`, `se` and `sd`."""
        columns = {"mean": self.mean, "se": self.se_mean, "sd": np.sqrt(self.cov.diagonal())}
        return pl.DataFrame({"variable": self.variables, **columns})

    def _build_view(self) -> View:
        test = self.little
        heading = (
            f"FIML on {self.n:,} persons in {self.patterns:,} patterns: "
            f"log-likelihood {self.log_likelihood:,.3f}\n"
            f"Little's MCAR test: chi-square {test.statistic:,.2f} on {test.df:,} df, p = {test.p:.3g}"
        )
        return View(heading, self.table, self.notes)


def fiml(
    table: Any,
    *,
    items: Selection = None,
    keep: Selection = None,
    missing: MissingCodes = None,
    information: str = "observed",
    max_iterations: int = MAX_ITERATIONS,
    tolerance: float = TOLERANCE,
    threads: int | None = None,
) -> Fiml:
    """Estimate the means and covariances of a multivariate normal model from incomplete data by EM.

    Parameters
    ----------
    table
        Data with one row per person: a data frame, an array, a `ResponseData` or a file path.
    items
        The variables, as names, patterns or ranges. The default is every column except `keep`,
        identifiers and labels.
    keep
        Columns to exclude from the analysis.
    missing
        Missing-value codes. An empty list disables the detection of undeclared codes.
    information
        `"observed"` gives standard errors that are valid under MAR. `"expected"` is faster, and valid
        under MCAR.
    max_iterations
        The maximum number of EM iterations.
    tolerance
        The convergence threshold for the change in any standardised mean or covariance.
    threads
        The number of threads, which does not affect the results. None uses the default.

    Returns
    -------
    Fiml
        The estimates, their standard errors and Little's MCAR test.

    Raises
    ------
    InputError
        If an argument or a value is invalid, or a column contains an undeclared missing code.
    IdentificationError
        If a variable is constant, is collinear with the others, or has fewer than 2 observed values.
    ResourceLimitError
        If the table exceeds the size limits.

    Examples
    --------
    >>> values = np.random.default_rng(1).normal(size=(100, 3))
    >>> values[:10, 0] = np.nan
    >>> fit = rg.fiml(values)
    >>> fit.n, fit.patterns, fit.converged
    (100, 2, True)
    """
    use_observed_information = (
        validate_choice("information", information, ("observed", "expected")) == "observed"
    )
    max_iterations, tolerance = (
        validate_integer("max_iterations", max_iterations, 1),
        validate_range("tolerance", tolerance, 0, 1),
    )
    thread_count, variables = resolve_thread_count(threads), load_variables(table, items, keep, missing)
    names, values, notes = variables.names, variables.values, list(variables.notes)
    if (empty_row_mask := np.isnan(values).all(axis=1)).any():
        values = values[~empty_row_mask]
        notes.append(f"Rows excluded for having no observed value: {empty_row_mask.sum():,}.")
    pair_counts = _core.missing.count_pairwise_cases(values, thread_count)
    coverage.validate_variable_coverage(pair_counts, names)
    coverage_mask = pair_counts >= coverage.MIN_PAIR_COUNT
    estimate = maximize_likelihood(values, names, thread_count, tolerance, max_iterations)
    notes += _build_convergence_notes(estimate) + coverage.build_low_coverage_notes(
        pair_counts, names, len(values)
    )
    if reason := coverage.describe_zero_coverage(coverage_mask, names):
        notes.append(f"{reason} They are NaN.")
    statistics = estimate.compute_fit_statistics()
    converged = estimate.stop_reason == "converged"
    observed_errors = (
        estimate.compute_observed_standard_errors(pair_counts, coverage.MIN_PAIR_COUNT)
        if use_observed_information and converged
        else None
    )
    if use_observed_information and observed_errors is None:
        cause = "is too large or not positive definite" if converged else "requires convergence"
        notes.append(
            f"The observed information {cause}. The standard errors of the means use the expected "
            "information and assume MCAR."
        )
    moments = estimate.compute_moments()
    return Fiml(
        variables=names,
        n=len(values),
        mean=make_read_only(moments.mean),
        cov=make_read_only(np.where(coverage_mask, moments.covariance, np.nan)),
        mean_cov=make_read_only((observed_errors or statistics).mean_covariance),
        se_cov=None
        if observed_errors is None
        else make_read_only(observed_errors.covariance_standard_errors),
        information="expected" if observed_errors is None else "observed",
        log_likelihood=statistics.log_likelihood,
        little=ChiSquare(statistics.little_statistic, statistics.little_df),
        patterns=statistics.pattern_count,
        converged=converged,
        iterations=estimate.iteration_count,
        notes=tuple(notes),
    )


def is_constant(values: Floats) -> NDArray[np.bool_]:
    """Return whether each column is constant. Every column must have an observed value."""
    return np.asarray(np.fmax.reduce(values) == np.fmin.reduce(values))


def maximize_likelihood(
    values: Floats,
    names: Sequence[str],
    thread_count: int,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
) -> _core.missing.EmEstimate:
    if constant_names := [
        name for name, is_selected in zip(names, is_constant(values), strict=True) if is_selected
    ]:
        raise IdentificationError(
            f"Zero variance in {format_names(constant_names)}, so the likelihood has no maximum. "
            "List those columns in keep."
        )
    estimate = _core.missing.IncompleteData(values).run_em(0, tolerance, max_iterations, thread_count)
    if (variable_index := estimate.collinear_variable_index) is not None:
        raise IdentificationError(
            f"'{names[variable_index]}' is collinear with the other variables, so the likelihood has no "
            "maximum. If it is a sum or a copy of other columns, list it in keep. If there are too few "
            "persons per variable, use impute, which adds a ridge."
        )
    return estimate


def _build_convergence_notes(estimate: _core.missing.EmEstimate) -> list[str]:
    stop_reason, iteration_count = estimate.stop_reason, estimate.iteration_count
    if stop_reason == "approaching_singularity":
        return [
            f"After {iteration_count:,} iterations EM was still drifting toward a singular matrix. Means and "
            "sums of covariances converge much earlier, but do not invert this matrix or fit a model to it."
        ]
    if stop_reason == "iteration_limit":
        return [f"EM had not converged after {iteration_count:,} iterations."]
    return []
