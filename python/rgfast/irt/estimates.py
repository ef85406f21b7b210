"""Views of a fit's estimates by item and by group, and each item's status."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast import _core
from rgfast.base.display import to_nullable_series
from rgfast.base.numeric import Floats
from rgfast.irt.item_columns import build_parameter_columns, build_structure_columns, build_value_columns
from rgfast.irt.measurement_model import MeasurementModel
from rgfast.irt.parameter_table import Kind, Mask

# Thresholds for the status "extreme", in SDs of the trait. Larger estimates are poorly determined.
EXTREME_SLOPE = 5
EXTREME_DIFFICULTY = 6

# The note for each item status, in decreasing order of precedence.
_STATUS_NOTES = {
    "unobserved": "Excluded, with no observed responses",
    "constant": "Excluded, as all examinees have the same score",
    "anchor": "Fixed at the anchor values",
    "slope-at-bound": "Slope on its bound of 10, as the likelihood has no finite maximum in it",
    "negative-slope": "Negative slope, which suggests a wrong key",
    "extreme": (
        f"Extreme estimates (a slope beyond {EXTREME_SLOPE} or a difficulty beyond {EXTREME_DIFFICULTY})"
    ),
}


class Estimate(NamedTuple):
    value: float
    se: float | None
    is_free: bool
    is_at_bound: bool


class PopulationEstimates(NamedTuple):
    means: list[Estimate]
    variances: list[Estimate]
    correlations: list[Estimate]
    """In the order of `list_trait_pairs`."""


class DerivedErrors(NamedTuple):
    """The delta-method standard errors of the ability model's derived parameters."""

    discriminations: Floats
    """By item."""
    difficulties: Floats
    """By row of the parameter table."""


@dataclass(frozen=True, eq=False)
class ItemEstimates:
    """The estimates of the ability model, with one row per item in the data."""

    model: MeasurementModel
    row_standard_errors: Floats
    row_bound_mask: Mask
    derived_errors: DerivedErrors
    category_counts: Floats
    """Response counts by item and score."""
    latent_sds: Floats
    latent_mean: float
    """The mean of the first trait."""

    @cached_property
    def values(self) -> dict[str, Floats]:
        """The estimates, by column name of `Fit.items`."""
        return build_value_columns(self.model)

    @cached_property
    def standard_errors(self) -> dict[str, Floats]:
        arrays = self.model.tabulate_rows(self.row_standard_errors, np.nan)
        return build_parameter_columns(self.model, arrays, *self.derived_errors)

    @cached_property
    def free_parameter_counts(self) -> NDArray[np.int64]:
        """The number of free parameters of each item, counting all its intercepts as one."""
        is_free = self.model.tabulate_rows(self.model.parameters.is_free, False)
        return np.asarray(
            is_free.slopes.sum(axis=1) + is_free.lower_asymptotes + is_free.intercepts.any(axis=1)
        )

    def find_items_at_bound(self, kind: int) -> Mask:
        """Return a mask of the items with a parameter of this `kind` on its bound."""
        return self.model.find_items(self.row_bound_mask & (self.model.parameters.kind == kind))

    @cached_property
    def status_masks(self) -> dict[str, Mask]:
        model, derived = self.model, _core.compute_derived_parameters(self.model)
        difficulties = model.tabulate_rows(derived.difficulties, np.nan).intercepts
        extreme_step_mask = np.abs(difficulties - self.latent_mean) > EXTREME_DIFFICULTY * max(
            1, self.latent_sds.max()
        )
        # All step difficulties must be extreme: a rare middle category alone makes two of them extreme.
        has_extreme_difficulty = np.all(extreme_step_mask | np.isnan(difficulties), axis=1) & np.any(
            extreme_step_mask, axis=1
        )
        is_observed, is_estimated = self.category_counts.any(axis=1), self.free_parameter_counts > 0
        is_extreme = (
            (np.abs(model.values.slopes) * self.latent_sds > EXTREME_SLOPE).any(axis=1)
            | has_extreme_difficulty
            | self.find_items_at_bound(Kind.INTERCEPT)
        )
        return {
            "unobserved": ~is_observed & ~model.is_modeled,
            "constant": is_observed & ~model.is_modeled,
            "anchor": model.is_modeled & ~is_estimated,
            "slope-at-bound": self.find_items_at_bound(Kind.SLOPE),
            "negative-slope": (derived.discriminations < 0) & is_estimated,
            "extreme": is_extreme & is_estimated,
        }

    def build_table(self) -> pl.DataFrame:
        status = np.select([self.status_masks[name] for name in _STATUS_NOTES], list(_STATUS_NOTES), "ok")
        return pl.DataFrame(
            [
                pl.Series("item", self.model.items.names),
                *(to_nullable_series(name, column) for name, column in self.values.items()),
                *(to_nullable_series(f"se_{name}", column) for name, column in self.standard_errors.items()),
                *build_structure_columns(self.model),
                pl.Series("n", self.category_counts.sum(axis=1).astype(np.int64)),
                pl.Series("status", status.tolist()),
            ]
        )

    def build_notes(self) -> list[str]:
        masks_by_note = {_STATUS_NOTES[name]: item_mask for name, item_mask in self.status_masks.items()}
        masks_by_note[_STATUS_NOTES["extreme"]] = (
            self.status_masks["extreme"] & ~self.status_masks["slope-at-bound"]
        )
        masks_by_note["Lower asymptote on its bound, and treated as fixed for standard errors"] = (
            self.find_items_at_bound(Kind.LOWER_ASYMPTOTE)
        )
        masks_by_note["No intercept for an unobserved score category"] = self.model.has_absent_category
        return [
            f"{text}: {self.model.items.format_names(item_mask)}."
            for text, item_mask in masks_by_note.items()
            if item_mask.any()
        ]
