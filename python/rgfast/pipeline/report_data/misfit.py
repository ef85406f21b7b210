"""The criteria for misfitting items and aberrant response patterns."""

from dataclasses import dataclass

import polars as pl

from rgfast.base.numeric import Z_95

# An item misfits if its p-value is below MAX_MISFIT_P and its RMSD is above MIN_MISFIT_RMSD.
MAX_MISFIT_P = 0.01
MIN_MISFIT_RMSD = 0.05


@dataclass(frozen=True, eq=False, kw_only=True)
class ItemMisfit:
    max_p: float
    min_rmsd: float
    tested_count: int
    """The number of items with enough responses to be tested."""
    items: pl.DataFrame
    """The fit statistics of the items with p below `max_p` and RMSD above `min_rmsd`, by decreasing RMSD."""


@dataclass(frozen=True, kw_only=True)
class PersonMisfit:
    max_lz_star: float
    expected_proportion: float
    """The proportion of examinees below `max_lz_star` if the model holds."""
    tested_count: int
    aberrant_count: int
    """The number of examinees below `max_lz_star`."""


def find_misfitting_items(items: pl.DataFrame) -> ItemMisfit:
    """Apply the misfit criteria to the table `Scoring.items`."""
    tested = items.select("item", "^fit_.*$").drop_nulls("fit_p")
    misfitting = tested.filter(pl.col("fit_p") < MAX_MISFIT_P, pl.col("fit_rmsd") > MIN_MISFIT_RMSD)
    return ItemMisfit(
        max_p=MAX_MISFIT_P,
        min_rmsd=MIN_MISFIT_RMSD,
        tested_count=tested.height,
        items=misfitting.sort("fit_rmsd", descending=True),
    )


def count_aberrant_patterns(lz_star: pl.Series) -> PersonMisfit:
    return PersonMisfit(
        max_lz_star=-Z_95,
        expected_proportion=0.025,
        tested_count=lz_star.count(),
        aberrant_count=int((lz_star < -Z_95).sum()),
    )
