"""A facet grid that plots one outcome in every condition of a study design."""

import math
import textwrap
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from rgfast.reporting.study.layout import FacetLayout
from rgfast.reporting.study.names import format_level, format_title
from rgfast.reporting.style import FIGURE_WIDTH, GRAY, create_figure, get_series_style
from rgfast.study.report_data import OutcomeMeans


def plot_outcome_means(means: OutcomeMeans, layout: FacetLayout) -> Figure:
    """Plot an outcome's means with their 95% Monte Carlo intervals, with one series per analysis."""
    points, approaches = means.table, means.analysis_labels
    rows, columns = layout.list_combinations(layout.rows), layout.list_combinations(layout.columns)
    width = min(FIGURE_WIDTH, 1.6 + 2.6 * len(columns))
    legend_column_count = min(len(approaches), int(width // 1.3))
    # Margins in inches. They are fixed because automatic layout would dominate the report's run time.
    top = 0.15 + 0.18 * math.ceil(len(approaches) / legend_column_count) + 0.14 * len(layout.columns)
    left, right, bottom = 0.8, 0.15 + 0.16 * len(layout.rows), 0.95 if layout.has_long_labels else 0.55
    height = top + bottom + (2.0 if len(rows) == 1 else 1.4) * len(rows)
    with create_figure(height, width, layout=None) as figure:
        margins = {
            "left": left / width,
            "right": 1 - right / width,
            "bottom": bottom / height,
            "top": 1 - top / height,
        }
        grid = figure.subplots(
            len(rows), len(columns), squeeze=False, gridspec_kw=margins | {"wspace": 0.1, "hspace": 0.14}
        )
        limits = _compute_y_limits(points, means.nominal_value)
        for (i, row), (j, column) in product(enumerate(rows), enumerate(columns)):
            panel_filters = [pl.col(name).eq_missing(value) for name, value in (row | column).items()]
            axes = grid[i, j]
            axes.axhline(means.nominal_value or 0, color=GRAY, linewidth=0.5, zorder=0)
            _draw_panel(axes, points.filter(panel_filters or True), layout, approaches)
            axes.set_ylim(*limits)
            axes.tick_params(labelleft=j == 0, labelbottom=i == len(rows) - 1)
            if i == 0:
                axes.set_title(_format_facet_label(column), y=1)
            if j == len(columns) - 1:
                axes.text(
                    1.04,
                    0.5,
                    _format_facet_label(row),
                    transform=axes.transAxes,
                    rotation=270,
                    va="center",
                    size=7.5,
                )
        handles = [
            Line2D([], [], **_get_approach_style(series_index)) for series_index in range(len(approaches))
        ]
        labels = [f" {format_title(label)}" for label in approaches]
        figure.legend(handles, labels, loc="upper center", ncols=legend_column_count, handlelength=3)
        figure.supxlabel(
            format_title(layout.x or "approach"),
            x=(margins["left"] + margins["right"]) / 2,
            y=0.08 / height,
        )
        figure.supylabel(
            textwrap.fill(format_title(means.outcome), int(13 * height)),
            x=0.08 / width,
            y=(margins["bottom"] + margins["top"]) / 2,
        )
    return figure


def _get_approach_style(series_index: int) -> dict[str, Any]:
    return get_series_style(series_index) | {
        "markerfacecolor": "white" if series_index % 2 else None,
        "markeredgewidth": 0.8,
    }


def _format_facet_label(levels: dict[str, Any]) -> str:
    return "\n".join(f"{format_title(name)} {format_level(value)}" for name, value in levels.items())


def _compute_y_limits(points: pl.DataFrame, nominal_value: float | None) -> tuple[float, float]:
    mean, half_width = points["_mean"].to_numpy(), points["_half_width"].fill_null(0).to_numpy()
    required_values = [] if nominal_value is None and mean.size else [nominal_value or 0.0]
    lower, upper = (
        min([*(mean - half_width), *required_values]),
        max([*(mean + half_width), *required_values]),
    )
    margin = 0.07 * (upper - lower) or 0.05 * max(1, abs(lower))
    return lower - margin, upper + margin


def _draw_panel(axes: Axes, points: pl.DataFrame, layout: FacetLayout, approaches: Sequence[str]) -> None:
    levels = [""] if layout.x is None else layout.levels[layout.x]
    is_numeric = all(isinstance(level, int | float) and not isinstance(level, bool) for level in levels)
    positions = dict(zip(levels, levels if is_numeric else range(len(levels)), strict=True))
    ticks = sorted(positions.values())
    min_spacing = float(np.diff(ticks).min()) if len(ticks) > 1 else 1.0
    for series_index, approach in enumerate(approaches):
        approach_points = points.filter(pl.col("approach") == approach)
        # Offset the series horizontally so that equal values do not overlap.
        offset = (series_index - (len(approaches) - 1) / 2) * min_spacing * min(0.12, 0.5 / len(approaches))
        x = (
            np.array(
                [
                    positions[level]
                    for level in (approach_points[layout.x] if layout.x else [""] * approach_points.height)
                ]
            )
            + offset
        )
        order = np.argsort(x)
        x, mean, half_width = (
            x[order],
            approach_points["_mean"].to_numpy()[order],
            approach_points["_half_width"].to_numpy()[order],
        )
        line_style: dict[str, Any] = _get_approach_style(series_index) | (
            {} if is_numeric else {"linestyle": "none"}
        )
        bars = np.column_stack([mean - half_width, mean + half_width, np.full(len(x), np.nan)])
        axes.plot(np.repeat(x, 3), bars.ravel(), color=line_style["color"], linewidth=0.8)
        axes.plot(x, mean, **line_style)
    axes.set_xlim(ticks[0] - min_spacing / 2, ticks[-1] + min_spacing / 2)
    if not is_numeric or min_spacing >= (ticks[-1] - ticks[0]) / 10:
        axes.set_xticks(
            list(positions.values()),
            [format_level(level) for level in levels],
            rotation=90 * layout.has_long_labels,
        )
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-5, 7))
