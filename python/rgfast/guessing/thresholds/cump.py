"""Thresholds by the cumulative proportion correct (CUMP; Guo et al., 2016)."""

import numpy as np
import polars as pl

from rgfast.base.forks import require_polars_threads
from rgfast.guessing.thresholds.response_times import ResponseTimeSummary, ThresholdResult


def find_cump_thresholds(time_summary: ResponseTimeSummary) -> ThresholdResult:
    """Flag up to the last whole second at which cumulative accuracy does not exceed chance."""
    require_polars_threads("Finding thresholds by cump")
    observed = time_summary.data.observed
    cutoffs = (
        pl.LazyFrame(
            {
                "item": observed.item_indices,
                "time": np.floor(time_summary.times + 0.5),
                "score": observed.normalized_scores,
            }
        )
        .drop_nans("time")
        .group_by("item", "time")
        .agg(pl.len(), pl.sum("score"))
        .sort("item", "time")
        .with_columns(pl.col("len", "score").cum_sum().over("item"))
        .filter(
            pl.col("score")
            <= pl.col("len") * pl.lit(pl.Series(time_summary.chance_scores)).gather(pl.col("item"))
        )
        .unique("item", keep="last", maintain_order=True)
        .collect()
    )
    item_indices = cutoffs["item"].to_numpy()
    # If an item's overall accuracy is near chance, the rule would flag most of its responses.
    difficult_mask = cutoffs["len"].to_numpy() > time_summary.counts[item_indices] / 2
    seconds, reasons = (
        np.full(time_summary.item_count, np.nan),
        np.full(time_summary.item_count, "always-above-chance"),
    )
    seconds[item_indices] = np.where(difficult_mask, np.nan, cutoffs["time"].to_numpy() + 0.5)
    reasons[item_indices[difficult_mask]] = "as-hard-as-chance"
    return ThresholdResult(seconds, reasons)
