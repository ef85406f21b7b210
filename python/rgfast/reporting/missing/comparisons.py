"""The report of a form comparison, with one section for each of its five analyses."""

from collections.abc import Iterator

import polars as pl
from matplotlib.figure import Figure

from rgfast.missing import Comparison
from rgfast.missing.comparison.report_data import ComparisonReportData, compute_comparison_report_data
from rgfast.reporting.missing.designs import build_missingness_section
from rgfast.reporting.missing.imputations import build_convergence_section
from rgfast.reporting.missing.items import build_dif_blocks, plot_dif_by_position
from rgfast.reporting.page import Block, Notice, Page, Section, Table
from rgfast.reporting.renderer import Renderer
from rgfast.reporting.style import COLORS, create_figure

_T_TEST_COLUMNS = ("difference", "se", "lower", "upper", "t", "df", "p", "d")
_VARIANCE_TEST_COLUMNS = ("levene_f", "levene_p", "welch_t", "welch_df", "welch_p")


def plot_comparison(data: ComparisonReportData) -> Figure:
    """Plot difficulty and DIF by item position or, without dichotomous items, Cohen's d by scale."""
    if data.dif is not None:
        return plot_dif_by_position(data.dif)
    comparison, table = data.comparison, data.effect_sizes.reverse()
    d, half_width = table.select("d", "half_width").to_numpy().T
    with create_figure(1 + 0.3 * table.height, 4.8) as figure:
        axes = figure.subplots()
        axes.errorbar(d, table["scale"].to_list(), xerr=half_width, fmt="o", color=COLORS[0])
        axes.axvline(0, color="black", linewidth=0.5)
        axes.set(xlabel=f"Cohen's d, {comparison.focal} minus {comparison.reference}")
    return figure


def _format_p_value(value: float | None) -> str:
    return (
        "no test" if value is None else "p < .001" if value < 0.001 else f"p = {value:.3f}".replace("0.", ".")
    )


def _describe_findings(data: ComparisonReportData) -> Iterator[str]:
    comparison = data.comparison
    total, alpha = comparison.differences.row(0, named=True), comparison.reliability.row(0, named=True)
    if total["d"] is not None:
        yield (
            f"The mean total of {comparison.focal} is {abs(total['difference']):.2f} points "
            f"{'above' if total['difference'] >= 0 else 'below'} that of {comparison.reference} "
            f"(difference {total['lower']:.2f} to {total['upper']:.2f} with 95% confidence, "
            f"d = {total['d']:.2f}, {_format_p_value(total['p'])})."
        )
    if alpha["difference"] is not None:
        yield "Alpha is {alpha_focal:.3f} against {alpha_reference:.3f} ({}).".format(
            _format_p_value(alpha["p"]), **alpha
        )
    if data.dif is not None:
        uniform_count, nonuniform_count = data.dif.summary["after_adjustment"][:2]
        yield (
            f"After adjustment, {uniform_count} of {data.dif.result.items.height} items show uniform DIF "
            f"and {nonuniform_count} non-uniform."
        )


def _build_mean_blocks(comparison: Comparison, scale_filter: pl.Expr) -> list[Block]:
    differences = comparison.differences.filter(scale_filter)
    return [
        Table(comparison.means.filter(scale_filter), "Means with 95% intervals, pooled by Rubin's rules."),
        Table(
            differences.select("scale", *_T_TEST_COLUMNS),
            f"{comparison.focal} minus {comparison.reference}: t test and Cohen's d.",
        ),
        Table(
            differences.select("scale", *_VARIANCE_TEST_COLUMNS),
            "Levene's test of equal variances, and Welch's t test, which does not assume them.",
        ),
    ]


def _build_reliability_table(comparison: Comparison, scale_filter: pl.Expr) -> Table:
    is_averaged = comparison.reliability["method"][0] == "averaged"
    method_description = (
        "averaged over the imputations, with Feldt's test"
        if is_averaged
        else "from available cases, with sandwich standard errors"
    )
    table = comparison.reliability.filter(scale_filter).drop(
        "method", *(["se_reference", "se_focal"] if is_averaged else [])
    )
    return Table(table, f"Alpha {method_description}.")


def _build_motivation_blocks(comparison: Comparison, scale_filter: pl.Expr) -> list[Block]:
    if comparison.differences.height == 1:
        return ["No scales were defined."]
    blocks = [
        *_build_mean_blocks(comparison, scale_filter),
        _build_reliability_table(comparison, scale_filter),
    ]
    if comparison.filtering is not None:
        table = comparison.filtering.select(pl.nth(range(5)), "difference", "se", "p", "d")
        blocks.append(
            Table(
                table, "The total score after excluding examinees with self-reported effort below the cutoff."
            )
        )
    return blocks


def _build_regression_blocks(data: ComparisonReportData) -> list[Block]:
    if (regression := data.comparison.regression) is None or data.regression_coefficients is None:
        return ["The regression requires an effort scale with nonzero variance in both groups."]
    caption = (
        "Regression of the total score on effort, group and their interaction. "
        f"R squared is {regression.r_squared:.3f}."
    )
    return [Table(data.regression_coefficients.drop("lambda"), caption)]


def build_comparison_page(data: ComparisonReportData) -> Page:
    comparison, dif, is_total = data.comparison, data.dif, pl.col("scale") == data.total_scale
    sections = [
        Section("1. Means", _build_mean_blocks(comparison, is_total)),
        Section("2. Reliability", [_build_reliability_table(comparison, is_total)]),
        Section("3. Items", ["No item is scored 0 or 1."] if dif is None else build_dif_blocks(dif)),
        Section("4. Motivation", _build_motivation_blocks(comparison, ~is_total)),
        Section("5. Effort and score", _build_regression_blocks(data)),
        build_missingness_section(comparison.missingness),
        build_convergence_section(data.imputations),
    ]
    roles = f"The reference group is {comparison.reference}, and the focal group is {comparison.focal}."
    summary: list[Block] = [
        " ".join([roles, *_describe_findings(data)]),
        *map(Notice, comparison.notes),
    ]
    return Page(f"Comparison of {comparison.focal} with {comparison.reference}", summary, sections)


RENDERERS = (
    Renderer.from_analysis(
        Comparison, compute_comparison_report_data, plot_comparison, build_comparison_page
    ),
)
