"""Ability estimation and likelihood evaluation with fixed item parameters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast import _core
from rgfast.base.numeric import Floats
from rgfast.base.threads import resolve_thread_count
from rgfast.base.validation import validate_choice
from rgfast.irt.model_data import ModelData
from rgfast.irt.specification import LatentSpec, ModelSpec

_USES_PRIOR = {method.name: method.uses_prior for method in _core.list_scoring_methods()}
SCORING_METHODS = tuple(_USES_PRIOR)
_STATUSES = pl.Series("status", _core.list_score_statuses())


class ScoreArrays(NamedTuple):
    """Arrays by person and trait. `theta` and `se` are NaN unless the status is "ok"."""

    theta: Floats
    se: Floats
    status_codes: NDArray[np.uint8]


def _decode_statuses(codes: NDArray[np.uint8]) -> pl.Series:
    """Return each examinee's most severe status. The all-"ok" path is 10 times faster than a gather."""
    if np.count_nonzero(codes):
        max_codes: NDArray[np.uint8] = reduce(np.maximum, codes.T)
        return _STATUSES[pl.Series(max_codes.astype(np.uint32))]
    return _STATUSES.new_from_index(0, len(codes))


def format_trait_column(name: str, traits: Sequence[str], trait_index: int) -> str:
    """Return `name`, with the trait name as a suffix in a multidimensional model."""
    return name if len(traits) == 1 else f"{name}_{traits[trait_index]}"


def split_by_trait(name: str, traits: Sequence[str], table: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Split a person x trait array into columns named by `format_trait_column`."""
    return {
        format_trait_column(name, traits, trait_index): table[:, trait_index]
        for trait_index in range(len(traits))
    }


@dataclass(frozen=True, eq=False)
class Scorer:
    """A specification with every parameter fixed, bound to data. It scores the ability model's traits."""

    spec: ModelSpec
    data: ModelData
    threads: int | None

    def __getstate__(self) -> dict[str, Any]:
        """Omit `bound_model`, which is rebuilt on demand."""
        return {"spec": self.spec, "data": self.data, "threads": self.threads}

    @cached_property
    def bound_model(self) -> _core.BoundModel:
        """The core's form of the specification and data."""
        return _core.BoundModel(self.spec, self.data)

    @property
    def thread_count(self) -> int:
        return resolve_thread_count(self.threads)

    @property
    def traits(self) -> tuple[str, ...]:
        return self.spec.ability.traits

    def compute_score_arrays(self, method: str) -> ScoreArrays:
        method = validate_choice("method", method, SCORING_METHODS)
        if not _USES_PRIOR[method] and self._is_separable:
            results = [scorer.compute_score_arrays(method) for scorer in self._trait_scorers]
            return ScoreArrays._make(map(np.hstack, zip(*results, strict=True)))
        scores = self.bound_model.score_persons(method, self.thread_count)
        return ScoreArrays(scores.theta, scores.standard_errors, scores.statuses)

    @property
    def _is_separable(self) -> bool:
        """Whether the model is multidimensional and its likelihood factorises by trait."""
        if self.spec.latent.trait_count == 1 or not self.spec.has_independent_responses:
            return False
        return bool((self.spec.ability.mask.slopes.sum(axis=1) <= 1).all())

    @property
    def _trait_scorers(self) -> Iterator[Scorer]:
        """A scorer for each trait and its items, for the methods that use no prior."""
        ability, population = self.spec.ability, self.spec.latent.populations[0]
        for trait_index in range(ability.trait_count):
            model, responses = ability, self.data.responses[0]
            if ability.trait_count > 1:
                item_indices = np.flatnonzero(ability.mask.slopes[:, trait_index])
                model = ability.select_items(item_indices).select_trait(trait_index)
                responses = responses.select_items(item_indices.tolist())
            latent = LatentSpec.from_populations(
                [population.select_traits(slice(trait_index, trait_index + 1))]
            )
            yield Scorer(ModelSpec([model], latent), ModelData([responses]), self.threads)

    def build_score_table(self, persons: pl.Series, method: str) -> pl.DataFrame:
        """Return theta and se for each trait, and the most severe status over the traits."""
        theta, se, codes = self.compute_score_arrays(method)
        columns = [
            pl.Series(
                format_trait_column(name, self.traits, trait_index), table[:, trait_index], nan_to_null=True
            )
            for trait_index in range(len(self.traits))
            for name, table in (("theta", theta), ("se", se))
        ]
        return persons.to_frame().hstack([*columns, _decode_statuses(codes)], in_place=True)

    def compute_log_likelihood(self) -> float:
        return self.bound_model.compute_log_likelihood(self.thread_count)

    def compute_guess_probabilities(self) -> Floats:
        """Return the posterior guess probability of each observed response; 0 without a mixture model."""
        if self.spec.has_independent_responses:
            return np.zeros(int(self.data.responses[0].count_by_item().sum()))
        return self.bound_model.compute_guess_probabilities(self.thread_count)
