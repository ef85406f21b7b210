"""The interface of an approach to rapid guessing, and of the parameters that it adds to a calibration."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rgfast._core import Responses
from rgfast.base.numeric import Floats
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import FlagMatrix, Thresholds
from rgfast.errors import InputError
from rgfast.irt.estimation import EstimationResult
from rgfast.irt.estimator import Estimator
from rgfast.irt.item_table import ItemTable
from rgfast.irt.measurement_model import ItemIndices, MeasurementModel
from rgfast.irt.model_data import ModelData
from rgfast.irt.specification import LatentSpec, ModelSpec
from rgfast.tables.columns import format_option

# The column of an item table that holds each item's response-time threshold.
THRESHOLD_COLUMN = "time_threshold"


class CalibrationSample(NamedTuple):
    """The examinees and responses from which the items are calibrated."""

    responses: Responses
    person_indices: NDArray[np.uint32] | slice = slice(None)


class RecodedResponses(NamedTuple):
    """Response data after an approach has been applied to them."""

    approach: Approach
    data: Dataset
    """The data before recoding."""
    flags: FlagMatrix | None
    responses: Responses
    """The responses from which every examinee is scored."""
    calibration_sample: CalibrationSample

    @property
    def packed_flags(self) -> Responses:
        """The flags of an approach that requires them."""
        assert self.flags is not None
        return self.flags.packed_flags


class GuessingModel(ABC):
    """The calibrated parameters that an approach needs, besides the items', to score new examinees."""

    traits: ClassVar[tuple[str, ...]] = ()
    """The latent variables that it appends to the abilities."""
    item_column_names: ClassVar[tuple[str, ...]] = ()
    """Its columns in a table of item parameters."""
    saved_field_names: ClassVar[tuple[str, ...]] = ()
    """Its top-level fields in a calibration file."""

    @classmethod
    @abstractmethod
    def from_item_table(cls, table: ItemTable, saved_fields: Mapping[str, Any]) -> Self | None:
        """Validate and return the parameters, or None if `table` and `saved_fields` have none of them."""

    @abstractmethod
    def specify_model(self, ability: MeasurementModel, latent: LatentSpec) -> ModelSpec:
        """Return the calibration's specification: the fixed `ability` and `latent`, and these parameters."""

    @abstractmethod
    def extend_data(self, data: ModelData, recoded: RecodedResponses, item_indices: ItemIndices) -> ModelData:
        """Add what that specification needs to `data`, whose columns are the calibration's `item_indices`."""

    @abstractmethod
    def build_item_columns(self) -> dict[str, Floats]:
        """Return the per-item parameters, keyed by `item_column_names`."""

    def get_saved_fields(self) -> dict[str, Any]:
        """Return the other parameters as JSON values, keyed by `saved_field_names`."""
        return {}


class ApproachEstimates(NamedTuple):
    """The outcome of an approach's estimation procedure."""

    result: EstimationResult
    guessing_model: GuessingModel | None = None
    """None if the approach does not model guessing, or if the fit reduced to the standard model."""
    thresholds: Thresholds | None = None
    """The response-time thresholds, if the approach estimated them."""


@dataclass(frozen=True, eq=False)
class Approach:
    """A treatment of rapid guesses. The defaults fit the standard model to the unchanged responses.

    A fit calls `apply`, `extend_model` and `estimate`, in that order. Scoring calls `apply`, and then
    `GuessingModel.extend_data` if the calibration has parameters of this approach. The dataclass fields
    of a subclass are the arguments of `fit` that only it accepts, and each defaults to None.
    """

    name: ClassVar[str]
    requires_flags: ClassVar[bool] = False
    requires_times: ClassVar[bool] = False
    ignores_guessing: ClassVar[bool] = False
    """Whether it treats every response as effortful."""
    estimates_guesses: ClassVar[bool] = False
    """Whether it estimates each response's probability of being a guess, instead of using flags."""
    guessing_model_type: ClassVar[type[GuessingModel] | None] = None
    """The parameters that it adds to a calibration. It cannot score with items that lack them."""

    @classmethod
    @cache
    def get_argument_names(cls) -> tuple[str, ...]:
        return tuple(field.name for field in fields(cls))

    @classmethod
    def describe_missing_input(cls, data: Dataset, flags: FlagMatrix | None) -> str | None:
        """Return an error message if `data` or `flags` lacks something that the approach requires."""
        if cls.requires_times and data.context.times is None:
            return (
                f"The {cls.name} approach needs response times. Pass them with {format_option('time')} or "
                f"{format_option('times')}."
            )
        if cls.requires_flags and flags is None:
            return f"The {cls.name} approach needs flags=, a 0/1 matrix that marks the rapid guesses."
        return None

    def apply(self, data: Dataset, flags: FlagMatrix | None) -> RecodedResponses:
        """Validate the inputs and recode them. Subclasses override the next two methods instead."""
        if message := self.describe_missing_input(data, flags):
            raise InputError(message)
        responses = data.packed_responses if flags is None else self.recode_responses(data, flags)
        sample = None if flags is None else self.select_calibration_sample(data, flags)
        return RecodedResponses(self, data, flags, responses, sample or CalibrationSample(responses))

    def recode_responses(self, data: Dataset, flags: FlagMatrix) -> Responses:
        """Return the responses that measure ability, for the same examinees and items as `data`."""
        return data.packed_responses

    def select_calibration_sample(self, data: Dataset, flags: FlagMatrix) -> CalibrationSample | None:
        """Return the data to calibrate the items on, or None for all the recoded responses."""
        return None

    def extend_model(
        self, ability: MeasurementModel, data: ModelData, recoded: RecodedResponses
    ) -> tuple[list[MeasurementModel], ModelData]:
        """Return `ability` followed by any other measurement models, and `data` with their responses."""
        return [ability], data

    def estimate(
        self, estimator: Estimator, spec: ModelSpec, data: ModelData, recoded: RecodedResponses
    ) -> ApproachEstimates:
        """Estimate the extended model. It may be called again with other priors."""
        return ApproachEstimates(estimator.estimate(spec, data))

    def build_item_columns(self, estimates: ApproachEstimates) -> dict[str, Floats]:
        """Return the columns that it appends to `Fit.items`."""
        return {}

    def build_notes(self, estimates: ApproachEstimates, recoded: RecodedResponses) -> Iterable[str]:
        """Return its messages for `Fit.notes`."""
        return ()
