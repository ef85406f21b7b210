"""The figure and report of group means and mean differences from plausible values."""

import polars as pl
from matplotlib.figure import Figure

from rgfast.inference.group_estimates import PlausibleValues
from rgfast.pipeline.report_data.groups import GroupReportData, compute_group_report_data
from rgfast.reporting.page import Block, FigureBlock, Page, Section, Table
from rgfast.reporting.renderer import Renderer
from rgfast.reporting.style import GRAY, create_figure, get_series_style

MAX_PLOTTED_GROUPS = 30


def plot_groups(data: GroupReportData) -> Figure:
    """Plot the means and mean differences of the largest groups, with 95% confidence intervals."""
    table, traits = data.table, data.traits
    sizes = table.unique("group", maintain_order=True)
    group_names = sizes.filter(pl.col("n").rank("ordinal", descending=True) <= MAX_PLOTTED_GROUPS)[
        "group"
    ].to_list()
    panels = [("Mean", "mean", "")]
    if (references := table["reference"].drop_nulls()).len():
        panels.append((f"Gap to {references[0][:30]}", "gap", "gap_"))
    with create_figure(0.9 + len(group_names) * (0.1 + 0.08 * len(traits))) as figure:
        axes_row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (label, column, prefix) in zip(axes_row, panels, strict=True):
            for trait_index, trait in enumerate(traits):
                trait_table = (table.filter(trait=trait) if len(traits) > 1 else table).filter(
                    pl.col("group").is_in(group_names)
                )
                x, lower, upper = trait_table.select(column, f"{prefix}lower", f"{prefix}upper").to_numpy().T
                y = [
                    group_names.index(name) + 0.7 * ((trait_index + 0.5) / len(traits) - 0.5)
                    for name in trait_table["group"]
                ]
                axes.errorbar(
                    x, y, xerr=[x - lower, upper - x], **get_series_style(trait_index) | {"linestyle": "none"}
                )
            axes.set_xlabel(label)
        for axes in axes_row[1:]:
            axes.axvline(0, color=GRAY, linewidth=0.5)
        axes_row[0].set_yticks(range(len(group_names)), [name[:24] for name in group_names])
        axes_row[0].set_ylim(max(len(group_names), 1) - 0.5, -0.5)
        if len(traits) > 1:
            figure.legend(axes_row[0].containers, traits, loc="outside upper center", ncols=len(traits))
    return figure


def build_group_blocks(data: GroupReportData) -> list[Block]:
    table = data.table
    caption = (
        f"Based on {data.draw_count} plausible values per examinee, conditioned on any groups to avoid "
        "shrinkage. The 95% intervals account for sampling error, measurement error and any weights, but "
        "not for clustering (such as schools) or for error in the item parameters."
    )
    if table["group"].n_unique() > MAX_PLOTTED_GROUPS:
        caption += f" Only the {MAX_PLOTTED_GROUPS} largest groups are drawn."
    return [FigureBlock(plot_groups(data), caption), build_group_table_block(table)]


def build_group_table_block(table: pl.DataFrame) -> Table:
    """Return a table with a row per group, which is collapsed if it is long."""
    is_collapsed = table.height > MAX_PLOTTED_GROUPS
    return Table(table, "Every group" if is_collapsed else "", is_collapsed=is_collapsed)


def build_groups_page(data: GroupReportData) -> Page:
    return Page(
        "Group results", [f"{data.person_count:,} people."], [Section("Groups", build_group_blocks(data))]
    )


RENDERERS = (
    Renderer.from_analysis(PlausibleValues, compute_group_report_data, plot_groups, build_groups_page),
)
