"""The data of a model: a response matrix per measurement model, and the examinees' groups and weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rgfast._core import Responses
from rgfast.base.numeric import Floats
from rgfast.errors import InputError
from rgfast.irt.populations import Grouping


@dataclass(frozen=True, eq=False)
class ModelData:
    """The input to estimation or scoring, besides the `ModelSpec`."""

    responses: Sequence[Responses]
    """One matrix per measurement model, with the same examinees."""
    grouping: Grouping | None = None
    weights: Floats | None = None
    centered_log_times: Floats | None = None
    """For the time mixture, the log time of each observed response minus its item's centre."""

    def normalize_weights(self) -> Self:
        """Scale the weights to a mean of 1 over the examinees with a response.

        This keeps the log-likelihood on the scale of an unweighted sample.
        """
        if self.weights is None:
            return self
        if not self.weights[self.has_response].any():
            raise InputError("All examinees with a response have weight 0; a positive weight is required.")
        relative_weights = self.weights / self.weights.max()  # The sum of the unscaled weights may overflow.
        return replace(self, weights=relative_weights / relative_weights[self.has_response].mean())

    @property
    def person_count(self) -> int:
        return self.responses[0].shape[0]

    @property
    def group_names(self) -> tuple[str, ...] | None:
        return None if self.grouping is None else self.grouping.names

    @property
    def group_indices(self) -> NDArray[np.intp] | None:
        return None if self.grouping is None else self.grouping.codes

    @cached_property
    def has_response(self) -> NDArray[np.bool_]:
        return reduce(np.logical_or, (responses.compute_respondent_mask() for responses in self.responses))

    @cached_property
    def effective_weights(self) -> Floats:
        """The weight of each examinee, or 0 for an examinee without responses."""
        return np.where(self.has_response, 1.0 if self.weights is None else self.weights, 0.0)

    def compute_group_sizes(self) -> list[float]:
        """Return the weighted count of examinees with a response in each group."""
        if self.grouping is None:
            return [float(self.effective_weights.sum())]
        sizes: list[float] = np.bincount(
            self.grouping.codes, self.effective_weights, len(self.grouping.names)
        ).tolist()
        return sizes
