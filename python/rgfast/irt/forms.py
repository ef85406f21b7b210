"""Detection of test forms that differ by group, which confound group means with item difficulty."""

import numpy as np

from rgfast.data.dataset import Dataset
from rgfast.data.group_selection import (
    MIN_REPORTED_GROUP_SIZE,
    OTHER_GROUP_NAME,
    find_largest_groups,
    merge_labels,
)
from rgfast.irt.populations import Grouping

# The squared Cramer's V of groups and items above which forms are group-specific. For two groups of
# equal size, it equals the proportion of a form's items that are unique to that form.
FORM_ASSOCIATION_THRESHOLD = 0.1


def has_group_specific_forms(data: Dataset) -> bool:
    """Return whether the set of answered items is associated with group membership."""
    labels, names = data.context.groups, find_largest_groups(data, MIN_REPORTED_GROUP_SIZE)
    if labels is None or not names or data.response_count == np.prod(data.shape):
        return False
    grouping = Grouping.from_labels(merge_labels(labels, names, OTHER_GROUP_NAME))
    counts = data.packed_responses.count_by_group_and_item(grouping.codes, len(grouping.names))
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    association = (counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1
    return min(counts.shape) > 1 and bool(association > FORM_ASSOCIATION_THRESHOLD * (min(counts.shape) - 1))
