"""Validation of rapid-guess flags by accuracy and by correlation with ability (Wise, 2017)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast._core import MISSING, Responses
from rgfast.base.display import Displayable, View
from rgfast.base.forks import require_polars_threads
from rgfast.base.numeric import Floats
from rgfast.base.validation import format_names
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import FlagMatrix, drop_flagged_responses
from rgfast.data.flags import to_flag_matrix
from rgfast.data.responses import to_dataset
from rgfast.data.times import sample_positive_times
from rgfast.guessing.approaches.filtered import MIN_RESPONSE_TIME_EFFORT
from rgfast.guessing.chance import (
    GuessCounts,
    GuessRateModel,
    compute_chance_scores,
    convert_to_chance_scores,
)
from rgfast.guessing.evidence import (
    ACCURACY_MARGIN,
    CORRELATION_MARGIN,
    MIN_CORRELATION_SAMPLE_SIZE,
    MIN_FLAG_COUNT,
    Interval,
    estimate_accuracy,
    estimate_rest_correlation,
    exceeds_correlation,
)

# `accuracy_above` covers response times from the threshold up to this multiple of it.
NEAR_THRESHOLD_FACTOR = 1.5
# Flagged responses under this proportion of the threshold are the least likely to be effortful.
FASTEST_TIME_RATIO = 0.5
# An item may have unflagged guesses if at least MIN_FAST_PROPORTION of its responses are faster than
# FAST_TIME_RATIO times the overall median response time.
MIN_FAST_PROPORTION, FAST_TIME_RATIO = 0.2, 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Checks(Displayable):
    """The result of `check`: evidence on whether the flagged responses are rapid guesses.

    Accuracy is the proportion of the maximum score. A statistic is `None` if it cannot be computed,
    as for omissions, which have no score.

    Attributes
    ----------
    status
        `"none"`, `"few"`, `"sound"`, `"too-many"`, `"too-few"`, `"mixed"` or `"omissions"`.
    verdict
        A text explanation of `status`.
    chance
        The expected accuracy of a guess, averaged over the flagged responses. Unless it was declared, it
        is estimated from them.
    flagged_accuracy
        The accuracy of the flagged responses.
    accuracy_above
        The accuracy of responses with times from 1 to 1.5 times the threshold.
    effortful_accuracy
        The accuracy of the unflagged responses.
    flagged_correlation
        The within-item correlation of flagged responses with the rest score on unflagged responses.
    effortful_correlation
        The same correlation for the unflagged responses.
    by_position
        Columns `position`, `responses` and `flagged_share`.
    by_group
        Columns `group`, `people`, `flagged_share`, `flagged_accuracy` and `effort_under_90`, or `None`
        if the data have no groups.
    notes
        Messages about automatic decisions.
    """

    status: str
    verdict: str
    chance: float
    flagged_accuracy: Interval | None
    accuracy_above: Interval | None
    effortful_accuracy: Interval | None
    flagged_correlation: Interval | None
    effortful_correlation: Interval | None
    by_position: pl.DataFrame
    by_group: pl.DataFrame | None
    notes: tuple[str, ...]

    @property
    def table(self) -> pl.DataFrame:
        """One row per available statistic, with columns `check`, `estimate`, `low`, `high`, `responses`."""
        statistics = {
            "accuracy of flagged responses": self.flagged_accuracy,
            "accuracy just above the threshold": self.accuracy_above,
            "accuracy of unflagged responses": self.effortful_accuracy,
            "correlation with ability, flagged": self.flagged_correlation,
            "correlation with ability, unflagged": self.effortful_correlation,
        }
        schema = (
            {"check": pl.String}
            | dict.fromkeys(("estimate", "low", "high"), pl.Float64)
            | {"responses": pl.Int64}
        )
        return pl.DataFrame(
            [(name, *value) for name, value in statistics.items() if value], schema, orient="row"
        )

    def _build_view(self) -> View:
        return View(self.verdict, self.table, self.notes)


def check(data: Any, flags: Any, *, chance: float | None = None) -> Checks:
    """Check that flagged responses have chance-level accuracy and are uncorrelated with ability.

    Parameters
    ----------
    data
        A `ResponseData`, array or data frame of scores.
    flags
        A `Flags`, a 0/1 matrix that marks rapid guesses, or `"omissions"`.
    chance
        The probability that a guess is correct, for binary items without their own chance level. If no
        item is binary, the probability that a guess exceeds the minimum score. The default is the success
        rate of the flagged responses, up to 0.55.

    Returns
    -------
    Checks
        The status, with accuracies, correlations, and flag rates by position and group.

    Raises
    ------
    InputError
        If `flags` does not match `data`, or `chance` is outside [0, 0.99].

    Examples
    --------
    >>> sample = rg.simulate(seed=1, persons=500, items=20)
    >>> rg.check(sample.data, sample.flags).status
    'sound'
    """
    require_polars_threads("Checking flags")
    data = to_dataset(data)
    flags = to_flag_matrix(flags, data)
    if flags.omissions:
        return _summarize_omissions(data, flags, chance)
    flagged = data.packed_responses.select_flagged(flags.packed_flags)
    effortful = drop_flagged_responses(data, flags)
    guess_counts = GuessCounts.from_category_counts(data, flagged.count_by_item())
    flagged_counts, rate_model = guess_counts.totals, GuessRateModel.from_data(data, chance)
    rates = rate_model.estimate_rates(guess_counts, MIN_FLAG_COUNT)
    chance_scores = convert_to_chance_scores(data, np.where(rate_model.is_declared, rate_model.levels, rates))
    is_chance_estimated = int(flagged_counts[~rate_model.is_declared].sum()) >= MIN_FLAG_COUNT
    classified_counts = (
        flagged_counts + data.packed_responses.to_flag_indicator(flags.packed_flags).count_by_item()[:, 0]
    )
    mean_chance = float(np.average(chance_scores, weights=flagged_counts if flagged_counts.any() else None))
    accuracy_above, fastest_accuracy = None, None
    if flags.thresholds is not None and data.observed_times is not None:
        seconds = flags.thresholds.seconds
        accuracy_above = estimate_accuracy(
            data, _select_faster(data, effortful, NEAR_THRESHOLD_FACTOR * seconds)
        )
        if is_chance_estimated:
            fastest_accuracy = estimate_accuracy(
                data, _select_faster(data, flagged, FASTEST_TIME_RATIO * seconds)
            )
    evidence = _Evidence(
        mean_chance,
        estimate_accuracy(data, flagged),
        fastest_accuracy,
        accuracy_above,
        estimate_rest_correlation(data, flagged, effortful),
    )
    status, verdict = _judge_evidence(evidence)
    if flags.gate is not None and flags.gate.caveat is not None:
        status = "mixed"
        verdict = (
            f"The evidence on rapid guessing is mixed. {flags.gate.caveat} The sensitivity table of a scored "
            "test shows how far the results could move."
        )
    if evidence.accuracy is not None:
        verdict += " " + _describe_flags(
            data, evidence.accuracy, int(classified_counts.sum()), mean_chance, is_chance_estimated
        )
    if status in ("none", "few", "sound") and (
        items := _find_items_with_unflagged_guesses(data, effortful, chance_scores)
    ):
        status = "too-few"
        verdict = (
            f"Many guesses appear to be unflagged on {format_names(items)}, where unflagged responses are "
            "often very fast and at chance level. If most examinees guess, a percentage of the mean time "
            f"is too low a threshold: use {'auto or ' if flags.gate is None else ''}a fixed time, such as 5s."
        )
    if (positions := data.context.positions) is None:
        by_position = _summarize_by_item(classified_counts, flagged_counts)
        notes = ["No positions were given, so position is the order of the items in the data."]
    else:
        flag_values = data.packed_responses.look_up_categories(flags.packed_flags)
        by_position, notes = _summarize_by_position(positions, flag_values), []
    return Checks(
        status,
        verdict,
        mean_chance,
        evidence.accuracy,
        accuracy_above,
        estimate_accuracy(data, effortful),
        evidence.correlation,
        estimate_rest_correlation(data, effortful),
        by_position,
        _summarize_by_group(data, flags, flagged),
        tuple(notes),
    )


def _select_faster(data: Dataset, responses: Responses, seconds: Floats) -> Responses:
    """Select those of `responses` whose time is below their item's entry in `seconds`."""
    assert data.observed_times is not None
    return responses.select_flagged(
        data.packed_responses.flag_times_below(data.observed_times, seconds.tolist())
    )


def _summarize_omissions(data: Dataset, flags: FlagMatrix, chance: float | None) -> Checks:
    """Report omission rates overall, by item and by group. Omissions have no accuracy to check."""
    presented_counts, omitted_counts = (
        (counts := flags.packed_flags.count_by_item()).sum(axis=1),
        counts[:, 1],
    )
    return Checks(
        "omissions",
        f"{omitted_counts.sum():,.0f} of {presented_counts.sum():,.0f} presented items "
        f"({omitted_counts.sum() / max(1, presented_counts.sum()):.1%}) were omitted. "
        "The flags mark omissions, not rapid guesses.",
        float(compute_chance_scores(data, chance).mean()),
        None,
        None,
        estimate_accuracy(data, data.packed_responses),
        None,
        estimate_rest_correlation(data, drop_flagged_responses(data, flags)),
        _summarize_by_item(presented_counts, omitted_counts),
        _summarize_by_group(data, flags, None),
        ("Position is the order of the items in the data.",),
    )


def _find_items_with_unflagged_guesses(
    data: Dataset, effortful: Responses, chance_scores: Floats
) -> list[str]:
    """Find items with many unflagged responses that are fast, at chance and uncorrelated with ability."""
    if (times := data.observed_times) is None or not (sampled_times := sample_positive_times(times)).size:
        return []
    # One partition index is several times faster than `np.median`, which uses three.
    median_index = sampled_times.size // 2
    median_time = np.partition(sampled_times, median_index)[median_index]
    time_limits = np.full(data.shape[1], FAST_TIME_RATIO * median_time)
    fast_responses = _select_faster(data, effortful, time_limits)
    counts = fast_responses.count_by_item()
    n = counts.sum(axis=1)
    score_sums = (counts * data.build_normalized_score_table(fast_responses)).sum(axis=1)
    frequent_mask = n >= np.maximum(
        MIN_FLAG_COUNT, MIN_FAST_PROPORTION * data.packed_responses.count_by_item().sum(axis=1)
    )
    if not (suspect_mask := frequent_mask & (score_sums < n * (chance_scores + ACCURACY_MARGIN))).any():
        return []
    # A short, difficult item also has chance-level accuracy, but its scores correlate with ability.
    fast_flags = data.packed_responses.flag_times_below(times, (time_limits * suspect_mask).tolist())
    correlation = estimate_rest_correlation(
        data, effortful.select_flagged(fast_flags), effortful.drop_flagged(fast_flags)
    )
    if (
        correlation is None
        or correlation.n < MIN_CORRELATION_SAMPLE_SIZE
        or correlation.estimate > CORRELATION_MARGIN
    ):
        return []
    return [data.labels.items[item] for item in np.flatnonzero(suspect_mask)]


def _summarize_by_item(response_counts: Floats, flagged_counts: Floats) -> pl.DataFrame:
    """Tabulate flag rates as `_summarize_by_position` does, using the item order as the position."""
    item_indices = np.flatnonzero(response_counts)
    return pl.DataFrame(
        [
            pl.Series("position", item_indices.astype(np.uint32) + 1),
            pl.Series("responses", response_counts[item_indices].astype(np.uint32)),
            pl.Series("flagged_share", flagged_counts[item_indices] / response_counts[item_indices]),
        ]
    )


def _summarize_by_position(positions: Floats, flag_values: NDArray[np.uint8]) -> pl.DataFrame:
    return (
        pl.LazyFrame({"position": positions, "flag": flag_values})
        .filter(pl.col("position").is_not_nan(), pl.col("flag") != MISSING)
        .group_by("position")
        .agg(responses=pl.len(), flagged_share=pl.mean("flag"))
        .sort("position")
        .collect()
    )


def _summarize_by_group(data: Dataset, flags: FlagMatrix, guesses: Responses | None) -> pl.DataFrame | None:
    if data.context.groups is None:
        return None
    score_sums = np.full(data.shape[0], np.nan)
    if guesses is not None:
        unpacked = data.unpack_responses(guesses)
        score_sums = np.bincount(unpacked.person_indices, unpacked.normalized_scores, data.shape[0])
    person_table = flags.build_person_table().with_columns(
        data.context.groups, score_sum=score_sums, unflagged=flags.packed_flags.count_by_person(0)
    )
    flagged_count = pl.col("flagged").sum()
    return (
        person_table.group_by("group")
        .agg(
            people=pl.len(),
            flagged_share=flagged_count / (flagged_count + pl.col("unflagged").sum()),
            flagged_accuracy=pl.col("score_sum").sum() / flagged_count,
            effort_under_90=(pl.col("rte") < float(MIN_RESPONSE_TIME_EFFORT)).mean(),
        )
        .fill_nan(None)
        .sort("people", "group", descending=[True, False])
    )


class _Evidence(NamedTuple):
    chance: float
    accuracy: Interval | None
    fastest_accuracy: Interval | None
    """Of the flagged responses under `FASTEST_TIME_RATIO` of the threshold. None if chance is declared."""
    accuracy_above: Interval | None
    correlation: Interval | None


def _judge_evidence(evidence: _Evidence) -> tuple[str, str]:
    """Return the status code and its text explanation."""
    chance, accuracy, fastest_accuracy, accuracy_above, correlation = evidence
    if accuracy is None:
        return "none", (
            "No response is flagged as a rapid guess, so there was nothing to check, and the scores use "
            "every response. This does not rule out guesses that are as slow as effortful responses."
        )
    if accuracy.n < MIN_FLAG_COUNT:
        return "few", "Too few responses are flagged to validate the flags."
    if accuracy.low > chance + ACCURACY_MARGIN:
        return (
            "too-many",
            "The flags discard effortful responses: lower the thresholds, or check the chance level.",
        )
    # Flagged effortful responses inflate an estimated chance level, which the fastest ones then bound.
    if fastest_accuracy is not None and accuracy.low > fastest_accuracy.high + ACCURACY_MARGIN:
        return "too-many", (
            "The flags discard effortful responses, as the fastest flagged responses are less accurate "
            f"({fastest_accuracy.estimate:.0%}) than the rest: lower the thresholds."
        )
    if correlation is not None and exceeds_correlation(correlation):
        return "too-many", (
            "The flags discard some information, as flagged responses still correlate with "
            f"ability (r = {correlation.estimate:.2f})."
        )
    if (
        accuracy_above is not None
        and accuracy_above.n >= MIN_FLAG_COUNT
        and accuracy_above.estimate < chance + ACCURACY_MARGIN
    ):
        return "too-few", (
            "The flagged responses look like guesses, but so do those just above the thresholds "
            f"({accuracy_above.estimate:.0%} correct), so some guesses may be unflagged."
        )
    return "sound", "The flagged responses look like guesses."


def _describe_flags(
    data: Dataset, accuracy: Interval, response_count: int, chance: float, is_chance_estimated: bool
) -> str:
    accuracy_template = (
        "they average {:.0%} of the maximum score"
        if data.max_scores.max() > 1
        else "{:.0%} of them are correct"
    )
    return (
        f"{accuracy.n:,} of {response_count:,} responses ({accuracy.n / response_count:.1%}) "
        f"are flagged, and {accuracy_template.format(accuracy.estimate)} (95% interval {accuracy.low:.0%} to "
        f"{accuracy.high:.0%}; chance is {'estimated at ' if is_chance_estimated else ''}{chance:.0%})."
    )
