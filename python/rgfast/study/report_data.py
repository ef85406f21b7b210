"""The analyses in a study's report: outcome means with intervals, analyses of variance and convergence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from rgfast.base.validation import suggest_name
from rgfast.errors import InputError
from rgfast.guessing.approaches.registry import APPROACHES
from rgfast.study.anova import compute_anova
from rgfast.study.design import StudyDesign
from rgfast.study.outcome_names import parse_outcome_name
from rgfast.study.outcomes import OUTCOMES
from rgfast.study.results import Results, get_stored_design

# Statistics that describe the estimation rather than its accuracy. They are reported with convergence.
_DIAGNOSTIC_STATISTICS = ("at_bound", "extreme_items", "unscored")
# Outcomes on which the approaches are not comparable, and the reason. They have no analysis of variance.
_CAVEATS = {
    "bic_distortion": (
        "Each approach is fitted to different data: effort-moderated scoring drops the flagged responses, "
        "and Holman-Glas adds the flags. BIC distortion mostly reflects the number of observations. It does "
        "not measure relative fit, and must not be used to choose between the approaches."
    )
}


@dataclass(frozen=True, eq=False, kw_only=True)
class OutcomeMeans:
    """One outcome's mean in each condition and analysis."""

    outcome: str
    analysis_labels: tuple[str, ...]
    table: pl.DataFrame
    """The retained factors, `approach`, `_mean`, and `_half_width` of the 95% t interval.

    The underscores avoid a collision with the name of a factor.
    """
    nominal_value: float | None
    """The mean under a perfect estimator, if it is known."""
    caveat: str | None
    """Why the approaches are not comparable on this outcome, or None if they are."""


@dataclass(frozen=True, eq=False, kw_only=True)
class OutcomeAnova:
    outcome: str
    table: pl.DataFrame
    cell_count: int
    is_primary: bool
    """Whether the outcome is an ability bias or, in a study without one, the first outcome."""


@dataclass(frozen=True, eq=False, kw_only=True)
class StudyReportData:
    """Everything that a study's report shows. The fields without a docstring are those of `Results`."""

    design: StudyDesign
    size_description: str
    notes: tuple[str, ...]
    environments: list[dict[str, str]]
    summary: pl.DataFrame
    overview: pl.DataFrame
    outcome_families: tuple[tuple[OutcomeMeans, ...], ...]
    """The outcomes that have values, except diagnostics. Those in a family differ only in subgroup."""
    compared_analyses: tuple[str, ...]
    """The labels of the analyses whose cell means enter `anovas`."""
    anovas: tuple[OutcomeAnova, ...]
    """The primary outcomes first."""
    convergence: pl.DataFrame
    """By `approach`: `analysis_count`, `nonconverged_count`, `failed_count` and `min_convergence_rate`."""
    diagnostics: pl.DataFrame
    """By `approach`, in the row order of `convergence`: the mean of each diagnostic outcome."""
    has_only_failures: bool
    """Whether at least one analysis ran, and every one raised an exception."""


def compute_study_report_data(results: Results, averaged_factors: Sequence[str]) -> StudyReportData:
    """Run every analysis in the report. The outcome means are averaged over `averaged_factors`."""
    summary = results.summary
    diagnostic_outcomes = []
    families: dict[str, list[str]] = {}
    for outcome in results.outcomes:
        if (statistic := parse_outcome_name(outcome).statistic) in _DIAGNOSTIC_STATISTICS:
            diagnostic_outcomes.append(outcome)
        elif summary[outcome].count():
            families.setdefault(statistic, []).append(outcome)
    compared_analyses = _select_compared_analyses(get_stored_design(results))
    return StudyReportData(
        design=get_stored_design(results),
        size_description=results.size_description,
        notes=results.notes,
        environments=results.environments,
        summary=summary,
        overview=results.compute_overview(),
        outcome_families=tuple(
            tuple(compute_outcome_means(results, outcome, averaged_factors) for outcome in family)
            for family in families.values()
        ),
        compared_analyses=compared_analyses,
        anovas=tuple(_compute_anovas(results, families, compared_analyses)),
        convergence=_summarize_convergence(summary),
        diagnostics=summary.group_by("approach", maintain_order=True).agg(
            pl.col(name).mean() for name in diagnostic_outcomes
        ),
        has_only_failures=0 < summary["failed"].sum() == summary["replications"].sum(),
    )


def compute_outcome_means(
    results: Results, outcome: str | None, averaged_factors: Sequence[str]
) -> OutcomeMeans:
    """Average `outcome` (by default the first) over `averaged_factors`, with Monte Carlo intervals."""
    from scipy.special import stdtrit

    if outcome is None and results.outcomes:
        outcome = results.outcomes[0]
    if not isinstance(outcome, str) or outcome not in results.outcomes:
        raise InputError(f"The study has no outcome {outcome!r}. {suggest_name(outcome, results.outcomes)}")
    design, mcse = get_stored_design(results), pl.col(f"{outcome}_mcse")
    retained_factors = [name for name in design.factors if name not in averaged_factors]
    # Cells that differ only in an analysis setting use the same samples, so assume error correlation 1.
    is_independent = all(name in design.generator.settings for name in averaged_factors)
    table = (
        results.summary.filter(pl.col(outcome).is_not_null())
        .group_by(*retained_factors, "approach", maintain_order=True)
        .agg(
            _mean=pl.col(outcome).mean(),
            _mcse=(mcse**2).sum().sqrt() / pl.len() if is_independent else mcse.mean(),
            _df=(pl.col("replications") * pl.col("converged") - 1).sum(),
        )
    )
    critical_values = stdtrit(np.maximum(table["_df"].to_numpy(), 1), 0.975)
    return OutcomeMeans(
        outcome=outcome,
        analysis_labels=tuple(design.analyses),
        table=table.with_columns(_half_width=pl.col("_mcse") * critical_values).drop("_mcse", "_df"),
        nominal_value=_get_nominal_value(outcome),
        caveat=_CAVEATS.get(outcome),
    )


def _get_nominal_value(outcome: str) -> float | None:
    """Return 0.95 for a built-in coverage, 0 for bias and distortion, and otherwise None."""
    if outcome in OUTCOMES and "coverage" in outcome:
        return 0.95
    return 0.0 if "bias" in outcome or "distortion" in outcome else None


def _select_compared_analyses(design: StudyDesign) -> tuple[str, ...]:
    """Exclude naive scoring if at least two analyses remain, as Rios and Deng do."""
    naive_names = [name for name, approach in APPROACHES.items() if approach.ignores_guessing]
    labels = [
        label for label, step in design.analyses.items() if step.settings.get("approach") not in naive_names
    ]
    return tuple(labels if len(labels) > 1 else design.analyses)


def _compute_anovas(
    results: Results, families: dict[str, list[str]], compared_analyses: Sequence[str]
) -> Iterator[OutcomeAnova]:
    cells = results.summary.filter(pl.col("approach").is_in(compared_analyses))
    outcomes = [outcome for family in families.values() for outcome in family]
    primary_outcomes = families.get("bias", outcomes[:1])
    secondary_outcomes = [name for name in outcomes if name not in primary_outcomes and name not in _CAVEATS]
    for outcome in (*primary_outcomes, *secondary_outcomes):
        if (table := compute_anova(cells, outcome, ["approach", *results.factors])) is not None:
            yield OutcomeAnova(
                outcome=outcome,
                table=table,
                cell_count=cells[outcome].count(),
                is_primary=outcome in primary_outcomes,
            )


def _summarize_convergence(summary: pl.DataFrame) -> pl.DataFrame:
    row_count, rate, failed_count = pl.col("replications"), pl.col("converged"), pl.col("failed")
    return summary.group_by("approach", maintain_order=True).agg(
        analysis_count=row_count.sum(),
        nonconverged_count=((row_count * (1 - rate)).round().cast(pl.Int64) - failed_count).sum(),
        failed_count=failed_count.sum(),
        min_convergence_rate=rate.min(),
    )
