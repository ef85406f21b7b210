"""Conversion of pooling inputs to validated arrays with one row per imputation."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rgfast.base.numeric import Floats
from rgfast.errors import InputError

# Squares of larger values would overflow.
_MAX_ABS_VALUE = 1e150


class PoolingInput(NamedTuple):
    estimates: Floats
    variances: Floats
    terms: tuple[str, ...] | None
    df: float = math.inf


def stack_imputations(
    description: str, values: Any, minimum: float = -_MAX_ABS_VALUE, maximum: float = _MAX_ABS_VALUE
) -> Floats:
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {description} must be numeric, with the same shape in each imputation: {error}"
        ) from error
    if array.ndim == 0 or len(array) < 2 or array.size == 0:
        raise InputError(f"Pooling requires the {description} of two or more imputations, one row for each.")
    if (invalid_mask := ~((minimum <= array) & (array <= maximum))).any():
        index = tuple(np.argwhere(invalid_mask)[0])
        raise InputError(
            f"Imputation {index[0] + 1} has {array[index]:g} among its {description}, outside the range "
            f"{minimum:g} to {maximum:g}. Correct that analysis; omitting it would bias the pooled result."
        )
    return array


def parse_estimates(estimates: Any, variances: Any) -> PoolingInput:
    """Validate the inputs. `variances` may be covariance matrices; named terms are aligned by name."""
    terms = None
    if hasattr(estimates, "columns"):
        terms = list(estimates.columns)
    elif isinstance(estimates, list | tuple) and estimates and hasattr(estimates[0], "keys"):
        terms = list(estimates[0].keys())
    q, u = (
        stack_imputations("estimates", _align_terms(estimates, terms)),
        stack_imputations("variances", _align_terms(variances, terms)),
    )
    if q.ndim == 2 and u.shape == (*q.shape, q.shape[1]):
        u = np.diagonal(u, axis1=1, axis2=2)
    if q.shape != u.shape or q.ndim > 2:
        raise InputError(
            f"The estimates have shape {q.shape} and the variances {u.shape}. "
            "Both require one row per imputation, and one column per term if there are several."
        )
    return PoolingInput(
        q, stack_imputations("variances", u, minimum=0), None if terms is None else tuple(map(str, terms))
    )


def _align_terms(rows: Any, terms: list[Any] | None) -> Any:
    if terms is None:
        return rows
    if hasattr(rows, "columns"):
        return rows[terms] if set(rows.columns) == set(terms) else rows
    if not isinstance(rows, list | tuple):
        return rows
    for index, row in enumerate(rows):
        if hasattr(row, "keys") and set(row.keys()) != set(terms):
            raise InputError(
                f"Imputation {index + 1} has different terms from imputation 1. Fit the same model to each."
            )
    return [_get_term_values(row, terms) if hasattr(row, "keys") else row for row in rows]


def _get_term_values(row: Any, terms: list[Any]) -> list[Any]:
    return [row[term][term] if hasattr(row, "columns") else row[term] for term in terms]


def _flatten_terms(values: Any) -> Any:
    """Concatenate the columns of a multinomial model's term-by-category matrix."""
    if hasattr(values, "unstack") and values.ndim == 2:
        return values.unstack()
    return np.ravel(values, order="F") if np.ndim(values) == 2 else values


def parse_results(results: Any) -> PoolingInput:
    """Parse fitted models with `params` and `bse` attributes, or (estimates, variances) tuples."""
    results = (
        list(results) if hasattr(results, "__iter__") and not isinstance(results, Mapping) else [results]
    )
    if results and all(hasattr(fit, "params") and hasattr(fit, "bse") for fit in results):
        pooling_input = parse_estimates(
            [_flatten_terms(fit.params) for fit in results], [_flatten_terms(fit.bse) ** 2 for fit in results]
        )
        # In statsmodels, `use_t` indicates whether the model's tests use the t distribution.
        df = min(fit.df_resid if getattr(fit, "use_t", False) else math.inf for fit in results)
        return pooling_input._replace(df=float(df))
    if all(isinstance(pair, tuple) and len(pair) == 2 for pair in results):
        return parse_estimates([pair[0] for pair in results], [pair[1] for pair in results])
    raise InputError(
        "Pass estimates and their variances (squared standard errors), or for each imputation "
        "a statsmodels result or a tuple (estimates, variances)."
    )
