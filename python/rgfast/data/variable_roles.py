"""Separation of test items from rating scales, and reverse scoring."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from rgfast.base.numeric import Floats
from rgfast.base.validation import format_names, validate_range
from rgfast.data.variables import Variables
from rgfast.errors import InputError
from rgfast.tables.column_selection import format_column_ranges
from rgfast.tables.missing_codes import is_ordinal


def is_binary(values: Floats) -> list[bool]:
    """Return whether each column contains only 0, 1 and NaN."""
    binary_mask: list[bool] = ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0).tolist()
    return binary_mask


def validate_common_scale(variables: Variables) -> None:
    """Raise if mostly ordinal default items include a non-ordinal column, such as an age or a time."""
    ordinal_mask = is_ordinal(variables.get_columns(variables.items))
    if 0.5 < ordinal_mask.mean() < 1:
        raise InputError(
            f"The column '{variables.items[ordinal_mask.argmin()]}' is not on the scale of the other items. "
            "If it is not an item, list it in keep or auxiliary; otherwise pass items explicitly."
        )


def separate_ratings(variables: Variables) -> Variables:
    """If most default items are scored 0/1, move the other items to the auxiliary variables."""
    values = variables.get_columns(variables.items)
    rating_items = [
        item
        for item, is_binary_item in zip(variables.items, is_binary(values), strict=True)
        if not is_binary_item
    ]
    if not 0 < 2 * len(rating_items) < len(variables.items):
        validate_common_scale(variables)
        return variables
    if ambiguous_items := [item for item in rating_items if (variables.get_columns([item]) == 0).any()]:
        raise InputError(
            f"Most items are scored 0 or 1, but not {format_names(ambiguous_items)}. Declare any missing "
            "code. If these columns belong in the total, pass items explicitly; otherwise list them in "
            "scales, auxiliary or keep."
        )
    items, auxiliary_names = (
        tuple(item for item in variables.items if item not in rating_items),
        (*rating_items, *variables.auxiliary),
    )
    note = (
        "Excluded from the total, because they are not scored 0 or 1: "
        f"{format_column_ranges(rating_items, variables.items)}. "
        "They are used as auxiliary variables; define scales to compare them."
    )
    return Variables(
        variables.frame,
        items,
        auxiliary_names,
        variables.get_columns((*items, *auxiliary_names)),
        (*variables.notes, note),
    )


def validate_scales(
    variables: Variables, scales: Mapping[str, Sequence[str]], *, has_explicit_items: bool
) -> None:
    for name, members in scales.items():
        if not has_explicit_items and all(is_binary(variables.get_columns(members))):
            raise InputError(
                f"Scale {name} is scored 0 or 1, so it is ambiguous whether it is part of the total. "
                "Pass items explicitly."
            )


def reverse_score_items(
    variables: Variables,
    reverse: Sequence[str],
    scales: Mapping[str, Sequence[str]],
    scale_range: Iterable[float] | None,
) -> Variables:
    """Replace each response x to the `reverse` items with minimum + maximum - x.

    The bounds are `scale_range`, or else the observed range of the smallest scale that contains the item.
    """
    if unscored_items := [
        item for item in reverse if not any(item in members for members in scales.values())
    ]:
        raise InputError(
            f"reverse names {format_names(unscored_items)}, but only items and members of scales are scored."
        )
    range_values = scale_range if isinstance(scale_range, Iterable) else ()
    bounds = (
        None
        if scale_range is None
        else [validate_range("scale_range", bound, -1e9, 1e9) for bound in range_values]
    )
    if bounds is not None and not (len(bounds) == 2 and bounds[0] < bounds[1]):
        raise InputError(
            f"scale_range is {scale_range!r}, but must be the minimum and maximum response, such as (1, 5)."
        )
    if not reverse:
        return variables
    values, notes, pending_items = variables.values.copy(), list(variables.notes), list(reverse)
    for members in sorted(scales.values(), key=len):
        reversed_items = [item for item in pending_items if item in members]
        pending_items = [item for item in pending_items if item not in members]
        if not reversed_items or np.isnan(scale_responses := variables.get_columns(members)).all():
            continue
        minimum, maximum = bounds or (np.nanmin(scale_responses), np.nanmax(scale_responses))
        if ((item_responses := variables.get_columns(reversed_items)) < minimum).any() or (
            item_responses > maximum
        ).any():
            raise InputError(
                f"Some responses to {format_names(reversed_items)} lie outside the scale_range {minimum:g} "
                f"to {maximum:g}. Widen scale_range, or declare any missing code."
            )
        values[:, variables.get_indices(reversed_items)] = minimum + maximum - item_responses
        notes.append(
            f"Reversed on a scale from {minimum:g} to {maximum:g}: {format_names(reversed_items, 12)}."
        )
    return replace(variables, values=values, notes=tuple(notes))
