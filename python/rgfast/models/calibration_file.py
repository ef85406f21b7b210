"""JSON serialization of calibrations.

Version 2 only adds fields, whose defaults match version 1. Version 3 names each item's model.
"""

import json
from dataclasses import replace
from pathlib import Path

import polars as pl

from rgfast.base import files
from rgfast.base.forks import require_polars_threads
from rgfast.errors import InputError
from rgfast.guessing.approaches.registry import list_saved_field_names
from rgfast.models.calibrated_model import CalibratedModel

FORMAT, VERSIONS = "rgfast-calibration", (1, 2, 3)
# The models of the versions that do not name them. A binary item with c > 0 is a 3PL item.
_IMPLICIT_MODELS = {1: "2pl/gpcm", 2: "2pl/gpcm"}


def write_calibration(path: Path, model: CalibratedModel) -> None:
    require_polars_threads("Saving a calibration")
    latent = model.spec.latent
    content = {
        "format": FORMAT,
        "version": VERSIONS[-1],
        "approach": None if model.approach is None else model.approach.name,
        **dict.fromkeys(list_saved_field_names()),
        **model.get_saved_fields(),
        "omissions": model.omissions,
        "latent_mean": model.population.mean.tolist(),
        "latent_cov": model.population.cov.tolist(),
        "groups": [
            {"group": name, "size": size, "mean": mean.tolist(), "cov": cov.tolist()}
            for name, size, (mean, cov) in zip(
                latent.group_names or (), model.group_sizes, latent.populations, strict=False
            )
        ],
        "items": model.build_item_table().select(pl.exclude(r"^b\d*$")).to_dicts(),
    }
    files.write_file(path, json.dumps(content, indent=1) + "\n")


def read_calibration(path: Path) -> CalibratedModel:
    # Import lazily: Pydantic takes about 50 ms to load, and fitting does not need it.
    from pydantic import ValidationError

    from rgfast.models.calibration_schema import Header, SavedCalibration

    text = files.read_bytes(path)
    try:
        header = Header.model_validate_json(text)
        if header.format != FORMAT or header.version not in VERSIONS:
            raise InputError(
                f"{path} is {header.format} version {header.version}, but this rgfast reads "
                f"{FORMAT} up to version {VERSIONS[-1]}. If it is newer, upgrade rgfast."
            )
        saved = SavedCalibration.model_validate_json(text)
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"]))
        raise InputError(
            f"{path} is not a calibration that rgfast saved ({location}: {first_error['msg']})."
        ) from error
    implicit_model = _IMPLICIT_MODELS.get(saved.version)
    if implicit_model is None and not all(item.get("model") for item in saved.items):
        raise InputError(f"{path} is not a calibration that rgfast saved (an item has no model).")
    model = CalibratedModel.from_item_table(
        saved.build_item_table(),
        saved.latent_mean,
        saved.latent_cov,
        saved.approach,
        saved.model_extra or {},
        model=implicit_model,
    )
    if saved.groups:
        spec = model.spec._replace(latent=saved.build_latent_spec(model.spec.latent.trait_count))
        model = replace(model, spec=spec, group_sizes=tuple(group.size for group in saved.groups))
    return replace(model, omissions=saved.omissions)
