"""Figures of response-time effort, the threshold search and threshold sensitivity."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rgfast.base.numeric import Floats
from rgfast.pipeline.report_data.flags import EffortDistribution, FlagReportData, FlagValidation
from rgfast.reporting.style import COLORS, GRAY, create_figure, get_series_style

MAX_GROUP_BAR_COUNT = 8


def plot_flags(data: FlagReportData) -> Figure:
    """Plot response-time effort, and the flag rate by item."""
    rates = data.item_flag_rates
    return _plot_effort(data.effort, "Item", np.arange(len(rates)) + 1.0, rates, None)


def plot_checked_flags(validation: FlagValidation) -> Figure:
    """Plot response-time effort, and the flag rate by position and by group."""
    positions, rates = validation.checks.by_position.select("position", "flagged_share").to_numpy().T
    return _plot_effort(validation.effort, "Position", positions, rates, validation.checks.by_group)


def _plot_effort(
    effort: EffortDistribution,
    position_label: str,
    positions: Floats,
    rates: Floats,
    groups: pl.DataFrame | None,
) -> Figure:
    label, edges = "Items omitted" if effort.is_omissions else "Responses flagged", effort.edges
    with create_figure(2.3) as figure:
        person_axes, position_axes, *group_axes = figure.subplots(1, 2 + (groups is not None))
        person_axes.bar(
            edges[:-1],
            effort.counts,
            1 / len(effort.counts),
            align="edge",
            color=COLORS[0],
            edgecolor="white",
            linewidth=0.4,
        )
        person_axes.set_yscale("symlog", linthresh=1, linscale=0.3)
        person_axes.yaxis.set_major_formatter("{x:,.0f}")
        person_axes.axvline(effort.min_effort, color=COLORS[1], linestyle="--", linewidth=0.8)
        person_axes.set(
            xlabel="Proportion answered" if effort.is_omissions else "Response-time effort",
            ylabel="Examinees (log scale)",
        )
        position_axes.plot(
            positions, rates, **get_series_style(0) | {"markersize": 2.5 if len(positions) < 200 else 0}
        )
        position_axes.set(xlabel=position_label, ylabel=label, ylim=(0, None))
        position_axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        position_axes.yaxis.set_major_formatter(PercentFormatter(1))
        if groups is not None:
            groups = groups.head(MAX_GROUP_BAR_COUNT).reverse()
            group_axes[0].barh(
                range(groups.height), groups["flagged_share"].fill_null(0).to_numpy(), 0.6, color=COLORS[0]
            )
            group_axes[0].set_yticks(
                range(groups.height), [name[:20] for name in groups["group"].fill_null("(none)")]
            )
            group_axes[0].set(xlabel=label)
            group_axes[0].xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def plot_threshold_search(search: pl.DataFrame, chance: float) -> Figure:
    with create_figure(2.1) as figure:
        gain_axes, accuracy_axes = figure.subplots(1, 2)
        for axes, column, label in (
            (gain_axes, "gain", "Gain in log-likelihood"),
            (accuracy_axes, "accuracy", "Accuracy of flagged responses"),
        ):
            axes.plot(search["percentage"].to_numpy(), search[column].to_numpy(), **get_series_style(0))
            axes.set(xlabel="Threshold, as % of the item's time anchor", ylabel=label, xlim=(-2, 52))
        gain_axes.axhline(0, color=GRAY, linewidth=0.5)
        accuracy_axes.axhline(chance, color=GRAY, linewidth=0.8, linestyle=":")
        accuracy_axes.set_ylim(0, 1)
        accuracy_axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def plot_sensitivity(table: pl.DataFrame) -> Figure:
    trait_tables = table.partition_by("trait") if "trait" in table.columns else [table]
    measure_names = table.drop("percentage", "approach", "trait", strict=False).columns
    measures = [(name, trait_table) for trait_table in trait_tables for name in measure_names]
    column_count = min(3, len(measure_names))
    row_count = -(-len(measures) // column_count)
    with create_figure(0.5 + 1.8 * row_count) as figure:
        for panel_index, (measure, trait_table) in enumerate(measures):
            axes = figure.add_subplot(row_count, column_count, panel_index + 1)
            for series_index, approach in enumerate(table["approach"].unique(maintain_order=True)):
                approach_table = trait_table.filter(approach=approach)
                axes.plot(
                    approach_table["percentage"].to_numpy(),
                    approach_table[measure].to_numpy(),
                    **get_series_style(series_index),
                    label=approach,
                )
            axes.set_title(
                measure[0].upper()
                + measure[1:30]
                + (f" ({trait_table['trait'][0][:15]})" if len(trait_tables) > 1 else "")
            )
            axes.ticklabel_format(axis="y", useOffset=False)
        figure.supxlabel("Threshold, as % of the item's mean time (0 is naive scoring)")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3, handlelength=3)
    return figure
