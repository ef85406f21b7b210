"""The gate: selects thresholds by maximum likelihood, as a percentage of each item's time anchor."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast._core import Responses
from rgfast.base.forks import require_polars_threads
from rgfast.base.numeric import Floats
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import FlagMatrix, GateResult, Thresholds
from rgfast.data.score_validation import find_nonconstant_items
from rgfast.guessing.chance import GuessCounts, GuessRateModel
from rgfast.guessing.evidence import estimate_rest_correlation, exceeds_correlation
from rgfast.guessing.thresholds.anchors import compute_anchors
from rgfast.guessing.thresholds.response_times import ResponseTimeSummary
from rgfast.guessing.thresholds.search_table import describe_fast_mode, describe_overlap, shows_guessing
from rgfast.irt.ability_model import specify_ability_model
from rgfast.irt.estimation import EstimationOptions
from rgfast.irt.estimator import Estimator
from rgfast.irt.item_models.registry import DEFAULT_POLYTOMOUS_MODEL
from rgfast.irt.item_models.three_pl import ThreePl
from rgfast.irt.model_data import ModelData
from rgfast.irt.priors import resolve_priors

PERCENTAGES = range(0, 51, 5)
# Selection uses a seeded subsample if the data exceed both of these limits.
MAX_RESPONSE_COUNT = 1_000_000
MAX_RESPONSES_PER_ITEM = 1000
# The plain upper quartiles are searched too if some item's robust anchor differs from its by this factor.
MAX_ANCHOR_RATIO = 2
# The convergence tolerance of the candidates' fits, which is small relative to the minimum gain.
TOLERANCE = 1e-3


class Selection(NamedTuple):
    percentage: int
    """Of each item's anchor. It is 0 if the gate finds no guessing."""
    gate: GateResult
    search: pl.DataFrame
    """The candidates with the selected anchors."""
    notes: list[str]


class _Candidate(NamedTuple):
    percentage: int
    flagged_count: int
    accuracy: float | None
    """The mean normalized score of the flagged responses."""
    log_likelihood: float
    """Of the item response model for the unflagged responses, plus that of the flagged ones as guesses."""
    guess_rates: Floats


def select_thresholds(
    time_summary: ResponseTimeSummary, chance: float | None, max_threshold: float, threads: int | None
) -> Selection:
    """Select the anchors and the percentage with the highest likelihood, if the gain is large enough."""
    require_polars_threads("Choosing a threshold")
    data = time_summary.data
    sample = data.subsample_persons(max(MAX_RESPONSE_COUNT, MAX_RESPONSES_PER_ITEM * data.shape[1]))
    min_gain = math.log(sample.response_count)
    evaluator = _CandidateEvaluator(sample, GuessRateModel.from_data(data, chance), max_threshold, threads)
    anchors, quartiles = compute_anchors(time_summary)
    candidates = evaluator.search_percentages(anchors, min_gain)
    if (np.maximum(anchors, quartiles) > MAX_ANCHOR_RATIO * np.minimum(anchors, quartiles)).any():
        alternatives = evaluator.search_percentages(quartiles, min_gain)
        if _get_max_log_likelihood(alternatives) > _get_max_log_likelihood(candidates):
            anchors, candidates = quartiles, alternatives
    search = _tabulate_candidates(candidates)
    if shows_guessing(search, min_gain):
        index = int(search["gain"].to_numpy().argmax())
        caveat = evaluator.describe_correlation(anchors, PERCENTAGES[index]) or describe_overlap(
            search, index
        )
        note = (
            f"Responses under {PERCENTAGES[index]}% of their item's time anchor (the upper quartile of its "
            f"effortful times) are flagged, which adds {search['gain'][index]:,.1f} to the log-likelihood."
        )
    else:
        index, caveat = 0, describe_fast_mode(search, sample.response_count)
        note = "Nothing is flagged: no threshold adds enough to the log-likelihood."
    notes = [note]
    if sample is not data:
        notes.append(f"The percentage was chosen on a random subsample of {sample.shape[0]:,} examinees.")
    gate = GateResult(anchors, candidates[index].guess_rates, found_guessing=index > 0, caveat=caveat)
    return Selection(PERCENTAGES[index], gate, search, notes)


def _tabulate_candidates(candidates: list[_Candidate]) -> pl.DataFrame:
    schema = {"percentage": pl.Int64, "flagged": pl.Int64, "accuracy": pl.Float64, "gain": pl.Float64}
    baseline = candidates[0].log_likelihood
    rows = [
        (row.percentage, row.flagged_count, row.accuracy, row.log_likelihood - baseline) for row in candidates
    ]
    return pl.DataFrame(rows, schema, orient="row")


class _CandidateEvaluator:
    """Fits each distinct set of flags once, starting from the estimates of the previous fit."""

    def __init__(
        self, sample: Dataset, rate_model: GuessRateModel, max_threshold: float, threads: int | None
    ) -> None:
        self.sample, self.rate_model, self.max_threshold = sample, rate_model, max_threshold
        self.category_counts = sample.packed_responses.count_by_item()
        self.normalized_scores = sample.build_normalized_score_table(sample.packed_responses)
        self.models = tuple(
            DEFAULT_POLYTOMOUS_MODEL if maximum > 1 else ThreePl.name for maximum in sample.max_scores
        )
        options = EstimationOptions.from_arguments(
            se=False, threads=threads, tolerance=TOLERANCE, verify=False
        )
        # Resolve the priors once: log-likelihoods are comparable only under the same priors.
        self.estimator = Estimator(options, resolve_priors("default", self.models))
        self.cache: dict[bytes, _Candidate] = {}

    def search_percentages(self, anchors: Floats, min_gain: float) -> list[_Candidate]:
        """Evaluate `PERCENTAGES` of `anchors` in order, until the likelihood is clearly past its maximum."""
        candidates = []
        for percentage in PERCENTAGES:
            candidates.append(self._evaluate_candidate(anchors, percentage))
            if _is_past_maximum(candidates, min_gain):
                break
        return candidates

    def describe_correlation(self, anchors: Floats, percentage: int) -> str | None:
        """Describe the flagged responses' correlation with ability, unless it is negligible."""
        flags, responses = self._flag_responses(anchors, percentage), self.sample.packed_responses
        correlation = estimate_rest_correlation(
            self.sample, responses.select_flagged(flags), responses.drop_flagged(flags)
        )
        if correlation is None or not exceeds_correlation(correlation):
            return None
        return (
            "Fast responses are inaccurate, as guesses are, but they still correlate with ability "
            f"(r = {correlation.estimate:.2f}). Guesses may overlap in time with effortful responses, or "
            "errors may be faster than correct answers without any guessing."
        )

    def _flag_responses(self, anchors: Floats, percentage: int) -> Responses:
        seconds = np.minimum(anchors * percentage / 100, self.max_threshold)
        return FlagMatrix.from_thresholds(self.sample, Thresholds("", seconds, ())).packed_flags

    def _evaluate_candidate(self, anchors: Floats, percentage: int) -> _Candidate:
        sample = self.sample
        unflagged_responses = sample.packed_responses.drop_flagged(self._flag_responses(anchors, percentage))
        # `unflagged_counts` has fewer columns if every response in the top category is flagged.
        flagged_counts, unflagged_counts = self.category_counts.copy(), unflagged_responses.count_by_item()
        flagged_counts[:, : unflagged_counts.shape[1]] -= unflagged_counts
        counts = GuessCounts.from_category_counts(sample, flagged_counts)
        # Equal flag counts per item imply identical flags, so the counts are a valid cache key.
        if (cache_key := counts.totals.tobytes()) not in self.cache:
            flagged_count, rates = int(counts.totals.sum()), self.rate_model.estimate_rates(counts)
            score_sum = float((flagged_counts * self.normalized_scores).sum())
            self.cache[cache_key] = _Candidate(
                percentage,
                flagged_count,
                score_sum / flagged_count if flagged_count else None,
                self._fit_responses(unflagged_responses)
                + _compute_guess_log_likelihood(counts, rates, sample.score_ranges),
                rates,
            )
        return self.cache[cache_key]._replace(percentage=percentage)

    def _fit_responses(self, responses: Responses) -> float:
        """Return the log-likelihood of the item response model."""
        if not any(find_nonconstant_items(responses)):
            return 0.0
        ability = specify_ability_model(self.sample, responses, self.models)
        model_data = ModelData([responses])
        result = self.estimator.estimate(self.estimator.specify_model([ability], model_data), model_data)
        self.estimator = self.estimator._replace(starting_values=result.spec.collect_free_values())
        return result.log_likelihood


def _get_max_log_likelihood(candidates: list[_Candidate]) -> float:
    return max(candidate.log_likelihood for candidate in candidates)


def _is_past_maximum(candidates: list[_Candidate], min_gain: float) -> bool:
    """Return whether a gain above `min_gain` was followed by two such losses, so the search can stop."""
    log_likelihoods = [candidate.log_likelihood for candidate in candidates]
    return (
        len(log_likelihoods) > 3
        and max(log_likelihoods) - log_likelihoods[0] > min_gain
        and float(np.diff(log_likelihoods[-3:]).max()) < -min_gain
    )


def _compute_guess_log_likelihood(
    counts: GuessCounts, rates: Floats, score_ranges: NDArray[np.int64]
) -> float:
    """Compute the log-likelihood of guesses. All scores above the minimum are equally likely."""
    success_probabilities = np.where(counts.successes > 0, rates / score_ranges, 1)
    failures = counts.totals - counts.successes
    return float(counts.successes @ np.log(success_probabilities) + failures @ np.log1p(-rates))
