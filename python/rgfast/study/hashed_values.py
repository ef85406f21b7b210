"""The values by which a fingerprint identifies an rgfast object that a plug-in references.

Stored studies contain the hashes of these values, so they must not change when a class's internals do.
Both functions return None for an object that is identified by its public attributes.
"""

import hashlib
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rgfast._core import Responses
from rgfast.data import Flags, ResponseData
from rgfast.data.flags import get_flag_matrix
from rgfast.data.responses import get_dataset
from rgfast.missing import Design
from rgfast.models import Calibration, Fit
from rgfast.models.calibration import get_calibrated_model
from rgfast.models.fit_result import get_fitted_model


def list_hashed_values(value: object) -> list[Any] | None:
    """Return the contents of `value`. They do not depend on which of its properties have been computed."""
    match value:
        case Calibration():
            ability = get_calibrated_model(value).spec.ability
            parameters = [ability.items.models, ability.items.score_ranges, *ability.values]
            return [*_list_calibration_settings(value), *parameters]
        case Fit():
            model = get_fitted_model(value)
            return [value.calibration, _hash_responses(model.recoded.responses), value.approach]
        case ResponseData():
            dataset = get_dataset(value)
            context, labels = dataset.context, dataset.labels
            times = context.times() if callable(context.times) else context.times
            return [
                *map(_hash_responses, (dataset.packed_responses, context.omitted)),
                *map(_hash_array, (times, context.weights, context.chance, context.max_scores)),
                *(labels.person_ids, labels.item_names, context.groups),
            ]
        case Flags():
            flags = get_flag_matrix(value)
            return [_hash_responses(flags.packed_flags), flags.labels.item_names, flags.omissions]
        case Design():
            # Nested containers are hashed as one flat sequence, which would lose the block boundaries.
            return [
                value.kind,
                value.items,
                json.dumps([dict(value.blocks), dict(value.layout)]),
                value.shares,
            ]
    return None


def list_legacy_hashed_values(value: object) -> list[Any] | None:
    """Return the values that release 0.3.0 hashed. They omit item parameters and responses."""
    match value:
        case Calibration():
            return _list_calibration_settings(value)
        case Fit():
            model = get_fitted_model(value)
            responses, (sample_responses, person_indices) = (
                model.recoded.responses,
                model.recoded.calibration_sample,
            )
            return [
                value.models,
                value.approach,
                responses,
                responses if len(model.result.spec.measurement_models) > 1 else None,
                None if isinstance(person_indices, slice) else (person_indices, sample_responses),
                model.approach.estimates_guesses,
                *_drop_none([value.threads, vars(value).get("notes")]),
            ]
        case ResponseData():
            return [cached for cached in vars(get_dataset(value)).values() if isinstance(cached, np.ndarray)]
    return None


def _list_calibration_settings(calibration: Calibration) -> list[Any]:
    """Return everything but the ability parameters of the items."""
    model = get_calibrated_model(calibration)
    groups = zip(calibration.group_names, model.group_sizes, model.spec.latent.populations, strict=False)
    guessing_columns = {} if model.guessing_model is None else model.guessing_model.build_item_columns()
    values = [
        model.names,
        model.traits,
        (model.population.mean, model.population.cov),
        [(name, size, population.mean, population.cov) for name, size, population in groups],
        calibration.approach,
        guessing_columns.get("flag_d"),
        model.thresholds,
        *model.get_saved_fields().values(),
        model.omissions,
        model.notes,
    ]
    return _drop_none(values)


def _drop_none(values: list[Any]) -> list[Any]:
    return [value for value in values if value is not None]


def _hash_responses(responses: Responses | None) -> list[Any] | None:
    if responses is None:
        return None
    cells = responses.to_cells()
    arrays: list[NDArray[Any]] = [cells.person_indices, cells.item_indices, cells.categories]
    return [responses.shape, *map(_hash_array, arrays)]


def _hash_array(values: NDArray[Any] | None) -> str | None:
    """Hash the bytes of a vector, which is far faster than hashing its text."""
    if values is None:
        return None
    # NaN has several bit patterns.
    values = np.where(np.isnan(values), np.nan, values) if values.dtype.kind == "f" else values
    return hashlib.sha256(values.tobytes()).hexdigest()
