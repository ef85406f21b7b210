from typing import Literal

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

class Moments:
    mean: _Floats
    covariance: _Floats

class FitStatistics:
    log_likelihood: float
    little_statistic: float
    little_df: int
    pattern_count: int
    mean_covariance: _Floats

class ObservedStandardErrors:
    mean_covariance: _Floats
    covariance_standard_errors: _Floats

class ImputationDraws:
    values: _Floats  # By chain and missing cell.
    traces: _Floats  # By chain and step.

class AvailableCaseMoments:
    mean: _Floats
    covariance: _Floats
    total_mean_se: float
    total_variance_se: float
    variance_ratio_se: float

class DifTest:
    estimates: _Floats  # By item, imputation and term.
    standard_errors: _Floats
    chi_squares: _Floats  # By item and imputation.

class DifStatistics:
    uniform: DifTest
    nonuniform: DifTest
    mantel_haenszel: DifTest

class IncompleteData:
    def __init__(self, matrix: _Floats) -> None: ...
    def compute_mean_square(self, imputed: _Floats) -> float: ...
    def run_em(
        self, ridge: float, tolerance: float, max_iterations: int, thread_count: int
    ) -> EmEstimate: ...

class EmEstimate:
    @property
    def iteration_count(self) -> int: ...
    @property
    def stop_reason(
        self,
    ) -> Literal["converged", "iteration_limit", "approaching_singularity", "singular"]: ...
    @property
    def collinear_variable_index(self) -> int | None: ...
    def compute_moments(self) -> Moments: ...
    def compute_fit_statistics(self) -> FitStatistics: ...
    def compute_observed_standard_errors(
        self, pair_counts: _Floats, min_pair_count: float
    ) -> ObservedStandardErrors | None: ...
    def impute_missing(self, seed: int | None) -> _Floats: ...
    def draw_imputations(
        self, chain_count: int, step_count: int, seed: int, group_index: int
    ) -> ImputationDraws | None: ...

def count_pairwise_cases(matrix: _Floats, thread_count: int) -> _Floats: ...
def compute_available_case_moments(matrix: _Floats, thread_count: int) -> AvailableCaseMoments: ...
def compute_dif_statistics(
    responses: _Floats, focal_mask: NDArray[np.bool_], totals: _Floats, thread_count: int
) -> DifStatistics: ...
