"""The IRT part of `rgfast._core`. An `object` argument is the named record of `rgfast.irt` in its comment."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Indices = NDArray[np.int64]

class ParameterRows:
    group: _Indices
    item: _Indices
    kind: NDArray[np.uint8]
    subscript: _Indices
    bounds: _Floats

class ProcessParameters:
    names: list[str]
    rows: ParameterRows

class DerivedParameters:
    discriminations: _Floats
    difficulties: _Floats

class CompletedItems:
    discriminations: _Floats
    intercepts: _Floats
    difficulties: _Floats
    discrepancies: _Floats
    has_valid_order: NDArray[np.bool_]

class FitOutput:
    values: _Floats
    standard_errors: _Floats
    bound_mask: NDArray[np.bool_]
    covariance: _Floats | None
    derived_standard_errors: DerivedParameters
    log_likelihood: float
    free_parameter_count: int
    stop_reason: str
    iteration_count: int
    evaluation_count: int
    information_build_count: int
    initial_log_likelihood: float
    max_abs_gradient: float
    node_counts: list[int]
    is_blockwise: bool
    saved_nodes: list[_Floats]

class ScoringMethod:
    name: str
    uses_prior: bool

class Scores:
    theta: _Floats
    standard_errors: _Floats
    statuses: NDArray[np.uint8]

class PersonFit:
    lz: _Floats
    lz_star: _Floats
    infit: _Floats
    outfit: _Floats

class ResidualBins:
    weights: _Floats
    theta: _Floats
    observed: _Floats
    expected: _Floats
    variances: _Floats

class ItemCurves:
    expected_categories: _Floats
    information: _Floats

class BoundModel:
    def __init__(self, spec: object, data: object) -> None: ...  # ModelSpec, ModelData
    def score_persons(self, method: str, thread_count: int) -> Scores: ...
    def compute_log_likelihood(self, thread_count: int) -> float: ...
    def draw_plausible_values(
        self, latent_values: _Floats, uniforms: _Floats, thread_count: int
    ) -> _Floats: ...
    def compute_guess_probabilities(self, thread_count: int) -> _Floats: ...
    def compute_item_residuals(self, thread_count: int) -> ResidualBins: ...
    def compute_person_fit(self, thread_count: int) -> PersonFit: ...

def list_parameter_kinds() -> list[str]: ...
def list_prior_families() -> list[str]: ...
def list_score_statuses() -> list[str]: ...
def list_scoring_methods() -> list[ScoringMethod]: ...
def list_item_parameters(items: object, mask: object) -> ParameterRows: ...  # Items, ItemArrays
def list_latent_parameters(trait_count: int, group_count: int) -> ParameterRows: ...
def list_process_parameters(process: str) -> ProcessParameters: ...
def compute_derived_parameters(model: object) -> DerivedParameters: ...  # MeasurementModel
def complete_item_parameters(
    families: Sequence[str],
    score_ranges: _Indices,
    slopes: _Floats,
    intercepts: _Floats,
    difficulties: _Floats,
) -> CompletedItems: ...
def list_shift_multipliers(families: Sequence[str], max_category: int) -> _Floats: ...
def compute_item_curves(
    model: object,  # MeasurementModel
    trait_index: int,
    means: Sequence[float],
    theta: Sequence[float],
) -> ItemCurves: ...
def fit_model(
    spec: object,  # ModelSpec
    data: object,  # ModelData
    options: object,  # EstimationOptions
    starting_nodes: Sequence[_Floats],
) -> FitOutput: ...
