"""Inference of each person's form from the missingness patterns."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from rgfast import _core
from rgfast.base.numeric import Floats
from rgfast.missing.designs.balanced import MAX_FORM_COUNT

# Two items share a block if their pair count is at least this proportion of the larger item count.
_MIN_BLOCK_OVERLAP = 0.75
# A pattern less frequent than this ratio times a superset form is treated as that form with omitted blocks.
_MIN_FORM_SIZE_RATIO = 0.1
_MIN_PERSONS_PER_FORM = 5


def infer_forms(values: Floats, thread_count: int) -> NDArray[np.intp]:
    """Return each person's form index. Unstructured missingness yields a single form."""
    block_mask = _compute_block_response_mask(values, thread_count)
    person_count, item_count = values.shape
    packed = np.ascontiguousarray(np.packbits(block_mask, axis=1))
    # A pattern is a bitmask with one bit per block.
    patterns = list(map(int.from_bytes, packed.view(f"V{packed.shape[1]}").ravel().tolist()))
    pattern_counts, forms, form_by_pattern = Counter(patterns), list[int](), {}
    # The form count is bounded by the sample size, and by 2 * item_count if every block is a single item.
    max_form_count = min(
        MAX_FORM_COUNT,
        person_count / _MIN_PERSONS_PER_FORM,
        2 * item_count if block_mask.shape[1] == item_count else np.inf,
    )
    for pattern, pattern_count in pattern_counts.most_common():
        superset_forms = [
            form
            for form in forms
            if form & pattern == pattern and pattern_count < _MIN_FORM_SIZE_RATIO * pattern_counts[form]
        ]
        if not superset_forms:
            forms.append(pattern)
        if len(forms) > max_form_count:
            return np.zeros(person_count, dtype=np.intp)
        form_by_pattern[pattern] = min(superset_forms, key=int.bit_count, default=pattern)
    form_indices = {form: index for index, form in enumerate(sorted(forms, reverse=True))}
    return np.array([form_indices[form_by_pattern[pattern]] for pattern in patterns], dtype=np.intp)


def _compute_block_response_mask(values: Floats, thread_count: int) -> NDArray[np.bool_]:
    """Return a person-by-block mask, true where the person responded to any item of the block."""
    pair_counts = _core.missing.count_pairwise_cases(values, thread_count)
    same_block_mask = pair_counts >= _MIN_BLOCK_OVERLAP * np.maximum.outer(
        pair_counts.diagonal(), pair_counts.diagonal()
    )
    # Each block is represented by the index of its first item.
    representatives, observed_mask = same_block_mask.argmax(axis=1), ~np.isnan(values)
    for item_index, representative in enumerate(representatives):
        representatives[item_index] = representatives[representative]
    return np.array(
        [
            observed_mask[:, representatives == representative].any(axis=1)
            for representative in np.unique(representatives)
        ]
    ).T
