"""The figure and the report of differential item functioning."""

from matplotlib.figure import Figure

from rgfast.missing import Dif
from rgfast.missing.comparison.report_data import DifReportData, compute_dif_report_data
from rgfast.reporting.page import Block, FigureBlock, Notice, Page, Section, Table
from rgfast.reporting.renderer import Renderer
from rgfast.reporting.style import COLORS, GRAY, create_figure, get_series_style

_ETS_CLASS_STYLES = {"A": (GRAY, "o"), "B": (COLORS[4], "s"), "C": (COLORS[1], "D")}
_CAPTION = (
    "Difficulty and uniform DIF by position, with 95% intervals. Below zero, an item is harder for the focal "
    "group. A trend across positions would suggest fatigue on the longer form."
)


def plot_dif_by_position(data: DifReportData) -> Figure:
    dif, items = data.result, data.result.items
    moderate_delta, large_delta = data.class_boundaries
    with create_figure(4.6) as figure:
        difficulty_axes, dif_axes = figure.subplots(2, 1, sharex=True)
        difficulty_axes.vlines(
            items["position"], items["right_reference"], items["right_focal"], color=GRAY, linewidth=0.6
        )
        points = [
            difficulty_axes.plot(
                items["position"],
                items[f"right_{role}"],
                **get_series_style(series_index) | {"linestyle": ""},
            )[0]
            for series_index, role in enumerate(("reference", "focal"))
        ]
        difficulty_axes.legend(
            points, [dif.reference, dif.focal], ncols=2, loc="lower right", bbox_to_anchor=(1, 1)
        )
        difficulty_axes.set(ylabel="Proportion correct", ylim=(0, 1.02))
        dif_axes.axhline(0, color=GRAY, linewidth=0.5)
        for delta, line_style in ((moderate_delta, ":"), (large_delta, "--")):
            for level in (delta, -delta):
                dif_axes.axhline(level, color=GRAY, linewidth=0.5, linestyle=line_style)
        for ets_class, (color, marker) in _ETS_CLASS_STYLES.items():
            effects = data.uniform_effects.filter(ets_class=ets_class)
            x, y, half_width = effects.select("position", "delta", "half_width").to_numpy().T
            dif_axes.errorbar(
                x, y, half_width, fmt=marker, color=color, elinewidth=0.6, label=f"Class {ets_class}"
            )
        dif_axes.legend(ncols=3, loc="lower right", bbox_to_anchor=(1, 1))
        dif_axes.set(xlabel="Position of the item", ylabel="ETS delta")
    return figure


def build_dif_blocks(data: DifReportData) -> list[Block]:
    flagged = data.flagged_items.select(
        "item", "^uniform_(delta|q|ets)$", "nonuniform_q", "^mh_(delta|q|ets)$"
    )
    blocks: list[Block] = [
        Table(
            data.summary,
            "Items flagged at 5%, before and after Benjamini-Hochberg adjustment, and ETS classes.",
        ),
        FigureBlock(plot_dif_by_position(data), _CAPTION),
    ]
    if flagged.height:
        blocks.append(Table(flagged, "Items in class B or C, or flagged after adjustment (q)."))
    return [*blocks, Table(data.result.items, "Every item", is_collapsed=True)]


def build_dif_page(data: DifReportData) -> Page:
    dif = data.result
    title = f"DIF of {dif.focal} against {dif.reference}"
    return Page(title, [*map(Notice, dif.notes)], [Section("Items", build_dif_blocks(data))])


RENDERERS = (Renderer.from_analysis(Dif, compute_dif_report_data, plot_dif_by_position, build_dif_page),)
