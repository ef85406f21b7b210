"""Construction of a planned missingness design from its kind, items and blocks."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from rgfast.base.validation import (
    format_names,
    validate_choice,
    validate_count,
    validate_integer,
    validate_unique,
)
from rgfast.errors import InputError
from rgfast.missing.designs.balanced import MAX_BLOCK_COUNT, MAX_FORM_COUNT, build_balanced_forms
from rgfast.missing.designs.design import Design
from rgfast.missing.designs.names import format_form_name, generate_block_names
from rgfast.tables.column_selection import Selection, select_columns

MAX_ITEM_COUNT = 5_000
COMMON_BLOCK = "X"
_DEFAULT_BLOCK_COUNTS = {"matrix": 4, "bib": 7, "three-form": 3, "six-form": 4, "custom": None}
_FIXED_FORMS = {
    "three-form": ((0, 1), (1, 2), (0, 2)),
    "six-form": ((0, 1), (1, 2), (2, 3), (3, 0), (0, 2), (3, 1)),
}


def design(
    kind: str = "custom",
    items: int | Iterable[str] | None = None,
    *,
    blocks: int | Mapping[str, Selection] | None = None,
    per_form: int | None = None,
    common: int | Selection = None,
    forms: Iterable[Sequence[str]] | Mapping[str, Sequence[str]] | None = None,
) -> Design:
    """Build a planned missingness design.

    Parameters
    ----------
    kind
        `"matrix"`, `"bib"` (balanced incomplete blocks), `"three-form"`, `"six-form"` or `"custom"`.
    items
        The number of items, or their names. It can be omitted if `blocks` lists the items.
    blocks
        The number of blocks to partition the items into, or the items of each block by block name. The
        default is 4 for `"matrix"` and 7 for `"bib"`; the other kinds imply their block count.
    per_form
        The number of blocks per form of a `"bib"` design. The default is 3, or 2 with three blocks.
    common
        The common block X, which comes first on every form: a number of leading items, or item names.
    forms
        The blocks of each form of a `"custom"` design, such as `["AB", "BC", "CA"]`, or a mapping from
        form names to blocks. Join block names longer than one letter with hyphens.

    Returns
    -------
    Design
        The blocks, the forms and their coverage.

    Raises
    ------
    InputError
        If the arguments are invalid or inconsistent, or no balanced design is found.
    ResourceLimitError
        If there are more than 5,000 items, 1,000 forms or blocks, or 40 blocks in a `"bib"` design.

    Examples
    --------
    >>> rg.design("three-form", items=100, common=25).forms["form"].to_list()
    ['XAB', 'XBC', 'XAC']
    """
    kind = validate_choice("kind", kind, _DEFAULT_BLOCK_COUNTS)
    for argument_name, value, required_kind in (("per_form", per_form, "bib"), ("forms", forms, "custom")):
        if value is not None and kind != required_kind:
            raise InputError(
                f"{argument_name} applies only to a {required_kind} design, but kind is '{kind}'."
            )
    if kind == "custom" and not (forms := _parse_forms(forms or ())):
        raise InputError("A custom design requires forms, such as forms=['AB', 'BC', 'CA'].")
    layout = forms if isinstance(forms, Mapping) else {}
    names = _resolve_item_names(items, blocks)
    if common is None and isinstance(blocks, Mapping) and kind != "custom" and COMMON_BLOCK in blocks:
        common, blocks = (
            blocks[COMMON_BLOCK],
            {name: selection for name, selection in blocks.items() if name != COMMON_BLOCK},
        )
    if (
        not common
        and not isinstance(blocks, Mapping)
        and any(COMMON_BLOCK in form for form in layout.values())
    ):
        raise InputError(
            f"The forms include the common block '{COMMON_BLOCK}', so common (its item count) is required."
        )
    if isinstance(common, Iterable | None):
        common_items = select_columns("common", common, names)
    else:
        common_items = names[: validate_integer("common", common, 0, len(names))]
    default_block_count = _DEFAULT_BLOCK_COUNTS[kind] or len(
        {block for form in layout.values() for block in form} - {COMMON_BLOCK}
    )
    block_items = _partition_items(
        [name for name in names if name not in common_items],
        default_block_count if blocks is None else blocks,
    )
    if kind != "custom":
        layout = _parse_forms(
            [
                [list(block_items)[index] for index in form]
                for form in _build_forms(kind, len(block_items), per_form)
            ]
        )
    if common_items:
        if COMMON_BLOCK in block_items:
            raise InputError(
                f"The block name '{COMMON_BLOCK}' is reserved for the common block. Rename that block."
            )
        block_items = {COMMON_BLOCK: tuple(common_items)} | block_items
        prefixed_layout = {
            name: form if COMMON_BLOCK in form else (COMMON_BLOCK, *form) for name, form in layout.items()
        }
        layout = prefixed_layout if kind == "custom" else _parse_forms(list(prefixed_layout.values()))
    _validate_design(names, block_items, layout)
    return Design(kind, tuple(names), block_items, layout, (1 / len(layout),) * len(layout))


def _resolve_item_names(
    items: int | Iterable[str] | None, blocks: int | Mapping[str, Selection] | None
) -> list[str]:
    if items is None and isinstance(blocks, Mapping):
        selections = (
            selection.split(",") if isinstance(selection, str) else selection or ()
            for selection in blocks.values()
        )
        items = dict.fromkeys(str(name).strip() for selection in selections for name in selection)
    if isinstance(items, str) or not isinstance(items, Iterable):
        return [f"i{index + 1}" for index in range(validate_count("items", items, 2, MAX_ITEM_COUNT))]
    names = [str(name) for name in items]
    validate_count("The number of items", len(names), 2, MAX_ITEM_COUNT)
    validate_unique("item", names)
    return names


def _partition_items(items: list[str], blocks: int | Mapping[str, Selection]) -> dict[str, tuple[str, ...]]:
    if isinstance(blocks, Mapping):
        return {
            str(name): tuple(select_columns(f"Block {name}", selection, items))
            for name, selection in blocks.items()
        }
    if (block_count := validate_count("blocks", blocks, 1, MAX_FORM_COUNT)) > len(items):
        raise InputError(
            f"{len(items)} items outside the common block cannot be partitioned into {block_count} blocks. "
            "Add items, or reduce blocks or common."
        )
    # Ceiling division interleaves long and short blocks, which keeps the form lengths similar.
    boundaries = [-(-len(items) * index // block_count) for index in range(block_count + 1)]
    return {
        name: tuple(items[start:end])
        for name, (start, end) in zip(generate_block_names(block_count), pairwise(boundaries), strict=True)
    }


def _build_forms(kind: str, block_count: int, per_form: int | None) -> Sequence[Sequence[int]]:
    if kind == "matrix":
        return [[block] for block in range(block_count)]
    if kind == "bib":
        validate_count("blocks", block_count, 3, MAX_BLOCK_COUNT)
        return build_balanced_forms(
            block_count,
            validate_integer(
                "per_form", min(3, block_count - 1) if per_form is None else per_form, 2, block_count - 1
            ),
        )
    if block_count != _DEFAULT_BLOCK_COUNTS[kind]:
        raise InputError(
            f"A {kind} design has {_DEFAULT_BLOCK_COUNTS[kind]} blocks excluding the common block, but "
            f"blocks specifies {block_count}."
        )
    return _FIXED_FORMS[kind]


def _parse_forms(forms: Iterable[Sequence[str]] | Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
    """Return the blocks by form name. A string form is one-letter block names, or hyphen-separated names."""

    def parse_form(form: Sequence[str]) -> tuple[str, ...]:
        if not isinstance(form, Iterable):
            raise InputError(f"forms contains {form!r}, but each form must list its blocks, such as 'AB'.")
        return tuple(map(str, form.split("-") if isinstance(form, str) and "-" in form else form))

    if not isinstance(forms, Iterable):
        raise InputError(f"forms is {forms!r}, but must list the forms, such as ['AB', 'BC', 'CA'].")
    if isinstance(forms, Mapping):
        return {str(name): parse_form(form) for name, form in forms.items()}
    layout: dict[str, Sequence[str]] = {}
    for form in map(parse_form, forms.replace(",", " ").split() if isinstance(forms, str) else forms):
        name = format_form_name(form)
        layout[f"{name}.{len(layout) + 1}" if name in layout else name] = form
    return layout


def _validate_design(
    items: list[str], blocks: Mapping[str, Sequence[str]], forms: Mapping[str, Sequence[str]]
) -> None:
    validate_count("The number of forms", len(forms), 1, MAX_FORM_COUNT)
    block_by_item: dict[str, str] = {}
    for name, members in blocks.items():
        if not members or not any(name in form for form in forms.values()):
            raise InputError(f"Block {name} is empty or on no form. Every block requires items and a form.")
        for item in members:
            if block_by_item.setdefault(item, name) != name:
                raise InputError(
                    f"The item '{item}' is in blocks {block_by_item[item]} and {name}. Assign it to one."
                )
    if unassigned_items := [item for item in items if item not in block_by_item]:
        raise InputError(f"No block contains {format_names(unassigned_items)}. Assign every item to a block.")
    for name, form in forms.items():
        if not form or len(set(form)) < len(form) or set(form) - set(blocks):
            raise InputError(
                f"Form '{name}' must list one or more of the blocks {format_names(blocks, 10)}, without "
                "duplicates."
            )
