"""The approaches by name, and the operations that range over all of them."""

from collections.abc import Collection, Mapping
from typing import Any

from rgfast.base.validation import format_names, validate_choice
from rgfast.data.flag_matrix import FlagMatrix
from rgfast.errors import InputError
from rgfast.guessing.approaches.base import THRESHOLD_COLUMN, Approach, GuessingModel
from rgfast.guessing.approaches.effort_moderated import EffortModerated
from rgfast.guessing.approaches.filtered import Filtered
from rgfast.guessing.approaches.holman_glas import HolmanGlas
from rgfast.guessing.approaches.mixture import Mixture
from rgfast.guessing.approaches.naive import Naive
from rgfast.guessing.approaches.penalized import Penalized
from rgfast.irt.item_table import ItemTable

APPROACHES: dict[str, type[Approach]] = {
    approach.name: approach for approach in (Naive, EffortModerated, Penalized, HolmanGlas, Filtered, Mixture)
}


def find_approach(name: str) -> type[Approach]:
    """Return the approach called `name`, or raise an error that lists the valid names."""
    return APPROACHES[validate_choice("approach", name, APPROACHES)]


def get_default_approach(flags: FlagMatrix | None) -> type[Approach]:
    return Naive if flags is None else EffortModerated


def list_argument_names() -> list[str]:
    """Return the arguments of `fit` that belong to an approach."""
    return [name for approach in APPROACHES.values() for name in approach.get_argument_names()]


def create_approach(name: str | None, flags: FlagMatrix | None, **arguments: Any) -> Approach:
    """Create the approach `name`, or the default one, with those of `arguments` that are not None."""
    approach = get_default_approach(flags) if name is None else find_approach(name)
    arguments = {argument: value for argument, value in arguments.items() if value is not None}
    for argument in arguments:
        if argument not in approach.get_argument_names():
            names = (
                repr(other.name) for other in APPROACHES.values() if argument in other.get_argument_names()
            )
            raise InputError(
                f"{argument} applies only to approach={' or '.join(names)}, not to '{approach.name}'."
            )
    return approach(**arguments)


def _get_guessing_model_types() -> dict[type[Approach], type[GuessingModel]]:
    return {
        approach: model_type
        for approach in APPROACHES.values()
        if (model_type := approach.guessing_model_type)
    }


def validate_trait_names(traits: Collection[str]) -> None:
    """Raise if one of the user's `traits` has the name of a guessing model's latent variable."""
    for approach, model_type in _get_guessing_model_types().items():
        if reserved_names := [name for name in model_type.traits if name in traits]:
            raise InputError(
                f"The trait name '{reserved_names[0]}' is reserved for a latent variable of "
                f"approach='{approach.name}'. Rename the trait."
            )


def list_item_column_names() -> list[str]:
    """Return the columns of an item table that belong to flagging or to a guessing model."""
    model_types = _get_guessing_model_types().values()
    return [THRESHOLD_COLUMN, *(name for model_type in model_types for name in model_type.item_column_names)]


def list_saved_field_names() -> list[str]:
    """Return the top-level fields of a calibration file that belong to a guessing model."""
    return [
        name for model_type in _get_guessing_model_types().values() for name in model_type.saved_field_names
    ]


def read_guessing_model(
    table: ItemTable, saved_fields: Mapping[str, Any]
) -> tuple[type[Approach], GuessingModel] | tuple[None, None]:
    """Return the approach whose parameters `table` and `saved_fields` contain, and those parameters."""
    matches = [
        (approach, model)
        for approach, model_type in _get_guessing_model_types().items()
        if (model := model_type.from_item_table(table, saved_fields)) is not None
    ]
    if len(matches) > 1:
        raise InputError(
            f"The items have parameters of {format_names(approach.name for approach, _ in matches)}, but a "
            "calibration has one model of guessing. Remove the columns and arguments of all but one."
        )
    return matches[0] if matches else (None, None)
