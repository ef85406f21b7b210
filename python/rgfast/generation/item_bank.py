"""An item bank from which the generator takes its items."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from rgfast.base.settings import StrictSettings
from rgfast.errors import InputError
from rgfast.irt.item_models.registry import list_default_models, select_families
from rgfast.irt.item_table import read_item_bank
from rgfast.irt.parameter_table import Indices
from rgfast.tables.files import read_table


class BankItem(NamedTuple):
    """The parameters of one item."""

    family: str
    slope: float
    intercepts: list[float]
    lower_asymptote: float


class ItemBank(StrictSettings):
    """An item bank stored by value, so that a study does not depend on the source file.

    Returned by `Settings.item_bank`.
    """

    name: str
    """The file name, or a description of the table."""
    items: list[str] | None
    """The item names, if the table has them."""
    curves: list[list[float]]
    """Each item's slope, intercepts and lower asymptote."""
    # Serialized only if it is set, because stream keys and study keys are digests of the serialization.
    models: list[str] | None = Field(None, exclude_if=lambda models: models is None)
    """Each item's model, or None if all items are dichotomous."""


def load_item_bank(source: Any) -> ItemBank:
    """Read a file or a table with the columns of `Calibration.from_items`."""
    is_path = isinstance(source, str | os.PathLike)
    table, model, _ = read_item_bank(read_table(source) if is_path else source)
    if model.trait_count > 1:
        raise InputError("The items must be unidimensional. For other items, set traits instead.")
    slopes, intercepts, lower_asymptotes = model.values
    if (invalid_mask := ~model.is_modeled | (slopes[:, 0] == 0)).any():
        raise InputError(f"item {invalid_mask.argmax() + 1} requires parameters, with a nonzero slope.")
    table.validate_rows(
        model.mask.intercepts.sum(axis=1) < model.max_scores,
        "simulated scores start at 0, so every score from 1 to the maximum needs an intercept",
    )
    rows = np.column_stack([slopes, intercepts, lower_asymptotes])
    return ItemBank(
        name=Path(source).name if is_path else f"{len(table)} items",
        items=list(table.names) if table.names else None,
        curves=[row[~np.isnan(row)].tolist() for row in rows],
        models=list(model.items.models) if model.max_score > 1 else None,
    )


def list_max_scores(bank: ItemBank) -> Indices:
    return np.array([len(row) - 2 for row in bank.curves])


def list_bank_items(bank: ItemBank) -> list[BankItem]:
    max_scores = list_max_scores(bank)
    models = bank.models or list_default_models(max_scores > 1)
    families = select_families(models, np.column_stack([np.zeros_like(max_scores), max_scores]))
    return [
        BankItem(family, row[0], row[1:-1], row[-1])
        for family, row in zip(families, bank.curves, strict=True)
    ]
