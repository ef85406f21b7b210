"""Parser for long-format logs, which have one row per response."""

from collections.abc import Sequence

import polars as pl

from rgfast.base.read_options import ReadOptions
from rgfast.base.validation import format_names
from rgfast.data.log.rows import LogRows, collapse_by_person, factorize_labels, is_glob_match, select_items
from rgfast.errors import InputError
from rgfast.tables import columns
from rgfast.tables.columns import find_column, format_option, is_name_match


def find_categorical_columns(column_names: Sequence[str]) -> list[int]:
    """Returns the indices of the columns whose names imply low cardinality in a long-format log."""
    if not any(is_name_match(name, columns.ITEM_PATTERNS) for name in column_names):
        return []
    label_patterns = (
        *columns.PERSON_PATTERNS,
        *columns.ITEM_PATTERNS,
        *columns.SCORED_RESPONSE_PATTERNS,
        *columns.RAW_RESPONSE_PATTERNS,
        *columns.GROUP_PATTERNS,
    )
    return [index for index, name in enumerate(column_names) if is_name_match(name, label_patterns)]


def parse_long_table(table: pl.DataFrame, item_column: str, options: ReadOptions) -> LogRows:
    names = [
        name for name in table.columns if name != item_column and not is_glob_match(name, options.ignore)
    ]
    response_patterns = (
        columns.SCORED_RESPONSE_PATTERNS if options.key is None else columns.RAW_RESPONSE_PATTERNS
    )
    patterns_by_role = {
        "person": columns.PERSON_PATTERNS,
        "response": response_patterns,
        "time": columns.TIME_PATTERNS,
    }
    patterns_by_role |= {
        "position": columns.POSITION_PATTERNS,
        "group": columns.GROUP_PATTERNS,
        "weight": columns.WEIGHT_PATTERNS,
    }
    name_by_role = {
        role: find_column(names, role, patterns, getattr(options, role))
        for role, patterns in patterns_by_role.items()
    }
    person_column, response_column = name_by_role["person"], name_by_role["response"]
    if person_column is None or response_column is None:
        role = "person" if person_column is None else "response"
        raise InputError(
            f"Cannot identify the {role} column among {format_names(names, 12)}. "
            f"Specify it with {format_option(role)}."
        )
    if options.times is not None:
        raise InputError(
            f"{format_option('times')} applies only to wide files. "
            f"For a long file, specify the time column with {format_option('time')}."
        )

    items, item_indices = factorize_labels(table[item_column])
    if len(selected_items := select_items(items.to_list(), options)) < items.len():
        table = table.filter(items.is_in(selected_items).gather(item_indices))
        items, item_indices = factorize_labels(table[item_column])
    persons, person_indices = factorize_labels(table[person_column])
    column_by_role = {role: None if name is None else table[name] for role, name in name_by_role.items()}
    groups, weights = (
        None
        if (column := column_by_role[role]) is None
        else collapse_by_person(column, persons, person_indices)
        for role in ("group", "weight")
    )
    notes = [
        "Columns: "
        + ", ".join(
            f"{role} = {name}" for role, name in ({"item": item_column} | name_by_role).items() if name
        )
        + "."
    ]
    if name_by_role["time"] is None and (
        unused_names := [name for name in names if name not in name_by_role.values()]
    ):
        notes.append(
            f"No response-time column was detected. If it is one of {format_names(unused_names)}, "
            f"specify it with {format_option('time')}."
        )
    unit = None if name_by_role["time"] is None else columns.split_unit(name_by_role["time"])[1]
    return LogRows(
        persons,
        tuple(items),
        person_indices,
        item_indices,
        table[response_column],
        column_by_role["time"],
        unit,
        column_by_role["position"],
        groups,
        weights,
        notes,
    )
