"""Sampling error of the scale unit, when the unit is the SD of a subset of the sample."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rgfast.base.numeric import Floats


class ScaleIdentification(NamedTuple):
    """The examinees and traits for which an SD of 1 identifies the scale."""

    weights: Floats
    """Each examinee's weight in the identifying SD."""
    trait_mask: NDArray[np.bool_]
    """The traits identified by that SD. Fixed slopes identify the other traits."""


def compute_scale_influence(
    identification: ScaleIdentification | None, trait_index: int, draws: Floats
) -> tuple[Floats, Floats]:
    """Return each draw's SD relative to the mean SD, minus 1, and each examinee's influence on log(SD)."""
    deviations, influences = np.zeros(len(draws)), np.zeros_like(draws)
    if identification is None or not identification.trait_mask[trait_index]:
        return deviations, influences
    if len(person_indices := np.flatnonzero((identification.weights > 0) & ~np.isnan(draws[0]))) > 1:
        reference_draws = draws[:, person_indices]
        normalized_weights = (
            identification.weights[person_indices] / identification.weights[person_indices].sum()
        )
        squared_deviations = (
            reference_draws - (normalized_weights * reference_draws).sum(axis=1, keepdims=True)
        ) ** 2
        sds = np.sqrt((normalized_weights * squared_deviations).sum(axis=1))
        deviations = sds / sds.mean() - 1
        influences[:, person_indices] = normalized_weights * (squared_deviations / sds[:, None] ** 2 - 1) / 2
    return deviations, influences
