"""Text and HTML (notebook) representations of results."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
import polars as pl
from numpy.typing import NDArray

# `pl.Config` is process-global, so only one thread at a time may override it.
_CONFIG_LOCK = threading.Lock()


@dataclass(frozen=True)
class View:
    """A heading, a table truncated to `max_row_count` head and tail rows, nested views, and notes."""

    heading: str
    table: pl.DataFrame | None = None
    notes: Iterable[str] = ()
    max_row_count: int = 10
    subviews: Sequence[View] = ()

    def to_text(self) -> str:
        with _CONFIG_LOCK, self._build_table_config():
            table = [] if self.table is None else [line.rstrip() for line in str(self.table).splitlines()]
        notes = [f"Note: {note}" for note in self.notes]
        return "\n".join([self.heading, *table, *(view.to_text() for view in self.subviews), *notes])

    def to_html(self) -> str:
        with _CONFIG_LOCK, self._build_table_config():
            table = "" if self.table is None else self.table._repr_html_()
        title, *details = map(escape, self.heading.split("\n"))
        heading = "<br>".join([f"<strong>{title}</strong>", *details])
        subviews = "".join(view.to_html() for view in self.subviews)
        notes = "".join(f"<p><em>Note:</em> {escape(note)}</p>" for note in self.notes)
        # These CSS classes stop MathJax in notebooks from parsing dollar signs in names as TeX.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>{table}{subviews}{notes}</div>'

    def _build_table_config(self) -> pl.Config:
        return pl.Config(
            tbl_rows=self.max_row_count,
            tbl_cols=-1,
            tbl_width_chars=-1,
            tbl_formatting="NOTHING",
            tbl_hide_column_data_types=True,
            tbl_hide_dataframe_shape=True,
            tbl_cell_numeric_alignment="RIGHT",
            float_precision=3,
        )


class Displayable:
    """Mixin that derives `__repr__` and `_repr_html_` from `_build_view`. Dataclasses need `repr=False`."""

    def _build_view(self) -> View:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._build_view().to_text()

    def _repr_html_(self) -> str:
        return self._build_view().to_html()


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def to_nullable_series(name: str, values: NDArray[np.float64]) -> pl.Series:
    """Converts `values` to a series with null in place of NaN and infinities."""
    return pl.Series(name, np.where(np.isfinite(values), values, np.nan), nan_to_null=True)
