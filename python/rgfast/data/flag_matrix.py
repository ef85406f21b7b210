"""The state of a `Flags`, and what is derived from it. Other packages use this class."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast import _core
from rgfast.base.display import to_nullable_series
from rgfast.data.dataset import Dataset
from rgfast.errors import InputError
from rgfast.tables.columns import format_option
from rgfast.tables.index import validate_row_alignment
from rgfast.tables.labels import Labels
from rgfast.tables.matrix import match_column_order

OMISSIONS = "omissions"


@dataclass(frozen=True, eq=False)
class Thresholds:
    """Response-time thresholds by item. A response faster than its item's threshold is a rapid guess.

    Attributes
    ----------
    method
        The name of the method that produced the thresholds.
    seconds
        Each item's threshold in seconds, or NaN for an item without a threshold.
    statuses
        Each item's status, such as `"ok"`, `"capped"` or `"no-times"`.
    notes
        Messages about automatic decisions and possible problems.
    search
        For the method `"auto"`, one row per candidate, with the columns `percentage` (of each item's time
        anchor), `flagged`, `accuracy` and `gain` (in log-likelihood). Otherwise None.
    """

    method: str
    seconds: NDArray[np.float64]
    statuses: tuple[str, ...]
    notes: tuple[str, ...] = ()
    search: pl.DataFrame | None = None


class GateResult(NamedTuple):
    """The estimates of the method "auto", which is the gate that decides whether the data have guesses."""

    anchors: NDArray[np.float64]
    """The upper quartile of each item's effortful times in seconds, or NaN for an item without times."""
    guess_rates: NDArray[np.float64]
    """By item, the probability that a guess scores above the minimum."""
    found_guessing: bool
    caveat: str | None = None
    """The evidence that conflicts with the decision, as a sentence for the verdict."""


@dataclass(frozen=True, eq=False)
class FlagMatrix:
    """Packed indicators of rapid guesses or omissions. The constructor validates nothing."""

    packed_flags: _core.Responses
    labels: Labels
    thresholds: Thresholds | None = None
    """The thresholds that produced the flags, or None if the flags are user-supplied or omissions."""
    omissions: bool = False
    """Whether the flags mark omitted items rather than rapid guesses."""
    gate: GateResult | None = None
    """Set if the flags come from the method "auto", or from a model that started from its flags."""

    @classmethod
    def from_omissions(cls, data: Dataset) -> Self:
        """Flags the items presented but not answered, or every missing response if unrecorded."""
        omitted = data.context.omitted
        packed_flags = (
            data.packed_responses.to_missing_indicator()
            if omitted is None
            else data.packed_responses.to_omission_indicator(omitted)
        )
        return cls(packed_flags, data.labels, omissions=True)

    @classmethod
    def from_thresholds(cls, data: Dataset, thresholds: Thresholds) -> Self:
        """Flags times strictly below their item's threshold. Missing times give missing flags."""
        if data.observed_times is None:
            raise InputError("The data have no response times, so thresholds cannot be applied.")
        return cls(
            data.packed_responses.flag_times_below(data.observed_times, thresholds.seconds.tolist()),
            data.labels,
            thresholds,
        )

    def align_with(self, data: Dataset) -> FlagMatrix:
        """Returns the flags in the item order of `data`. Raises if their persons or items differ."""
        packed_flags, thresholds, gate = self.packed_flags, self.thresholds, self.gate
        if column_order := match_column_order(
            self.labels.item_names, packed_flags.shape, data.labels.item_names, data.shape, "flags"
        ):
            packed_flags = packed_flags.select_items(column_order)
            if thresholds is not None:
                statuses = tuple(thresholds.statuses[item_index] for item_index in column_order)
                thresholds = replace(thresholds, seconds=thresholds.seconds[column_order], statuses=statuses)
            if gate is not None:
                gate = gate._replace(
                    anchors=gate.anchors[column_order], guess_rates=gate.guess_rates[column_order]
                )
        validate_row_alignment(data.labels.row_index, self.labels.row_index, "flags")
        return FlagMatrix(packed_flags, data.labels, thresholds, omissions=self.omissions, gate=gate)

    @property
    def notes(self) -> tuple[str, ...]:
        """Messages about automatic decisions and possible problems."""
        if self.omissions and not self.packed_flags.count_by_item()[:, 1].any():
            return (
                f"No omission is recorded. Declare an omission code with {format_option('omitted')}, "
                f"or use {format_option('omitted', 'blank')} if empty cells are omissions.",
            )
        return () if self.thresholds is None else self.thresholds.notes

    def build_item_table(self) -> pl.DataFrame:
        unflagged_counts, flagged_counts = self.packed_flags.count_by_item().T
        status = OMISSIONS if self.omissions else "given"
        thresholds = self.thresholds or Thresholds(
            status, np.full(len(flagged_counts), np.nan), (status,) * len(flagged_counts)
        )
        table = _build_effort_table(
            pl.Series("item", self.labels.items), "rtf", unflagged_counts, flagged_counts
        )
        return table.insert_column(1, to_nullable_series("threshold", thresholds.seconds)).with_columns(
            status=pl.Series(thresholds.statuses)
        )

    def build_person_table(self) -> pl.DataFrame:
        return _build_effort_table(
            self.labels.persons,
            "rte",
            self.packed_flags.count_by_person(0),
            self.packed_flags.count_by_person(1),
        )


def drop_flagged_responses(data: Dataset, flags: FlagMatrix | None) -> _core.Responses:
    return data.packed_responses if flags is None else data.packed_responses.drop_flagged(flags.packed_flags)


def _build_effort_table(
    labels: pl.Series,
    column_name: str,
    unflagged_counts: NDArray[np.float64],
    flagged_counts: NDArray[np.float64],
) -> pl.DataFrame:
    with np.errstate(invalid="ignore"):
        unflagged_proportions = unflagged_counts / (unflagged_counts + flagged_counts)
    return pl.DataFrame(
        [
            labels,
            pl.Series("flagged", flagged_counts.astype(np.int64)),
            to_nullable_series(column_name, unflagged_proportions),
        ]
    )
