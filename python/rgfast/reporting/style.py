"""The shared figure style: journal width, and series that are distinguishable in greyscale."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

FIGURE_WIDTH = 7.2
"""Two journal columns, in inches."""
# The Okabe-Ito palette, which is colour-blind safe.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
GRAY = "#777777"
_MARKERS = "os^Dv<>PX"
_LINE_STYLES = ("-", "--", ":", "-.")
_RC_PARAMS: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "figure.labelsize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    # Disable mathtext so that dollar signs in user-supplied names are rendered literally.
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "rgfast",
}
_RC_LOCK = threading.RLock()


@contextmanager
def _apply_style() -> Iterator[None]:
    """Apply `_RC_PARAMS` under a lock, because Matplotlib's rcParams are process-global."""
    with _RC_LOCK, matplotlib.rc_context(_RC_PARAMS):
        yield


class NotebookFigure(Figure):
    """A figure that displays in a notebook without pyplot, which would display it twice and retain it."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        with _apply_style():
            self.savefig(buffer, format="png", dpi=130)
        return buffer.getvalue()


@contextmanager
def create_figure(
    height: float, width: float = FIGURE_WIDTH, layout: Any = "constrained"
) -> Iterator[Figure]:
    """Yield a new figure with the shared style applied. `height` and `width` are in inches."""
    with _apply_style():
        yield NotebookFigure((width, height), layout=layout)


def get_series_style(series_index: int) -> dict[str, Any]:
    """Return the colour, marker and line style for `series_index`."""
    return {
        "color": COLORS[series_index % len(COLORS)],
        "marker": _MARKERS[series_index % len(_MARKERS)],
        "linestyle": _LINE_STYLES[series_index % len(_LINE_STYLES)],
    }


def render_figure(figure: Figure, file_format: str) -> bytes:
    """Render `figure` as "svg" or "pdf". The date is omitted so that the output is reproducible."""
    buffer = io.BytesIO()
    with _apply_style(), warnings.catch_warnings():
        if file_format == "svg":  # The browser renders SVG text with its own fonts.
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(
            buffer, format=file_format, metadata={"Date" if file_format == "svg" else "CreationDate": None}
        )
    return buffer.getvalue()
