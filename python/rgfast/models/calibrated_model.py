"""The state of a `Calibration`, and the binding of new data to it. Other packages use this class."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from rgfast.base.display import to_nullable_series
from rgfast.base.numeric import Floats
from rgfast.base.validation import format_names
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import FlagMatrix, Thresholds
from rgfast.data.flags import to_flag_matrix
from rgfast.errors import InputError
from rgfast.guessing.approaches.base import THRESHOLD_COLUMN, Approach, GuessingModel, RecodedResponses
from rgfast.guessing.approaches.registry import (
    find_approach,
    get_default_approach,
    list_item_column_names,
    read_guessing_model,
)
from rgfast.irt.arguments import ModelArgument, validate_min_scores, validate_scores_within_limits
from rgfast.irt.item_columns import build_value_table
from rgfast.irt.item_table import read_item_bank
from rgfast.irt.matching import match_groups, match_items
from rgfast.irt.measurement_model import ItemIndices, MeasurementModel
from rgfast.irt.model_data import ModelData
from rgfast.irt.parameter_range import validate_logit_range
from rgfast.irt.populations import Population, build_grouping
from rgfast.irt.scores import Scorer
from rgfast.irt.specification import LatentSpec, ModelSpec
from rgfast.tables.labels import Labels
from rgfast.tables.matrix import RECODE_REMEDY

_SCORE_RANGE_REMEDY = (
    f"{RECODE_REMEDY} If the ratings start at 1 but the items' parameters start at d1 or b1, "
    "subtract 1 from the ratings."
)


@dataclass(frozen=True, eq=False)
class CalibratedModel:
    """A specification with every parameter fixed, and the rules for flagging and recoding new data."""

    spec: ModelSpec
    """It includes the traits and parameters of `guessing_model`."""
    group_sizes: tuple[float, ...] = ()
    """The weighted size of each group of `spec`. Empty for a single-group calibration."""
    approach: type[Approach] | None = None
    """The default approach for scoring, or None if the calibration did not consider guessing."""
    guessing_model: GuessingModel | None = None
    thresholds: Floats | None = None
    """The response-time thresholds that flag new data, in seconds."""
    omissions: bool = False
    """Whether new data are flagged by their omissions."""
    notes: tuple[str, ...] = ()

    @classmethod
    def from_item_table(
        cls,
        items: Any,
        latent_mean: ArrayLike,
        latent_cov: ArrayLike,
        approach_name: str | None,
        saved_fields: Mapping[str, Any],
        scaling: float = 1.0,
        model: ModelArgument | None = None,
    ) -> Self:
        """Validate a table of items. `saved_fields` has the guessing parameters that are not per item."""
        table, ability, notes = read_item_bank(items, scaling, list_item_column_names(), model)
        default_approach, guessing_model = read_guessing_model(table, saved_fields)
        traits = table.traits + (() if guessing_model is None else guessing_model.traits)
        population = Population.from_moments(latent_mean, latent_cov)
        if len(population.mean) != len(traits):
            raise InputError(
                f"The items measure {format_names(traits)}, so they require a "
                f"{len(traits)} x {len(traits)} latent_cov. Holman-Glas requires both a flag_d column and a "
                "row of latent_cov for the propensity."
            )
        validate_logit_range(ability, population)
        return cls(
            specify_calibration(ability, LatentSpec.from_populations([population]), guessing_model),
            approach=default_approach if approach_name is None else find_approach(approach_name),
            guessing_model=guessing_model,
            thresholds=table.numeric_columns.get(THRESHOLD_COLUMN),
            notes=notes,
        )

    @property
    def names(self) -> tuple[str, ...]:
        return self.spec.ability.items.names

    @property
    def traits(self) -> tuple[str, ...]:
        return self.spec.ability.traits

    @property
    def population(self) -> Population:
        """The reference group's distribution of `traits`, followed by the traits of `guessing_model`."""
        return self.spec.latent.populations[0]

    def build_item_table(self) -> pl.DataFrame:
        """Return the table that `from_item_table` reads."""
        columns = {} if self.guessing_model is None else self.guessing_model.build_item_columns()
        if self.thresholds is not None:
            columns[THRESHOLD_COLUMN] = self.thresholds
        table = build_value_table(self.spec.ability)
        return table.with_columns(to_nullable_series(*column) for column in columns.items())

    def get_saved_fields(self) -> dict[str, Any]:
        """Return the guessing parameters that are not per item."""
        return {} if self.guessing_model is None else self.guessing_model.get_saved_fields()

    @cached_property
    def pooled_population(self) -> Population:
        """The latent distribution pooled over all groups."""
        populations = self.spec.latent.populations
        return Population.from_mixture(populations, self.group_sizes) if self.group_sizes else populations[0]

    def find_item_indices(self, labels: Labels) -> ItemIndices:
        """Return the calibration's item index for each data column."""
        return match_items(self.names, labels)

    def flag_responses(self, data: Dataset) -> FlagMatrix | None:
        """Flag `data` as the calibration sample was flagged. Return None without thresholds or times."""
        if self.omissions:
            return FlagMatrix.from_omissions(data)
        if self.thresholds is None or data.context.times is None:
            return None
        seconds = self.thresholds[self.find_item_indices(data.labels)]
        statuses = tuple(np.where(np.isnan(seconds), "no-threshold", "saved").tolist())
        return FlagMatrix.from_thresholds(data, Thresholds("the calibration's thresholds", seconds, statuses))

    def apply_approach(self, data: Dataset, flags: Any, approach_name: str | None) -> RecodedResponses:
        """Recode `data`. The flags and the approach default to the calibration's."""
        approach = None if approach_name is None else find_approach(approach_name)
        if flags is not None:
            flags = to_flag_matrix(flags, data)
        elif approach is None or not approach.ignores_guessing:
            flags = self.flag_responses(data)
        if (ability := self.spec.ability).has_positive_min_score:
            validate_min_scores(ability.select_items(self.find_item_indices(data.labels)).items, data, flags)
        if data.max_scores.max() > 1:
            # Use the calibrated minimum scores, which a batch may lack; the items treat 0 as that minimum.
            context = replace(data.context, min_scores=np.zeros(data.shape[1], np.int64))
            data = Dataset(data.packed_responses, data.labels, context)
        approach = approach or self._select_default_approach(data, flags)
        recoded = approach().apply(data, flags)
        # A calibration under this approach has no guessing model if its fit found no guessing.
        is_calibrated = approach is self.approach or self._get_guessing_model(recoded.approach) is not None
        if approach.guessing_model_type is not None and not is_calibrated:
            raise InputError(
                f"approach='{approach.name}' requires a guessing model, but these items were calibrated "
                "without one. Recalibrate with that approach, or choose another."
            )
        return recoded

    def _select_default_approach(self, data: Dataset, flags: FlagMatrix | None) -> type[Approach]:
        if self.approach is None or self.approach.describe_missing_input(data, flags):
            return get_default_approach(flags)
        return self.approach

    def _get_guessing_model(self, approach: Approach) -> GuessingModel | None:
        """Return the guessing model if it belongs to `approach`."""
        return self.guessing_model if type(self.guessing_model) is approach.guessing_model_type else None

    def bind_data(
        self, recoded: RecodedResponses, labels: pl.Series | None, weights: Floats | None, threads: int | None
    ) -> Scorer:
        """Match columns to items, and examinees to their group's distribution or else the pooled one."""
        item_indices = self.find_item_indices(recoded.data.labels)
        spec, grouping = self.spec.select_items(item_indices), None
        validate_scores_within_limits(spec.ability.max_scores, recoded.data, _SCORE_RANGE_REMEDY)
        if self.group_sizes and (grouping := build_grouping(labels)):
            spec = spec._replace(latent=match_groups(spec.latent, self.pooled_population, grouping))
        elif self.group_sizes:
            spec = spec._replace(latent=LatentSpec.from_populations([self.pooled_population]))
        data = ModelData([recoded.responses], grouping, weights)
        if guessing_model := self._get_guessing_model(recoded.approach):
            data = guessing_model.extend_data(data, recoded, item_indices)
        elif self.guessing_model is not None:
            # Another approach uses only the items and the marginal distribution of the abilities.
            spec = ModelSpec([spec.ability], spec.latent.select_traits(slice(spec.ability.trait_count)))
        return Scorer(spec, data.normalize_weights(), threads)


def specify_calibration(
    ability: MeasurementModel, latent: LatentSpec, guessing_model: GuessingModel | None
) -> ModelSpec:
    """Assemble the specification of a `CalibratedModel` from its fixed parts."""
    if guessing_model is None:
        return ModelSpec([ability], latent)
    return guessing_model.specify_model(ability, latent)
