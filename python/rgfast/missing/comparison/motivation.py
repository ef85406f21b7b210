"""Motivation filtering: comparison of total scores without the persons who report low effort."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from rgfast.base.numeric import Floats
from rgfast.base.validation import suggest_name, validate_range
from rgfast.errors import IdentificationError, InputError
from rgfast.missing.comparison.groups import MIN_GROUP_SIZE, GroupPair
from rgfast.missing.comparison.means import build_table, compute_group_means, compute_mean_difference
from rgfast.tables.column_selection import find_column_by_name


def resolve_effort_options(
    effort: str | None, cutoffs: float | Iterable[float] | None, scales: list[str]
) -> tuple[str | None, list[float]]:
    if effort is not None and effort not in scales:
        raise InputError(
            f"effort is '{effort}', which is not one of the scales. {suggest_name(effort, scales)}"
        )
    effort = effort or find_column_by_name(scales, ["effort"])
    cutoff_values = [] if cutoffs is None else cutoffs if isinstance(cutoffs, Iterable) else [cutoffs]
    validated_cutoffs = [validate_range("min_effort", cutoff, -1e9, 1e9) for cutoff in cutoff_values]
    if validated_cutoffs and effort is None:
        raise InputError("min_effort requires a scale named 'effort', or a scale name passed as effort.")
    return effort, validated_cutoffs


def compare_filtered_totals(
    effort_responses: Floats, cutoffs: list[float], totals: Floats, groups: GroupPair
) -> tuple[pl.DataFrame, list[str]]:
    """Return a table with one row per cutoff, and notes.

    Effort is prorated from the observed `effort_responses`, so every imputation retains the same persons.
    """
    item_count, response_counts = effort_responses.shape[1], (~np.isnan(effort_responses)).sum(axis=1)
    effort = np.where(
        response_counts,
        np.nansum(effort_responses, axis=1) * item_count / np.maximum(response_counts, 1),
        np.inf,
    )
    rows, notes = [], []
    if nonrespondent_count := (response_counts == 0).sum():
        notes.append(
            f"Persons with no effort response, retained by the motivation filter: {nonrespondent_count:,}."
        )
    for cutoff in cutoffs:
        retained_mask = effort >= cutoff
        retained_groups = GroupPair(groups.labels, groups.focal_mask[retained_mask])
        if (
            min(mask.sum() for mask in retained_groups.masks) < MIN_GROUP_SIZE
            or not retained_mask[response_counts > 0].any()
        ):
            raise IdentificationError(
                f"min_effort={cutoff:g} retains too few persons: each group needs at least {MIN_GROUP_SIZE}, "
                f"and one person must have an effort score. Lower the cutoff, which is a sum of {item_count} "
                "responses."
            )
        means = [row["mean"] for row in compute_group_means(totals[:, retained_mask], retained_groups)]
        removed_counts = [int((mask & ~retained_mask).sum()) for mask in groups.masks]
        rows.append(
            {"min_effort": cutoff, "removed_reference": removed_counts[0], "removed_focal": removed_counts[1]}
            | {"mean_reference": means[0], "mean_focal": means[1]}
            | compute_mean_difference(totals[:, retained_mask], retained_groups)
        )
    return build_table(rows), notes
