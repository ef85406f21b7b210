"""Recovery of a design from data, with its rates of planned and unplanned missingness."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.base.display import Displayable, View
from rgfast.base.numeric import Floats
from rgfast.base.threads import resolve_thread_count
from rgfast.base.validation import format_names
from rgfast.data.variables import Variables, select_variables
from rgfast.data.wide_frames import to_wide_frame
from rgfast.errors import InputError, ResourceLimitError
from rgfast.missing.designs.balanced import MAX_FORM_COUNT
from rgfast.missing.designs.coverage import group_equal_rows
from rgfast.missing.designs.design import Design
from rgfast.missing.designs.inferred_forms import infer_forms
from rgfast.missing.designs.names import format_form_name, generate_block_names
from rgfast.tables.column_selection import (
    Selection,
    find_column_by_name,
    select_column,
    select_columns,
    select_scales,
)
from rgfast.tables.column_values import factorize_column
from rgfast.tables.missing_codes import MissingCodes

FORM_COLUMNS = ("form", "booklet", "version")
# An item is on a form if its response rate there exceeds this proportion of its highest rate on any form.
_MIN_RELATIVE_RESPONSE_RATE = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Missingness(Displayable):
    """A design recovered from data, with its missingness rates.

    Attributes
    ----------
    design
        The recovered design. Blocks are in column order, as the data do not record the order on a form.
    forms
        The form of each person.
    table
        One row per form: `form`, `n`, `items`, `planned` (the proportion of all items not administered),
        `unplanned` (the proportion of administered items omitted), and `unplanned_<name>` for each scale.
    notes
        Automatic decisions and warnings.
    """

    design: Design
    forms: pl.Series
    table: pl.DataFrame
    notes: tuple[str, ...]

    def _build_view(self) -> View:
        heading = f"{len(self.design.layout):,} forms of {len(self.design.items):,} items"
        return View(heading, self.table, self.notes, max_row_count=30)


def read_design(
    table: Any,
    *,
    form: str | None = None,
    items: Selection = None,
    scales: Mapping[str, Selection] | None = None,
    keep: Selection = None,
    missing: MissingCodes = None,
) -> Missingness:
    """Recover the forms from incomplete data, with the planned and unplanned missingness on each.

    Parameters
    ----------
    table
        Data with one row per person: a data frame, an array, a `ResponseData` or a file path.
    form
        The column of form labels. The default is a column named `form`, `booklet` or `version`; without
        one, the forms are inferred from the missingness patterns.
    items
        The item columns, as names, patterns or ranges. The default is every column that has no other role
        and is not an identifier or a label.
    scales
        The items of additional scales administered to every person, by scale name. Each scale gets a
        separate missingness rate.
    keep
        Columns to exclude from the analysis.
    missing
        Missing-value codes. An empty list disables the detection of undeclared codes.

    Returns
    -------
    Missingness
        The design, each person's form and the missingness rates.

    Raises
    ------
    InputError
        If an argument or a value is invalid, or an item has no responses.
    ResourceLimitError
        If the table exceeds the size limits or has more than 1,000 forms.
    """
    frame = to_wide_frame(table)
    form = resolve_form_column(frame, form)
    scale_items = select_scales(scales, frame.columns)
    auxiliary_names = [name for item_names in scale_items.values() for name in item_names]
    variables = select_variables(
        frame,
        items,
        auxiliary=auxiliary_names,
        keep=[*select_columns("keep", keep, frame.columns), form],
        missing=missing,
    )
    return recover_design(variables, form, scale_items, resolve_thread_count(None), variables.notes)


def resolve_form_column(frame: pl.DataFrame, form: str | None) -> str | None:
    return select_column("form", form, frame.columns) or find_column_by_name(frame.columns, FORM_COLUMNS)


def recover_design(
    variables: Variables,
    form: str | None,
    scales: Mapping[str, Sequence[str]],
    thread_count: int,
    notes: Sequence[str] = (),
    groups: Mapping[str, NDArray[np.bool_]] | None = None,
) -> Missingness:
    """Recover the design. Each of `groups` with more than one form gets an additional aggregate row."""
    values, notes = variables.get_columns(variables.items), list(notes)
    observed_mask = ~np.isnan(values)
    if unobserved_items := [
        item
        for item, response_count in zip(variables.items, observed_mask.sum(axis=0), strict=True)
        if not response_count
    ]:
        raise InputError(
            f"No responses to {format_names(unobserved_items)}. Remove those columns from items."
        )
    if form is None:
        labels, form_indices = None, infer_forms(values, thread_count)
        notes.append("There is no form column, so the forms were inferred from the missingness patterns.")
    else:
        labels, form_indices = factorize_column(variables.frame, form, "(blank)")
    if (form_count := int(form_indices.max()) + 1) > MAX_FORM_COUNT:
        raise ResourceLimitError(
            f"The data have {form_count:,} forms; the limit is {MAX_FORM_COUNT:,}. Pass the column of form "
            "labels as form."
        )
    person_counts = np.bincount(form_indices)
    response_counts = np.array(
        [observed_mask[form_indices == index].sum(axis=0) for index in range(form_count)]
    )
    response_rates = response_counts / person_counts[:, None]
    administered_mask = response_rates > _MIN_RELATIVE_RESPONSE_RATE * response_rates.max(axis=0)
    design = _build_observed_design(
        variables.items, administered_mask, labels, person_counts / person_counts.sum()
    )
    if mismatch_count := (observed_mask & ~administered_mask[form_indices]).any(axis=1).sum():
        notes.append(
            f"Persons with responses to items that are not on their form: {mismatch_count:,}. "
            "Check their form labels."
        )
    row_masks = {name: form_indices == index for index, name in enumerate(design.layout)}
    row_masks |= {
        f"{name} (all)": mask for name, mask in (groups or {}).items() if np.ptp(form_indices[mask])
    }
    form_lengths, omission_counts = (
        administered_mask.sum(axis=1)[form_indices],
        (administered_mask[form_indices] & ~observed_mask).sum(axis=1),
    )
    scale_omission_rates = {
        f"unplanned_{name}": np.isnan(variables.get_columns(members)).mean(axis=1)
        for name, members in scales.items()
        if not set(members) <= set(variables.items)
    }
    rows = [
        {"form": name, "n": mask.sum(), "items": round(form_lengths[mask].mean())}
        | {"planned": 1 - form_lengths[mask].mean() / len(variables.items)}
        | {
            "unplanned": omission_counts[mask].sum() / form_lengths[mask].sum()
            if form_lengths[mask].any()
            else None
        }
        | {column: proportions[mask].mean() for column, proportions in scale_omission_rates.items()}
        for name, mask in row_masks.items()
    ]
    forms = pl.Series("form", list(design.layout)).gather(form_indices)
    return Missingness(design, forms, pl.DataFrame(rows), (*notes, *design.notes))


def _build_observed_design(
    items: Sequence[str], administered_mask: NDArray[np.bool_], labels: list[str] | None, proportions: Floats
) -> Design:
    """Build a design in which items that occur on the same forms constitute a block."""
    members = group_equal_rows(administered_mask.T)
    blocks = dict(zip(generate_block_names(len(members)), members, strict=True))
    forms = [tuple(name for name, block in blocks.items() if row[block[0]]) for row in administered_mask]
    names = labels or [format_form_name(form) or "none" for form in forms]
    if len(set(names)) < len(names):
        names = [f"{name}.{index + 1}" for index, name in enumerate(names)]
    block_items = {name: tuple(items[index] for index in block) for name, block in blocks.items()}
    layout = dict(zip(names, forms, strict=True))
    return Design("observed", tuple(items), block_items, layout, tuple(proportions.tolist()))
