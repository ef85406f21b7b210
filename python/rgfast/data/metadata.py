"""Observed responses in coordinate format, and the person, item and response metadata."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast import _core
from rgfast.base.numeric import Floats
from rgfast.data.nonresponses import Nonresponses


@dataclass(frozen=True, eq=False)
class ObservedResponses:
    """Observed responses sorted by person, then item. Unpacks as (person_indices, item_indices, scores)."""

    person_indices: NDArray[np.uint32]
    item_indices: NDArray[np.uint32]
    scores: NDArray[np.uint8]
    normalized_score_table: Floats
    """Scores rescaled to [0, 1], indexed by item and raw score."""

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.person_indices, self.item_indices, self.scores))

    @property
    def normalized_scores(self) -> Floats:
        return self.normalized_score_table[self.item_indices, self.scores]


@dataclass(frozen=True, eq=False)
class ResponseMetadata:
    """The metadata of a `Dataset`.

    Per-response arrays have one element per observed response, sorted by person, then item. Every
    attribute except `notes` is None if it was not supplied.

    Attributes
    ----------
    times
        Per response: the time in seconds, or a function that generates the times on first access.
    positions
        Per response: the position of the item in the test.
    options
        Per response: the selected option, if the responses were scored with a key.
    groups
        Per person: the group label.
    weights
        Per person: the sampling weight.
    chance
        Per item: the probability that a guess is correct, or NaN.
    notes
        Messages about automatic decisions made while loading the data.
    max_scores
        Per item: the declared full-credit score, or NaN.
    omitted
        A packed matrix with 1 where an item was presented but not answered. If None, every missing
        response is an omission.
    min_scores
        Per item: the zero-credit score, if it was determined from a superset of these responses.
    nonresponses
        The omitted and not-reached items, if the log was read with codes for either.
    """

    times: Floats | Callable[[], Floats] | None = None
    positions: Floats | None = None
    options: pl.Series | None = None
    groups: pl.Series | None = None
    weights: Floats | None = None
    chance: Floats | None = None
    notes: tuple[str, ...] = ()
    max_scores: Floats | None = None
    omitted: _core.Responses | None = None
    min_scores: NDArray[np.int64] | None = None
    nonresponses: Nonresponses | None = None
