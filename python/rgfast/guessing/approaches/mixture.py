"""The threshold-free mixture model, in which the probability of effort increases with response time."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from rgfast.base.numeric import Floats
from rgfast.base.validation import validate_range
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import Thresholds
from rgfast.data.log.items import THRESHOLD_ALIASES, read_item_values
from rgfast.errors import InputError
from rgfast.guessing.approaches.base import (
    THRESHOLD_COLUMN,
    Approach,
    ApproachEstimates,
    GuessingModel,
    RecodedResponses,
)
from rgfast.guessing.chance import complete_chance_levels, get_default_chance_levels
from rgfast.guessing.thresholds.response_times import MIN_RESPONSE_TIME, ResponseTimeSummary
from rgfast.irt.estimation import EstimationResult
from rgfast.irt.estimator import Estimator
from rgfast.irt.item_table import ItemTable
from rgfast.irt.measurement_model import ItemIndices, MeasurementModel
from rgfast.irt.model_data import ModelData
from rgfast.irt.populations import Grouping
from rgfast.irt.specification import LatentSpec, ModelSpec, ProcessSpec

# Guesses that are separated by response time give a larger gamma. Below it, test for speed confounding.
SPEED_CHECK_GAMMA_LIMIT = 4
MAX_SPEED_GROUP_COUNT = 50


@dataclass(frozen=True, eq=False)
class MixtureModel(GuessingModel):
    """P(effort) = logistic(gamma log(time / threshold)), and a guess succeeds with probability `chance`."""

    item_column_names = (THRESHOLD_COLUMN, "chance")
    saved_field_names = ("gamma",)

    gamma: float
    thresholds: Floats
    """In seconds."""
    chance: Floats

    @classmethod
    def from_item_table(cls, table: ItemTable, saved_fields: Mapping[str, Any]) -> Self | None:
        if (gamma := saved_fields.get("gamma")) is None:
            return None
        if (seconds := table.numeric_columns.get(THRESHOLD_COLUMN)) is None:
            raise InputError("A mixture needs a column time_threshold along with gamma.")
        chance = table.get_column("chance", get_default_chance_levels(table.score_ranges[:, 1]))
        table.validate_rows((chance < 0) | (chance >= 1), "chance must be at least 0 and below 1")
        return cls(validate_range("gamma", gamma, 0.01, 1000), seconds, chance)

    def specify_model(self, ability: MeasurementModel, latent: LatentSpec) -> ModelSpec:
        return ModelSpec(
            [_set_chance_levels(ability, self.chance)], latent, _specify_process(self.gamma, 0.0)
        )

    def extend_data(self, data: ModelData, recoded: RecodedResponses, item_indices: ItemIndices) -> ModelData:
        times = _compute_centered_log_times(recoded.data, self.thresholds[item_indices])
        return replace(data, centered_log_times=times)

    def build_item_columns(self) -> dict[str, Floats]:
        return {THRESHOLD_COLUMN: self.thresholds, "chance": self.chance}

    def get_saved_fields(self) -> dict[str, Any]:
        return {"gamma": self.gamma}


@dataclass(frozen=True, eq=False)
class Mixture(Approach):
    """Weight each response by its probability of effort, which the model estimates from its time."""

    name = "mixture"
    requires_times = True
    estimates_guesses = True
    guessing_model_type = MixtureModel

    thresholds: Any = None
    """Fixed thresholds in seconds. By default they are an estimated multiple of the items' mean times."""

    def extend_model(
        self, ability: MeasurementModel, data: ModelData, recoded: RecodedResponses
    ) -> tuple[list[MeasurementModel], ModelData]:
        return [_set_chance_levels(ability, complete_chance_levels(recoded.data, None))], data

    def estimate(
        self, estimator: Estimator, spec: ModelSpec, data: ModelData, recoded: RecodedResponses
    ) -> ApproachEstimates:
        """Fit the mixture, and fall back to its limiting case without guessing unless it has a lower BIC."""
        centers, offset = self._resolve_centers(recoded.data)
        timed_data = replace(data, centered_log_times=_compute_centered_log_times(recoded.data, centers))
        null_result, result = _estimate_null_and_mixture(estimator, spec, timed_data, offset)
        has_guessing = result.bic < null_result.bic
        if has_guessing and result.process_estimates[0].value < SPEED_CHECK_GAMMA_LIMIT:
            has_guessing = _has_guessing_within_speed_groups(
                estimator, spec, timed_data, recoded.data, offset
            )
        if not has_guessing:
            return ApproachEstimates(null_result, None, _build_thresholds(np.zeros_like(centers)))
        gamma, offset = (estimate.value for estimate in result.process_estimates)
        model = MixtureModel(gamma, centers * math.exp(offset), spec.ability.items.chance)
        return ApproachEstimates(result, model, _build_thresholds(model.thresholds))

    def _resolve_centers(self, data: Dataset) -> tuple[Floats, float]:
        """Return each item's centre in seconds, and log(threshold / centre), which is NaN if it is free."""
        if self.thresholds is None:
            return ResponseTimeSummary(data).means, math.nan
        items = data.labels.items
        values = [self.thresholds] * len(items) if isinstance(self.thresholds, Real) else self.thresholds
        seconds = read_item_values(values, THRESHOLD_ALIASES, items)
        if (invalid_mask := ~((seconds > 0) & (seconds < math.inf))).any():
            index = invalid_mask.argmax()
            raise InputError(
                f"Item {items[index]} has the threshold {seconds[index]:g}, but thresholds must "
                "be finite and above 0 seconds."
            )
        return seconds, 0.0

    def build_item_columns(self, estimates: ApproachEstimates) -> dict[str, Floats]:
        assert estimates.thresholds is not None
        return {THRESHOLD_COLUMN: estimates.thresholds.seconds}

    def build_notes(self, estimates: ApproachEstimates, recoded: RecodedResponses) -> Iterator[str]:
        if estimates.guessing_model is None:
            yield (
                "The mixture finds no guessing: it does not lower the BIC, so the fit is the standard model."
            )
            return
        gamma, offset = estimates.result.process_estimates
        if gamma.is_at_bound:
            interpretation = (
                "guessing stops sharply at the threshold"
                if gamma.value > 1
                else "accuracy rises only slowly with time"
            )
            yield f"Gamma is on its bound of {gamma.value:g}: {interpretation}."
        if offset.is_at_bound:
            location = "at the items' mean times" if offset.value == 0 else "below all the times"
            yield f"The offset is on its bound of {offset.value:g}, which puts the thresholds {location}."


def _set_chance_levels(ability: MeasurementModel, chance: Floats) -> MeasurementModel:
    return replace(ability, items=ability.items._replace(chance=chance))


def _specify_process(gamma: float, offset: float) -> ProcessSpec:
    return ProcessSpec.from_values("time_mixture", gamma=gamma, offset=offset)


def _build_thresholds(seconds: Floats) -> Thresholds:
    return Thresholds("the mixture", seconds, ("ok",) * len(seconds))


def _compute_centered_log_times(data: Dataset, centers: Floats) -> Floats:
    """Return log(time / item center) for each observed response. NaN is treated as effortful."""
    assert data.observed_times is not None
    time_ratios: Floats = data.observed_times.clip(MIN_RESPONSE_TIME)
    time_ratios /= centers.clip(1e-12)[data.observed.item_indices]
    return np.log(time_ratios, out=time_ratios)


def _estimate_null_and_mixture(
    estimator: Estimator, spec: ModelSpec, timed_data: ModelData, offset: float
) -> tuple[EstimationResult, EstimationResult]:
    null_result = estimator.estimate(spec, replace(timed_data, centered_log_times=None))
    mixture_spec = spec._replace(process=_specify_process(math.nan, offset))
    return null_result, estimator.estimate(mixture_spec, timed_data)


def _has_guessing_within_speed_groups(
    estimator: Estimator, spec: ModelSpec, timed_data: ModelData, data: Dataset, offset: float
) -> bool:
    """Return whether the mixture also has the lower BIC when examinees are grouped by speed.

    If ability correlates negatively with speed, fast responses are less accurate even without guessing.
    Stratifying by speed removes that association, while true guesses stay at chance.
    """
    grouped_data = _group_by_speed(data, timed_data)
    grouped_spec = estimator.specify_model(spec.measurement_models, grouped_data)
    null_result, result = _estimate_null_and_mixture(estimator, grouped_spec, grouped_data, offset)
    return result.bic < null_result.bic


def _group_by_speed(data: Dataset, timed_data: ModelData) -> ModelData:
    """Assign examinees to equal-sized groups by mean centered log time, with the median group first."""
    assert timed_data.centered_log_times is not None
    person_indices, person_count = data.observed.person_indices, timed_data.person_count
    respondent_indices = np.flatnonzero(timed_data.effective_weights)
    response_counts = np.bincount(person_indices, minlength=person_count).clip(1)
    log_times = np.nan_to_num(timed_data.centered_log_times)
    speeds = np.bincount(person_indices, log_times, person_count) / response_counts
    group_count = int(np.clip(math.sqrt(respondent_indices.size) / 3, 1, MAX_SPEED_GROUP_COUNT))
    codes = np.zeros(person_count, np.intp)
    ranks = speeds[respondent_indices].argsort(kind="stable").argsort()
    codes[respondent_indices] = (
        ranks * group_count // respondent_indices.size - group_count // 2
    ) % group_count
    return replace(timed_data, grouping=Grouping(tuple(map(str, range(group_count))), codes))
