"""The person and item labels of a response matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from rgfast.tables.index import IndexOrder, RowIndex


def build_name_index(names: Sequence[str]) -> dict[str, int]:
    """Maps each name to its index, both verbatim and stripped, because `read` strips whitespace."""
    exact_index = {name: index for index, name in enumerate(names)}
    return {name.strip(): index for name, index in exact_index.items()} | exact_index


@dataclass(frozen=True, eq=False)
class Labels:
    """Row and column labels. The defaults are 1, 2, ... for persons and i1, i2, ... for items."""

    shape: tuple[int, int]
    person_ids: pl.Series | None = None
    item_names: tuple[str, ...] | None = None
    index_order: IndexOrder = None

    @property
    def row_index(self) -> RowIndex:
        return RowIndex(self.person_ids, self.index_order)

    @cached_property
    def persons(self) -> pl.Series:
        ids = self.person_ids
        return pl.Series("person", np.arange(1, self.shape[0] + 1)) if ids is None else ids.alias("person")

    @cached_property
    def items(self) -> tuple[str, ...]:
        return self.item_names or _generate_item_names(self.shape[1])


@lru_cache(maxsize=1)  # Studies and scoring services call this repeatedly with the same `item_count`.
def _generate_item_names(item_count: int) -> tuple[str, ...]:
    return tuple(f"i{index + 1}" for index in range(item_count))
