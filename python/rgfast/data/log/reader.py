"""The public `read`, which converts a file or a data frame to `ResponseData`."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from rgfast import _core
from rgfast.base.forks import require_polars_threads
from rgfast.base.numeric import Floats, fill_nan
from rgfast.base.read_options import ReadOptions
from rgfast.base.validation import format_names, suggest_name, validate_choice
from rgfast.data.dataset import Dataset
from rgfast.data.log.items import (
    CHANCE_ALIASES,
    MAX_SCORE_ALIASES,
    find_column_by_alias,
    load_item_table,
    read_key,
)
from rgfast.data.log.long import find_categorical_columns, parse_long_table
from rgfast.data.log.nonresponses import pack_unanswered_rows
from rgfast.data.log.rows import Indices, LogRows
from rgfast.data.log.scores import (
    KEY_REMEDY,
    format_missing_remedy,
    normalize_response,
    score_rows,
)
from rgfast.data.log.wide import parse_wide_table
from rgfast.data.metadata import ResponseMetadata
from rgfast.data.metadata_arguments import resolve_chance_levels, resolve_max_scores, validate_weights
from rgfast.data.responses import ResponseData, wrap_dataset
from rgfast.data.score_validation import (
    compute_max_scores,
    validate_score_limits,
    validate_score_plausibility,
)
from rgfast.data.times import resolve_time_unit, screen_times, to_seconds
from rgfast.errors import InputError, ResourceLimitError
from rgfast.tables import columns
from rgfast.tables.columns import ensure_not_duration, find_column, format_option, to_text
from rgfast.tables.files import load_table
from rgfast.tables.index import get_row_index
from rgfast.tables.labels import Labels
from rgfast.tables.matrix import MAX_ITEMS


def read(source: Any, **options: Any) -> ResponseData:
    """Reads responses and response times from a file or a data frame, in long or wide format.

    Columns are detected by name, so a typical file needs no options. The result's `notes` list the
    detected columns and every automatic conversion.

    Parameters
    ----------
    source
        The path of a delimited text, spreadsheet, Parquet, SPSS, Stata or SAS file; a Polars or pandas
        data frame; or a mapping of columns.
    **options
        Any of the following. An option that takes a list also accepts one value or a comma-separated string.

        - `person`, `group`, `weight`: the columns of person ids, group labels and sampling weights.
        - `item`, `response`, `position`: in a long file, the columns of item names, responses and
          item positions.
        - `time`: the column of response times; in a wide file, a pattern such as `"RT*"`.
        - `times`: a second wide file or data frame that contains the response times.
        - `items`: the items to use, by name or by a pattern such as `"M*"`.
        - `ignore`: columns or items to exclude, by name or pattern.
        - `key`: a table with the columns `item` and `key`, or a mapping, to score raw options.
        - `options`: with `key`, the list of valid response options.
        - `item_table`: a table with the column `item`, and `chance` or `max_score` or both.
        - `max_score`: the maximum score of any item, or a table with the columns `item` and `max_score`.
        - `missing`, `missing_times`: codes for a missing response, and for a missing response time.
        - `omitted`: codes for an item that was presented but not answered; `"blank"` is an empty cell.
        - `not_reached`: codes for an item that was not reached. By default these are the trailing omissions.
        - `time_unit`: `"s"` or `"ms"`. By default it is inferred from the column name, or else the
          median time.
        - `duplicates`: which row to keep for a duplicated person and item, `"first"` or `"last"`.
        - `sheet`: the sheet of a spreadsheet.

    Returns
    -------
    ResponseData
        The scored responses, with any response times (in seconds), groups, weights and omissions.

    Raises
    ------
    InputError
        If the file is unreadable, an option is invalid, a column or the time unit is ambiguous, or a value
        is invalid or resembles an undeclared missing code.
    ResourceLimitError
        If the file exceeds 4 GiB or has more than 100,000 items.

    Examples
    --------
    >>> log = pl.DataFrame({"id": ["a", "a", "b"], "item": ["q1", "q2", "q1"], "resp": [1, 0, 0]})
    >>> data = rg.read(log)
    >>> data.persons, data.items
    (['a', 'b'], ['q1', 'q2'])
    """
    require_polars_threads("Reading a log")
    valid_names = [field.name for field in dataclasses.fields(ReadOptions)]
    if unknown_names := [name for name in options if name not in valid_names]:
        raise InputError(
            f"read has no option '{unknown_names[0]}'. {suggest_name(unknown_names[0], valid_names)}"
        )
    read_options = ReadOptions(**options)
    table = load_table(source, read_options.sheet, find_categorical_columns)
    key = None if read_options.key is None else read_key(read_options.key)
    if (
        item_column := find_column(table.columns, "item", columns.ITEM_PATTERNS, read_options.item)
    ) is not None:
        rows = parse_long_table(table, item_column, read_options)
    elif read_options.response or find_column(
        table.columns, "response", columns.compile_patterns("resp|response")
    ):
        raise InputError(
            f"Cannot identify the item column among {', '.join(table.columns)}. "
            f"Specify it with {format_option('item')}."
        )
    else:
        rows = parse_wide_table(table, get_row_index(source), key, read_options)
    del table
    if not len(rows.items):
        raise InputError("The log has 0 items, but needs at least 1.")
    if len(rows.items) > MAX_ITEMS:
        raise ResourceLimitError(f"The log has {len(rows.items):,} items; the limit is {MAX_ITEMS:,}.")
    _ensure_no_case_variants("item", rows.items)
    categories, selected_options = score_rows(rows, key, read_options)
    packed_responses, row_indices = _pack_responses(rows, categories, read_options.duplicates)
    chance_table, max_score_table = _load_item_tables(read_options)
    max_scores = _validate_max_scores(rows, packed_responses, read_options.max_score, max_score_table)
    effective_max_scores = compute_max_scores(packed_responses, max_scores)

    row_times = None if rows.times is None else _parse_response_times(rows, rows.times, read_options)
    times, time_unit = (
        (None, "s")
        if row_times is None
        else _normalize_response_times(rows, row_times[row_indices], row_indices, read_options)
    )
    positions = (
        None if rows.positions is None else _parse_numbers(rows.positions, "position", rows.format_row)
    )
    omitted, nonresponses = pack_unanswered_rows(
        rows, categories, row_times, positions, time_unit, read_options
    )
    context = ResponseMetadata(
        times=times,
        positions=None if positions is None else positions[row_indices],
        options=None if selected_options is None else selected_options.gather(row_indices),
        groups=_parse_groups(rows),
        weights=_parse_weights(rows),
        chance=None
        if chance_table is None
        else resolve_chance_levels(chance_table, rows.items, effective_max_scores),
        notes=tuple(rows.notes),
        max_scores=max_scores,
        omitted=omitted,
        nonresponses=nonresponses,
    )
    dataset = Dataset(
        packed_responses, Labels(packed_responses.shape, rows.persons, rows.items, rows.index_order), context
    )
    return wrap_dataset(dataset)


def _pack_responses(
    rows: LogRows, categories: Any, duplicates: str | None
) -> tuple[_core.Responses, Indices]:
    """Returns the packed responses, and the index in `rows` of each observed response."""
    keep_last = (
        duplicates is not None and validate_choice("duplicates", duplicates, ("first", "last")) == "last"
    )
    person_indices, item_indices, scores = (
        np.ascontiguousarray(array[::-1] if keep_last else array)
        for array in (rows.person_indices, rows.item_indices, categories)
    )
    packed_log = _core.Responses.from_log(
        person_indices, item_indices, scores, (rows.persons.len(), len(rows.items))
    )
    row_indices, duplicate_rows = packed_log.source_rows, packed_log.duplicate_rows
    if not row_indices.size:
        raise InputError("Every response in the log is missing.")
    if duplicate_rows.size:
        if duplicates is None:
            raise InputError(
                f"{rows.format_row(duplicate_rows[0])} has more than one response "
                f"({duplicate_rows.size:,} duplicates in total). Select the row to keep with "
                f"{format_option('duplicates', 'first')} or {format_option('duplicates', 'last')}."
            )
        rows.notes.append(
            f"{duplicate_rows.size:,} duplicate responses are dropped; the {duplicates} is kept."
        )
    return packed_log.responses, (np.uint32(len(scores) - 1) - row_indices if keep_last else row_indices)


def _load_item_tables(read_options: ReadOptions) -> tuple[pl.DataFrame | None, pl.DataFrame | None]:
    """Returns `item_table` as the source of chance levels and of maximum scores, each None if absent."""
    if read_options.item_table is None:
        return None, None
    table = load_item_table(read_options.item_table, CHANCE_ALIASES[0])
    chance_table, max_score_table = (
        table if find_column_by_alias(table, aliases) else None
        for aliases in (CHANCE_ALIASES, MAX_SCORE_ALIASES)
    )
    if chance_table is None and max_score_table is None:
        raise InputError(
            f"The item table requires a column chance or max_score, but has {format_names(table.columns)}."
        )
    return chance_table, max_score_table


def _validate_max_scores(
    rows: LogRows, packed_responses: _core.Responses, max_score: Any, table: pl.DataFrame | None
) -> Floats:
    """Returns the declared full-credit scores, after validating the limits and plausibility of the scores."""
    (limits, full_credit_scores), table_scores = (
        resolve_max_scores(max_score, rows.items),
        resolve_max_scores(table, rows.items).full_credit_scores,
    )
    full_credit_scores = fill_nan(full_credit_scores, table_scores)
    limits = fill_nan(full_credit_scores, limits)

    def format_cell(person_index: int, item_index: int, score: int) -> str:
        return f"{rows.format_cell(person_index, item_index)} has the response {score}"

    def format_remedy(score: int) -> str:
        return f"{format_missing_remedy(score)} {KEY_REMEDY}."

    validate_score_limits(packed_responses, limits, format_cell, format_remedy)
    validate_score_plausibility(
        packed_responses, rows.items, limits, format_cell, format_remedy, require_zero=True
    )
    return full_credit_scores


def _parse_numbers(
    column: pl.Series, role: str, format_row: Callable[[int], str], missing_codes: Sequence[str] = ()
) -> Floats:
    ensure_not_duration(column)
    column = column.cast(pl.String) if column.dtype == pl.Categorical else column
    if not (column.dtype.is_numeric() or column.dtype in (pl.String, pl.Null)):
        raise InputError(f"The {role} column contains {column.dtype} values, but must be numeric.")
    values = column.cast(pl.Float64, strict=False)
    if values.null_count() > column.null_count():
        unparsed_values = column.filter(values.is_null()).drop_nulls().unique(maintain_order=True)
        if invalid_values := [
            value
            for value in unparsed_values
            if normalize_response(value) not in {"", *map(normalize_response, missing_codes)}
        ]:
            remedy = (
                f" If it means missing, declare it with {format_option('missing_times', invalid_values[0])}."
                * (role == "time")
            )
            row_index = (column == invalid_values[0]).arg_max() or 0
            raise InputError(
                f"{format_row(row_index)} has the {role} '{invalid_values[0]}', "
                f"which is not a number.{remedy}"
            )
    return values.to_numpy()


def _parse_response_times(rows: LogRows, column: pl.Series, read_options: ReadOptions) -> Floats:
    """Returns each row's time, with NaN for `missing_times` and for negative or textual response codes."""
    times = _parse_numbers(
        column, "time", rows.format_row, (*read_options.missing_times, *read_options.nonresponse_codes)
    )
    time_codes, response_codes = (
        pl.Series(code_strings, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
        for code_strings in (read_options.missing_times, read_options.nonresponse_codes)
    )
    missing_mask = np.isin(times, [*time_codes, *response_codes.filter(response_codes < 0)])
    return np.where(missing_mask, np.nan, times) if missing_mask.any() else times


def _normalize_response_times(
    rows: LogRows, times: Floats, row_indices: Indices, read_options: ReadOptions
) -> tuple[Floats, str]:
    """Validates `times`, which correspond to `row_indices`. Returns them in seconds, and the log's unit."""
    if (invalid_mask := (times < 0) | np.isinf(times)).any():
        value = f"{times[invalid_mask.argmax()]:g}"
        raise InputError(
            f"{rows.format_row(row_indices[invalid_mask.argmax()])} has the time {value}. "
            f"If it means missing, declare it with {format_option('missing_times', value)}."
        )
    times, screening_notes = screen_times(times)
    unit, unit_notes = resolve_time_unit(times, read_options.time_unit or rows.time_unit)
    rows.notes.extend((*screening_notes, *unit_notes))
    return to_seconds(times, unit), unit


def _parse_groups(rows: LogRows) -> pl.Series | None:
    if rows.groups is None:
        return None
    groups = to_text(rows.groups).alias("group")
    _ensure_no_case_variants("group", groups.drop_nulls().unique(maintain_order=True).to_list())
    if ungrouped_count := groups.null_count():
        rows.notes.append(
            f"Persons without a group: {ungrouped_count:,}. In a text file or a spreadsheet, NA is read as "
            "missing; if it is a group label, rename the group."
        )
    return groups


def _parse_weights(rows: LogRows) -> Floats | None:
    if rows.weights is None:
        return None

    def format_person(person_index: int) -> str:
        return f"Person {rows.persons[person_index]}"

    weights = pl.Series(_parse_numbers(rows.weights, "weight", format_person))
    return validate_weights(
        weights, format_person, f" To ignore the weights, use {format_option('ignore', rows.weights.name)}."
    )


def _ensure_no_case_variants(name_type: str, names: Sequence[str]) -> None:
    spelling_by_casefold: dict[str, str] = {}
    for name in names:
        if (first_spelling := spelling_by_casefold.setdefault(name.casefold(), name)) != name:
            raise InputError(
                f"The {name_type} names '{first_spelling}' and '{name}' differ only in letter case. "
                "Make them identical, or rename one."
            )
