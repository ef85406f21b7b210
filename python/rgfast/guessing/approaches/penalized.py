"""Penalized scoring, which gives no credit for a rapid guess."""

import numpy as np

from rgfast._core import Responses
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import FlagMatrix
from rgfast.guessing.approaches.base import Approach


class Penalized(Approach):
    """Replace each flagged response with its item's minimum score."""

    name = "penalized"
    requires_flags = True

    def recode_responses(self, data: Dataset, flags: FlagMatrix) -> Responses:
        responses = data.packed_responses.zero_flagged(flags.packed_flags)
        if not data.min_scores.any():
            return responses
        cells = responses.to_cells()
        item_indices, scores = cells.item_indices, cells.categories
        return responses.with_categories(np.maximum(scores, data.min_scores.astype(np.uint8)[item_indices]))
