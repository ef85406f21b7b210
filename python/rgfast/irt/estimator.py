"""Estimation of models whose latent scale is identified by the standard constraints."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rgfast.base.numeric import Floats, fill_nan
from rgfast.irt.estimation import EstimationOptions, EstimationResult, estimate_parameters
from rgfast.irt.identification import specify_latent_distribution
from rgfast.irt.measurement_model import MeasurementModel
from rgfast.irt.model_data import ModelData
from rgfast.irt.parameter_table import Kind, ParameterLabel, PriorFamily
from rgfast.irt.priors import Priors
from rgfast.irt.specification import ModelSpec


class Estimator(NamedTuple):
    """The settings that a sequence of fits of the same items shares."""

    options: EstimationOptions
    priors: Priors | None = None
    chance: Floats | None = None
    """The mode of each item's prior on c, or NaN for that of `priors`."""
    correlated: bool = True
    starting_values: dict[ParameterLabel, float] | None = None
    starting_nodes: Sequence[Floats] = ()

    def specify_model(self, measurement_models: Sequence[MeasurementModel], data: ModelData) -> ModelSpec:
        """Complete `measurement_models` with an identified latent distribution for the groups of `data`."""
        latent = specify_latent_distribution(measurement_models, data.group_names, self.correlated)
        return ModelSpec(measurement_models, latent)

    def estimate(self, spec: ModelSpec, data: ModelData) -> EstimationResult:
        """Add the priors and starting values to `spec`, and estimate its free parameters."""
        if self.priors is not None:
            models = [_assign_priors(model, self.priors, self.chance) for model in spec.measurement_models]
            spec = ModelSpec(models, spec.latent, spec.process)
        if self.starting_values:
            spec = spec.with_starting_values(self.starting_values)
        return estimate_parameters(spec, data, self.options, self.starting_nodes)


def _assign_priors(model: MeasurementModel, priors: Priors, chance: Floats | None) -> MeasurementModel:
    """Set the prior of each row. That of an intercept is scaled by the intercept's shift multiplier."""
    families, hyperparameters = np.full(Kind.COUNT, PriorFamily.FLAT, np.uint8), np.zeros((Kind.COUNT, 2))
    for kind, family, pair in (
        (Kind.SLOPE, PriorFamily.NORMAL, priors.a),
        (Kind.INTERCEPT, PriorFamily.NORMAL, priors.d),
        (Kind.LOWER_ASYMPTOTE, PriorFamily.BETA, priors.c),
    ):
        if pair is not None:
            families[kind], hyperparameters[kind] = family, pair
    table = model.parameters
    hyperparameters = hyperparameters.take(table.kind, axis=0)
    if model.max_score > 1:
        hyperparameters *= model.shift_multipliers[:, None]
    if priors.c is not None and chance is not None:
        row_mask = table.kind == Kind.LOWER_ASYMPTOTE
        modes = chance[table.item[row_mask]]
        shapes = 1 + (sum(priors.c) - 2) * np.column_stack([modes, 1 - modes])
        hyperparameters[row_mask] = fill_nan(shapes, priors.c)
    return model.with_parameters(
        table._replace(prior=families.take(table.kind), hyperparameters=hyperparameters)
    )
