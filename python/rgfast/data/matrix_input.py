"""Validation of a response matrix and its metadata arguments, and their conversion to a `Dataset`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rgfast import _core
from rgfast.base.numeric import Floats, fill_nan
from rgfast.base.validation import suggest_name
from rgfast.data.dataset import Dataset
from rgfast.data.metadata import ResponseMetadata
from rgfast.data.metadata_arguments import resolve_chance_levels, resolve_max_scores, validate_weights
from rgfast.data.score_validation import (
    compute_max_scores,
    validate_score_limits,
    validate_score_plausibility,
)
from rgfast.data.times import normalize_times
from rgfast.errors import InputError
from rgfast.tables.columns import to_text
from rgfast.tables.index import RowIndex, get_row_index, validate_row_alignment
from rgfast.tables.labels import Labels
from rgfast.tables.matrix import (
    RECODE_REMEDY,
    format_cell_value,
    match_column_order,
    pack_matrix,
    to_matrix,
    to_polars,
    validate_item_names,
)
from rgfast.tables.person_values import resolve_person_values


def build_dataset(
    responses: Any,
    times: Any = None,
    *,
    persons: str | Sequence[object] | None = None,
    items: Sequence[str] | None = None,
    groups: str | Sequence[object] | None = None,
    weights: str | Sequence[float] | None = None,
    chance: Any = None,
    max_score: Any = None,
    time_unit: str | None = None,
) -> Dataset:
    """Validates and packs the arguments of `ResponseData`."""
    row_index = get_row_index(responses)
    responses, ids = _extract_person_column(responses, persons, "persons", row_index)
    responses, group_labels = _extract_person_column(responses, groups, "groups", row_index, ids)
    responses, person_weights = _extract_person_column(responses, weights, "weights", row_index, ids)
    if isinstance(persons, str) and persons in getattr(times, "columns", ()):
        times, time_ids = _extract_person_column(times, persons, "persons", RowIndex())
        validate_row_alignment(RowIndex(ids), RowIndex(time_ids), "times")
    elif times is not None:
        validate_row_alignment(row_index, get_row_index(times), "times")
    ids = row_index.labels if ids is None else ids
    matrix = to_matrix(responses, "responses", has_scores=True)
    names = matrix.column_names if items is None else validate_item_names(items, matrix.values.shape[1])
    packed_responses = pack_matrix(matrix._replace(column_names=names), "responses", _core.MAX_SCORE)
    _validate_length(ids, packed_responses.shape[0], "person labels")
    data = Dataset(packed_responses, Labels(packed_responses.shape, ids, names, row_index.order))
    if times is not None:
        seconds, notes = normalize_times(_gather_observed_times(data, times), time_unit)
        data = Dataset(packed_responses, data.labels, ResponseMetadata(seconds, notes=notes))
    return _apply_metadata(data, max_score, group_labels, person_weights, chance, check_plausibility=True)


def override_metadata(data: Dataset, groups: Any, weights: Any, chance: Any, max_score: Any) -> Dataset:
    """Returns `data` with each argument that is not None replacing the stored value."""
    if all(argument is None for argument in (groups, weights, chance, max_score)):
        return data
    group_labels = resolve_person_values(groups, "groups", data.labels.row_index)
    person_weights = resolve_person_values(weights, "weights", data.labels.row_index)
    return _apply_metadata(data, max_score, group_labels, person_weights, chance, check_plausibility=False)


def _apply_metadata(
    data: Dataset,
    max_score: Any,
    groups: pl.Series | None,
    weights: pl.Series | None,
    chance: Any,
    *,
    check_plausibility: bool,
) -> Dataset:
    """Returns `data` with each non-None argument overriding the stored value.

    If `check_plausibility` is true, it also raises on suspected missing codes and non-item columns.
    """
    context, items = data.context, data.labels.items
    # Packed scores cannot exceed `MAX_SCORE`, and a declared limit disables the plausibility check.
    if not (type(max_score) is int and max_score == _core.MAX_SCORE):
        limits, full_credit_scores = resolve_max_scores(max_score, items)
        format_cell = partial(format_cell_value, data.labels.item_names, "responses")
        validate_score_limits(data.packed_responses, limits, format_cell, lambda _: RECODE_REMEDY)
        if check_plausibility:
            validate_score_plausibility(
                data.packed_responses, items, limits, format_cell, lambda _: RECODE_REMEDY
            )
        context = replace(context, max_scores=_merge_overrides(full_credit_scores, context.max_scores))
    _validate_length(groups, data.shape[0], "group labels")
    _validate_length(weights, data.shape[0], "weights")
    if groups is not None:
        context = replace(context, groups=to_text(groups).alias("group"))
    if weights is not None:
        context = replace(
            context, weights=validate_weights(weights, lambda row_index: f"Row {row_index + 1}")
        )
    if chance is not None:
        chance_levels = resolve_chance_levels(
            chance, items, compute_max_scores(data.packed_responses, context.max_scores)
        )
        context = replace(context, chance=_merge_overrides(chance_levels, context.chance))
    return Dataset(data.packed_responses, data.labels, context)


def _validate_length(values: pl.Series | None, row_count: int, description: str) -> None:
    if values is not None and values.len() != row_count:
        raise InputError(f"There are {values.len()} {description} for {row_count} rows.")


def _gather_observed_times(data: Dataset, times: Any) -> Floats:
    values, names, *_ = to_matrix(times, "times")
    column_order = match_column_order(names, values.shape, data.labels.item_names, data.shape, "times")
    cells = data.packed_responses.to_cells()
    person_indices, item_indices = cells.person_indices, cells.item_indices
    observed_times: Floats = values[
        person_indices, item_indices if column_order is None else np.take(column_order, item_indices)
    ].astype(np.float64)
    if (invalid_mask := (observed_times < 0) | np.isinf(observed_times)).any():
        response_index = invalid_mask.argmax()
        raise InputError(
            f"Row {person_indices[response_index] + 1} "
            f"of item '{data.labels.items[item_indices[response_index]]}' "
            f"has the time {observed_times[response_index]:g}, "
            "but times must be finite and non-negative. Use NaN or null for a missing time."
        )
    return observed_times


def _merge_overrides(overrides: Floats, defaults: Floats | None) -> Floats:
    return overrides if defaults is None else fill_nan(overrides, defaults)


def _extract_person_column(
    table: Any, source: Any, argument_name: str, row_index: RowIndex, ids: pl.Series | None = None
) -> tuple[Any, pl.Series | None]:
    """Returns `table` and the per-person values. If `source` names a column, that column is dropped."""
    if not isinstance(source, str):
        return table, resolve_person_values(source, argument_name, row_index, ids)
    frame = to_polars(table)
    if source not in frame.columns:
        raise InputError(f"The responses have no column '{source}'. {suggest_name(source, frame.columns)}")
    return frame.drop(source), frame[source]
