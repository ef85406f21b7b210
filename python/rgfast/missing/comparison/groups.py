"""The reference and focal groups of a comparison."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.base.numeric import Floats
from rgfast.base.validation import format_names
from rgfast.data.variables import Variables
from rgfast.errors import IdentificationError, InputError
from rgfast.missing.imputation.imputations import GROUP_COLUMNS, Imputations
from rgfast.tables.column_selection import find_column_by_name, select_column
from rgfast.tables.column_values import factorize_column

MIN_GROUP_SIZE = 4
# A group whose proportion of missing cells exceeds the other's by this margin is taken to have short forms.
_SHORT_FORM_MISSING_MARGIN = 0.05


@dataclass(frozen=True, eq=False)
class GroupPair:
    """The reference and focal groups. Differences are focal minus reference."""

    labels: tuple[str, str]
    """The reference label, then the focal label."""
    focal_mask: NDArray[np.bool_]

    @property
    def masks(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        return ~self.focal_mask, self.focal_mask


def resolve_group_column(frame: pl.DataFrame, group: str | None) -> str:
    if column := select_column("group", group, frame.columns) or find_column_by_name(
        frame.columns, GROUP_COLUMNS
    ):
        return column
    raise InputError(
        "group is required: name the column that defines the two groups. "
        f"The table has {format_names(frame.columns)}."
    )


def split_groups(
    variables: Variables, column: str, reference: object
) -> tuple[Variables, GroupPair, list[str]]:
    """Split the rows into two groups by `column`, dropping persons with no item response."""
    labels, group_indices = factorize_column(variables.frame, column)
    if len(labels) != 2:
        raise InputError(
            f"The column '{column}' has {len(labels):,} values ({format_names(labels)}), but must have two. "
            "Filter or recode it."
        )
    missing_mask, notes = np.isnan(variables.get_columns(variables.items)), []
    if (empty_row_mask := missing_mask.all(axis=1)).any():
        notes.append(f"Persons excluded for having no item response: {empty_row_mask.sum():,}.")
        variables = replace(
            variables,
            frame=variables.frame[np.flatnonzero(~empty_row_mask)],
            values=variables.values[~empty_row_mask],
        )
        missing_mask, group_indices = missing_mask[~empty_row_mask], group_indices[~empty_row_mask]
    for label, group_size in zip(labels, np.bincount(group_indices, minlength=2), strict=True):
        if group_size < MIN_GROUP_SIZE:
            raise IdentificationError(
                f"Group {label} has {group_size} persons with a response; at least {MIN_GROUP_SIZE} are "
                "required."
            )
    if reference is None:
        reference_index = int(
            missing_mask[group_indices == 0].mean()
            > missing_mask[group_indices == 1].mean() + _SHORT_FORM_MISSING_MARGIN
        )
    elif (
        reference_label := str(reference).lower() if isinstance(reference, bool) else str(reference)
    ) in labels:
        reference_index = labels.index(reference_label)
    else:
        raise InputError(f"reference is {reference!r}, but the groups are {labels[0]} and {labels[1]}.")
    return (
        variables,
        GroupPair((labels[reference_index], labels[1 - reference_index]), group_indices != reference_index),
        notes,
    )


def compute_sum_scores(imputations: Imputations, items: tuple[str, ...]) -> Floats:
    """Return sum scores by imputation, or a single row (a complete-data analysis) if all rows are equal."""
    totals = imputations.totals(items)
    return totals[:1] if (totals == totals[0]).all() else totals
