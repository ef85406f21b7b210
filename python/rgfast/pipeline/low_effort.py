"""The status of low-effort examinees, and the withholding of their imprecise scores."""

from typing import NamedTuple

import numpy as np
import polars as pl

from rgfast.data.flag_matrix import FlagMatrix
from rgfast.irt.scores import format_trait_column
from rgfast.models.calibrated_model import CalibratedModel

LOW_EFFORT_STATUS = "low-effort"
DEFAULT_MIN_EFFORT = 0.7
# The largest standard error of a reported low-effort score, in population SDs.
MAX_RELATIVE_SE = 0.8


class LowEffortSummary(NamedTuple):
    """The number of examinees with effort below `min_effort`, and of those with a null score."""

    min_effort: float
    person_count: int = 0
    withheld_count: int = 0

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.person_count:
            return ()
        return (
            f"Examinees with the status {LOW_EFFORT_STATUS} (response-time effort below "
            f"{self.min_effort:g}): {self.person_count:,}. The score is withheld for {self.withheld_count:,} "
            f"of them, because it is undefined or its SE exceeds {MAX_RELATIVE_SE} population SD.",
        )


def mark_low_effort(
    scores: pl.DataFrame, flags: FlagMatrix | None, model: CalibratedModel, min_effort: float
) -> tuple[pl.DataFrame, LowEffortSummary]:
    """Set the status where `rte` is below `min_effort`, and there set each imprecise `theta` to null."""
    if flags is None or flags.omissions:
        return scores, LowEffortSummary(min_effort)
    is_low_effort = (pl.col("rte") < min_effort).fill_null(False)
    population_sds, theta_columns = np.sqrt(np.diag(model.pooled_population.cov)), []
    for index in range(len(model.traits)):
        theta, se = (pl.col(format_trait_column(prefix, model.traits, index)) for prefix in ("theta", "se"))
        is_precise = se <= MAX_RELATIVE_SE * population_sds[index]
        theta_columns.append(pl.when(~is_low_effort | is_precise).then(theta))
    scores = scores.with_columns(
        *theta_columns, status=pl.when(is_low_effort).then(pl.lit(LOW_EFFORT_STATUS)).otherwise("status")
    )
    is_withheld = pl.any_horizontal(column.is_null() for column in theta_columns)
    counts = scores.select(low=is_low_effort.sum(), withheld=(is_low_effort & is_withheld).sum()).row(0)
    return scores, LowEffortSummary(min_effort, *counts)
