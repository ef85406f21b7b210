"""Alignment of per-person arguments (groups, weights and ids) with the rows of the responses."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from rgfast.base.forks import require_polars_threads
from rgfast.base.validation import format_names
from rgfast.errors import InputError
from rgfast.tables.columns import to_labels
from rgfast.tables.index import RowIndex, get_row_index, validate_row_order
from rgfast.tables.matrix import is_frame, to_series


def resolve_person_values(
    source: Any, argument_name: str, row_index: RowIndex, ids: pl.Series | None = None
) -> pl.Series | None:
    """Returns `source` in row order. A pandas series is aligned with `row_index`, or else with `ids`."""
    if source is None or isinstance(source, pl.Series):
        return source
    if isinstance(source, str):
        raise InputError(
            f"A ResponseData has no column '{source}'. Pass one value per person as {argument_name}=, "
            "or specify the column when the data are constructed or read."
        )
    if not isinstance(source, Iterable) or isinstance(source, Mapping) or is_frame(source):
        raise InputError(
            f"{argument_name}= is a {type(source).__name__}, "
            "but must be a column name or one value per person."
        )
    values, source_index = to_series(argument_name, source), get_row_index(source)
    validate_row_order(row_index, source_index, argument_name)
    candidate_labels = [labels for labels in (row_index.labels, ids) if labels is not None]
    if source_index.labels is None or not candidate_labels or candidate_labels[0].equals(source_index.labels):
        return values
    require_polars_threads(f"Matching the {argument_name} by their index")
    return _align_by_labels(
        values, to_labels(source_index.labels), list(map(to_labels, candidate_labels)), argument_name
    )


def _align_by_labels(
    values: pl.Series, source_labels: pl.Series, candidate_labels: list[pl.Series], argument_name: str
) -> pl.Series:
    for labels in candidate_labels:
        if labels.equals(source_labels):
            return values
        if source_labels.is_unique().all() and labels.sort().equals(source_labels.sort()):
            return values.gather(source_labels.arg_sort().gather(labels.arg_sort().arg_sort()))
    if unmatched_labels := sorted(map(str, set(candidate_labels[0]) ^ set(source_labels))):
        problem = (
            "are for different persons than the responses: "
            f"only one of them has {format_names(unmatched_labels)}"
        )
    else:
        problem = "cannot be matched to the responses, because ids are duplicated"
    raise InputError(
        f"The {argument_name} {problem}. "
        "Index both by the same ids, or pass a list to match them by position."
    )
