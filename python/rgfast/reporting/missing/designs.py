"""The figure and report of a planned missingness design."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from rgfast.missing import Design, Missingness
from rgfast.reporting.page import Block, FigureBlock, Notice, Page, Section, Table
from rgfast.reporting.renderer import Renderer
from rgfast.reporting.style import COLORS, create_figure
from rgfast.tables.column_selection import format_column_ranges

_MAX_TICK_LABELS = 32


def plot_design(design: Design) -> Figure:
    """Plot the form-by-block incidence matrix and the covariance coverage of each block pair."""
    forms, blocks = list(design.layout), list(design.blocks)
    edges = np.cumsum([0, *map(len, design.blocks.values())])
    centers, has_labels = (edges[1:] + edges[:-1]) / 2, max(len(forms), len(blocks)) <= _MAX_TICK_LABELS
    incidence = np.array([[block in form for block in blocks] for form in design.layout.values()])
    with create_figure(min(6, max(2.8, 0.18 * len(forms)))) as figure:
        layout_axes, coverage_axes = figure.subplots(1, 2)
        colormap = ListedColormap(["#eeeeee", COLORS[0]])
        mesh_style = {"edgecolors": "white", "linewidth": 0.8} if has_labels else {"rasterized": True}
        layout_axes.pcolormesh(
            edges, np.arange(len(forms) + 1), incidence, cmap=colormap, vmin=0, vmax=1, **mesh_style
        )
        coverage = design.block_coverage
        mesh = coverage_axes.pcolormesh(edges, edges, coverage, cmap="Blues", vmin=0, vmax=1, **mesh_style)
        figure.colorbar(mesh, label="Proportion of examinees given both", shrink=0.8)
        layout_axes.set(title="Blocks on each form", xlabel="Block", ylabel="Form")
        coverage_axes.set(title="Pairs of items", xlabel="Block", aspect="equal")
        for axes in (layout_axes, coverage_axes):
            axes.invert_yaxis()
            axes.spines[:].set_visible(False)
            axes.tick_params(length=0)
            axes.set_xticks(*((centers, blocks) if has_labels else ([], [])))
        layout_axes.set_yticks(*((np.arange(len(forms)) + 0.5, forms) if has_labels else ([], [])))
        coverage_axes.set_yticks(*((centers, blocks) if has_labels else ([], [])))
        if has_labels and design.kind != "observed":
            _annotate_positions(layout_axes, design, dict(zip(blocks, centers, strict=True)))
        for row, column in np.ndindex(coverage.shape) if len(blocks) <= 8 else ():
            proportion = coverage[row, column]
            text_color = "white" if proportion > 0.55 else "black"
            coverage_axes.text(
                centers[column],
                centers[row],
                f"{proportion:.0%}",
                ha="center",
                va="center",
                color=text_color,
                size=7,
            )
    return figure


def _annotate_positions(axes: Axes, design: Design, centers: dict[str, float]) -> None:
    for row, form in enumerate(design.layout.values()):
        for position, block in enumerate(form, 1):
            axes.text(centers[block], row + 0.5, str(position), ha="center", va="center", color="white")


def plot_missingness(missingness: Missingness) -> Figure:
    return plot_design(missingness.design)


def _build_block_table(design: Design) -> Table:
    rows = [
        (name, len(items), format_column_ranges(items, design.items)) for name, items in design.blocks.items()
    ]
    return Table(pl.DataFrame(rows, ["block", "length", "items"], orient="row"), "The blocks.")


def build_design_page(design: Design, person_count: int = 1000) -> Page:
    figure_block = FigureBlock(
        plot_design(design), "Numbers on the left give each block's position on the form."
    )
    caption = (
        f"Expected pairwise sample sizes for {person_count:,} examinees. "
        "A block paired with itself also gives the sample size of each of its items."
    )
    sections = [
        Section(
            "Forms",
            [figure_block, Table(design.forms.drop("items"), "The forms."), _build_block_table(design)],
        ),
        Section("Sample sizes", [Table(design.coverage(person_count), caption, 2)]),
    ]
    summary: list[Block] = [f"{len(design.items):,} items on {len(design.layout):,} forms."]
    title = "Balanced incomplete block" if design.kind == "bib" else design.kind.capitalize()
    return Page(f"{title} design", [*summary, *(Notice(note, "warning") for note in design.notes)], sections)


def build_missingness_section(missingness: Missingness) -> Section:
    caption = (
        "Planned: the proportion of all items that are not on the form. "
        "Unplanned: the proportion of the form's items that were omitted."
    )
    figure_block = FigureBlock(plot_design(missingness.design), "The design, as read from the data.")
    return Section(
        "Missingness",
        [Table(missingness.table, caption, 4), figure_block, _build_block_table(missingness.design)],
    )


def build_missingness_page(missingness: Missingness) -> Page:
    return Page(
        "Missingness by form", [*map(Notice, missingness.notes)], [build_missingness_section(missingness)]
    )


RENDERERS = (
    Renderer(Design, plot_design, build_design_page),
    Renderer(Missingness, plot_missingness, build_missingness_page),
)
