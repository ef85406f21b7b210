"""The convergence plots and the report of imputations."""

import numpy as np
from matplotlib.figure import Figure

from rgfast.errors import InputError
from rgfast.missing import Imputations
from rgfast.missing.imputation.report_data import ImputationReportData, compute_imputation_report_data
from rgfast.reporting.page import Block, FigureBlock, Notice, Page, Section, Table
from rgfast.reporting.renderer import Renderer
from rgfast.reporting.style import COLORS, GRAY, create_figure

_MAX_PLOTTED_CHAINS, _MAX_PLOTTED_GROUPS, _MAX_TRACE_POINTS = 8, 8, 1000


def plot_convergence(data: ImputationReportData) -> Figure:
    """Plot the trace and autocorrelation of the worst linear function for each group."""
    if not (records := data.chains[:_MAX_PLOTTED_GROUPS]):
        raise InputError("No missing value required an imputation model, so there are no chains to plot.")
    with create_figure(2.1 * len(records)) as figure:
        grid = figure.subplots(len(records), 2, squeeze=False, width_ratios=(3, 2))
        for (trace_axes, autocorrelation_axes), record in zip(grid, records, strict=True):
            iteration_count = record.traces.shape[1]
            iterations = np.arange(0, iteration_count, max(1, iteration_count // _MAX_TRACE_POINTS))
            trace_axes.plot(
                iterations + 1,
                record.traces[:_MAX_PLOTTED_CHAINS, iterations].T,
                color=COLORS[0],
                linewidth=0.5,
                alpha=0.5,
            )
            trace_axes.plot(iterations + 1, record.mean_trace[iterations], color=COLORS[1], linewidth=1.5)
            trace_axes.set(xlabel="Iteration", ylabel="Worst linear function", title=record.group or "")
            correlations = record.autocorrelation
            autocorrelation_axes.vlines(np.arange(len(correlations)), 0, correlations, color=COLORS[0])
            autocorrelation_axes.axhline(0, color=GRAY, linewidth=0.6)
            autocorrelation_axes.set(
                xlabel="Lag", ylabel="Autocorrelation", ylim=(-0.4, 1.02), title=record.group or ""
            )
    return figure


def build_convergence_section(data: ImputationReportData) -> Section:
    explanation = (
        "Each imputation is the final iteration of an independent chain. The chains must have converged: "
        "their mean, in orange, should be stationary well before the final iteration. "
        "Slow mixing alone also increases R-hat."
    )
    blocks: list[Block] = [explanation, Table(data.diagnostics)]
    if data.chains:
        caption = (
            f"The worst linear function: up to {_MAX_PLOTTED_CHAINS} chains, and the mean of all chains."
        )
        blocks.append(FigureBlock(plot_convergence(data), caption))
    return Section("Imputation", blocks)


def build_imputations_page(data: ImputationReportData) -> Page:
    summary = f"{data.imputation_count} imputations of {data.variable_count:,} variables, not rounded."
    return Page(
        "Multiple imputation",
        [summary, *map(Notice, data.notes)],
        [build_convergence_section(data)],
    )


RENDERERS = (
    Renderer.from_analysis(
        Imputations, compute_imputation_report_data, plot_convergence, build_imputations_page
    ),
)
