"""Comparison of coefficient alpha between the reference and focal groups, by scale."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from rgfast.base.numeric import Floats
from rgfast.base.validation import format_names
from rgfast.classical.coefficient_alpha import compute_alpha_from_variances
from rgfast.data.variables import Variables
from rgfast.missing.comparison.groups import GroupPair
from rgfast.missing.comparison.means import Row, build_table
from rgfast.missing.estimation.chi_square import ChiSquare
from rgfast.missing.estimation.reliability import AvailableCases, feldt_test, summarize_available_cases
from rgfast.missing.imputation.imputations import Imputations

# An item-rest correlation below both this value and -3 / sqrt(person_count) suggests a reverse-keyed item.
_MIN_ITEM_REST_CORRELATION = -0.1


def compare_alphas(
    variables: Variables,
    scales: Mapping[str, Sequence[str]],
    groups: GroupPair,
    method: str,
    imputations: Imputations,
    thread_count: int,
) -> tuple[pl.DataFrame, list[str]]:
    """Return a table with one row per scale, and notes on items that appear to be reverse-keyed."""
    rows, notes = [], []
    for name, items in scales.items():
        group_estimates = [
            summarize_available_cases(variables.get_columns(items)[mask], items, thread_count)
            for mask in groups.masks
        ]
        notes += _build_keying_notes(name, group_estimates, len(groups.focal_mask))
        row = (
            _compare_averaged_alphas(imputations, items, groups)
            if method == "averaged"
            else _compare_available_case_alphas(group_estimates)
        )
        rows.append({"scale": name, "items": len(items), "method": method} | row)
    return build_table(rows), notes


def _build_row(alphas: Sequence[float], standard_errors: Sequence[float], test: ChiSquare) -> Row:
    return {
        "alpha_reference": alphas[0],
        "se_reference": standard_errors[0],
        "alpha_focal": alphas[1],
        "se_focal": standard_errors[1],
        "difference": alphas[1] - alphas[0],
        "chi2": test.statistic,
        "p": test.p,
    }


def _compare_available_case_alphas(group_estimates: Sequence[AvailableCases]) -> Row:
    """Test equality of the alphas by a Wald test on log(1 - alpha), with sandwich standard errors."""
    alphas, standard_errors, statistic = (
        [estimate.alpha for estimate in group_estimates],
        [estimate.se_alpha for estimate in group_estimates],
        math.nan,
    )
    if all(alpha < 1 - 1e-9 for alpha in alphas) and sum(standard_errors) > 0:
        variance = sum((se / (1 - alpha)) ** 2 for alpha, se in zip(alphas, standard_errors, strict=True))
        statistic = math.log((1 - alphas[1]) / (1 - alphas[0])) ** 2 / variance
    return _build_row(alphas, standard_errors, ChiSquare(statistic, 1))


def _compare_averaged_alphas(imputations: Imputations, items: Sequence[str], groups: GroupPair) -> Row:
    """Average alpha over the imputations and apply Feldt's complete-data test (Swain's method)."""
    item_indices = [imputations.variables.index(item) for item in items]
    matrices = (imputations.to_matrix(index)[:, item_indices] for index in range(len(imputations)))
    alphas = np.mean(
        [[_compute_complete_data_alpha(values[mask]) for mask in groups.masks] for values in matrices], axis=0
    ).tolist()
    test = ChiSquare(math.nan, 1)
    if all(alpha < 1 - 1e-9 for alpha in alphas):
        test = feldt_test(alphas, [int(mask.sum()) for mask in groups.masks], len(items))
    return _build_row(alphas, (math.nan, math.nan), test)


def _compute_complete_data_alpha(values: Floats) -> float:
    return compute_alpha_from_variances(values.shape[1], values.var(axis=0).sum(), values.sum(axis=1).var())


def _build_keying_notes(
    scale: str, group_estimates: Sequence[AvailableCases], person_count: int
) -> list[str]:
    cov = group_estimates[0].cov + group_estimates[1].cov
    item_variances = cov.diagonal()
    item_rest_covariances = cov.sum(axis=1) - item_variances
    rest_variances = cov.sum() - 2 * item_rest_covariances - item_variances
    min_correlation = min(_MIN_ITEM_REST_CORRELATION, -3 / math.sqrt(person_count))
    negative_mask = (
        item_rest_covariances < min_correlation * np.sqrt(np.abs(item_variances * rest_variances)) - 1e-12
    )
    items = [
        item for item, is_negative in zip(group_estimates[0].items, negative_mask, strict=True) if is_negative
    ]
    if not items:
        return []
    return [
        f"Scale {scale} has items with a negative item-rest correlation, which may need reverse scoring: "
        f"{format_names(items)}."
    ]
