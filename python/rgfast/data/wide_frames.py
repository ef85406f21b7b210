"""Conversion of input tables to frames with one row per person."""

import math
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
import polars as pl

from rgfast.base.forks import require_polars_threads
from rgfast.data.log.reader import read
from rgfast.data.responses import ResponseData, get_dataset
from rgfast.errors import InputError, ResourceLimitError
from rgfast.tables.columns import ITEM_PATTERNS, PERSON_PATTERNS, find_column, is_name_match
from rgfast.tables.files import read_table
from rgfast.tables.index import RowIndex, get_row_index
from rgfast.tables.matrix import extract_index_levels, is_frame, to_matrix, to_polars
from rgfast.tables.person_values import resolve_person_values

MAX_CELL_COUNT = 500_000_000


def to_wide_frame(table: Any) -> pl.DataFrame:
    """Return a frame with one row per person. The columns of an array are named i1, i2, ..."""
    return _load_frame_and_index(table)[0]


def _load_frame_and_index(table: Any) -> tuple[pl.DataFrame, RowIndex]:
    if isinstance(table, str) or hasattr(table, "__fspath__"):
        table = read_table(table)
    if isinstance(table, pl.LazyFrame | Mapping) or is_frame(table):
        frame = to_polars(table)
        if not _is_long_format(log := pl.DataFrame([*extract_index_levels(table), *frame])):
            return frame, get_row_index(table)
        table = read(log)
    if (
        isinstance(table, ResponseData | np.ndarray)
        and (cell_count := math.prod(table.shape)) > MAX_CELL_COUNT
    ):
        raise ResourceLimitError(
            f"The data have {cell_count:,} cells, including missing ones; the limit is {MAX_CELL_COUNT:,}. "
            "Select fewer items or persons, or use an item response model (fit)."
        )
    if isinstance(table, ResponseData):
        dataset = get_dataset(table)
        labels = [column for column in (dataset.labels.persons, table.context.groups) if column is not None]
        responses = pl.DataFrame(table.responses, table.items, orient="row", nan_to_null=True)
        return pl.DataFrame([*labels, *responses]), dataset.labels.row_index
    values = to_matrix(table, "data").values
    return pl.DataFrame(
        values, [f"i{index + 1}" for index in range(values.shape[1])], orient="row"
    ), RowIndex()


def _is_long_format(frame: pl.DataFrame) -> bool:
    """Return whether `frame` has one row per response."""
    if find_column(frame.columns, "item", ITEM_PATTERNS) is None:
        return False
    person_column = find_column(frame.columns, "person", PERSON_PATTERNS)
    return person_column is not None and frame[person_column].is_duplicated().any()


def load_frame_with_columns(table: Any, **arguments: Any) -> tuple[pl.DataFrame, list[str | None]]:
    """Return the wide frame, and the column name for each of `arguments`.

    An argument is None, a column name, or one value per person, which is added as a column. A pandas series
    is aligned with the table's index, or else with the column that has the name of the series' index.
    """
    frame, index = _load_frame_and_index(table)
    for name, values in arguments.items():
        if values is None or isinstance(values, str):
            continue
        if not isinstance(values, Sized) or len(values) != frame.height:
            raise InputError(
                f"{name} must name a column, or give {name} labels for all {frame.height:,} persons."
            )
        require_polars_threads("Analysing a table")
        index_labels = get_row_index(values).labels
        ids = None if index_labels is None else frame.get_column(index_labels.name, default=None)
        frame, arguments[name] = (
            frame.with_columns(**{name: resolve_person_values(values, name, index, ids)}),
            name,
        )
    return frame, list(arguments.values())


def prepend_id_columns(frame: pl.DataFrame, table: Any) -> pl.DataFrame:
    """Prepend the named index levels of `table` to `frame`.

    A level whose name is not recognised as a person ID gets the suffix "_id", so that later analyses do not
    treat the column as an item.
    """
    ids = [
        level
        if is_name_match(level.name, PERSON_PATTERNS)
        else level.alias(level.name.removesuffix("_id") + "_id")
        for level in extract_index_levels(table)
        if level.len() == frame.height  # The index of a long-format log has one entry per response.
    ]
    return pl.DataFrame([*(column for column in ids if column.name not in frame.columns), *frame])
