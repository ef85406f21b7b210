"""The specification of the items that measure ability."""

from typing import Any

import numpy as np

from rgfast._core import Responses
from rgfast.base.numeric import Floats
from rgfast.data.dataset import Dataset
from rgfast.irt.anchors import ItemStructure, apply_anchors
from rgfast.irt.arguments import resolve_trait_loadings
from rgfast.irt.item_models.registry import DEFAULT_POLYTOMOUS_MODEL, build_model_masks
from rgfast.irt.measurement_model import ItemArrays, Items, MeasurementModel
from rgfast.irt.parameter_table import Kind, Mask


def specify_ability_model(
    data: Dataset,
    responses: Responses,
    models: tuple[str, ...],
    traits: Any = None,
    fixed_asymptotes: Floats | None = None,
    anchors: Any = None,
    polytomous_model: str = DEFAULT_POLYTOMOUS_MODEL,
) -> MeasurementModel:
    """Specify the items for `responses`, a recoding of `data`. `fixed_asymptotes` fixes each 3PL's c.

    `polytomous_model` replaces a binary model where an anchor that names no model has more scores.
    """
    trait_names, loadings = resolve_trait_loadings(traits, data.labels)
    structure, anchor_values = _infer_structure(data, responses, models, loadings), None
    if anchors is not None:
        structure, anchor_values = apply_anchors(
            structure, anchors, data, trait_names, fixed_asymptotes, polytomous_model
        )
    model = MeasurementModel.from_mask(
        Items.from_models(data.labels.items, structure.models, structure.score_ranges),
        trait_names,
        structure.mask._replace(slopes=structure.mask.slopes & structure.is_modeled[:, None]),
    )
    if anchor_values is not None:
        model = model.fix_values(anchor_values)
    elif fixed_asymptotes is not None:
        table = model.parameters
        values = np.where(table.kind == Kind.LOWER_ASYMPTOTE, fixed_asymptotes[table.item], np.nan)
        model = model.with_parameters(table.fix_values(values))
    return model.tie_unit_slopes(structure.is_rasch) if structure.is_rasch.any() else model


def _infer_structure(
    data: Dataset, responses: Responses, models: tuple[str, ...], loadings: Mask
) -> ItemStructure:
    """Give each observed score an intercept. Items with fewer than 2 observed scores are excluded."""
    observed_mask = responses.count_by_item() > 0
    is_binary, is_rasch, has_asymptote = build_model_masks(models)
    is_modeled = observed_mask.sum(axis=1) > 1
    score_ranges = np.empty((len(models), 2), np.int64)
    score_ranges[:, 0] = observed_mask.argmax(axis=1) * is_modeled
    score_ranges[:, 1] = np.where(is_binary, 1, data.max_scores)
    intercept_mask = np.zeros((len(models), score_ranges.max()), bool)
    intercept_mask[:, : observed_mask.shape[1] - 1] = observed_mask[:, 1:] | is_binary[:, None]
    return ItemStructure(
        models, score_ranges, ItemArrays(loadings, intercept_mask, has_asymptote), is_modeled, is_rasch
    )
