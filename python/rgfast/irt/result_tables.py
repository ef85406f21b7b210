"""Tables of the estimated parameters and latent distributions."""

import numpy as np
import polars as pl

from rgfast._core import MAX_DENSE_PARAMETER_COUNT
from rgfast.base.display import to_nullable_series
from rgfast.base.numeric import Floats
from rgfast.errors import ResourceLimitError
from rgfast.irt.estimation import EstimationResult
from rgfast.irt.parameter_table import Kind
from rgfast.irt.scores import format_trait_column


def build_parameter_table(result: EstimationResult) -> pl.DataFrame:
    """Return one row per row of the specification."""
    table = result.spec.concatenate_tables()
    groups, items, names = zip(*result.spec.list_labels(), strict=True)
    return pl.DataFrame(
        [
            pl.Series("group", groups, pl.String),
            pl.Series("item", items, pl.String),
            pl.Series("parameter", names, pl.String),
            pl.Series("estimate", table.value),
            to_nullable_series("se", result.standard_errors),
            pl.Series("is_free", table.is_free),
        ]
    )


def build_covariance_matrix(result: EstimationResult) -> Floats:
    """Return a new covariance matrix of the free rows, which is all NaN if there are no standard errors."""
    if result.optimizer_record.blockwise:
        raise ResourceLimitError(
            f"A model with more than {MAX_DENSE_PARAMETER_COUNT:,} parameters has no covariance matrix, as "
            "only the per-item blocks of its information are computed. Use the column se of parameters."
        )
    if result.covariance is None:
        return np.full((result.parameter_count, result.parameter_count), np.nan)
    return result.covariance.copy()


def build_latent_table(result: EstimationResult) -> pl.DataFrame:
    spec, item_table = result.spec, result.spec.ability.parameters
    labels = spec.list_non_item_labels()
    # Without groups or anchors the means are fixed at 0, and are omitted.
    if spec.latent.group_count == 1 and item_table.is_free[item_table.kind == Kind.INTERCEPT].all():
        labels = labels[spec.latent.trait_count :]
    groups, _, names = zip(*labels, strict=True)
    values = np.concatenate([spec.latent.parameters.value, spec.process.parameters.value])
    columns = [
        pl.Series("parameter", names, pl.String),
        pl.Series("estimate", values[-len(labels) :]),
        to_nullable_series("se", result.standard_errors[-len(labels) :]),
    ]
    is_grouped = spec.latent.group_names is not None
    return pl.DataFrame([pl.Series("group", groups, pl.String), *columns] if is_grouped else columns)


def build_group_table(result: EstimationResult) -> pl.DataFrame | None:
    data, traits = result.data, result.spec.ability.traits
    if data.grouping is None:
        return None
    sizes = np.bincount(data.grouping.codes[data.has_response], minlength=len(result.populations))
    columns = [pl.Series("group", data.grouping.names), pl.Series("n", sizes)]
    for trait_index in range(len(traits)):
        for name, estimates in (
            ("mean", [population.means[trait_index] for population in result.populations]),
            ("variance", [population.variances[trait_index] for population in result.populations]),
        ):
            column = format_trait_column(name, traits, trait_index)
            columns.append(pl.Series(column, [estimate.value for estimate in estimates], pl.Float64))
            columns.append(pl.Series(f"se_{column}", [estimate.se for estimate in estimates], pl.Float64))
    return pl.DataFrame(columns)
