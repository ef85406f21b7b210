"""Selection and pooling of groups by size."""

from collections.abc import Collection

import numpy as np
import polars as pl

from rgfast.base.validation import format_names, suggest_name
from rgfast.data.dataset import Dataset
from rgfast.errors import InputError

OTHER_GROUP_NAME = "(other)"
MAX_GROUP_COUNT = 500
MIN_REPORTED_GROUP_SIZE = 5
# In smaller groups, the maximum likelihood estimate of the variance is often 0.
MIN_FITTED_GROUP_SIZE = 30


def find_largest_groups(data: Dataset, min_size: int, reference: str | None = None) -> list[str]:
    """Return groups with at least `min_size` respondents: the reference first, then by descending size."""
    if data.context.groups is None:
        return []
    sizes = data.context.groups.filter(compute_respondent_mask(data)).drop_nulls().value_counts()
    name, size = pl.col("group"), pl.col("count")
    is_reference = name.str.to_lowercase() == "reference" if reference is None else name == reference
    ordered = sizes.filter(size >= min_size).sort(is_reference, size, name, descending=[True, True, False])
    return ordered["group"].head(MAX_GROUP_COUNT).to_list()


def compute_respondent_mask(data: Dataset) -> pl.Series:
    """Mark examinees with at least one response and a positive weight."""
    weights = 1.0 if data.context.weights is None else data.context.weights
    return pl.Series(np.asarray(data.packed_responses.compute_respondent_mask()) * weights > 0)


def resolve_reference_group(data: Dataset, reference: object, min_size: int) -> str | None:
    """Return the reference group, or None if no group has `min_size` respondents."""
    names = find_largest_groups(data, min_size, None if reference is None else str(reference))
    if reference is not None and str(reference) not in names:
        raise InputError(
            f"The reference is '{reference}', but the groups with at least {min_size} examinees are: "
            f"{format_names(names) or 'none'}. {suggest_name(reference, names)}"
        )
    return names[0] if names else None


def merge_labels(labels: pl.Series, retained_labels: Collection[str], replacement: str | None) -> pl.Series:
    """Replace labels outside `retained_labels` with `replacement`. Null labels stay null."""
    label = pl.col(labels.name)
    merged_label = (
        pl.when(label.is_null() | label.is_in(list(retained_labels)))
        .then(label)
        .otherwise(pl.lit(replacement, pl.String))
    )
    return labels.to_frame().select(merged_label).to_series()
