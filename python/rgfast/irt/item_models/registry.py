"""The list of item models, and the names and defaults that follow from it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rgfast.base.validation import validate_choice
from rgfast.irt.item_models.base import ItemModel
from rgfast.irt.item_models.gpcm import GeneralizedPartialCredit
from rgfast.irt.item_models.graded import Graded
from rgfast.irt.item_models.rasch import Rasch
from rgfast.irt.item_models.three_pl import ThreePl
from rgfast.irt.item_models.two_pl import TwoPl
from rgfast.irt.parameter_table import Indices, Mask

_REGISTERED_MODELS: tuple[ItemModel, ...] = (
    Rasch(),
    TwoPl(),
    ThreePl(),
    GeneralizedPartialCredit(),
    Graded(),
)

ITEM_MODELS = {model.name: model for model in _REGISTERED_MODELS}
BINARY_MODELS = tuple(model.name for model in _REGISTERED_MODELS if model.polytomous_family is None)
"""The models that apply only to scores of 0 and 1."""
POLYTOMOUS_MODELS = tuple(
    model.name for model in _REGISTERED_MODELS if model.polytomous_family and not model.has_unit_slopes
)
"""The models with free slopes for any number of categories."""
MODEL_NAMES = (*ITEM_MODELS, *(f"{x}/{y}" for y in POLYTOMOUS_MODELS for x in BINARY_MODELS))
"""In "x/y", x is the model of the binary items and y that of the polytomous items."""
DEFAULT_BINARY_MODEL, DEFAULT_POLYTOMOUS_MODEL = TwoPl.name, GeneralizedPartialCredit.name
"""The models of items whose table names none."""
_DICHOTOMOUS_FAMILY = "dichotomous"


class ModelMasks(NamedTuple):
    """The properties of `ItemModel`, as read-only masks of the items."""

    is_binary: Mask
    has_unit_slopes: Mask
    has_lower_asymptote: Mask


@lru_cache(maxsize=16)
def build_model_masks(names: tuple[str, ...]) -> ModelMasks:
    models = [ITEM_MODELS[name] for name in names]
    masks = np.array(
        [
            (model.polytomous_family is None, model.has_unit_slopes, model.has_lower_asymptote)
            for model in models
        ]
    )
    masks.setflags(write=False)
    return ModelMasks(*masks.T)


def split_model_name(name: object) -> tuple[str, str]:
    """Validate one of `MODEL_NAMES`, and return its models of the binary and of the polytomous items."""
    names = validate_choice("model", name, MODEL_NAMES).split("/")
    return names[0], names[-1]


def extend_to_polytomous_items(name: str) -> str:
    """Pair one of `BINARY_MODELS` with the default polytomous model. Other names are unchanged."""
    return f"{name}/{DEFAULT_POLYTOMOUS_MODEL}" if name in BINARY_MODELS else name


def select_families(names: Sequence[str], score_ranges: Indices) -> tuple[str, ...]:
    """Return the core's family of each item, given its model and its minimum and maximum score."""
    return tuple(
        [
            (high - low > 1 and ITEM_MODELS[name].polytomous_family) or _DICHOTOMOUS_FAMILY
            for name, (low, high) in zip(names, score_ranges.tolist(), strict=True)
        ]
    )


def list_default_models(polytomous_mask: Mask) -> tuple[str, ...]:
    return tuple(np.where(polytomous_mask, DEFAULT_POLYTOMOUS_MODEL, DEFAULT_BINARY_MODEL).tolist())


def generalize_models(
    names: tuple[str, ...], polytomous_mask: Mask, slope_mask: Mask, asymptote_mask: Mask
) -> tuple[str, ...]:
    """Rename the items whose values exceed their model, as those of an anchor can.

    `slope_mask` selects the items with a slope other than 1, and `asymptote_mask` those with c > 0.
    """
    is_not_rasch = build_model_masks(names).has_unit_slopes & slope_mask
    generalized = np.where(is_not_rasch, list_default_models(polytomous_mask), names)
    return tuple(np.where(asymptote_mask, ThreePl.name, generalized).tolist())
