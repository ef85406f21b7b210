"""Resolution of the `groups` and `weights` arguments."""

from typing import Any, NamedTuple

import polars as pl

from rgfast._core import MAX_SCORE
from rgfast.base.numeric import Floats
from rgfast.data.dataset import Dataset
from rgfast.data.responses import to_dataset
from rgfast.errors import InputError


class PersonData(NamedTuple):
    """Response data with the group labels and sampling weights that apply to one call."""

    data: Dataset
    labels: pl.Series | None
    weights: Floats | None


def resolve_person_data(data: Any, groups: Any, weights: Any, chance: Any = None) -> PersonData:
    """Resolve arguments for fitting: True selects the values in `data`, and None or False selects none."""
    data = to_dataset(
        data, groups=_get_explicit_values(groups), weights=_get_explicit_values(weights), chance=chance
    )
    return PersonData(
        data, _select_metadata("groups", groups, data), _select_metadata("weights", weights, data)
    )


def resolve_scoring_data(data: Any, groups: Any, weights: Any) -> PersonData:
    """Resolve arguments for scoring: True or None selects the values in `data`, and False selects none."""
    # The calibrated items define the valid scores, so max_score disables the heuristic checks of a matrix.
    data = to_dataset(
        data,
        groups=_get_explicit_values(groups),
        weights=_get_explicit_values(weights),
        max_score=None if isinstance(data, Dataset | Dataset) else MAX_SCORE,
    )
    return PersonData(
        data,
        data.context.groups if groups is None else _select_metadata("groups", groups, data),
        data.context.weights if weights is None else _select_metadata("weights", weights, data),
    )


def _get_explicit_values(argument: Any) -> Any:
    return None if isinstance(argument, bool) else argument


def _select_metadata(name: str, argument: Any, data: Dataset) -> Any:
    if argument is None or argument is False:
        return None
    if (values := getattr(data.context, name)) is None:
        raise InputError(f"{name}=True, but the data have no {name}. Pass one value per examinee.")
    return values
