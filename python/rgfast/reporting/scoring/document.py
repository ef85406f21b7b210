"""The reports of flags and of a scoring result, which starts with the outcome of the flag checks."""

from matplotlib.figure import Figure

from rgfast.data import Flags
from rgfast.pipeline import Scoring
from rgfast.pipeline.report_data.flags import FlagReportData, compute_flag_report_data
from rgfast.pipeline.report_data.items import compute_empirical_curves, compute_response_time_profiles
from rgfast.pipeline.report_data.scoring import ScoringReportData, compute_scoring_report_data
from rgfast.reporting.groups import build_group_blocks
from rgfast.reporting.page import Block, FigureBlock, Notice, Page, Section, Table
from rgfast.reporting.renderer import Renderer
from rgfast.reporting.scoring.figures import plot_flags
from rgfast.reporting.scoring.guessing import build_flag_sections, build_range_table, build_sensitivity_blocks
from rgfast.reporting.scoring.item_panels import plot_item_curves, plot_response_times
from rgfast.reporting.scoring.measurement import build_model_sections

_SEVERITY_BY_VALIDITY = {True: "good", False: "warning", None: "plain"}


def build_flags_page(data: FlagReportData) -> Page:
    title, heading, caption = (
        ("Omissions", "Examinees and items", "Proportion answered by examinee, and omission rate by item.")
        if data.effort.is_omissions
        else (
            "Rapid-guessing flags",
            "Effort",
            "Response-time effort by examinee, and rapid-guessing rate by item.",
        )
    )
    blocks: list[Block] = [FigureBlock(plot_flags(data), caption), Table(data.items)]
    return Page(title, [data.heading, *map(Notice, data.notes)], [Section(heading, blocks)])


def build_scoring_page(data: ScoringReportData) -> Page:
    sections = [
        Section("Groups", [] if data.groups is None else build_group_blocks(data.groups)),
        *build_flag_sections(data),
        *build_model_sections(data),
        Section(
            "Sensitivity", [] if data.sensitivity is None else build_sensitivity_blocks(data.sensitivity)
        ),
        Section("Notes", data.notes),
    ]
    has_omission_flags = data.flags is not None and data.flags.effort.is_omissions
    title = f"{'Omissions' if has_omission_flags else 'Rapid guessing'} and scores"
    return Page(title, _build_summary(data), [section for section in sections if section.blocks])


def _build_summary(data: ScoringReportData) -> list[Block]:
    source = "a given calibration" if data.model is None else f"the {data.model.upper()} model"
    trait_clause = f" of {', '.join(data.traits)}" if len(data.traits) > 1 else ""
    summary: list[Block] = [
        Notice(data.verdict, _SEVERITY_BY_VALIDITY[None if data.flags is None else data.flags.is_valid]),
        *(Notice(warning, "warning") for warning in data.warnings),
        f"{data.person_count:,} examinees and {data.item_count:,} items. Scores are {data.approach} "
        f"{data.method.upper()} estimates{trait_clause} from {source}.",
    ]
    if data.expected_guess_count is not None:
        summary.append(
            f"The mixture model expects {data.expected_guess_count:,.0f} guesses in total. It retains every "
            "response and weights it by its response time. The flags are used only for the checks, and mark "
            "the response times at which a guess is more probable than an effortful response."
        )
    if data.flags is not None and data.flags.checks.status == "mixed" and data.sensitivity is not None:
        summary.append(build_range_table(data.sensitivity))
    return summary


def _plot_scoring(scoring: Scoring) -> Figure:
    if (profiles := compute_response_time_profiles(scoring)) is not None:
        return plot_response_times(profiles)
    return plot_item_curves(compute_empirical_curves(scoring))


RENDERERS = (
    Renderer.from_analysis(Flags, compute_flag_report_data, plot_flags, build_flags_page),
    Renderer(
        Scoring,
        plot=_plot_scoring,
        build_page=lambda scoring: build_scoring_page(compute_scoring_report_data(scoring)),
    ),
)
