"""Items that a log declares as omitted or not reached."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rgfast._core import Responses
from rgfast.base.numeric import Floats

OMITTED, NOT_REACHED = 0, 1


class Nonresponses(NamedTuple):
    """Cells without a response. Each array has one element per cell, sorted by person, then item."""

    kinds: Responses
    """A packed matrix of `OMITTED` and `NOT_REACHED`."""
    times: Floats
    """The time spent on the item in seconds, or NaN."""
    positions: Floats
    """The position of the item in the test, or NaN."""

    @property
    def omitted_mask(self) -> NDArray[np.bool_]:
        return np.equal(self.kinds.to_cells().categories, OMITTED)

    def select_persons(self, person_indices: NDArray[np.uint32]) -> Self:
        """Keeps the persons in `person_indices`, which must be in ascending order."""
        mask = np.isin(self.kinds.to_cells().person_indices, person_indices)
        return type(self)(self.kinds.select_persons(person_indices), self.times[mask], self.positions[mask])
