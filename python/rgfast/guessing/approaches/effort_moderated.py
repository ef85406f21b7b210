"""Effort-moderated scoring (Wise and DeMars, 2006)."""

from rgfast._core import Responses
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import FlagMatrix
from rgfast.guessing.approaches.base import Approach


class EffortModerated(Approach):
    """Treat flagged responses as missing at random."""

    name = "effort-moderated"
    requires_flags = True

    def recode_responses(self, data: Dataset, flags: FlagMatrix) -> Responses:
        return data.packed_responses.drop_flagged(flags.packed_flags)
