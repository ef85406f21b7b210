"""A self-contained HTML page of text, tables and figures. All text is HTML-escaped."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup
from matplotlib.figure import Figure

from rgfast.base.version import __version__
from rgfast.reporting.style import render_figure

MAX_ROWS = 2000


@dataclass(frozen=True)
class Notice:
    """Highlighted text. `severity` is the CSS class: "good", "warning" or "plain"."""

    text: str
    severity: str = "plain"


@dataclass(frozen=True, eq=False)
class Table:
    frame: pl.DataFrame
    caption: str = ""
    digits: int = 3
    is_collapsed: bool = False
    """Whether the table is rendered in a closed `<details>` element, with the caption as its summary."""

    @property
    def columns(self) -> list[tuple[str, bool]]:
        """Each column's name, and whether its dtype is numeric."""
        return [(name, dtype.is_numeric()) for name, dtype in self.frame.schema.items()]

    @property
    def rows(self) -> Iterable[list[str]]:
        return ([self._format_cell(value) for value in row] for row in self.frame.head(MAX_ROWS).iter_rows())

    @property
    def omitted_row_count(self) -> int:
        return max(0, self.frame.height - MAX_ROWS)

    def _format_cell(self, value: Any) -> str:
        match value:
            case None:
                return ""
            case bool():
                return "yes" if value else "no"
            case int():
                return f"{value:,}"
            case float() if 0 < abs(value) < 0.5 * 10**-self.digits:
                return f"{value:.1e}"
            case float():
                return f"{value:z,.{self.digits if abs(value) < 1000 else 1}f}"
        return str(value)


@dataclass(frozen=True, eq=False)
class FigureBlock:
    figure: Figure
    caption: str

    @cached_property
    def svg(self) -> bytes:
        return render_figure(self.figure, "svg")

    @property
    def inline_svg(self) -> Markup:
        """The `<svg>` element without metadata. Safe as markup because Matplotlib escapes its text."""
        svg = self.svg.decode()
        return Markup(re.sub(r"<metadata>.*?</metadata>", "", svg[svg.index("<svg") :], flags=re.DOTALL))


Block = str | Notice | Table | FigureBlock


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    summary: Sequence[Block]
    sections: Sequence[Section]

    def render_html(self) -> str:
        loader = jinja2.PackageLoader("rgfast.reporting")
        environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters["type_name"] = lambda block: type(block).__name__
        return environment.get_template("page.html").render(page=self, version=__version__)
