"""Matching of new response data to the items and groups of a calibration."""

import numpy as np

from rgfast.base.validation import format_names
from rgfast.errors import InputError
from rgfast.irt.measurement_model import ItemIndices
from rgfast.irt.populations import UNLABELED_GROUP_NAME, Grouping, Population
from rgfast.irt.specification import LatentSpec
from rgfast.tables.labels import Labels, build_name_index


def match_groups(latent: LatentSpec, pooled_population: Population, grouping: Grouping) -> LatentSpec:
    """Return the distribution of each group in `grouping`. Unlabelled examinees get the pooled one."""
    names = latent.group_names or ()
    populations_by_name = {UNLABELED_GROUP_NAME: pooled_population} | {
        name: latent.populations[index] for name, index in build_name_index(names).items()
    }
    if unknown_names := [name for name in grouping.names if name not in populations_by_name]:
        raise InputError(
            f"The calibration has no group {format_names(unknown_names)}; its groups are "
            f"{format_names(names)}. "
            "Pass groups=False to score all examinees against the pooled population."
        )
    return LatentSpec.from_populations([populations_by_name[name] for name in grouping.names], grouping.names)


def match_items(names: tuple[str, ...], labels: Labels) -> ItemIndices:
    """Return the index in `names` of each data column. Unnamed columns are matched by position."""
    if labels.item_names is None and labels.shape[1] != len(names):
        raise InputError(
            f"The data have {labels.shape[1]} unnamed columns, but the calibration has {len(names)} items. "
            "Name the columns to score a subset."
        )
    if labels.item_names in (None, names):
        return slice(None)
    item_indices = build_name_index(names)
    unknown_names = [name for name in labels.items if name not in item_indices]
    if len(unknown_names) == len(labels.items) and names == Labels(labels.shape).items:
        return slice(None)  # The calibration has default item names, and one item per column.
    if unknown_names:
        raise InputError(
            f"The calibration has no item {format_names(unknown_names)}; "
            f"its items are {format_names(names)}. Rename or drop those columns."
        )
    return np.array([item_indices[name] for name in labels.items], np.intp)
