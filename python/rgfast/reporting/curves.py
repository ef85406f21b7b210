"""Figures of item characteristic curves, test information and conditional reliability."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rgfast.pipeline.report_data.curves import InformationCurve
from rgfast.pipeline.report_data.models import ModelCurves
from rgfast.reporting.style import COLORS, create_figure, get_series_style

INFORMATION_CAPTION = "Test information and conditional reliability for an examinee who answers every item."


def plot_model(curves: ModelCurves) -> Figure:
    """Plot item characteristic curves (orange for items with a problem), test information and reliability."""
    theta, expected_scores, mask = curves.items.theta, curves.items.expected_scores, curves.problem_mask
    with create_figure(2.5) as figure:
        item_axes, information_axes, reliability_axes = figure.subplots(1, 3)
        item_axes.plot(theta[~mask].T, expected_scores[~mask].T, color=COLORS[0], linewidth=0.6, alpha=0.6)
        item_axes.plot(theta[mask].T, expected_scores[mask].T, color=COLORS[1])
        item_axes.set(
            xlabel="Ability" if len(curves.information) == 1 else "Primary trait of the item",
            ylabel="Expected proportion of maximum score"
            if curves.items.has_partial_credit
            else "Probability of a correct response",
            ylim=(0, 1),
        )
        _draw_information_curves(information_axes, reliability_axes, curves.information)
    return figure


def plot_information(curves: Sequence[InformationCurve]) -> Figure:
    with create_figure(2.1) as figure:
        information_axes, reliability_axes = figure.subplots(1, 2)
        _draw_information_curves(information_axes, reliability_axes, curves)
    return figure


def _draw_information_curves(
    information_axes: Axes, reliability_axes: Axes, curves: Sequence[InformationCurve]
) -> None:
    for series_index, curve in enumerate(curves):
        line_style = get_series_style(series_index)
        del line_style["marker"]
        information_axes.plot(curve.theta, curve.information, **line_style)
        reliability_axes.plot(curve.theta, curve.reliability, **line_style)
    information_axes.set(xlabel="Ability", ylabel="Information", ylim=(0, None))
    reliability_axes.set(xlabel="Ability", ylabel="Reliability", ylim=(0, 1))
    if len(curves) > 1:
        reliability_axes.legend(reliability_axes.lines, [curve.trait[:20] for curve in curves])
