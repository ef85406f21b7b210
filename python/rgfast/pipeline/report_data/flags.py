"""The report data of flags: the distribution of effort, and the checks of the flags."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.base.numeric import Floats
from rgfast.data import Flags
from rgfast.guessing.approaches.filtered import MIN_RESPONSE_TIME_EFFORT
from rgfast.guessing.checks import NEAR_THRESHOLD_FACTOR, Checks

_EFFORT_BIN_COUNT = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class EffortDistribution:
    """The histogram of response-time effort or, for omission flags, of the proportion answered."""

    is_omissions: bool
    edges: Floats
    counts: NDArray[np.intp]
    min_effort: float
    """The conventional cutoff for motivation filtering."""
    low_effort_count: int
    """The number of examinees below `min_effort`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class FlagReportData:
    heading: str
    notes: tuple[str, ...]
    items: pl.DataFrame
    item_flag_rates: Floats
    effort: EffortDistribution


@dataclass(frozen=True, eq=False, kw_only=True)
class ThresholdSearch:
    method: str
    """The name of the selected thresholds."""
    candidates: pl.DataFrame


@dataclass(frozen=True, eq=False, kw_only=True)
class FlagValidation:
    checks: Checks
    statistics: pl.DataFrame
    is_valid: bool | None
    """Whether the checks accept the flags. None if there are too few to check, or they mark omissions."""
    near_threshold_factor: float
    """`checks.accuracy_above` covers response times up to this multiple of the threshold."""
    search: ThresholdSearch | None
    effort: EffortDistribution


def compute_flag_report_data(flags: Flags) -> FlagReportData:
    items = flags.items
    return FlagReportData(
        heading=repr(flags).splitlines()[0],
        notes=flags.notes,
        items=items,
        item_flag_rates=1 - items["rtf"].to_numpy(),
        effort=_compute_effort_distribution(flags),
    )


def compute_flag_validation(flags: Flags, checks: Checks) -> FlagValidation:
    thresholds, search = flags.thresholds, None
    if thresholds is not None and thresholds.search is not None:
        search = ThresholdSearch(method=thresholds.method, candidates=thresholds.search)
    return FlagValidation(
        checks=checks,
        statistics=checks.table,
        is_valid={"sound": True, "too-few": False, "too-many": False, "mixed": False}.get(checks.status),
        near_threshold_factor=NEAR_THRESHOLD_FACTOR,
        search=search,
        effort=_compute_effort_distribution(flags),
    )


def compute_result_ranges(sensitivity: pl.DataFrame) -> pl.DataFrame:
    """Tabulate the lowest and highest effort-moderated mean and gaps in a sensitivity table."""
    keys = ["trait"] if "trait" in sensitivity.columns else []
    return (
        sensitivity.filter(approach="effort-moderated")
        .drop("percentage", "approach", "reliability")
        .unpivot(index=keys, variable_name="result")
        .group_by(*keys, "result", maintain_order=True)
        .agg(lowest=pl.min("value"), highest=pl.max("value"))
    )


def _compute_effort_distribution(flags: Flags) -> EffortDistribution:
    efforts, min_effort = flags.persons["rte"].drop_nulls().to_numpy(), float(MIN_RESPONSE_TIME_EFFORT)
    edges = np.linspace(0, 1, _EFFORT_BIN_COUNT + 1)
    edges[:-1] -= 1e-9  # An effort on an edge, such as 0.9, belongs to the upper bin despite rounding.
    return EffortDistribution(
        is_omissions=flags.omissions,
        edges=edges,
        counts=np.histogram(efforts, edges)[0],
        min_effort=min_effort,
        low_effort_count=int((efforts < min_effort).sum()),
    )
