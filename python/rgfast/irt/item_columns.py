"""The parameter columns of `Fit.items` and `Calibration.items`."""

import numpy as np
import polars as pl

from rgfast import _core
from rgfast.base.display import to_nullable_series
from rgfast.base.numeric import Floats
from rgfast.irt.measurement_model import ItemArrays, MeasurementModel


def build_parameter_columns(
    model: MeasurementModel, arrays: ItemArrays[Floats], discriminations: Floats, difficulties: Floats
) -> dict[str, Floats]:
    """Name the columns of a statistic, given by parameter, by item and by row of the table, respectively.

    Binary items use d and b, and polytomous items d1, d2, ... and b1, b2, ... A multidimensional model
    adds a_<trait> for each trait.
    """
    is_binary = model.items.score_ranges[:, 1] == 1
    step_tables = {"d": arrays.intercepts, "b": model.tabulate_rows(difficulties, np.nan).intercepts}
    columns = {"a": discriminations}
    columns |= {name: np.where(is_binary, table[:, 0], np.nan) for name, table in step_tables.items()}
    columns["c"] = arrays.lower_asymptotes
    if model.trait_count > 1:
        columns |= {f"a_{trait}": column for trait, column in zip(model.traits, arrays.slopes.T, strict=True)}
    if model.max_score > 1:
        for name, table in step_tables.items():
            step_columns = np.where(is_binary, np.nan, table.T)
            columns |= {f"{name}{score}": column for score, column in enumerate(step_columns, 1)}
    return columns


def build_value_columns(model: MeasurementModel) -> dict[str, Floats]:
    """Return the values of `model` by column name, with the discriminations and difficulties."""
    derived = _core.compute_derived_parameters(model)
    return build_parameter_columns(model, model.values, derived.discriminations, derived.difficulties)


def build_structure_columns(model: MeasurementModel) -> list[pl.Series]:
    """Return the column model, preceded by min_score and max_score unless all items are binary."""
    min_scores, max_scores = model.items.score_ranges.T
    range_columns = [pl.Series("min_score", min_scores), pl.Series("max_score", max_scores)]
    return [*(range_columns if model.max_score > 1 else []), pl.Series("model", model.list_model_names())]


def build_value_table(model: MeasurementModel) -> pl.DataFrame:
    columns = (to_nullable_series(*column) for column in build_value_columns(model).items())
    return pl.DataFrame([pl.Series("item", model.items.names), *columns, *build_structure_columns(model)])
