"""The model of one response matrix: its items, its traits and the table of their parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rgfast import _core
from rgfast.base.numeric import Floats
from rgfast.base.validation import format_names
from rgfast.irt.item_models.rasch import Rasch
from rgfast.irt.item_models.registry import generalize_models, select_families
from rgfast.irt.parameter_table import NO_INDEX, Indices, Kind, Mask, ParameterLabel, ParameterTable

ItemIndices = NDArray[np.intp] | slice


class Items(NamedTuple):
    """The properties of the items other than their parameters, with one entry per response column."""

    names: tuple[str, ...]
    models: tuple[str, ...]
    """The name of each item's model, as in `Fit.models`."""
    families: tuple[str, ...]
    """The name of the core's implementation of each model."""
    score_ranges: Indices
    """The minimum and maximum score."""
    chance: Floats
    """The probability that a guess scores above the minimum. Only the time mixture uses it."""

    @classmethod
    def from_models(cls, names: tuple[str, ...], models: tuple[str, ...], score_ranges: Indices) -> Self:
        return cls(names, models, select_families(models, score_ranges), score_ranges, np.zeros(len(names)))

    def format_names(self, item_mask: Mask) -> str:
        return format_names(self.names[index] for index in np.flatnonzero(item_mask))

    def select_items(self, indices: NDArray[np.intp]) -> Self:
        positions = indices.tolist()
        names, models, families = (tuple([column[k] for k in positions]) for column in self[:3])
        return type(self)(names, models, families, self.score_ranges[indices], self.chance[indices])


class ItemArrays[T](NamedTuple):
    """A column of the parameter table, arranged with one row per item."""

    slopes: T
    """A column per trait."""
    intercepts: T
    """A column per score from 1."""
    lower_asymptotes: T


@dataclass(frozen=True, eq=False)
class MeasurementModel:
    """Items, and the traits that only they measure. The rows of `parameters` define the structure.

    An item loads on the traits of its slopes, a score without an intercept has probability 0, and an item
    without rows is excluded.
    """

    items: Items
    traits: tuple[str, ...]
    parameters: ParameterTable
    """Sorted by item, and then as slopes, intercepts and lower asymptote."""
    prefix: str = ""
    """Distinguishes the parameter names from those of another measurement model of the same items."""

    @classmethod
    def from_mask(
        cls, items: Items, traits: tuple[str, ...], mask: ItemArrays[Mask], prefix: str = ""
    ) -> Self:
        """Create the free parameters that `mask` selects. An item without a slope is excluded."""
        return cls(items, traits, ParameterTable.from_rows(_core.list_item_parameters(items, mask)), prefix)

    @property
    def trait_count(self) -> int:
        return len(self.traits)

    @cached_property
    def max_score(self) -> int:
        return int(self.items.score_ranges[:, 1].max(initial=1))

    @cached_property
    def has_positive_min_score(self) -> bool:
        return bool(np.count_nonzero(self.items.score_ranges[:, 0]))

    @cached_property
    def _slots(self) -> Indices:
        """Each row's column in the concatenation of the `ItemArrays`."""
        table, offsets = self.parameters, np.zeros(Kind.COUNT, np.int64)
        offsets[Kind.INTERCEPT] = self.trait_count - 1
        offsets[Kind.LOWER_ASYMPTOTE] = self.trait_count + self.max_score
        slots: Indices = offsets[table.kind] + table.subscript
        if self.has_positive_min_score:
            slots += self.items.score_ranges[table.item, 0] * (table.kind == Kind.INTERCEPT)
        return slots

    def tabulate_rows(self, column: NDArray[Any], fill_value: float) -> ItemArrays[NDArray[Any]]:
        """Arrange one value per row by item, with `fill_value` for the parameters that do not exist."""
        trait_count = self.trait_count
        matrix = np.full((len(self.items.names), trait_count + self.max_score + 1), fill_value, column.dtype)
        matrix[self.parameters.item, self._slots] = column
        return ItemArrays(matrix[:, :trait_count], matrix[:, trait_count:-1], matrix[:, -1])

    def gather_rows(self, arrays: ItemArrays[Floats]) -> Floats:
        """Return each row's entry of `arrays`; the inverse of `tabulate_rows`."""
        return np.asarray(np.column_stack(arrays)[self.parameters.item, self._slots])

    def find_items(self, row_mask: Mask) -> Mask:
        """Return a mask of the items that have a row in `row_mask`."""
        item_mask = np.zeros(len(self.items.names), bool)
        item_mask[self.parameters.item[row_mask]] = True
        return item_mask

    @cached_property
    def mask(self) -> ItemArrays[Mask]:
        """Which parameters exist. `mask.slopes` is the loading pattern."""
        return self.tabulate_rows(np.ones(self.parameters.row_count, bool), False)

    @cached_property
    def is_modeled(self) -> Mask:
        return np.bincount(self.parameters.item, minlength=len(self.items.names)) > 0

    @cached_property
    def values(self) -> ItemArrays[Floats]:
        """The values, with 0 for an absent slope or lower asymptote, and NaN for other absent parameters."""
        slopes, intercepts, lower_asymptotes = self.tabulate_rows(self.parameters.value, 0)
        intercepts[~self.mask.intercepts] = np.nan
        slopes[~self.is_modeled] = lower_asymptotes[~self.is_modeled] = np.nan
        return ItemArrays(slopes, intercepts, lower_asymptotes)

    @cached_property
    def max_scores(self) -> Floats:
        """The maximum score of each item, or NaN for an excluded item."""
        return np.where(self.is_modeled, self.items.score_ranges[:, 1], np.nan)

    @property
    def has_absent_category(self) -> Mask:
        """A mask of the modelled items with a score that is in their range but has no intercept."""
        min_scores, max_scores = self.items.score_ranges.T
        return np.asarray(self.is_modeled & (self.mask.intercepts.sum(axis=1) < max_scores - min_scores))

    @property
    def shift_multipliers(self) -> Floats:
        """For each intercept, the factor by which a latent shift enters it, and 1 for other rows."""
        table = self.parameters
        by_category = _core.list_shift_multipliers(self.items.families, self.max_score)
        multipliers, row_mask = np.ones(table.row_count), table.kind == Kind.INTERCEPT
        multipliers[row_mask] = by_category[table.item[row_mask], table.subscript[row_mask] - 1]
        return multipliers

    def list_model_names(self) -> tuple[str, ...]:
        """Return `items.models`, generalized where an anchor has values that its model lacks."""
        slopes, _, lower_asymptotes = self.values
        slope_mask = (self.mask.slopes & (slopes != 1)).any(axis=1)
        polytomous_mask = self.items.score_ranges[:, 1] > 1
        return generalize_models(self.items.models, polytomous_mask, slope_mask, lower_asymptotes > 0)

    def list_labels(self) -> list[ParameterLabel]:
        """Name each row by its column in `Fit.items`."""
        slope_names = ["a"] if self.trait_count == 1 else [f"a_{trait}" for trait in self.traits]
        binary_names, polytomous_names = (
            [self.prefix + name for name in (*slope_names, *intercept_names, "c")]
            for intercept_names in (["d"] * self.max_score, [f"d{k + 1}" for k in range(self.max_score)])
        )
        names, max_scores = self.items.names, self.items.score_ranges[:, 1].tolist()
        return [
            ParameterLabel(
                None, names[item], (binary_names if max_scores[item] == 1 else polytomous_names)[slot]
            )
            for item, slot in zip(self.parameters.item.tolist(), self._slots.tolist(), strict=True)
        ]

    def with_parameters(self, parameters: ParameterTable) -> Self:
        return type(self)(self.items, self.traits, parameters, self.prefix)

    def fix_values(self, values: ItemArrays[Floats]) -> Self:
        """Fix the parameters at `values`, except where those are NaN."""
        return self.with_parameters(self.parameters.fix_values(self.gather_rows(values)))

    def tie_unit_slopes(self, item_mask: Mask) -> Self:
        """Make the items in `item_mask` Rasch items, whose slopes on a trait are one parameter fixed at 1."""
        table = self.parameters
        row_mask = item_mask[table.item] & (table.kind == Kind.SLOPE)
        return self.with_parameters(
            table._replace(
                value=np.where(row_mask, 1.0, table.value),
                is_free=table.is_free & ~row_mask,
                equality_class=np.where(row_mask, table.subscript, table.equality_class),
            )
        )

    def clear_free_values(self) -> Self:
        """Return the model with NaN as the value of every free parameter."""
        table = self.parameters
        return self.with_parameters(table._replace(value=np.where(table.is_free, np.nan, table.value)))

    def find_anchor_items(self) -> Mask:
        """Return a mask of the items with a fixed intercept, or a fixed slope other than 0 and Rasch's."""
        table = self.parameters
        is_slope = (table.kind == Kind.SLOPE) & (table.equality_class == NO_INDEX) & (table.value != 0)
        return self.find_items(~table.is_free & (is_slope | (table.kind == Kind.INTERCEPT)))

    def select_items(self, indices: ItemIndices) -> Self:
        """Return the model of the items at `indices`, in that order."""
        if isinstance(indices, slice):
            return (
                self
                if indices == slice(None)
                else self.select_items(np.arange(len(self.items.names))[indices])
            )
        starts, ends = (np.searchsorted(self.parameters.item, indices + offset) for offset in (0, 1))
        new_items = np.repeat(np.arange(len(indices)), ends - starts)
        rows = np.arange(len(new_items)) + (ends - (ends - starts).cumsum())[new_items]
        parameters = self.parameters.select_rows(rows)._replace(item=new_items)
        return type(self)(self.items.select_items(indices), self.traits, parameters, self.prefix)

    def select_trait(self, trait_index: int) -> Self:
        """Return the unidimensional model that excludes all but the items that load only on that trait."""
        loadings = self.mask.slopes
        item_mask = loadings[:, trait_index] & (loadings.sum(axis=1) == 1)
        table = self.parameters.select_rows(item_mask[self.parameters.item])
        table = table._replace(subscript=np.where(table.kind == Kind.SLOPE, 0, table.subscript))
        return type(self)(self.items, self.traits[trait_index : trait_index + 1], table, self.prefix)


def specify_binary_rasch_items(
    names: tuple[str, ...], trait: str, item_mask: Mask, prefix: str = ""
) -> MeasurementModel:
    """Return Rasch items with free intercepts. Items outside `item_mask` are excluded."""
    items = Items.from_models(names, (Rasch.name,) * len(names), np.full((len(names), 2), (0, 1)))
    mask = ItemArrays(item_mask[:, None], item_mask[:, None], np.zeros(len(names), bool))
    return MeasurementModel.from_mask(items, (trait,), mask, prefix).tie_unit_slopes(item_mask)
