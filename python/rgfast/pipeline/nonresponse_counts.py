"""Counts of omitted, rapidly omitted and not-reached items, for the tables, notes and report."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast._core import MISSING
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import FlagMatrix
from rgfast.data.nonresponses import Nonresponses
from rgfast.pipeline.nonresponse_rules import NonresponseRules, find_rapid_omissions
from rgfast.tables.columns import format_option

# Disjoint kinds of nonresponse, in the order of the fields of `NonresponseRules`.
KIND_NAMES = ("omitted", "rapid_omitted", "not_reached")


@dataclass(frozen=True, eq=False)
class NonresponseCounts:
    """The declared nonresponses of `data` by kind."""

    data: Dataset
    """The responses as they were read, without scores for nonresponses."""
    nonresponses: Nonresponses
    flags: FlagMatrix | None
    """The flags that determine which omissions are rapid."""
    rules: NonresponseRules

    @cached_property
    def _masks(self) -> dict[str, NDArray[np.bool_]]:
        omitted_mask = self.nonresponses.omitted_mask
        rapid_mask = find_rapid_omissions(self.nonresponses, self.flags)
        return dict(zip(KIND_NAMES, (omitted_mask & ~rapid_mask, rapid_mask, ~omitted_mask), strict=True))

    def count_by_person(self) -> pl.DataFrame:
        return self._count_cells(self.nonresponses.kinds.to_cells().person_indices, self.data.shape[0])

    def count_by_item(self) -> pl.DataFrame:
        return self._count_cells(self.nonresponses.kinds.to_cells().item_indices, self.data.shape[1])

    def _count_cells(self, indices: NDArray[np.uint32], row_count: int) -> pl.DataFrame:
        return pl.DataFrame(
            {name: np.bincount(indices[mask], minlength=row_count) for name, mask in self._masks.items()}
        )

    def build_summary_table(self) -> pl.DataFrame:
        """Return a row per kind. `proportion` is relative to all responses and nonresponses."""
        person_counts = self.count_by_person()
        counts = np.array(person_counts.sum().row(0))
        return pl.DataFrame(
            {
                "kind": KIND_NAMES,
                "count": counts,
                "proportion": counts / (self.data.response_count + counts.sum()),
                "examinees": person_counts.select((pl.all() > 0).sum()).row(0),
                "treated_as": list(self.rules),
            }
        )

    def build_group_table(self) -> pl.DataFrame | None:
        """Return the proportion of each kind by group, or None without groups."""
        if (groups := self.data.context.groups) is None:
            return None
        response_counts = self.data.packed_responses.count_responses_to_items([True] * self.data.shape[1])
        total = pl.sum_horizontal("responses", *KIND_NAMES).sum()
        return (
            self.count_by_person()
            .with_columns(groups, responses=response_counts)
            .group_by("group")
            .agg(pl.len().alias("people"), *(pl.sum(name) / total for name in KIND_NAMES))
            .fill_nan(None)
            .sort("people", "group", descending=[True, False])
        )

    def build_note(self) -> str:
        rows = self.build_summary_table().select("count", "proportion", "treated_as").rows()
        return " ".join(
            f"{label}: {count:,} ({proportion:.1%}), treated as {rule}."
            for label, (count, proportion, rule) in zip(
                ("Omitted items", "Rapidly omitted", "Not reached"), rows, strict=True
            )
        )

    def describe_rapid_omissions(self) -> str:
        """Return a sentence for the verdict, or an empty string if no omission is rapid."""
        if not (count := int(self._masks["rapid_omitted"].sum())):
            return ""
        return f"Rapid omissions, which are treated as {self.rules.rapid_omitted_as}: {count:,}."


def build_undeclared_omission_notes(data: Dataset) -> list[str]:
    """Return a note on the presented items that have neither a response nor a declared code."""
    omitted, nonresponses = data.context.omitted, data.context.nonresponses
    if omitted is None or not omitted.count_by_item()[:, 1].any():
        return []
    mask = (omitted.to_cells().categories == 1) & (
        omitted.look_up_categories(data.packed_responses) == MISSING
    )
    if nonresponses is not None:
        mask &= omitted.look_up_categories(nonresponses.kinds) == MISSING
    if not mask.any():
        return []
    return [
        f"Presented items without a response, which are treated as missing: {mask.sum():,}. To score them "
        f"as omissions, declare their code with {format_option('omitted')}; 'blank' is an empty cell."
    ]
