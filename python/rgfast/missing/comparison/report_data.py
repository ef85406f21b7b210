"""The analyses in the reports of DIF tests and form comparisons."""

from dataclasses import dataclass

import polars as pl

from rgfast.base.numeric import Z_95
from rgfast.missing.comparison.differential import ETS_CLASS_BOUNDARIES, SIGNIFICANCE_LEVEL, Dif
from rgfast.missing.comparison.forms import TOTAL_SCALE, Comparison
from rgfast.missing.imputation.report_data import ImputationReportData, compute_imputation_report_data


@dataclass(frozen=True, eq=False, kw_only=True)
class DifReportData:
    result: Dif
    summary: pl.DataFrame
    flagged_items: pl.DataFrame
    """The rows of `result.items` in ETS class B or C, or significant after adjustment."""
    uniform_effects: pl.DataFrame
    """By item: `position`, `ets_class`, `delta`, and the `half_width` of its 95% interval."""
    class_boundaries: tuple[float, float]
    """The minimum absolute deltas of ETS classes B and C."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ComparisonReportData:
    comparison: Comparison
    total_scale: str
    """The `scale` of the total score's rows in the tables of `comparison`."""
    effect_sizes: pl.DataFrame
    """By `scale`: Cohen's `d`, and the `half_width` of its 95% interval."""
    regression_coefficients: pl.DataFrame | None
    """The pooled coefficients and their tests, or None without a regression."""
    dif: DifReportData | None
    imputations: ImputationReportData


def compute_dif_report_data(dif: Dif) -> DifReportData:
    is_flagged = pl.any_horizontal(
        pl.col("uniform_ets", "mh_ets") != "A", pl.col("^.*_q$") < SIGNIFICANCE_LEVEL
    )
    return DifReportData(
        result=dif,
        summary=dif.summary,
        flagged_items=dif.items.filter(is_flagged),
        uniform_effects=dif.items.select(
            "position", ets_class="uniform_ets", delta="uniform_delta", half_width=Z_95 * pl.col("uniform_se")
        ),
        class_boundaries=ETS_CLASS_BOUNDARIES,
    )


def compute_comparison_report_data(comparison: Comparison) -> ComparisonReportData:
    regression = comparison.regression
    return ComparisonReportData(
        comparison=comparison,
        total_scale=TOTAL_SCALE,
        effect_sizes=comparison.differences.select("scale", "d", half_width=Z_95 * pl.col("se_d")),
        regression_coefficients=None if regression is None else regression.coefficients.table,
        dif=None if comparison.dif is None else compute_dif_report_data(comparison.dif),
        imputations=compute_imputation_report_data(comparison.imputations),
    )
