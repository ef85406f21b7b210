"""One small panel per item. All panels share one `Axes`, which is many times faster than one `Axes` each."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from rgfast.base.numeric import Floats
from rgfast.pipeline.report_data.items import EmpiricalCurves, ResponseTimeProfiles
from rgfast.reporting.style import COLORS, FIGURE_WIDTH, GRAY, create_figure

MAX_PLOTTED_ITEMS = 120
PANEL_COLUMN_COUNT = 6


@dataclass(frozen=True)
class PanelGrid:
    """A grid of panels on one `Axes`. Each panel has local coordinates in [0, 1]."""

    figure: Figure
    axes: Axes
    panel_count: int

    def transform_coordinates(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """Map local `x` and `y` (one row per panel) to one NaN-separated polyline in `Axes` coordinates."""
        x, y, _ = np.broadcast_arrays(x, y, np.empty((self.panel_count, 1)))
        row, column = np.divmod(np.arange(self.panel_count)[:, None], PANEL_COLUMN_COUNT)
        separator = np.full((self.panel_count, 1), np.nan)
        return np.hstack([column + 0.88 * x, separator]).ravel(), np.hstack(
            [0.66 * y - row, separator]
        ).ravel()

    def draw_lines(self, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        self.axes.plot(*self.transform_coordinates(x, y), **style)

    def draw_bars(self, heights: Floats, **style: Any) -> None:
        edges = np.linspace(0, 1, heights.shape[1] + 1).repeat(2)
        x, y = self.transform_coordinates(edges, np.pad(heights.repeat(2, axis=1), ((0, 0), (1, 1))))
        self.axes.fill(x, y, linewidth=0, **style)


@contextmanager
def _create_panel_grid(names: Sequence[str], ticks: dict[str, float], label: str) -> Iterator[PanelGrid]:
    row_count, column_count = math.ceil(len(names) / PANEL_COLUMN_COUNT), min(PANEL_COLUMN_COUNT, len(names))
    with create_figure(
        0.85 * row_count + 0.3, FIGURE_WIDTH * (column_count + 0.3) / (PANEL_COLUMN_COUNT + 0.3), layout=None
    ) as figure:
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.3, column_count), ylim=(0.6 - row_count, 0.95))
        axes.set_axis_off()
        panels = PanelGrid(figure, axes, len(names))
        yield panels
        panels.draw_lines([0, 0, 1], [1, 0, 0], color="black", linewidth=0.5)
        for tick in ticks.values():
            panels.draw_lines([tick, tick], [0, -0.05], color="black", linewidth=0.5)
        for panel_index, name in enumerate(names):
            row, column = divmod(panel_index, PANEL_COLUMN_COUNT)
            axes.text(column, 0.71 - row, name if len(name) < 19 else name[:17] + "…", size=7)
            for text, height in (("0", 0), ("1", 0.66)) if column == 0 else ():
                axes.text(-0.03, height - row, text, size=6.5, ha="right", va="center")
            for text, tick in (
                ticks.items() if panel_index + PANEL_COLUMN_COUNT >= len(names) or row % 4 == 3 else ()
            ):
                axes.text(column + 0.88 * tick, -0.06 - row, text, size=6, ha="center", va="top")
        axes.text(column_count / 2, 0.66 - row_count, label, ha="center")


def _select_plotted_items(priority: Floats) -> NDArray[np.intp]:
    """Return the sorted indices of the at most `MAX_PLOTTED_ITEMS` items with the highest `priority`."""
    return np.sort(np.argsort(-priority, kind="stable")[:MAX_PLOTTED_ITEMS])


def plot_response_times(profiles: ResponseTimeProfiles) -> Figure:
    """Plot each item's response-time histogram, conditional accuracy and threshold."""
    item_indices = _select_plotted_items(profiles.flagged_counts)
    counts, accuracies = profiles.counts[item_indices], profiles.accuracies[item_indices]
    min_log_time, max_log_time = profiles.log_time_range

    def compute_x_position(seconds: ArrayLike) -> Floats:
        x_position: Floats = (np.log(np.maximum(seconds, 1e-9)) - min_log_time) / (
            max_log_time - min_log_time
        )
        return x_position

    ticks = {
        f"{time:g}": float(compute_x_position(time))
        for time in (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)
        if 0 <= compute_x_position(time) <= 1
    }
    ticks = ticks if len(ticks) < 6 else {text: offset for text, offset in ticks.items() if "1" in text}
    with _create_panel_grid(
        [profiles.item_names[item] for item in item_indices], ticks, "Response time in seconds (log scale)"
    ) as panels:
        # The square-root scale keeps the low counts of fast responses visible.
        panels.draw_bars(np.sqrt(counts / counts.max(axis=1, keepdims=True).clip(1)), color="#d4d4d4")
        panels.draw_lines(
            [0, 1], profiles.chance_scores[item_indices, None], color=GRAY, linewidth=0.5, linestyle=":"
        )
        bin_centers = (np.arange(accuracies.shape[1]) + 0.5) / accuracies.shape[1]
        panels.draw_lines(bin_centers, accuracies, color=COLORS[0], marker="o", markersize=1.8, linewidth=0.8)
        if profiles.thresholds is not None:
            seconds = profiles.thresholds[item_indices, None]
            panels.draw_lines(
                np.where(seconds > 0, compute_x_position(seconds).clip(0, 1), np.nan), [0, 1], color=COLORS[1]
            )
    return panels.figure


def plot_item_curves(curves: EmpiricalCurves) -> Figure:
    """Plot each item's characteristic curve and its mean normalized score in each ability quintile."""
    model, item_indices = curves.model, _select_plotted_items(-np.nan_to_num(curves.rest_correlations, nan=1))
    is_multidimensional = len(model.trait_means) > 1
    mean, sd = (0, 1) if is_multidimensional else (model.trait_means[0], model.trait_sds[0])
    label = "Primary trait of the item, in SDs from its mean" if is_multidimensional else "Ability"

    def compute_x_position(z: ArrayLike) -> Floats:
        x_position: Floats = (z - model.z[0]) / (model.z[-1] - model.z[0])
        return x_position

    ticks = {
        f"{mean + z * sd:z.2g}".replace("-", "\N{MINUS SIGN}"): float(compute_x_position(z))
        for z in (-2, 0, 2)
    }
    with _create_panel_grid([curves.item_names[item] for item in item_indices], ticks, label) as panels:
        expected_scores, miskeyed_mask = (
            model.expected_scores[item_indices],
            curves.miskeyed_mask[item_indices, None],
        )
        for mask, color in ((~miskeyed_mask, COLORS[0]), (miskeyed_mask, COLORS[1])):
            panels.draw_lines(
                compute_x_position(model.z), np.where(mask, expected_scores, np.nan), color=color
            )
        point_style = {"color": "black", "marker": "o", "markersize": 1.6, "linestyle": "none"}
        x = compute_x_position(curves.quintile_abilities[item_indices]).clip(0, 1)
        panels.draw_lines(x, curves.quintile_scores[item_indices], **point_style)
    return panels.figure


def format_score_label(has_partial_credit: bool) -> str:
    """Return the name of the quantity on a panel's y axis."""
    return "proportion of the maximum score" if has_partial_credit else "proportion correct"
