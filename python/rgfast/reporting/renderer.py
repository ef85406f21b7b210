"""The interface between the entry points `plot` and `report` and the module that formats a result type."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from matplotlib.figure import Figure

from rgfast.reporting.page import Page


@dataclass(frozen=True)
class Renderer[Result]:
    """The figure and report of one result type. A module lists its renderers in `RENDERERS`."""

    result_type: type[Result]
    plot: Callable[[Result], Figure]
    """Returns the main figure."""
    build_page: Callable[[Result], Page]
    plot_outcome: Callable[[Result, str], Figure] | None = None
    """Returns the figure of a named outcome. None if the result type has only one figure."""

    @classmethod
    def from_analysis[Data](
        cls,
        result_type: type[Result],
        compute_data: Callable[[Result], Data],
        plot: Callable[[Data], Figure],
        build_page: Callable[[Data], Page],
    ) -> Self:
        """Create a renderer whose figure and page both format the record that `compute_data` returns."""
        return cls(
            result_type,
            lambda result: plot(compute_data(result)),
            lambda result: build_page(compute_data(result)),
        )
