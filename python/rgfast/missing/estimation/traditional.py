"""Deletion and single-imputation methods, for comparison with FIML and multiple imputation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rgfast import _core
from rgfast.base.display import Displayable, View
from rgfast.base.numeric import Floats, make_read_only
from rgfast.base.threads import resolve_thread_count
from rgfast.base.validation import validate_choice, validate_integer
from rgfast.data.variables import load_variables
from rgfast.errors import IdentificationError
from rgfast.missing.designs import coverage
from rgfast.missing.estimation import likelihood
from rgfast.tables.column_selection import Selection
from rgfast.tables.missing_codes import MissingCodes

METHODS = ("listwise", "pairwise", "mean", "regression", "stochastic")
# The regression predictions converge within these limits, even if EM drifts toward a singular matrix.
_EM_TOLERANCE, _MAX_EM_ITERATIONS = 1e-6, 200


@dataclass(frozen=True, eq=False, repr=False)
class Moments(Displayable):
    """Means and covariances after deletion or single imputation. Arrays are ordered as `variables`.

    Attributes
    ----------
    method
        The missing-data method.
    variables
        The variable names.
    mean
        The means.
    cov
        The covariance matrix.
    n
        The nominal sample size of each pair of variables, in which imputed values count as observed.
    data
        The retained rows, including any imputed values.
    notes
        Automatic decisions and warnings.
    """

    method: str
    variables: tuple[str, ...]
    mean: Floats
    cov: Floats
    n: Floats
    data: Floats
    notes: tuple[str, ...]

    def _build_view(self) -> View:
        columns = {"n": self.n.diagonal().astype(int), "mean": self.mean, "sd": np.sqrt(self.cov.diagonal())}
        return View(
            f"Moments by the {self.method} method",
            pl.DataFrame({"variable": self.variables, **columns}),
            self.notes,
        )


def moments(
    table: Any,
    method: str,
    *,
    items: Selection = None,
    keep: Selection = None,
    missing: MissingCodes = None,
    seed: int = 1,
    threads: int | None = None,
) -> Moments:
    """Estimate means and covariances by deletion or single imputation.

    Parameters
    ----------
    table
        Data with one row per person: a data frame, an array, a `ResponseData` or a file path.
    method
        `"listwise"` or `"pairwise"` deletion; `"mean"` imputation; `"regression"` imputation from all
        observed variables at the FIML estimates; or `"stochastic"` regression, which adds a random residual.
    items
        The variables, as names, patterns or ranges. The default is every column except `keep`,
        identifiers and labels.
    keep
        Columns to exclude from the analysis.
    missing
        Missing-value codes. An empty list disables the detection of undeclared codes.
    seed
        The random seed of the `"stochastic"` method.
    threads
        The number of threads, which does not affect the results. None uses the default.

    Returns
    -------
    Moments
        The means, the covariances and the data that they were computed from.

    Raises
    ------
    InputError
        If an argument or a value is invalid.
    IdentificationError
        If listwise deletion retains fewer than 2 rows, or the imputation model is not identified.
    ResourceLimitError
        If the table exceeds the size limits.
    """
    method, thread_count = validate_choice("method", method, METHODS), resolve_thread_count(threads)
    variables = load_variables(table, items, keep, missing)
    values, names, missing_mask, notes = (
        variables.values,
        variables.names,
        np.isnan(variables.values),
        list(variables.notes),
    )
    pair_counts = _core.missing.count_pairwise_cases(values, thread_count)
    if method == "pairwise":
        coverage.validate_variable_coverage(pair_counts, names)
        if reason := coverage.describe_zero_coverage(pair_counts >= coverage.MIN_PAIR_COUNT, names):
            notes.append(f"{reason} They are NaN.")
    elif method == "listwise":
        values = values[~missing_mask.any(axis=1)]
        if len(values) < coverage.MIN_PAIR_COUNT:
            raise IdentificationError(
                f"Listwise deletion leaves {len(values)} of {len(missing_mask):,} persons. "
                "Use fiml or impute."
            )
    elif missing_mask.any():
        coverage.validate_pair_coverage(pair_counts, names)
        residual_seed = validate_integer("seed", seed, 0, 2**64 - 1) if method == "stochastic" else None
        if method == "mean":
            values[missing_mask] = np.nanmean(values, axis=0)[np.nonzero(missing_mask)[1]]
        else:
            values[missing_mask] = likelihood.maximize_likelihood(
                values, names, thread_count, _EM_TOLERANCE, _MAX_EM_ITERATIONS
            ).impute_missing(residual_seed)
        notes.append("Imputed cells count as observed, so standard errors from these moments are too small.")
    estimates = _core.missing.compute_available_case_moments(values, thread_count)
    n = pair_counts if method == "pairwise" else np.full_like(pair_counts, len(values))
    return Moments(
        method,
        names,
        make_read_only(estimates.mean),
        make_read_only(estimates.covariance),
        make_read_only(n),
        make_read_only(values),
        tuple(notes),
    )
