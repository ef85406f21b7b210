"""The public container for scored responses and response times."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.base.display import Displayable, View
from rgfast.base.numeric import Floats
from rgfast.data.dataset import Dataset
from rgfast.data.matrix_input import build_dataset, override_metadata


@dataclass(frozen=True, eq=False)
class Context:
    """The person and item metadata of the responses. Returned by `ResponseData.context`.

    Attributes
    ----------
    groups
        Each person's group label, or None.
    weights
        Each person's sampling weight, or None.
    chance
        Each item's probability that a guess is correct, with NaN where none is declared, or None.
    """

    groups: pl.Series | None
    weights: Floats | None
    chance: Floats | None


class ResponseData(Displayable):
    """Scored responses by person and item, optionally with response times, groups and weights.

    Parameters
    ----------
    responses
        A NumPy array, or a Polars or pandas data frame, with a row per person and a column per item.
        Scores are 0 or 1, or integers up to 30 for partial credit. NaN or null is a missing response.
    times
        Response times with the same shape as `responses`. Named columns are matched to the items by name.
    persons
        The person ids: one value per row, or the name of a column of `responses`. The default is the
        pandas index, or else 1, 2, ...
    items
        The item names. The default is the column names, or else i1, i2, ...
    groups
        The group labels: one value per row, or the name of a column of `responses`. A pandas series is
        aligned with the persons by its index.
    weights
        The sampling weights, in the same forms as `groups`.
    chance
        The probability that a guess is correct: per item in a list, a mapping or a table, or one number,
        which applies to the binary items, or to all items if none is binary.
    max_score
        One upper limit for all items, or each item's full-credit score in a list, a mapping or a table.
        A score that resembles a missing code raises an error unless `max_score` allows it.
    time_unit
        The unit of `times`, `"s"` or `"ms"`. By default it is inferred from the median time.

    Attributes
    ----------
    shape
        The person count and the item count.
    responses
        The scores as a dense matrix.
    times
        The response times in seconds as a dense matrix, or None.
    persons
        The person ids.
    items
        The item names.
    response_count
        The number of observed responses.
    min_scores
        Each item's zero-credit score.
    max_scores
        Each item's full-credit score.
    context
        The `groups`, `weights` and `chance` levels.
    notes
        Messages about automatic decisions made while loading the data.

    Raises
    ------
    InputError
        If a score, time, weight or chance level is invalid, a score resembles an undeclared missing code,
        a column does not appear to be an item, the time unit is ambiguous, or the rows or columns of the
        arguments do not match.
    ResourceLimitError
        If there are more than 100,000 items.

    Examples
    --------
    >>> data = rg.ResponseData([[1, 0, np.nan], [0, 1, 1]], items=["a", "b", "c"])
    >>> data.shape, data.response_count
    ((2, 3), 5)
    """

    def __init__(
        self,
        responses: Any,
        times: Any = None,
        *,
        persons: str | Sequence[object] | None = None,
        items: Sequence[str] | None = None,
        groups: str | Sequence[object] | None = None,
        weights: str | Sequence[float] | None = None,
        chance: Any = None,
        max_score: Any = None,
        time_unit: str | None = None,
    ) -> None:
        self._dataset = build_dataset(
            responses,
            times,
            persons=persons,
            items=items,
            groups=groups,
            weights=weights,
            chance=chance,
            max_score=max_score,
            time_unit=time_unit,
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The person count and the item count."""
        return self._dataset.shape

    @property
    def responses(self) -> Floats:
        """A new dense persons-by-items matrix of scores, with NaN for missing responses."""
        return self._dataset.packed_responses.to_dense()

    @property
    def times(self) -> Floats | None:
        """A new dense matrix of the observed responses' times in seconds (NaN elsewhere), or None."""
        observed_times = self._dataset.observed_times
        return None if observed_times is None else self._dataset.to_dense(observed_times)

    @property
    def context(self) -> Context:
        """The `groups` and `weights` by person, and the `chance` levels by item."""
        metadata = self._dataset.context
        return Context(metadata.groups, metadata.weights, metadata.chance)

    @property
    def response_count(self) -> int:
        """The number of observed responses."""
        return self._dataset.response_count

    @property
    def min_scores(self) -> NDArray[np.int64]:
        """Each item's zero-credit score: 0, unless the item uses a rating scale that starts above 0."""
        return self._dataset.min_scores

    @property
    def max_scores(self) -> NDArray[np.int64]:
        """Each item's full-credit score: as declared, or else the highest observed score, and at least 1."""
        return self._dataset.max_scores

    @property
    def notes(self) -> tuple[str, ...]:
        """Messages about automatic decisions made while loading the data."""
        return self._dataset.notes

    @property
    def persons(self) -> list[Any]:
        """The person ids, in row order."""
        return self._dataset.labels.persons.to_list()

    @property
    def items(self) -> list[str]:
        """The item names, in column order."""
        return list(self._dataset.labels.items)

    def _build_view(self) -> View:
        observed_proportion = self.response_count / np.prod(self.shape)
        times_suffix = "" if self._dataset.context.times is None else ", with times"
        size_description = f"{self.shape[0]:,} persons x {self.shape[1]:,} items"
        return View(
            f"ResponseData: {size_description}, {observed_proportion:.1%} observed{times_suffix}",
            None,
            self.notes,
        )


def get_dataset(data: ResponseData) -> Dataset:
    """Returns the state behind `data`. This is how other modules of rgfast access it."""
    return data._dataset


def wrap_dataset(dataset: Dataset) -> ResponseData:
    """Returns the public view of `dataset`."""
    data = ResponseData.__new__(ResponseData)
    data._dataset = dataset
    return data


def to_dataset(
    data: Any, *, groups: Any = None, weights: Any = None, chance: Any = None, max_score: Any = None
) -> Dataset:
    """Converts the `data` argument of a public function. Non-None arguments override its metadata."""
    if isinstance(data, ResponseData):
        data = get_dataset(data)
    if isinstance(data, Dataset):
        return override_metadata(data, groups, weights, chance, max_score)
    return build_dataset(data, groups=groups, weights=weights, chance=chance, max_score=max_score)
