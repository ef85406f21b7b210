"""The report data of a scored test."""

from dataclasses import dataclass

import polars as pl

from rgfast.data.responses import get_dataset
from rgfast.guessing.approaches.filtered import MIN_RESPONSE_TIME_EFFORT
from rgfast.pipeline.report_data.curves import InformationCurve, compute_information_curves
from rgfast.pipeline.report_data.flags import FlagValidation, compute_flag_validation
from rgfast.pipeline.report_data.groups import GroupReportData, compute_group_report_data
from rgfast.pipeline.report_data.items import (
    EmpiricalCurves,
    ResponseTimeProfiles,
    compute_empirical_curves,
    compute_response_time_profiles,
)
from rgfast.pipeline.report_data.misfit import (
    ItemMisfit,
    PersonMisfit,
    count_aberrant_patterns,
    find_misfitting_items,
)
from rgfast.pipeline.scoring_result import Scoring, get_low_effort_summary, get_nonresponse_counts
from rgfast.pipeline.sensitivity import draw_subsample


@dataclass(frozen=True, eq=False, kw_only=True)
class SensitivityReportData:
    by_percentage: pl.DataFrame
    """The rows of `Scoring.sensitivity` for the normative thresholds."""
    applied: pl.DataFrame
    """Naive scoring, then each approach with the thresholds that were applied."""
    reference: str | None
    min_effort: float
    """The cutoff of the filtered approach."""
    subsample_size: int | None
    """The number of examinees analysed, or None if it is all of them."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoringReportData:
    """Everything that the report of a scored test shows. A part that does not apply is None."""

    person_count: int
    item_count: int
    mean_response_count: float
    has_partial_credit: bool
    traits: tuple[str, ...]
    model: str | None
    """None if a calibration was supplied."""
    approach: str
    method: str
    verdict: str
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    """The notes other than `warnings`."""
    low_effort_notes: tuple[str, ...]
    nonresponses: pl.DataFrame | None
    """The count and rule of omitted, rapidly omitted and not-reached items."""
    nonresponses_by_group: pl.DataFrame | None
    expected_guess_count: float | None
    groups: GroupReportData | None
    flags: FlagValidation | None
    response_times: ResponseTimeProfiles | None
    items: pl.DataFrame
    item_curves: EmpiricalCurves
    item_misfit: ItemMisfit
    person_misfit: PersonMisfit
    information: tuple[InformationCurve, ...]
    """For an examinee who answers `mean_response_count` items, drawn at random."""
    latent: pl.DataFrame | None
    sensitivity: SensitivityReportData | None


def compute_scoring_report_data(scoring: Scoring) -> ScoringReportData:
    """Run the checks, fit statistics, plausible values and sensitivity analysis that `score` defers."""
    data, fit, scores = get_dataset(scoring.data), scoring.fit, scoring.scores
    flags, checks, plausible_values = scoring.flags, scoring.checks, scoring.plausible_values
    person_count, item_count = data.shape
    mean_response_count = data.response_count / person_count
    item_names = data.labels.item_names
    nonresponse_counts = get_nonresponse_counts(scoring)
    return ScoringReportData(
        person_count=person_count,
        item_count=item_count,
        mean_response_count=mean_response_count,
        has_partial_credit=bool(data.max_scores.max() > 1),
        traits=scoring.calibration.traits,
        model=None if fit is None else fit.model,
        approach=scoring.approach,
        method=scoring.method,
        verdict=scoring.verdict,
        warnings=scoring.warnings,
        notes=scoring.notes[len(scoring.warnings) :],
        low_effort_notes=get_low_effort_summary(scoring).notes,
        nonresponses=None if nonresponse_counts is None else nonresponse_counts.build_summary_table(),
        nonresponses_by_group=None if nonresponse_counts is None else nonresponse_counts.build_group_table(),
        expected_guess_count=float(scores["expected_guesses"].sum())
        if "expected_guesses" in scores
        else None,
        groups=None if plausible_values is None else compute_group_report_data(plausible_values),
        flags=None if flags is None or checks is None else compute_flag_validation(flags, checks),
        response_times=compute_response_time_profiles(scoring),
        items=scoring.items,
        item_curves=compute_empirical_curves(scoring),
        item_misfit=find_misfitting_items(scoring.items),
        person_misfit=count_aberrant_patterns(scores["lz_star"]),
        information=compute_information_curves(
            scoring.calibration, item_names, mean_response_count / item_count
        ),
        latent=None if fit is None else fit.latent,
        sensitivity=_compute_sensitivity_report_data(scoring),
    )


def _compute_sensitivity_report_data(scoring: Scoring) -> SensitivityReportData | None:
    if (table := scoring.sensitivity) is None:
        return None
    # The first rows are at 0%, where every approach equals naive scoring.
    naive = table.head(len(scoring.calibration.traits)).with_columns(approach=pl.lit("naive"))
    data = get_dataset(scoring.data)
    sample = draw_subsample(data)
    return SensitivityReportData(
        by_percentage=table.drop_nulls("percentage"),
        applied=pl.concat([naive, table.filter(pl.col("percentage").is_null())]).drop("percentage"),
        reference=scoring.reference,
        min_effort=float(MIN_RESPONSE_TIME_EFFORT),
        subsample_size=None if sample is data else sample.shape[0],
    )
