"""Detection of adaptive item selection, under which covariances between items understate reliability."""

import numpy as np

from rgfast.base.numeric import Floats
from rgfast.data.dataset import Dataset
from rgfast.data.score_diagnostics import ResponseSample

# The largest proportion of the variance in performance that the administered item may explain.
MAX_EXPLAINED_VARIANCE = 0.05
_PERMUTATION_COUNT = 199


def is_selection_adaptive(data: Dataset) -> bool:
    """Whether the items that an examinee received depend on their performance.

    Performance is the examinee's mean deviation from the item means. If forms are assigned at random, it has
    the same mean among the examinees of every item. The variance of these means must exceed its mean under
    permutations of the examinees by `MAX_EXPLAINED_VARIANCE`, and exceed every permuted value.
    """
    cells = ResponseSample.from_packed(data.packed_responses).responses.to_cells()
    item_indices, scores = cells.item_indices.astype(np.intp), cells.categories
    person_indices = np.unique(cells.person_indices, return_inverse=True)[1]
    item_counts = np.bincount(item_indices)
    deviations = scores - (np.bincount(item_indices, scores) / item_counts.clip(1))[item_indices]
    performance = np.bincount(person_indices, deviations) / np.bincount(person_indices)

    def compute_explained_variance(person_values: Floats) -> float:
        values = person_values[person_indices]
        item_sums = np.bincount(item_indices, values - values.mean())
        return float((item_sums**2 / item_counts.clip(1)).sum() / max(values.var() * values.size, 1e-12))

    if (observed := compute_explained_variance(performance)) <= MAX_EXPLAINED_VARIANCE:
        return False
    rng = np.random.default_rng(1)
    permuted = [compute_explained_variance(rng.permutation(performance)) for _ in range(_PERMUTATION_COUNT)]
    return bool(observed > max(*permuted, np.mean(permuted) + MAX_EXPLAINED_VARIANCE))
