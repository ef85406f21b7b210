from collections.abc import Sequence

from rgfast._core._responses import Responses

class UncoveredPairs:
    count: int
    example_columns: tuple[int, int]

class Omega:
    true_variance: float
    sample_variance: float
    model_variance: float
    loadings: list[float]
    converged: bool
    uncovered_pairs: UncoveredPairs
    degenerate_pair_count: int

class SumScoreVariance:
    item_variance_sum: float
    total_variance: float
    uncovered_pairs: UncoveredPairs

def compute_omega(responses: Responses, columns: Sequence[int], thread_count: int) -> Omega: ...
def compute_sum_score_variance(
    responses: Responses, columns: Sequence[int], thread_count: int
) -> SumScoreVariance: ...
