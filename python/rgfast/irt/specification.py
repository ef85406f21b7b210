"""The specification of a model: its measurement models, latent distribution and response process.

The estimator takes a `ModelSpec` with fixed and starting values, and returns it with estimates. Scoring
takes one in which every parameter is fixed.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rgfast import _core
from rgfast.base.numeric import Floats
from rgfast.irt.measurement_model import ItemIndices, MeasurementModel
from rgfast.irt.parameter_table import ParameterLabel, ParameterTable
from rgfast.irt.populations import Population, list_trait_pairs


@lru_cache(maxsize=16)
def _build_latent_table(trait_count: int, group_count: int) -> ParameterTable:
    return ParameterTable.from_rows(_core.list_latent_parameters(trait_count, group_count))


class LatentArrays[T](NamedTuple):
    """A column of the latent parameter table, arranged with one row per group."""

    means: T
    variances: T
    correlations: T
    """In the order of `list_trait_pairs`."""


@dataclass(frozen=True, eq=False)
class LatentSpec:
    """A multivariate normal distribution of all traits in each group."""

    trait_count: int
    group_names: tuple[str, ...] | None
    """The reference group is the first. None for a single-group model."""
    parameters: ParameterTable
    """Each group's means, variances and correlations, in that order."""

    @classmethod
    def from_values(cls, trait_count: int, group_names: tuple[str, ...] | None, values: ArrayLike) -> Self:
        """Fix each row at its entry of `values`, or leave it free if that is NaN."""
        table = _build_latent_table(trait_count, 1 if group_names is None else len(group_names))
        column = np.array(values, np.float64).ravel()
        return cls(trait_count, group_names, table._replace(value=column, is_free=np.isnan(column)))

    @classmethod
    def from_populations(
        cls, populations: Sequence[Population], group_names: tuple[str, ...] | None = None
    ) -> Self:
        """Fix every parameter, given one population per group."""
        values = [population.list_parameters() for population in populations]
        return cls.from_values(len(populations[0].mean), group_names, values)

    @property
    def group_count(self) -> int:
        return 1 if self.group_names is None else len(self.group_names)

    def tabulate_rows(self, column: NDArray[Any]) -> LatentArrays[NDArray[Any]]:
        matrix, count = column.reshape(self.group_count, -1), self.trait_count
        return LatentArrays(matrix[:, :count], matrix[:, count : 2 * count], matrix[:, 2 * count :])

    @cached_property
    def populations(self) -> list[Population]:
        """The distribution of each group."""
        return [
            Population.from_parameters(*group)
            for group in zip(*self.tabulate_rows(self.parameters.value), strict=True)
        ]

    def with_parameters(self, parameters: ParameterTable) -> Self:
        return type(self)(self.trait_count, self.group_names, parameters)

    def select_traits(self, traits: slice) -> Self:
        """Return the marginal distributions of `traits`, with every parameter fixed."""
        return self.from_populations(
            [population.select_traits(traits) for population in self.populations], self.group_names
        )

    def fix_reference_variance(self, trait_index: int, variance: float) -> Self:
        values = np.full(self.parameters.row_count, np.nan)
        self.tabulate_rows(values).variances[0, trait_index] = variance
        return self.with_parameters(self.parameters.fix_values(values))


class ProcessSpec(NamedTuple):
    """How responses arise from the item probabilities."""

    name: str
    """The name of the core's implementation."""
    parameter_names: tuple[str, ...]
    parameters: ParameterTable

    @classmethod
    def from_values(cls, name: str, **values: float) -> Self:
        """Fix each parameter of the process `name` at the value of its keyword. NaN leaves one free."""
        parameters = _core.list_process_parameters(name)
        names, table = tuple(parameters.names), ParameterTable.from_rows(parameters.rows)
        ordered_values = np.array([values[parameter_name] for parameter_name in names], np.float64)
        return cls(name, names, table.fix_values(ordered_values))


INDEPENDENT_RESPONSES = ProcessSpec.from_values("independent")


class ModelSpec(NamedTuple):
    """A model, as the parameter tables of its parts. Its rows are those of `tables`, concatenated."""

    measurement_models: Sequence[MeasurementModel]
    """The first one measures ability."""
    latent: LatentSpec
    process: ProcessSpec = INDEPENDENT_RESPONSES

    @property
    def ability(self) -> MeasurementModel:
        return self.measurement_models[0]

    @property
    def traits(self) -> tuple[str, ...]:
        """The traits of all measurement models."""
        return tuple(trait for model in self.measurement_models for trait in model.traits)

    @property
    def has_independent_responses(self) -> bool:
        return self.process.name == INDEPENDENT_RESPONSES.name

    @property
    def tables(self) -> list[ParameterTable]:
        item_tables = [model.parameters for model in self.measurement_models]
        return [*item_tables, self.latent.parameters, self.process.parameters]

    def concatenate_tables(self) -> ParameterTable:
        return ParameterTable._make(map(np.concatenate, zip(*self.tables, strict=True)))

    def split_rows(self, column: NDArray[Any]) -> list[NDArray[Any]]:
        """Split one value per row into an array for each of `tables`."""
        ends = accumulate([table.row_count for table in self.tables], initial=0)
        return [column[start:end] for start, end in pairwise(ends)]

    def list_labels(self) -> list[ParameterLabel]:
        """Name each row as `Fit.items` or `Fit.latent` does."""
        item_labels = [label for model in self.measurement_models for label in model.list_labels()]
        return item_labels + self.list_non_item_labels()

    def list_non_item_labels(self) -> list[ParameterLabel]:
        """Name the rows of the latent distribution and the process."""
        latent_names = list(self._generate_latent_names())
        return [
            *(
                ParameterLabel(group, None, name)
                for group in self.latent.group_names or [None]
                for name in latent_names
            ),
            *(ParameterLabel(None, None, name) for name in self.process.parameter_names),
        ]

    def _generate_latent_names(self) -> Iterator[str]:
        traits = self.traits
        yield from (f"{trait}_{moment}" for moment in ("mean", "variance") for trait in traits)
        for s, t in list_trait_pairs(len(traits)):
            yield "correlation" if self.ability.trait_count == 1 else f"correlation_{traits[s]}_{traits[t]}"

    def map_tables(self, transform: Callable[[ParameterTable], ParameterTable]) -> Self:
        """Apply `transform` to each of `tables`, in order."""
        return type(self)(
            [model.with_parameters(transform(model.parameters)) for model in self.measurement_models],
            self.latent.with_parameters(transform(self.latent.parameters)),
            self.process._replace(parameters=transform(self.process.parameters)),
        )

    def fix_all(self) -> Self:
        return self.map_tables(ParameterTable.fix_all)

    def with_values(self, values: Floats) -> Self:
        """Replace the value of every row."""
        columns = iter(self.split_rows(values))
        return self.map_tables(lambda table: table._replace(value=next(columns)))

    def collect_free_values(self) -> dict[ParameterLabel, float]:
        table = self.concatenate_tables()
        rows = zip(self.list_labels(), table.value.tolist(), table.is_free.tolist(), strict=True)
        return {label: value for label, value, is_free in rows if is_free}

    def with_starting_values(self, values: dict[ParameterLabel, float]) -> Self:
        """Start each free parameter from its entry of `values`, or else from the estimator's default."""
        table = self.concatenate_tables()
        starting_values = [values.get(label, math.nan) for label in self.list_labels()]
        return self.with_values(np.where(table.is_free, starting_values, table.value))

    def select_items(self, indices: ItemIndices) -> Self:
        """Select the same items in every measurement model."""
        if isinstance(indices, slice) and indices == slice(None):
            return self
        return self._replace(
            measurement_models=[model.select_items(indices) for model in self.measurement_models]
        )
