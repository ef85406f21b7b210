from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from rgfast._core import missing as missing
from rgfast._core._irt import BoundModel as BoundModel
from rgfast._core._irt import CompletedItems as CompletedItems
from rgfast._core._irt import ParameterRows as ParameterRows
from rgfast._core._irt import complete_item_parameters as complete_item_parameters
from rgfast._core._irt import compute_derived_parameters as compute_derived_parameters
from rgfast._core._irt import compute_item_curves as compute_item_curves
from rgfast._core._irt import fit_model as fit_model
from rgfast._core._irt import list_item_parameters as list_item_parameters
from rgfast._core._irt import list_latent_parameters as list_latent_parameters
from rgfast._core._irt import list_parameter_kinds as list_parameter_kinds
from rgfast._core._irt import list_prior_families as list_prior_families
from rgfast._core._irt import list_process_parameters as list_process_parameters
from rgfast._core._irt import list_score_statuses as list_score_statuses
from rgfast._core._irt import list_scoring_methods as list_scoring_methods
from rgfast._core._irt import list_shift_multipliers as list_shift_multipliers
from rgfast._core._reliability import UncoveredPairs as UncoveredPairs
from rgfast._core._reliability import compute_omega as compute_omega
from rgfast._core._reliability import compute_sum_score_variance as compute_sum_score_variance
from rgfast._core._responses import Responses as Responses

__version__: str
MAX_DENSE_PARAMETER_COUNT: int
MAX_LOGIT: float
MAX_MEAN: float
MAX_SCORE: int
MAX_TRAIT_COUNT: int
MISSING: int

_Floats = NDArray[np.float64]

class CancellationToken:
    def bind_to_thread(self) -> None: ...
    def request_cancellation(self) -> None: ...
    def is_cancelled(self) -> bool: ...

class _SimulationOutput(TypedDict):
    slopes: _Floats
    intercepts: _Floats
    lower_asymptotes: _Floats
    abilities: list[_Floats]
    weights: _Floats | None
    propensity: _Floats
    disengaged: NDArray[np.bool_]
    effortful: Responses
    responses: Responses
    guessed: Responses
    flags: Responses | None

def simulate_sample(
    raw_settings: object,
    groups: Sequence[object],
    item_bank: Sequence[object] | None,
    key: bytes,
) -> _SimulationOutput: ...
def simulate_times(
    raw_settings: object, guessed: Responses, standardized_abilities: _Floats, key: bytes
) -> _Floats: ...
def get_simd_levels() -> list[str]: ...
def get_simd_level() -> str: ...
def set_simd_level(name: str) -> None: ...
