"""Anchor items: item parameters that are fixed at user-specified values during estimation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rgfast.base.numeric import Floats, fill_nan
from rgfast.base.validation import format_names
from rgfast.data.dataset import Dataset
from rgfast.errors import InputError
from rgfast.irt.arguments import validate_scores_within_limits
from rgfast.irt.item_models.registry import ITEM_MODELS
from rgfast.irt.item_table import ItemTable, find_loadings, read_item_table, resize_intercepts
from rgfast.irt.measurement_model import ItemArrays
from rgfast.irt.parameter_table import Indices, Mask
from rgfast.tables.labels import build_name_index


class ItemStructure(NamedTuple):
    """Which parameters each item would have if it were modelled."""

    models: tuple[str, ...]
    score_ranges: Indices
    mask: ItemArrays[Mask]
    is_modeled: Mask
    is_rasch: Mask


def apply_anchors(
    structure: ItemStructure,
    anchors: Any,
    data: Dataset,
    traits: Sequence[str],
    fixed_asymptotes: Floats | None,
    polytomous_model: str,
) -> tuple[ItemStructure, ItemArrays[Floats]]:
    """Return the structure that `anchors` implies, and the values to fix, with NaN for free parameters.

    `anchors` is a table or a mapping by item name. It takes precedence over `fixed_asymptotes`.
    """
    models, score_ranges, mask, is_modeled, is_rasch = structure
    default_slope = 1.0 if is_rasch[is_modeled].all() else np.nan
    table = _align_to_items(
        read_item_table(_convert_to_columns(anchors), default_slope=default_slope), data.labels.items
    )
    table = replace(table, models=_resolve_models(table, models, score_ranges[:, 1], polytomous_model))
    table.validate_values()
    anchor_slopes = _align_slopes(table, mask.slopes, traits)
    _validate_binary_anchors(table, data)

    # A slope or a lower asymptote that an item lacks is equivalent to one fixed at 0.
    slopes = fill_nan(anchor_slopes, np.where(mask.slopes, np.where(is_rasch, 1, np.nan)[:, None], 0))
    max_scores = np.maximum(score_ranges[:, 1], table.score_ranges[:, 1])
    # An anchor's intercepts can make an item polytomous even if its observed scores are binary.
    has_asymptote = mask.lower_asymptotes & (max_scores == 1)
    default_asymptotes = np.where(has_asymptote, fill_nan(fixed_asymptotes, np.nan), 0)
    lower_asymptotes = fill_nan(table.lower_asymptotes, default_asymptotes)
    if "c" not in table.column_names:
        # Without a column c, an anchor with a slope and an intercept has no lower asymptote.
        lower_asymptotes[table.has_intercept & np.isfinite(anchor_slopes).any(axis=1)] = 0
    intercepts = resize_intercepts(table.intercepts, int(max_scores.max()), np.nan)
    intercept_mask = np.isfinite(intercepts)
    intercept_mask[:, : mask.intercepts.shape[1]] |= mask.intercepts
    # A constant item is excluded only if it has no fixed intercept, or a free slope or lower asymptote.
    is_fixed = table.has_intercept & np.isfinite(slopes).all(axis=1) & np.isfinite(lower_asymptotes)
    has_unit_slopes = np.isin(slopes, (0, 1)).all(axis=1) & slopes.any(axis=1)
    anchored_structure = ItemStructure(
        table.get_models(),
        np.column_stack([_resolve_min_scores(table, score_ranges[:, 0]), max_scores]),
        ItemArrays(find_loadings(slopes), intercept_mask, lower_asymptotes != 0),
        is_modeled | is_fixed,
        is_rasch & is_modeled & has_unit_slopes & (lower_asymptotes == 0),
    )
    return anchored_structure, ItemArrays(slopes, intercepts, lower_asymptotes)


def _convert_to_columns(anchors: Any) -> Any:
    """Transpose `{item: {parameter: value}}` to `{parameter: column}`; return other inputs unchanged."""
    if not (
        isinstance(anchors, Mapping)
        and anchors
        and all(isinstance(values, Mapping) for values in anchors.values())
    ):
        return anchors
    parameters = dict.fromkeys(name for values in anchors.values() for name in values)
    columns = {name: [values.get(name) for values in anchors.values()] for name in parameters}
    return {"item": list(map(str, anchors))} | columns


def _align_to_items(table: ItemTable, names: tuple[str, ...]) -> ItemTable:
    """Reindex `table` by the item `names` of the data, with NaN rows for items that are not anchors."""
    if table.names is None:
        raise InputError("The anchors need a column item, with the names of the items.")
    row_indices = build_name_index(table.names)
    rows = [row_indices.get(name, -1) for name in names]
    unknown_names = [table.names[index] for index in sorted(set(range(len(table.names))) - set(rows))]
    # An item bank may contain items absent from the data. In a short list, an unknown name is a likely typo.
    is_explicit_list = len(table.names) < len(names) and "status" not in table.column_names
    if len(unknown_names) == len(table.names) or (unknown_names and is_explicit_list):
        raise InputError(
            f"The anchors name {format_names(unknown_names)}, but the items are {format_names(names)}."
        )
    numeric_columns = {
        name: np.append(column, np.nan)[rows] for name, column in table.numeric_columns.items()
    }
    models = tuple(None if row < 0 else table.models[row] for row in rows)
    return replace(table, names=names, models=models, numeric_columns=numeric_columns)


def _resolve_models(
    table: ItemTable, models: tuple[str, ...], max_scores: Indices, polytomous_model: str
) -> tuple[str, ...]:
    """Return `models`, except that a polytomous anchor keeps the family in which its values are defined."""
    resolved = list(models)
    for row in np.flatnonzero(table.has_parameters & (np.maximum(table.score_ranges[:, 1], max_scores) > 1)):
        family, anchor_model = ITEM_MODELS[models[row]].polytomous_family, table.models[row]
        if anchor_model is not None and ITEM_MODELS[anchor_model].polytomous_family not in (None, family):
            resolved[row] = anchor_model
        elif family is None:
            resolved[row] = polytomous_model
    return tuple(resolved)


def _align_slopes(table: ItemTable, loadings: NDArray[np.bool_], traits: Sequence[str]) -> Floats:
    """Order the anchor slopes by `traits`. A column `a` is the slope on the item's only trait."""
    if len(table.traits) == 1:
        if any(name[0] == "a" for name in table.numeric_columns):
            table.validate_rows(
                (loadings.sum(axis=1) > 1) & np.isfinite(table.slopes[:, 0]),
                f"it loads on multiple traits, so it needs {format_names(f'a_{trait}' for trait in traits)}",
            )
        return np.where(loadings, table.slopes, np.nan)
    if set(table.traits) != set(traits):
        raise InputError(
            f"The anchors are on the traits {format_names(table.traits)}, "
            f"but the fit has {format_names(traits)}."
        )
    return table.slopes[:, [table.traits.index(trait) for trait in traits]]


def _resolve_min_scores(table: ItemTable, observed_min_scores: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return each item's `min_score`. An anchor's default is below every score with a fixed intercept."""
    first_intercept_indices = np.isfinite(table.intercepts).argmax(axis=1)
    min_scores = table.get_column("min_score", np.minimum(observed_min_scores, first_intercept_indices))
    return np.where(table.has_intercept, min_scores, observed_min_scores).astype(np.int64)


def _validate_binary_anchors(table: ItemTable, data: Dataset) -> None:
    is_binary = np.isfinite(table.get_column("d", table.get_column("b"))) | (table.lower_asymptotes > 0)
    validate_scores_within_limits(
        np.where(is_binary & (table.score_ranges[:, 1] == 1), 1, np.nan),
        data,
        "Its anchor is that of a binary item; specify d1, d2, ... instead.",
    )
