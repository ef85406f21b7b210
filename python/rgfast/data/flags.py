"""The public container for indicators of rapid guesses or of omitted items."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.base.display import Displayable, View
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import OMISSIONS, FlagMatrix, Thresholds
from rgfast.errors import InputError
from rgfast.tables.index import get_row_index
from rgfast.tables.labels import Labels
from rgfast.tables.matrix import pack_matrix, to_matrix


class Flags(Displayable):
    """Rapid-guess indicators by person and item.

    `rg.flag` computes them from response times. Use the constructor for flags from another source.
    If `omissions` is true, 1 is an omitted item, 0 an answered item and NaN an item that was not presented.

    Parameters
    ----------
    matrix
        An array or data frame with a row per person and a column per item: 1 for a rapid guess, 0 for an
        effortful response and NaN or null for unknown. Named columns are matched to the items by name.

    Attributes
    ----------
    matrix
        The flags as a dense Boolean matrix.
    items
        A table of each item's threshold, flag count, response-time fidelity and status.
    persons
        A table of each person's flag count and response-time effort.
    thresholds
        The thresholds that produced the flags, or None.
    omissions
        Whether the flags mark omitted items rather than rapid guesses.
    notes
        Messages about automatic decisions and possible problems.

    Raises
    ------
    InputError
        If `matrix` is not two-dimensional, or contains a value other than 0, 1 or missing.
    ResourceLimitError
        If `matrix` has more than 100,000 columns.

    Examples
    --------
    >>> flags = rg.Flags([[1, 0], [0, 0]])
    >>> flags.persons["rte"].to_list()
    [0.5, 1.0]
    """

    def __init__(self, matrix: Any) -> None:
        values, row_index = to_matrix(matrix, "flags", has_scores=True), get_row_index(matrix)
        packed_flags = pack_matrix(values, "flags", 1)
        self._flag_matrix = FlagMatrix(
            packed_flags, Labels(packed_flags.shape, row_index.labels, values.column_names, row_index.order)
        )

    @property
    def omissions(self) -> bool:
        """Whether the flags mark omitted items rather than rapid guesses."""
        return self._flag_matrix.omissions

    @property
    def thresholds(self) -> Thresholds | None:
        """The thresholds that produced the flags, or None if the flags are user-supplied or omissions."""
        return self._flag_matrix.thresholds

    @property
    def notes(self) -> tuple[str, ...]:
        """Messages about automatic decisions and possible problems."""
        return self._flag_matrix.notes

    @property
    def matrix(self) -> NDArray[np.bool_]:
        """A new dense persons-by-items Boolean matrix, true where a response is flagged."""
        return np.equal(self._flag_matrix.packed_flags.to_dense(), 1)

    @property
    def items(self) -> pl.DataFrame:
        """A table with one row per item.

        The columns are `item`, `threshold` (in seconds), `flagged` (the flag count), `rtf` (response-time
        fidelity: the proportion not flagged) and `status`.
        """
        return self._flag_matrix.build_item_table()

    @property
    def persons(self) -> pl.DataFrame:
        """A table with one row per person.

        The columns are `person`, `flagged` (the flag count) and `rte` (response-time effort: the
        proportion not flagged).
        """
        return self._flag_matrix.build_person_table()

    def _build_view(self) -> View:
        unflagged_count, flagged_count = self._flag_matrix.packed_flags.count_by_item().sum(axis=0)
        method = "" if self.thresholds is None else f" by {self.thresholds.method}"
        unit_description = "presented items are omitted" if self.omissions else "responses"
        return View(
            f"Flags{method}: {flagged_count:,.0f} of {unflagged_count + flagged_count:,.0f} "
            f"{unit_description}",
            self.items,
            self.notes,
        )


def get_flag_matrix(flags: Flags) -> FlagMatrix:
    """Returns the state behind `flags`. This is how other modules of rgfast access it."""
    return flags._flag_matrix


def wrap_flag_matrix(flag_matrix: FlagMatrix) -> Flags:
    """Returns the public view of `flag_matrix`."""
    flags = Flags.__new__(Flags)
    flags._flag_matrix = flag_matrix
    return flags


def to_flag_matrix(flags: Any, data: Dataset) -> FlagMatrix:
    """Converts the `flags` argument of a public function: `Flags`, a 0/1 matrix or "omissions"."""
    if isinstance(flags, str):
        if flags.strip().lower() != OMISSIONS:
            raise InputError(
                f"flags is '{flags}', but must be Flags, a 0/1 matrix or '{OMISSIONS}'. "
                "To flag by time, pass rg.flag(data, method)."
            )
        return FlagMatrix.from_omissions(data)
    if isinstance(flags, FlagMatrix):
        return flags.align_with(data)
    return get_flag_matrix(flags if isinstance(flags, Flags) else Flags(flags)).align_with(data)
