"""The assignment of a study's factors to the axes and facets of its figures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from rgfast.study import Results

MAX_COLUMNS = 5
MAX_ROWS = 4


@dataclass(frozen=True)
class FacetLayout:
    """The assignment of factors to the x axis, the facet columns and rows, or averaging."""

    levels: dict[str, list[Any]]
    x: str | None
    columns: tuple[str, ...]
    rows: tuple[str, ...]
    averaged: tuple[str, ...]

    @classmethod
    def from_results(cls, results: Results) -> FacetLayout:
        levels = {
            name: results.summary[name].unique(maintain_order=True).to_list() for name in results.factors
        }
        varying = [name for name in reversed(levels) if len(levels[name]) > 1]
        # Prefer a factor with too many levels for a facet, then the numeric factor with the most levels.
        x = max(
            varying,
            key=lambda name: (
                len(levels[name]) > 2 * MAX_ROWS,
                results.summary[name].dtype.is_numeric(),
                len(levels[name]),
            ),
            default=None,
        )
        columns: list[str] = []
        rows: list[str] = []
        averaged: list[str] = []
        for name in (name for name in varying if name != x):
            candidate_dimensions = (
                dimension
                for dimension, max_panel_count in (
                    (columns, MAX_COLUMNS),
                    (rows, MAX_ROWS),
                    (rows, 0 if rows else 2 * MAX_ROWS),
                )
                if math.prod(len(levels[other]) for other in (*dimension, name)) <= max_panel_count
            )
            next(candidate_dimensions, averaged).insert(0, name)
        return cls(levels, x, tuple(columns), tuple(rows), tuple(averaged))

    @property
    def has_long_labels(self) -> bool:
        """Whether the x tick labels must be rotated by 90 degrees."""
        return sum(len(level) for level in self.levels.get(self.x or "", ()) if isinstance(level, str)) > 16

    def list_combinations(self, factors: Sequence[str]) -> list[dict[str, Any]]:
        return [
            dict(zip(factors, combination, strict=True))
            for combination in product(*(self.levels[name] for name in factors))
        ]
