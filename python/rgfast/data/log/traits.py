"""Reader for the table that assigns items to traits."""

import re
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

from rgfast.base.validation import format_names
from rgfast.data.log.items import read_item_rows
from rgfast.errors import InputError
from rgfast.tables.columns import to_text

TRAIT_ALIASES = ("trait", "traits", "scale", "subscale", "dimension", "factor", "domain")
_SEPARATOR = re.compile(r"[,;|+]")


def read_traits(source: Any, items: Sequence[str]) -> dict[str, list[str]]:
    """Maps each trait to its items. An item may have multiple rows, or multiple traits in one cell.

    Names are case-insensitive, and rows for items not in `items` are skipped.
    """
    table, item_by_casefold = read_item_rows(source, TRAIT_ALIASES), {item.casefold(): item for item in items}
    trait_by_casefold: dict[str, str] = {}
    traits: dict[str, list[str]] = {}
    for item, cell in zip(table["item"], to_text(table["value"]), strict=True):
        for name in (
            filter(None, map(str.strip, _SEPARATOR.split(normalize("NFKC", cell))))
            if item in item_by_casefold
            else ()
        ):
            traits.setdefault(trait_by_casefold.setdefault(name.casefold(), name), []).append(
                item_by_casefold[item]
            )
    if not traits:
        raise InputError(f"The table of traits names none of the items {format_names(items)}.")
    return traits
