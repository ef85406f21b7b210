"""Report sections on the flags: validity checks, response times, effort and sensitivity."""

from rgfast.pipeline.report_data.flags import FlagValidation, compute_result_ranges
from rgfast.pipeline.report_data.scoring import ScoringReportData, SensitivityReportData
from rgfast.reporting.groups import build_group_table_block
from rgfast.reporting.page import Block, FigureBlock, Section, Table
from rgfast.reporting.scoring.figures import plot_checked_flags, plot_sensitivity, plot_threshold_search
from rgfast.reporting.scoring.item_panels import MAX_PLOTTED_ITEMS, format_score_label, plot_response_times

_OMISSION_COLUMN_NAMES = {"flagged_share": "omitted_share", "effort_under_90": "answered_under_90"}


def build_flag_sections(data: ScoringReportData) -> list[Section]:
    if (validation := data.flags) is None:
        return []
    if validation.effort.is_omissions:
        return [Section("Omissions", _build_effort_blocks(validation))]
    return [
        Section("Checks", _build_check_blocks(validation)),
        Section("Response times", _build_response_time_blocks(data)),
        Section("Effort", _build_effort_blocks(validation)),
    ]


def _build_check_blocks(validation: FlagValidation) -> list[Block]:
    caption = (
        "Guesses have chance-level accuracy and are uncorrelated with ability. Responses just above the "
        f"threshold (up to {validation.near_threshold_factor} times it) should have higher accuracy. "
        "Intervals are 95%."
    )
    blocks: list[Block] = [Table(validation.statistics, caption)]
    if (search := validation.search) is not None:
        caption = (
            f"The thresholds are {search.method}: the percentage with the highest log-likelihood gain, if "
            "that gain is large enough."
        )
        blocks.append(
            FigureBlock(plot_threshold_search(search.candidates, validation.checks.chance), caption)
        )
    return blocks


def _build_response_time_blocks(data: ScoringReportData) -> list[Block]:
    if data.response_times is None:
        return []
    caption = (
        "Grey: response-time histogram, on a square-root scale. "
        f"Blue: {format_score_label(data.has_partial_credit)}. Dotted: chance level. Orange: threshold."
    )
    if data.item_count > MAX_PLOTTED_ITEMS:
        caption += f" Only the {MAX_PLOTTED_ITEMS} items with the most flags are drawn."
    return [FigureBlock(plot_response_times(data.response_times), caption)]


def _build_effort_blocks(validation: FlagValidation) -> list[Block]:
    effort, groups = validation.effort, validation.checks.by_group
    caption = (
        "Response-time effort is the proportion of an examinee's responses that are not flagged; "
        f"{effort.low_effort_count:,} examinees are below {effort.min_effort}."
    )
    if effort.is_omissions:
        caption = (
            f"{effort.low_effort_count:,} examinees answered less than {effort.min_effort:.0%} of the items "
            "administered to them."
        )
        groups = None if groups is None else groups.drop("flagged_accuracy").rename(_OMISSION_COLUMN_NAMES)
    figure_block = FigureBlock(plot_checked_flags(validation), " ".join([caption, *validation.checks.notes]))
    return [figure_block] if groups is None else [figure_block, build_group_table_block(groups)]


def build_range_table(data: SensitivityReportData) -> Table:
    caption = (
        "How far the results could move: their range under effort-moderated scoring, as the thresholds go "
        "from 0 to 50% of each item's mean time. The section Sensitivity has the details."
    )
    return Table(compute_result_ranges(data.by_percentage), caption)


def build_sensitivity_blocks(data: SensitivityReportData) -> list[Block]:
    caption = (
        "The item parameters are fixed throughout. Means are maximum-likelihood estimates, and the "
        "reliability is that of EAP scores. Filtered excludes examinees with response-time effort below "
        f"{data.min_effort}."
    )
    if any(name.startswith("gap") for name in data.applied.columns):
        caption += f" A gap is the group's mean minus that of {data.reference}."
    if "trait" in data.applied.columns:
        caption += " Each trait is estimated here from the items that load on that trait only."
    if data.subsample_size is not None:
        caption += f" Computed on a random subsample of {data.subsample_size:,} examinees."
    return [
        FigureBlock(plot_sensitivity(data.by_percentage), caption),
        Table(data.applied, "With the thresholds that were used."),
    ]
