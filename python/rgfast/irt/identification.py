"""Identification of the latent scale, and validation that the data can identify a model."""

import math
from collections.abc import Sequence

import numpy as np

from rgfast.base.validation import format_names
from rgfast.errors import IdentificationError
from rgfast.irt.measurement_model import MeasurementModel
from rgfast.irt.model_data import ModelData
from rgfast.irt.parameter_table import Kind, Mask
from rgfast.irt.populations import list_trait_pairs
from rgfast.irt.specification import LatentSpec

# Additional items with the same loading pattern do not increase the rank of the Jacobian.
_MAX_ITEMS_PER_PATTERN = 4
_FIXED, _FREE = 1, 2
# In a smaller group the variance estimate is almost always 0, so all its EAP scores are equal.
MIN_GROUP_SIZE = 5


def specify_latent_distribution(
    measurement_models: Sequence[MeasurementModel], group_names: tuple[str, ...] | None, correlated: bool
) -> LatentSpec:
    """Fix the reference group's means at 0 and variances at 1, unless fixed item parameters identify them.

    If `correlated` is false, the correlations between the first model's traits are fixed at 0.
    """
    free, means, variances = math.nan, [], []
    for model in measurement_models:
        if np.count_nonzero(model.parameters.is_free) == model.parameters.row_count:
            means += [0.0] * model.trait_count
            variances += [1.0] * model.trait_count
        else:
            means += np.where(_find_location_identified_traits(model), free, 0.0).tolist()
            variances += np.where(_find_scale_identified_traits(model), free, 1.0).tolist()
    trait_count, ability_count = len(means), measurement_models[0].trait_count
    correlations = [
        free if correlated or t >= ability_count else 0.0 for _, t in list_trait_pairs(trait_count)
    ]
    focal_group_count = 0 if group_names is None else len(group_names) - 1
    focal_values = ([free] * 2 * trait_count + correlations) * focal_group_count
    return LatentSpec.from_values(trait_count, group_names, means + variances + correlations + focal_values)


def _find_scale_identified_traits(model: MeasurementModel) -> Mask:
    """Return a mask of the traits whose variances are identified by fixed slopes."""
    table = model.parameters
    row_mask = ~table.is_free & (table.kind == Kind.SLOPE) & (table.value != 0)
    return np.bincount(table.subscript[row_mask], minlength=model.trait_count) > 0


def _find_items_with_fixed_intercept(model: MeasurementModel) -> Mask:
    return model.find_items(~model.parameters.is_free & (model.parameters.kind == Kind.INTERCEPT))


def _find_location_identified_traits(model: MeasurementModel) -> Mask:
    """Return a mask of the traits whose means are identified by fixed intercepts."""
    if not np.count_nonzero(item_mask := _find_items_with_fixed_intercept(model)):
        return np.zeros(model.trait_count, bool)
    loadings = model.mask.slopes[item_mask]
    loaded_mask, single_loading_mask = loadings.any(axis=0), loadings[loadings.sum(axis=1) == 1].any(axis=0)
    if (loaded_mask == single_loading_mask).all():
        return np.asarray(single_loading_mask)
    random_loadings = loadings * np.random.default_rng(1).uniform(1, 2, loadings.shape)
    return np.asarray(
        loaded_mask if np.linalg.matrix_rank(random_loadings) == loaded_mask.sum() else single_loading_mask
    )


def validate_trait_identification(model: MeasurementModel, correlated: bool) -> None:
    """Raise if no item can be estimated, or if the loading pattern does not identify the model."""
    traits = model.traits
    if not model.parameters.row_count:
        raise IdentificationError("No item has responses that vary, so there are no parameters to estimate.")
    if len(traits) == 1:
        return
    loadings = model.mask.slopes
    if empty_traits := [
        trait for trait, loading_mask in zip(traits, loadings.T, strict=True) if not loading_mask.any()
    ]:
        raise IdentificationError(
            f"The model is not identified: no item of trait {format_names(empty_traits)} "
            "has responses that vary."
        )
    if unidentified_traits := _find_unidentified_traits(model, correlated):
        reason = _describe_identification_failure(traits, loadings, unidentified_traits, correlated)
        raise IdentificationError(f"The model is not identified: {reason}")


def _find_unidentified_traits(model: MeasurementModel, correlated: bool) -> list[int]:
    """Return the indices of the traits whose parameters are not locally identified.

    The test is for rank deficiency in the Jacobian of the item covariances, at random parameter values.
    """
    trait_count, rng, table = model.trait_count, np.random.default_rng(1), model.parameters
    slope_states = model.tabulate_rows(np.where(table.is_free, _FREE, _FIXED), 0).slopes
    patterns, pattern_counts = np.unique(slope_states[model.is_modeled], axis=0, return_counts=True)
    slope_states = np.repeat(patterns, pattern_counts.clip(max=_MAX_ITEMS_PER_PATTERN), axis=0)
    slopes = (slope_states > 0) * rng.uniform(0.5, 2, slope_states.shape)
    if (table.value[~table.is_free & (table.kind == Kind.SLOPE)] == 1).all():
        # Equal slopes, as in the Rasch model, can give a lower rank than random slopes.
        slopes[slope_states == _FIXED] = 1
    noise = rng.uniform(0, 0.1, (trait_count, trait_count)) * correlated
    item_trait_covariances = slopes @ (np.eye(trait_count) + noise + noise.T)

    # For each free parameter: the traits that it affects, and the two factors of its derivative.
    unit_vectors = np.eye(len(slope_states))
    derivatives = [
        ({t}, unit_vectors[row], item_trait_covariances[:, t])
        for row, t in np.argwhere(slope_states == _FREE).tolist()
    ]
    moments = [(t, t) for t in np.flatnonzero(_find_scale_identified_traits(model)).tolist()] + (
        list_trait_pairs(trait_count) if correlated else []
    )
    derivatives += [({s, t}, slopes[:, s], slopes[:, t]) for s, t in moments]
    j, k = np.triu_indices(len(slope_states), 1)
    jacobian = np.column_stack([left[j] * right[k] + left[k] * right[j] for _, left, right in derivatives])
    eigenvalues, eigenvectors = np.linalg.eigh(jacobian.T @ jacobian)
    null_space_mask = (
        np.abs(eigenvectors[:, eigenvalues <= 1e-11 * eigenvalues[-1]]).max(axis=1, initial=0) > 1e-4
    )
    return sorted({t for index in np.flatnonzero(null_space_mask) for t in derivatives[index][0]})


def _describe_identification_failure(
    traits: Sequence[str], loadings: np.ndarray, unidentified_traits: Sequence[int], correlated: bool
) -> str:
    for s in unidentified_traits:
        if (item_count := loadings[:, s].sum()) < 3 - correlated:
            return f"trait {traits[s]} has {item_count} usable item(s). Assign at least 3 items to it."
    for s, t in ((s, t) for s in unidentified_traits for t in unidentified_traits if s != t):
        if (loadings[:, s] == loadings[:, t]).all():
            return f"traits {traits[s]} and {traits[t]} have the same items."
        if correlated and (loadings[:, s] <= loadings[:, t]).all():
            return (
                f"every item of trait {traits[s]} also loads on {traits[t]}, so their correlation is "
                "confounded with the slopes. Assign each trait items that load only on it, or pass "
                "correlated=False."
            )
    return (
        f"the slopes on {format_names(traits[t] for t in unidentified_traits)} are confounded. "
        "Assign each trait 2 items that load only on it."
    )


def _find_linked_groups(observed_mask: np.ndarray, linked_item_mask: np.ndarray) -> np.ndarray:
    """Return a mask of the groups connected to `linked_item_mask`, directly or through common items."""
    while True:
        linked_group_mask = np.any(observed_mask & linked_item_mask, axis=1)
        extended_item_mask = linked_item_mask | np.any(observed_mask[linked_group_mask], axis=0)
        if (extended_item_mask == linked_item_mask).all():
            return np.asarray(linked_group_mask)
        linked_item_mask = extended_item_mask


def validate_group_identification(model: MeasurementModel, model_data: ModelData) -> None:
    """Raise if a group is below `MIN_GROUP_SIZE`, or is not linked to the scale through common items."""
    if model_data.grouping is None:
        return
    names, traits = model_data.grouping.names, model.traits
    sizes = np.bincount(model_data.grouping.codes[model_data.effective_weights > 0], minlength=len(names))
    if small_groups := [name for name, size in zip(names, sizes, strict=True) if size < MIN_GROUP_SIZE]:
        raise IdentificationError(
            f"Group {format_names(small_groups)} has fewer than {MIN_GROUP_SIZE} examinees with a response "
            "and a positive weight, too few to estimate a mean and a variance. Drop or merge it, or fit "
            "without groups and pass them to plausible_values."
        )
    observed_mask = model_data.responses[0].count_by_group_and_item(model_data.grouping.codes, len(names)) > 0
    fixed_mask = _find_items_with_fixed_intercept(model)
    for trait, loading_mask in zip(traits, model.mask.slopes.T, strict=True):
        trait_suffix = f" of trait {trait}" * (len(traits) > 1)
        if empty_groups := [
            name
            for name, group_mask in zip(names, observed_mask[:, loading_mask], strict=True)
            if not group_mask.any()
        ]:
            raise IdentificationError(
                f"Group {format_names(empty_groups)} has no usable response to an item{trait_suffix}. "
                "Drop or merge it."
            )
        linked_item_mask = (
            fixed_mask if (fixed_mask & loading_mask).any() else observed_mask[0]
        ) & loading_mask
        linked_group_mask = _find_linked_groups(observed_mask & loading_mask, linked_item_mask)
        if not linked_group_mask.all():
            raise IdentificationError(
                f"The model is not identified: group {format_names(np.array(names)[~linked_group_mask])} "
                f"shares no item{trait_suffix} with the groups or anchors that set the scale, so its mean "
                "is confounded with the item difficulties. Add common items or anchors."
            )
