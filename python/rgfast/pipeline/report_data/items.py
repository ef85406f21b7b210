"""Each item's observed scores as a function of response time and of ability."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.base.numeric import Floats
from rgfast.data.flag_matrix import drop_flagged_responses
from rgfast.data.flags import get_flag_matrix
from rgfast.data.responses import get_dataset
from rgfast.guessing.thresholds.response_times import ResponseTimeSummary
from rgfast.irt.scores import format_trait_column
from rgfast.models.calibration import get_calibrated_model
from rgfast.pipeline.report_data.curves import ItemCurves, compute_expected_score_curves
from rgfast.pipeline.scoring_result import Scoring

# A bin with fewer responses has no mean score.
MIN_RESPONSES_PER_BIN = 8
# Above this mean response count per item, the quintile means use a seeded subsample of persons.
MAX_RESPONSES_PER_ITEM = 20_000
_TIME_BIN_COUNT = 30
_ACCURACY_BIN_COUNT = 10
_QUINTILE_COUNT = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class ResponseTimeProfiles:
    """Each item's response-time histogram and conditional accuracy. The first array axis is the item."""

    item_names: tuple[str, ...]
    log_time_range: tuple[float, float]
    """The range, in log seconds, that the equally wide bins of `counts` and of `accuracies` cover."""
    counts: Floats
    accuracies: Floats
    """The mean normalized score by bin, or NaN in a bin with too few responses."""
    chance_scores: Floats
    thresholds: Floats | None
    """In seconds. None if the flags do not come from thresholds."""
    flagged_counts: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class EmpiricalCurves:
    """Each item's characteristic curve and its observed counterpart. The first array axis is the item."""

    item_names: tuple[str, ...]
    model: ItemCurves
    quintile_abilities: Floats
    """The mean ability estimate in each quintile of the primary trait, in SDs from its mean."""
    quintile_scores: Floats
    """The mean normalized score of the unflagged responses in each quintile, or NaN if there are too few."""
    rest_correlations: Floats
    miskeyed_mask: NDArray[np.bool_]


def compute_response_time_profiles(scoring: Scoring) -> ResponseTimeProfiles | None:
    """Return None without response times or without rapid-guess flags."""
    data, flags = get_dataset(scoring.data), scoring.flags
    if flags is None or flags.omissions or data.context.times is None:
        return None
    time_summary = ResponseTimeSummary(data)
    edges, counts, score_sums = time_summary.build_histograms(_TIME_BIN_COUNT, tail_probability=0.002)
    merged_counts, merged_score_sums = (
        histogram.reshape(data.shape[1], _ACCURACY_BIN_COUNT, -1).sum(axis=2)
        for histogram in (counts, score_sums)
    )
    return ResponseTimeProfiles(
        item_names=data.labels.items,
        log_time_range=(edges[0], edges[-1]),
        counts=counts,
        accuracies=_compute_bin_means(merged_score_sums, merged_counts),
        chance_scores=time_summary.chance_scores,
        thresholds=None if flags.thresholds is None else flags.thresholds.seconds,
        flagged_counts=get_flag_matrix(flags).packed_flags.count_by_item()[:, 1],
    )


def compute_empirical_curves(scoring: Scoring) -> EmpiricalCurves:
    calibration, labels = scoring.calibration, get_dataset(scoring.data).labels
    curves = compute_expected_score_curves(
        calibration, np.linspace(-3, 3, 31), get_calibrated_model(calibration).find_item_indices(labels)
    )
    abilities, mean_scores = _compute_quintile_means(scoring, curves)
    return EmpiricalCurves(
        item_names=labels.items,
        model=curves,
        quintile_abilities=abilities,
        quintile_scores=mean_scores,
        rest_correlations=scoring.items["rest_correlation"].to_numpy(),
        miskeyed_mask=scoring.items["key_check"].eq_missing("mis-keyed").to_numpy(),
    )


def _compute_quintile_means(scoring: Scoring, curves: ItemCurves) -> tuple[Floats, Floats]:
    """Return the mean standardized ability and mean normalized score, by item and ability quintile."""
    data, traits = get_dataset(scoring.data), scoring.calibration.traits
    person_count, item_count = data.shape
    theta = pl.DataFrame(
        [scoring.scores[format_trait_column("theta", traits, index)] for index in range(len(traits))]
    )
    z = (theta.to_numpy() - curves.trait_means) / curves.trait_sds
    ranks = pl.DataFrame(z, nan_to_null=True, orient="row").select(
        (pl.all().rank() - 1) * _QUINTILE_COUNT // pl.all().count()
    )
    person_quintiles = ranks.fill_null(-1).to_numpy().astype(np.int8)
    sampling_rate = MAX_RESPONSES_PER_ITEM * item_count / data.response_count
    sample_mask = np.random.default_rng(1).random(person_count) < sampling_rate
    person_indices = np.flatnonzero(sample_mask).astype(np.uint32)
    flags = None if scoring.flags is None else get_flag_matrix(scoring.flags)
    responses = data.unpack_responses(drop_flagged_responses(data, flags).select_persons(person_indices))
    person_trait_indices = (
        person_indices[responses.person_indices],
        curves.primary_traits[responses.item_indices],
    )
    scored_mask = (quintiles := person_quintiles[person_trait_indices]) >= 0
    bin_indices = (_QUINTILE_COUNT * responses.item_indices.astype(np.intp) + quintiles)[scored_mask]
    counts, ability_sums, score_sums = (
        np.bincount(bin_indices, values, _QUINTILE_COUNT * item_count).reshape(item_count, -1)
        for values in (None, z[person_trait_indices][scored_mask], responses.normalized_scores[scored_mask])
    )
    return _compute_bin_means(ability_sums, counts), _compute_bin_means(score_sums, counts)


def _compute_bin_means(sums: NDArray[Any], counts: NDArray[Any]) -> Floats:
    means: Floats = sums / np.where(counts >= MIN_RESPONSES_PER_BIN, counts, np.nan)
    return means
