"""Readers for item-level tables: answer keys, maximum scores, chance levels and thresholds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.base.forks import require_polars_threads
from rgfast.base.validation import format_names, validate_unique
from rgfast.data.log.scores import normalize_response
from rgfast.errors import InputError
from rgfast.tables.columns import ITEM_TABLE_PATTERNS, compile_patterns, find_column, to_labels
from rgfast.tables.files import load_table
from rgfast.tables.matrix import is_frame, to_matrix

KEY_ALIASES = ("key", "answer", "answerkey", "correct", "correctanswer", "correctoption", "solution")
MAX_SCORE_ALIASES = ("maxscore", "max", "maximum", "maximumscore", "maxpoints", "maxmarks", "points", "marks")
THRESHOLD_ALIASES = ("threshold", "timethreshold", "seconds")
CHANCE_ALIASES = ("chance", "chancelevel", "guessing", "guess")


def load_item_table(source: Any, value_column: str) -> pl.DataFrame:
    """Loads a table or file. A mapping from item to scalar becomes the columns item and `value_column`."""
    if hasattr(source, "to_dict") and not is_frame(source):
        source = source.to_dict()
    if isinstance(source, Mapping) and not any(
        isinstance(value, Sequence | np.ndarray) and not isinstance(value, str) for value in source.values()
    ):
        source = {"item": [str(item) for item in source], value_column: _to_strings(list(source.values()))}
    return load_table(source)


def _to_strings(values: list[Any]) -> list[Any]:
    """Converts to strings, because Polars would coerce mixed types to the first type and null the others."""
    return [None if value is None or value != value else str(value) for value in values]


def find_column_by_alias(table: pl.DataFrame, aliases: Sequence[str]) -> str | None:
    return find_column(table.columns, aliases[0], compile_patterns("|".join(aliases)))


def read_item_rows(source: Any, aliases: Sequence[str]) -> pl.DataFrame:
    """Returns the columns item (case-folded) and value, from a mapping or a table with one of `aliases`."""
    require_polars_threads("Matching values to items by name")
    table = load_item_table(source, aliases[0])
    item_column, value_column = (
        find_column(table.columns, "item", ITEM_TABLE_PATTERNS),
        find_column_by_alias(table, aliases),
    )
    if item_column is None or value_column is None:
        raise InputError(
            f"The item table requires the columns item and {aliases[0]}, "
            f"but has {format_names(table.columns)}."
        )
    rows = pl.DataFrame({"item": to_labels(table[item_column]), "value": table[value_column]}).drop_nulls()
    if rows.is_empty():
        raise InputError(f"The item table has no row with both an item and its {aliases[0]}.")
    return rows.with_columns(item=pl.Series([name.casefold() for name in rows["item"]], dtype=pl.String))


def read_unique_item_rows(source: Any, aliases: Sequence[str]) -> pl.DataFrame:
    """Like `read_item_rows`, but raises on a duplicate item."""
    rows = read_item_rows(source, aliases)
    validate_unique("item", rows["item"].to_list())
    return rows


def read_key(source: Any) -> dict[str, str]:
    return {
        item: normalize_response(answer)
        for item, answer in read_unique_item_rows(source, KEY_ALIASES).iter_rows()
    }


def read_item_values(source: Any, aliases: Sequence[str], items: Sequence[str]) -> NDArray[np.float64]:
    """Returns a number for each of `items` from a list, mapping or table, with NaN for absent items."""
    if isinstance(source, Sequence | np.ndarray | pl.Series) and not isinstance(source, str):
        plural_name = "chance levels" if aliases == CHANCE_ALIASES else f"{aliases[0]} values"
        listed_values = to_matrix([source], plural_name).values[0] if len(source) else []
        if len(listed_values) != len(items):
            raise InputError(f"There are {len(listed_values)} {plural_name} for {len(items)} items.")
        return np.array(listed_values, np.float64)
    table = read_unique_item_rows(source, aliases)
    if not set(table["item"]) & {item.strip().casefold() for item in items}:
        raise InputError(f"The table of {aliases[0]} values names none of the items {format_names(items)}.")
    values = to_matrix(table.select(pl.col("value").alias(aliases[0])), "item table").values[:, 0]
    value_by_item = dict(zip(table["item"], values, strict=True))
    return np.array([value_by_item.get(item.strip().casefold(), np.nan) for item in items], np.float64)
