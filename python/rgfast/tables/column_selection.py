"""Column selection by name, and formatting of column ranges."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import groupby

from rgfast.base.validation import format_names, suggest_name
from rgfast.errors import InputError

Selection = str | Iterable[str] | None
"""Names, patterns such as "effort*" and ranges such as "i01:i66", in a list or a comma-separated string."""


def select_columns(argument_name: str, selection: Selection, columns: Sequence[str]) -> list[str]:
    if selection is None:
        return []
    if isinstance(selection, str):
        selection = [selection] if selection in columns else [part.strip() for part in selection.split(",")]
    elif not isinstance(selection, Iterable):
        raise InputError(f"{argument_name} is {selection!r}, but must name columns.")
    column_indices = {name: index for index, name in enumerate(columns)}
    selected_names: list[str] = []
    for part in map(str, selection):
        first, _, last = part.partition(":")
        if part in column_indices:
            selected_names.append(part)
        elif first in column_indices and column_indices.get(last, -1) >= column_indices[first]:
            selected_names += columns[column_indices[first] : column_indices[last] + 1]
        elif "," in part:
            selected_names += select_columns(argument_name, part, columns)
        elif matches := _match_columns(part, columns):
            selected_names += matches
        else:
            raise InputError(
                f"{argument_name} names '{part}', which is not a column. {suggest_name(part, columns)}"
            )
    return list(dict.fromkeys(selected_names))


def _match_columns(pattern: str, columns: Sequence[str]) -> list[str]:
    """Match `pattern` case-sensitively, and fall back to a case-insensitive match."""
    exact_matches = [name for name in columns if fnmatchcase(name, pattern)]
    return exact_matches or [name for name in columns if fnmatchcase(name.lower(), pattern.lower())]


def select_column(argument_name: str, name: str | None, columns: Sequence[str]) -> str | None:
    selected_names = select_columns(argument_name, name, columns)
    if len(selected_names) > 1:
        raise InputError(f"{argument_name} names {format_names(selected_names)}, but must name one column.")
    return selected_names[0] if selected_names else None


def select_scales(
    scales: Mapping[str, Selection] | None, columns: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    if not isinstance(scales, Mapping | None):
        raise InputError(
            f"scales is {scales!r}, but must map each scale name to its items, such as "
            "{'effort': 'effort1:effort5'}."
        )
    return {
        str(name): tuple(select_columns(f"Scale {name}", part, columns))
        for name, part in (scales or {}).items()
    }


def find_column_by_name(columns: Sequence[str], names: Sequence[str]) -> str | None:
    """Return the column that matches the earliest of the lowercase `names`, ignoring case."""
    return next((column for name in names for column in columns if column.lower() == name), None)


def format_column_ranges(selected_names: Iterable[str], columns: Sequence[str]) -> str:
    """Format `selected_names` as ranges of `columns`, such as "i01 to i17, i51"."""
    selected_set = set(selected_names)
    runs = [list(run) for is_selected, run in groupby(columns, selected_set.__contains__) if is_selected]
    return format_names(f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(run) for run in runs)
