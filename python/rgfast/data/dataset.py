"""The state of a `ResponseData`, and what is derived from it. Other packages use this class."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rgfast import _core
from rgfast.base.numeric import Floats
from rgfast.data.metadata import ObservedResponses, ResponseMetadata
from rgfast.data.score_validation import (
    build_partial_credit_notes,
    compute_max_scores,
    compute_min_scores,
)
from rgfast.tables.labels import Labels


@dataclass(frozen=True, eq=False)
class Dataset:
    """Packed responses with their labels and metadata. The constructor validates nothing."""

    packed_responses: _core.Responses
    labels: Labels
    context: ResponseMetadata = field(default_factory=ResponseMetadata)

    @property
    def shape(self) -> tuple[int, int]:
        """The person count and the item count."""
        return self.packed_responses.shape

    def to_dense(self, values: Floats) -> Floats:
        """Scatters `values`, one per observed response, into a dense matrix with NaN elsewhere."""
        matrix = np.full(self.shape, np.nan)
        matrix[self.observed.person_indices, self.observed.item_indices] = values
        return matrix

    @cached_property
    def observed(self) -> ObservedResponses:
        """The observed responses in coordinate format."""
        return self.unpack_responses(self.packed_responses)

    def unpack_responses(self, packed_responses: _core.Responses) -> ObservedResponses:
        """Converts `packed_responses`, a subset of these responses, to coordinate format."""
        cells, score_table = packed_responses.to_cells(), self.build_normalized_score_table(packed_responses)
        return ObservedResponses(cells.person_indices, cells.item_indices, cells.categories, score_table)

    def build_normalized_score_table(self, packed_responses: _core.Responses) -> Floats:
        """Scores rescaled to [0, 1], in the shape of `packed_responses.count_by_item()`."""
        scores = np.arange(packed_responses.count_by_item().shape[1])
        return (scores - self.min_scores[:, None]) / self.score_ranges[:, None]

    @property
    def response_count(self) -> int:
        """The number of observed responses."""
        return int(self.packed_responses.count_by_item().sum())

    @property
    def score_ranges(self) -> NDArray[np.int64]:
        """Internal: `max_scores - min_scores`."""
        return self.max_scores - self.min_scores

    @cached_property
    def min_scores(self) -> NDArray[np.int64]:
        """Each item's zero-credit score: 0, unless the item uses a rating scale that starts above 0."""
        stored_min_scores = self.context.min_scores
        return (
            compute_min_scores(self.packed_responses, self.max_scores)
            if stored_min_scores is None
            else stored_min_scores
        )

    @cached_property
    def max_scores(self) -> NDArray[np.int64]:
        """Each item's full-credit score: as declared, or else the highest observed score, and at least 1."""
        return compute_max_scores(self.packed_responses, self.context.max_scores)

    @cached_property
    def observed_times(self) -> Floats | None:
        """The time in seconds of each response in `observed`, or None."""
        return self.context.times() if callable(self.context.times) else self.context.times

    @property
    def notes(self) -> tuple[str, ...]:
        """Messages about automatic decisions made while loading the data."""
        return (*self.context.notes, *build_partial_credit_notes(self.max_scores, self.labels.items))

    def subsample_persons(self, response_count: int, seed: int = 1) -> Dataset:
        """A seeded sample of persons with about `response_count` responses, or else `self`."""
        sampling_fraction = response_count / max(1, self.response_count)
        if sampling_fraction >= 1:
            return self
        person_mask = np.random.default_rng(seed).random(self.shape[0]) < sampling_fraction
        person_indices, full_context = np.flatnonzero(person_mask).astype(np.uint32), self.context
        response_mask = person_mask.repeat(
            self.packed_responses.count_responses_to_items([True] * self.shape[1]).astype(np.intp)
        )
        context = replace(
            full_context,
            times=None if self.observed_times is None else self.observed_times[response_mask],
            positions=None if full_context.positions is None else full_context.positions[response_mask],
            options=None if full_context.options is None else full_context.options.filter(response_mask),
            groups=None if full_context.groups is None else full_context.groups.gather(person_indices),
            weights=None if full_context.weights is None else full_context.weights[person_indices],
            min_scores=self.min_scores,
            max_scores=self.max_scores.astype(np.float64),
            omitted=None
            if full_context.omitted is None
            else full_context.omitted.select_persons(person_indices),
            nonresponses=None
            if full_context.nonresponses is None
            else full_context.nonresponses.select_persons(person_indices),
        )
        labels = Labels(
            (len(person_indices), self.shape[1]),
            self.labels.persons.gather(person_indices),
            self.labels.item_names,
        )
        return Dataset(self.packed_responses.select_persons(person_indices), labels, context)
