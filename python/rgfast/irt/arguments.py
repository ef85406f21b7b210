"""Resolution of the `model` and `traits` arguments, and validation of scores against the items."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rgfast._core import MAX_TRAIT_COUNT
from rgfast.base.numeric import Floats
from rgfast.base.validation import format_names, suggest_name, validate_choice, validate_unique
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import FlagMatrix
from rgfast.data.score_validation import MIN_COUNT_TO_EXPECT_ZERO, validate_score_limits
from rgfast.errors import InputError, ResourceLimitError
from rgfast.irt.item_models.registry import (
    BINARY_MODELS,
    DEFAULT_BINARY_MODEL,
    DEFAULT_POLYTOMOUS_MODEL,
    ITEM_MODELS,
    POLYTOMOUS_MODELS,
    build_model_masks,
    split_model_name,
)
from rgfast.irt.measurement_model import Items
from rgfast.tables.columns import format_option
from rgfast.tables.labels import Labels
from rgfast.tables.matrix import format_cell_value

ABILITY = "ability"
ModelArgument = str | Sequence[str] | Mapping[str, str]
# The number of scores allowed below min_score is BASE_BELOW_MIN_COUNT plus a proportion of the responses.
# If no item with min_score > 0 has its maximum score observed, which suggests shifted coding, that is
# MAX_SHIFTED_PROPORTION of those items' responses. Otherwise it is MAX_OVERALL_PROPORTION of all responses.
BASE_BELOW_MIN_COUNT, MAX_SHIFTED_PROPORTION, MAX_OVERALL_PROPORTION = 5, 0.02, 0.05


def resolve_item_models(model: ModelArgument, data: Dataset, fix_chance: bool = False) -> tuple[str, ...]:
    """Return the model name of each item. Items with a chance level of 0 get no lower asymptote."""
    polytomous_mask = data.max_scores > 1
    models, has_polytomous_items = (
        expand_model_argument(model, data.labels, polytomous_mask),
        polytomous_mask.any(),
    )
    masks = build_model_masks(models)
    if isinstance(model, str):
        binary_model, polytomous_model = split_model_name(model)
        has_asymptotes = ITEM_MODELS[binary_model].has_lower_asymptote
        if has_asymptotes and binary_model != polytomous_model and has_polytomous_items:
            _validate_binary_coding(data, polytomous_model)
    else:
        has_asymptotes = bool(masks.has_lower_asymptote.any())
    if fix_chance and not has_asymptotes:
        raise InputError(
            f"{format_option('fix_chance')} fixes the 3PL's c, which this model lacks. Use the 3PL."
        )
    if has_polytomous_items:
        validate_scores_within_limits(
            np.where(masks.is_binary, 1, np.nan),
            data,
            f"For partial credit use model={' or '.join(map(repr, POLYTOMOUS_MODELS))}, or a pair such as "
            f"'3pl/{DEFAULT_POLYTOMOUS_MODEL}'; recode a missing code to NaN or null.",
        )
    if (chance := data.context.chance) is None:
        return models
    return tuple(np.where(masks.has_lower_asymptote & (chance == 0), DEFAULT_BINARY_MODEL, models).tolist())


def expand_model_argument(
    model: ModelArgument, labels: Labels, polytomous_mask: NDArray[np.bool_]
) -> tuple[str, ...]:
    """Return the name that `model` gives to each item, from one name or pair, a sequence or a mapping."""
    names, model = labels.items, _unwrap_series(model)
    if isinstance(model, Mapping):
        model = {_resolve_item_name(item, labels): name for item, name in model.items()}
        if missing_names := [name for name in names if name not in model]:
            raise InputError(
                f"model has no entry for {format_names(missing_names)}. Specify one name, or one per item."
            )
        model = [model[name] for name in names]
    if isinstance(model, str) or not isinstance(model, Sequence | np.ndarray):
        pair = split_model_name(model)
        return tuple([pair[is_polytomous] for is_polytomous in polytomous_mask.tolist()])
    if len(model) != len(names):
        raise InputError(
            f"model lists {len(model)} models for {len(names)} items. Specify one name, or one per item."
        )
    return tuple([validate_choice("model", name, ITEM_MODELS) for name in model])


def get_polytomous_model(model: ModelArgument) -> str:
    """Return the model of an item that is binary in the data, but that its anchor makes polytomous."""
    name = split_model_name(model)[1] if isinstance(model, str) else DEFAULT_POLYTOMOUS_MODEL
    return DEFAULT_POLYTOMOUS_MODEL if name in BINARY_MODELS else name


def _unwrap_series(value: Any) -> Any:
    """Convert a series to a mapping by its index, or to a list if it has no index or a default one."""
    if not hasattr(value, "to_list"):
        return value
    values_by_index = value.to_dict() if hasattr(value, "to_dict") else {}
    return value.to_list() if list(values_by_index) == list(range(len(values_by_index))) else values_by_index


def _resolve_item_name(item: object, labels: Labels) -> str:
    """Return the name of `item`. Unnamed columns can also be referred to by their 0-based index."""
    if labels.item_names is None and isinstance(item, Integral) and 0 <= int(item) < labels.shape[1]:
        return labels.items[int(item)]
    return str(item)


def _validate_binary_coding(data: Dataset, polytomous_model: str) -> None:
    """Raise if binary items appear to be coded 1/2, as they would be modelled as polytomous.

    A single such item is accepted, because it may be an easy polytomous item.
    """
    counts = data.packed_responses.count_by_item()
    one_two_mask = (data.max_scores == 2) & (counts[:, 0] == 0) & counts[:, 1].astype(bool)
    if one_two_mask.all() or (one_two_mask & (counts.sum(axis=1) >= MIN_COUNT_TO_EXPECT_ZERO)).sum() > 1:
        raise InputError(
            f"The only scores on {format_names(np.array(data.labels.items)[one_two_mask])} are 1 and 2, so "
            "they would get no asymptote. Recode binary items to 0 and 1, or use "
            f"{format_option('model', polytomous_model)}."
        )


def validate_min_scores(items: Items, data: Dataset, flags: FlagMatrix | None) -> None:
    """Raise if more unflagged scores are below `min_score` than a rare, unobserved category would explain."""
    counts = (
        data.packed_responses if flags is None else data.packed_responses.drop_flagged(flags.packed_flags)
    ).count_by_item()
    scores, positive_min_mask = np.arange(counts.shape[1]), items.score_ranges[:, 0] > 0
    below_min_counts = (counts * (scores < items.score_ranges[:, :1])).sum(axis=1)
    is_shifted = not (counts * (scores == items.score_ranges[:, 1:]))[positive_min_mask].any()
    allowed_count = (
        MAX_SHIFTED_PROPORTION * counts[positive_min_mask].sum()
        if is_shifted
        else MAX_OVERALL_PROPORTION * counts.sum()
    )
    if below_min_counts.sum() > BASE_BELOW_MIN_COUNT + allowed_count:
        raise InputError(
            f"{below_min_counts.sum():,.0f} responses to "
            f"{format_names(np.array(data.labels.items)[below_min_counts > 0])} are below the calibrated "
            f"items' min_score ({items.score_ranges[below_min_counts.argmax(), 0]}). Code the scores as they "
            "were when the items were calibrated, and recode a missing code to NaN or null."
        )


def validate_scores_within_limits(limits: Floats, data: Dataset, remedy: str) -> None:
    """Raise if a score exceeds its item's entry in `limits`, where NaN means no limit."""
    format_location = partial(format_cell_value, data.labels.item_names, "responses")
    validate_score_limits(data.packed_responses, limits, format_location, lambda _: remedy)


def _group_items_by_trait(traits: Mapping[Any, Any], labels: Labels) -> Mapping[Any, Collection[Any]]:
    """Return the items of each trait, from a trait-to-items or an item-to-traits mapping."""
    members_by_key = {
        key: values if isinstance(values, Collection) and not isinstance(values, str) else [values]
        for key, values in traits.items()
    }
    items, keys = set(labels.items), {_resolve_item_name(key, labels) for key in members_by_key}
    members = {_resolve_item_name(member, labels) for values in members_by_key.values() for member in values}
    if not (items <= keys or (items & keys and not items & members)):
        return members_by_key
    items_by_trait: dict[str, list[Any]] = {}
    for item, values in members_by_key.items():
        # Null and NaN entries are skipped.
        for trait in (trait for trait in values if isinstance(trait, str | Integral)):
            items_by_trait.setdefault(str(trait), []).append(item)
    return items_by_trait


def resolve_trait_loadings(traits: Any, labels: Labels) -> tuple[tuple[str, ...], NDArray[np.bool_]]:
    """Return the trait names and the item x trait loading mask."""
    if traits is None:
        return (ABILITY,), np.ones((labels.shape[1], 1), bool)
    items, traits = labels.items, _unwrap_series(traits)
    if not isinstance(traits, Mapping) or not traits:
        raise InputError(
            'traits must map names to lists of items, as in {"A": ["i1", "i2"], "B": ["i3", "i4"]}, '
            "or each item to its trait."
        )
    traits = _group_items_by_trait(traits, labels)
    if len(traits) >= MAX_TRAIT_COUNT:
        raise ResourceLimitError(
            f"The model is too large to integrate: it has {len(traits)} traits, "
            f"and the limit is {MAX_TRAIT_COUNT - 1}."
        )
    names, item_indices = tuple(map(str, traits)), {item: row for row, item in enumerate(items)}
    validate_unique("trait", names)
    if not all(name.strip() for name in names):
        raise InputError("traits contains an empty trait name. Give every trait a name.")
    loadings = np.zeros((len(items), len(names)), bool)
    for column, (trait, members) in enumerate(traits.items()):
        for item in (_resolve_item_name(member, labels) for member in members):
            if item not in item_indices:
                raise InputError(
                    f"Trait {trait} lists '{item}', which is not an item. {suggest_name(item, item_indices)}"
                )
            loadings[item_indices[item], column] = True
    if unassigned_names := [
        item for item, loading_mask in zip(items, loadings, strict=True) if not loading_mask.any()
    ]:
        raise InputError(
            f"No trait lists {format_names(unassigned_names)}. "
            "Add those items to a trait, or drop their columns."
        )
    return (names if len(names) > 1 else (ABILITY,)), loadings
