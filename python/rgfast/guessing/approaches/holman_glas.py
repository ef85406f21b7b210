"""The Holman and Glas (2005) model, in which the flags measure a latent propensity to guess."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rgfast.base.numeric import Floats
from rgfast.base.validation import validate_range
from rgfast.data.score_validation import find_nonconstant_items
from rgfast.guessing.approaches.base import ApproachEstimates, GuessingModel, RecodedResponses
from rgfast.guessing.approaches.effort_moderated import EffortModerated
from rgfast.irt.estimator import Estimator
from rgfast.irt.item_table import MAX_INTERCEPT, ItemTable
from rgfast.irt.measurement_model import ItemIndices, MeasurementModel, specify_binary_rasch_items
from rgfast.irt.model_data import ModelData
from rgfast.irt.parameter_table import Kind, Mask
from rgfast.irt.specification import LatentSpec, ModelSpec

PROPENSITY = "guessing"


def _append_flag_indicators(data: ModelData, recoded: RecodedResponses) -> ModelData:
    indicators = recoded.data.packed_responses.to_flag_indicator(recoded.packed_flags)
    return replace(data, responses=[*data.responses, indicators])


def _specify_flag_items(ability: MeasurementModel, item_mask: Mask) -> MeasurementModel:
    return specify_binary_rasch_items(ability.items.names, PROPENSITY, item_mask, prefix="flag_")


def _select_flag_intercepts(spec: ModelSpec, row_values: Floats) -> Floats:
    """Select each item's flag intercept from one value per row of the flag model; NaN if it has none."""
    _, flag_model = spec.measurement_models
    table, intercepts = flag_model.parameters, np.full(len(flag_model.items.names), np.nan)
    intercept_mask = table.kind == Kind.INTERCEPT
    intercepts[table.item[intercept_mask]] = row_values[intercept_mask]
    return intercepts


@dataclass(frozen=True, eq=False)
class PropensityModel(GuessingModel):
    """The Rasch model of the flags."""

    traits = (PROPENSITY,)
    item_column_names = ("flag_d",)

    intercepts: Floats
    """NaN for an item whose flags are not modelled."""

    @classmethod
    def from_item_table(cls, table: ItemTable, saved_fields: Mapping[str, Any]) -> Self | None:
        if (intercepts := table.numeric_columns.get("flag_d")) is None:
            return None
        table.validate_rows(np.abs(intercepts) > MAX_INTERCEPT, f"flag_d must be within {MAX_INTERCEPT} of 0")
        return cls(intercepts)

    def specify_model(self, ability: MeasurementModel, latent: LatentSpec) -> ModelSpec:
        model = _specify_flag_items(ability, ~np.isnan(self.intercepts))
        table = model.parameters
        table = table.fix_values(np.where(table.kind == Kind.INTERCEPT, self.intercepts[table.item], np.nan))
        return ModelSpec([ability, model.with_parameters(table)], latent)

    def extend_data(self, data: ModelData, recoded: RecodedResponses, item_indices: ItemIndices) -> ModelData:
        return _append_flag_indicators(data, recoded)

    def build_item_columns(self) -> dict[str, Floats]:
        return {"flag_d": self.intercepts}


@dataclass(frozen=True, eq=False)
class HolmanGlas(EffortModerated):
    """Drop the flagged responses, and model the flags as Rasch items of a trait correlated with ability."""

    name = "holman-glas"
    guessing_model_type = PropensityModel

    guessing_variance: float | None = None
    """A fixed variance of the propensity."""

    def __post_init__(self) -> None:
        if self.guessing_variance is not None:
            validate_range("guessing_variance", self.guessing_variance, 1e-4, 100)

    def extend_model(
        self, ability: MeasurementModel, data: ModelData, recoded: RecodedResponses
    ) -> tuple[list[MeasurementModel], ModelData]:
        extended_data = _append_flag_indicators(data, recoded)
        if not (nonconstant_mask := np.array(find_nonconstant_items(extended_data.responses[1]))).any():
            return [ability], data
        return [ability, _specify_flag_items(ability, nonconstant_mask)], extended_data

    def estimate(
        self, estimator: Estimator, spec: ModelSpec, data: ModelData, recoded: RecodedResponses
    ) -> ApproachEstimates:
        if PROPENSITY not in spec.traits:
            return super().estimate(estimator, spec, data, recoded)
        if self.guessing_variance is not None:
            spec = spec._replace(latent=spec.latent.fix_reference_variance(-1, self.guessing_variance))
        result = estimator.estimate(spec, data)
        intercepts = _select_flag_intercepts(result.spec, result.spec.measurement_models[1].parameters.value)
        return ApproachEstimates(result, PropensityModel(intercepts))

    def build_item_columns(self, estimates: ApproachEstimates) -> dict[str, Floats]:
        if estimates.guessing_model is None:
            return {}
        spec = estimates.result.spec
        standard_errors = _select_flag_intercepts(spec, spec.split_rows(estimates.result.standard_errors)[1])
        return estimates.guessing_model.build_item_columns() | {"se_flag_d": standard_errors}

    def build_notes(self, estimates: ApproachEstimates, recoded: RecodedResponses) -> Iterator[str]:
        if estimates.guessing_model is None:
            yield "No item's flags vary, so there is no propensity to model: the fit is effort-moderated."
            return
        flag_model = estimates.result.spec.measurement_models[1]
        if (constant_mask := ~flag_model.is_modeled).any():
            names = flag_model.items.format_names(constant_mask)
            yield f"Items with constant flags are excluded from the propensity model: {names}."
        variance = estimates.result.populations[0].variances[-1]
        if variance.is_at_bound and variance.value > 1:
            yield (
                f"The guessing variance is unbounded, and stopped at {variance.value:g}: the flags form a "
                "perfect or near-perfect Guttman pattern. Fix it, for example with guessing_variance=1."
            )
        elif variance.is_at_bound:
            yield (
                f"The guessing variance is at its lower bound of {variance.value:g}: examinees do not differ "
                "in propensity, so its correlation with ability is not identified."
            )
