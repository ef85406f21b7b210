"""Parser for wide-format logs: one row per person, with response times in the same or a second table."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from itertools import takewhile
from typing import Any

import numpy as np
import polars as pl

from rgfast.base.read_options import ReadOptions
from rgfast.base.validation import format_names
from rgfast.data.log.pairing import (
    ScoreColumnPredicate,
    extract_item_name,
    extract_time_stems,
    find_items,
    match_time_columns,
)
from rgfast.data.log.rows import LogRows, collapse_by_person, factorize_labels, is_glob_match, select_items
from rgfast.data.log.scores import BINARY_SCORES, includes_blank, normalize_response
from rgfast.data.times import normalize_times
from rgfast.errors import InputError
from rgfast.tables import columns
from rgfast.tables.columns import find_column, format_option, normalize_name, to_labels, to_text
from rgfast.tables.files import load_table
from rgfast.tables.index import RowIndex, get_row_index, validate_row_alignment

# A column with more distinct values is not a score column, so time columns are rejected without parsing.
_MAX_DISTINCT_SCORE_COUNT = 50


def parse_wide_table(
    table: pl.DataFrame, row_index: RowIndex, keyed_items: Collection[str] | None, options: ReadOptions
) -> LogRows:
    """Converts a wide table to rows. `keyed_items` contains the case-folded names of items with a key."""
    names = [name for name in table.columns if not is_glob_match(name, options.ignore)]
    patterns_by_role = {
        "person": columns.PERSON_PATTERNS,
        "group": columns.GROUP_PATTERNS,
        "weight": columns.WEIGHT_PATTERNS,
    }
    name_by_role = {
        role: find_column(names, role, patterns, getattr(options, role))
        for role, patterns in patterns_by_role.items()
    }
    name_by_role["person"] = name_by_role["person"] or _infer_id_column(table, names)
    names = [name for name in names if name not in name_by_role.values()]
    is_score_column = cache(lambda name: _is_score_column(table[name], options))
    time_table = (
        table
        if options.times is None
        else _load_aligned_times(options.times, table, row_index, name_by_role["person"])
    )
    items, time_column_by_item = _find_item_and_time_columns(
        names, time_table.columns, keyed_items, is_score_column, options
    )

    notes = [
        f"Columns: {', '.join(f'{role} = {name}' for role, name in name_by_role.items() if name)}."
    ] * any(name_by_role.values())
    if name_by_role["person"] is None:
        notes.append(
            f"Persons are numbered by row. To use an id column, specify it with {format_option('person')}."
        )
    used_names = {*items, *time_column_by_item.values()}
    if unused_names := [name for name in names if name not in used_names]:
        notes.append(
            f"Not read as items: {format_names(unused_names, 12)}. "
            f"To select the items, use {format_option('items')}."
        )
    persons, person_indices = factorize_labels(
        table[name_by_role["person"]]
        if name_by_role["person"]
        else pl.int_range(1, table.height + 1, eager=True)
    )
    # With partial credit, a totals row of a small sample would otherwise be accepted as a person's scores.
    if re.fullmatch(r"(grand)?totals?|sum|mean|average", normalize_name(persons[-1])):
        raise InputError(f"The last row has the id '{persons[-1]}', which denotes a summary. Delete the row.")
    groups, weights = (
        collapse_by_person(table[name], persons, person_indices) if (name := name_by_role[role]) else None
        for role in ("group", "weight")
    )
    row_indices = [
        _find_used_rows(
            table[name],
            time_table[time_column_by_item[name]] if name in time_column_by_item else None,
            options,
        )
        for name in items
    ]
    null_column = pl.repeat(None, table.height, dtype=pl.String, eager=True)
    item_names = tuple(map(extract_item_name, items))
    return LogRows(
        persons=persons,
        items=item_names if len(set(item_names)) == len(items) else tuple(items),
        person_indices=person_indices[pl.concat(row_indices).to_numpy()],
        item_indices=np.repeat(
            np.arange(len(items), dtype=np.uint32), [indices.len() for indices in row_indices]
        ),
        responses=_stack_columns([table[name] for name in items], row_indices),
        times=_stack_columns(
            [
                time_table[time_column_by_item[name]] if name in time_column_by_item else null_column
                for name in items
            ],
            row_indices,
        )
        if time_column_by_item
        else None,
        time_unit=options.time_unit
        or _infer_time_unit([time_table[name] for name in time_column_by_item.values()]),
        positions=None,
        groups=groups,
        weights=weights,
        notes=notes,
        is_presentation_implied=False,
        index_order=row_index.order,
    )


def _infer_time_unit(time_columns: Sequence[pl.Series]) -> str | None:
    """Returns the unit in the column names. Columns without one must have a median consistent with it."""
    unit_by_name = {column.name: columns.split_unit(column.name)[1] for column in time_columns}
    name_by_unit = {unit: name for name, unit in unit_by_name.items() if unit}
    if not name_by_unit:
        return None
    unit, example_name = name_by_unit.popitem()
    conflicting_names = list(name_by_unit.values())
    if unitless_columns := [column for column in time_columns if unit_by_name[column.name] is None]:
        values = pl.concat(
            [to_text(column).cast(pl.Float64, strict=False) for column in unitless_columns]
        ).to_numpy()
        if not np.array_equal(
            normalize_times(values, None)[0], normalize_times(values, unit)[0], equal_nan=True
        ):
            conflicting_names += [column.name for column in unitless_columns]
    if conflicting_names:
        raise InputError(
            f"The name of column '{example_name}' specifies the unit {unit}, but the times in "
            f"{format_names(conflicting_names, 3)} appear to be in another unit. Convert them to one unit, "
            f"or specify their common unit with {format_option('time_unit')}."
        )
    return unit


def _find_used_rows(responses: pl.Series, times: pl.Series | None, options: ReadOptions) -> pl.Series:
    """Returns the indices of the rows with a response or a possible nonresponse."""
    used_mask = responses.is_not_null() | includes_blank((*options.omitted, *options.not_reached))
    if times is not None and responses.has_nulls() and (times.dtype.is_numeric() or times.dtype == pl.String):
        used_mask |= times.cast(pl.Float64, strict=False).fill_nan(0).fill_null(0) > 0
    return used_mask.arg_true()


def _find_item_and_time_columns(
    names: list[str],
    time_table_names: list[str],
    keyed_items: Collection[str] | None,
    is_score_column: ScoreColumnPredicate,
    options: ReadOptions,
) -> tuple[list[str], dict[str, str]]:
    """Returns the item columns, and a mapping from each to its time column in `time_table_names`."""
    if options.time is not None:
        time_stems = {
            name: extract_time_stems(name, lambda _: False)
            for name in time_table_names
            if is_glob_match(name, [options.time])
        }
    elif options.times is not None:
        time_stems = {
            name: [normalize_name(name), *extract_time_stems(name, lambda _: False)]
            for name in time_table_names
        }
    else:
        time_stems = {name: stems for name in names if (stems := extract_time_stems(name, is_score_column))}
    is_single_table = options.times is None
    # A score column such as "short1" or "times_tables" is a time column only if it is paired with an item.
    time_column_by_item = match_time_columns(
        time_stems,
        [
            name
            for name in names
            if not (is_single_table and name in time_stems and not is_score_column(name))
        ],
        is_score_column,
    )
    unpaired_names = [
        name
        for name in time_stems
        if name not in time_column_by_item.values()
        and (not is_single_table or options.time or not is_score_column(name))
    ]
    time_names = {*time_column_by_item.values(), *unpaired_names} if is_single_table else set()
    names = [name for name in names if name not in time_names]
    if options.items is not None:
        items = select_items(names, options)
    else:
        confirmed_items = (
            set(time_column_by_item)
            if keyed_items is None
            else {name for name in names if extract_item_name(name).casefold() in keyed_items}
        )
        items = find_items(names, confirmed_items, is_score_column, keyed_items is not None)
    if not items:
        raise InputError(
            f"None of the columns {format_names(names, 12)} is an item. "
            f"List the items with {format_option('items')}."
        )
    if not time_column_by_item and options.time is not None and len(time_stems) == len(items):
        time_column_by_item = dict(zip(items, time_stems, strict=True))
    if not time_column_by_item and (
        not is_single_table or options.time is not None or len(unpaired_names) >= max(2, len(items) / 2)
    ):
        raise InputError(
            f"Cannot match the time columns ({format_names(time_stems, 3) or 'none found'}) "
            f"to the items ({format_names(items, 3)}). "
            f"Use corresponding names, or set {format_option('time')} to a pattern such as 'RT*' "
            "that matches one column per item, in order."
        )
    return items, {name: time_column_by_item[name] for name in items if name in time_column_by_item}


def _infer_id_column(table: pl.DataFrame, names: Sequence[str]) -> str | None:
    """Returns the first column with an id-like name and a unique value in every row."""
    candidates = (
        table[name]
        for name in names
        if re.fullmatch(r"\w*(id|num|number|name|code)|unnamed", normalize_name(name))
    )
    return next(
        (column.name for column in candidates if column.drop_nulls().n_unique() == table.height), None
    )


def _stack_columns(source_columns: Sequence[pl.Series], row_indices: Sequence[pl.Series]) -> pl.Series:
    dtype = (
        pl.Float64
        if all(column.dtype.is_numeric() or not column.count() for column in source_columns)
        else pl.String
    )
    selections = (column.gather(indices) for column, indices in zip(source_columns, row_indices, strict=True))
    return pl.concat(
        [(column if column.dtype.is_numeric() else to_text(column)).cast(dtype) for column in selections]
    )


def _is_score_column(column: pl.Series, options: ReadOptions) -> bool:
    """Whether `column` contains scores, allowing for up to two undeclared codes."""
    if (unique_values := column.drop_nulls().head(1000).unique()).len() > _MAX_DISTINCT_SCORE_COUNT + len(
        options.nonresponse_codes
    ):
        return False
    values = set(map(normalize_response, unique_values))
    non_score_values = values - BINARY_SCORES.keys() - set(map(normalize_response, options.nonresponse_codes))
    if "0" in values or options.max_score is not None:
        # Partial-credit scores are consecutive from 1. Values above 9 are more likely counts or times.
        non_score_values -= set(takewhile(values.__contains__, "23456789"))
    return bool(values & BINARY_SCORES.keys()) and len(non_score_values) <= 2


def _load_aligned_times(
    source: Any, table: pl.DataFrame, row_index: RowIndex, person_column: str | None
) -> pl.DataFrame:
    """Loads the time table in the row order of `table`: by id if both have one, or else by position."""
    times = load_table(source)
    id_column = find_column(
        times.columns,
        "person",
        columns.PERSON_PATTERNS,
        person_column if person_column in times.columns else None,
    )
    if person_column is None or id_column is None:
        if times.height != table.height:
            raise InputError(
                f"There are {table.height} rows of responses and {times.height} "
                "of times, and no ids to match."
            )
        validate_row_alignment(row_index, get_row_index(source), "times")
        return times
    time_ids, response_ids = to_labels(times[id_column]), to_labels(table[person_column])
    if time_ids.is_duplicated().any():
        raise InputError(
            f"Person {time_ids.filter(time_ids.is_duplicated())[0]} has two rows of times. Delete one."
        )
    if (missing_ids := response_ids.filter(~response_ids.is_in(time_ids.implode()))).len():
        raise InputError(
            f"The times have no row for person {format_names(missing_ids)}. Add one; its cells may be empty."
        )
    return times.drop(id_column)[
        response_ids.replace_strict(time_ids, pl.int_range(time_ids.len(), eager=True))
    ]
