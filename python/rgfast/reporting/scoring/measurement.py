"""Report sections on the measurement model: unanswered items, item curves, fit and precision."""

from rgfast.base.display import format_count
from rgfast.pipeline.report_data.scoring import ScoringReportData
from rgfast.reporting.curves import INFORMATION_CAPTION, plot_information
from rgfast.reporting.fit import FIT_CAPTION
from rgfast.reporting.page import Block, FigureBlock, Notice, Section, Table
from rgfast.reporting.scoring.item_panels import MAX_PLOTTED_ITEMS, format_score_label, plot_item_curves

MAX_LISTED_ROWS = 20


def build_model_sections(data: ScoringReportData) -> list[Section]:
    return [
        Section("Unanswered items", _build_nonresponse_blocks(data)),
        Section("Item characteristic curves", _build_curve_blocks(data)),
        Section("Fit", _build_fit_blocks(data)),
        Section("Precision", _build_precision_blocks(data)),
    ]


def _build_nonresponse_blocks(data: ScoringReportData) -> list[Block]:
    if data.nonresponses is None:
        return []
    caption = "The three kinds are disjoint. Proportions are relative to all answered and unanswered items."
    blocks: list[Block] = [Table(data.nonresponses, caption)]
    if (groups := data.nonresponses_by_group) is not None:
        blocks.append(Table(groups, "Proportions by group", is_collapsed=groups.height > MAX_LISTED_ROWS))
    return blocks


def _build_curve_blocks(data: ScoringReportData) -> list[Block]:
    score_label = format_score_label(data.has_partial_credit)
    caption = (
        "Item characteristic curves, orange if the item appears mis-keyed. Points are the "
        f"{score_label} among the unflagged responses in each ability quintile; on a short test they are "
        "steeper than the curve, because the ability estimates include the item."
    )
    if len(data.traits) > 1:
        caption += " Each curve is plotted along the item's primary trait, with other traits at their means."
    if data.item_count > MAX_PLOTTED_ITEMS:
        caption += f" Only the {MAX_PLOTTED_ITEMS} items with the lowest item-rest correlations are drawn."
    return [
        FigureBlock(plot_item_curves(data.item_curves), caption),
        Table(data.items, "Every item (items.csv)", is_collapsed=True),
    ]


def _build_fit_blocks(data: ScoringReportData) -> list[Block]:
    item_misfit, person_misfit = data.item_misfit, data.person_misfit
    blocks: list[Block] = [
        f"Misfitting items, with p below {item_misfit.max_p} and RMSD above {item_misfit.min_rmsd}: "
        f"{item_misfit.items.height:,} of the {item_misfit.tested_count:,} that have enough responses to be "
        "tested."
    ]
    if item_misfit.items.height:
        blocks.append(
            Table(item_misfit.items.head(MAX_LISTED_ROWS), f"Sorted by decreasing RMSD. {FIT_CAPTION}")
        )
    if tested_count := person_misfit.tested_count:
        cutoff = f"{person_misfit.max_lz_star:.2f}".replace("-", "\N{MINUS SIGN}")
        blocks.append(
            f"Aberrant response patterns, with lz_star below {cutoff}: {person_misfit.aberrant_count:,} of "
            f"{tested_count:,} examinees ({person_misfit.aberrant_count / tested_count:.1%}). "
            f"About {person_misfit.expected_proportion:.1%} are expected under the model."
        )
    return blocks


def _build_precision_blocks(data: ScoringReportData) -> list[Block]:
    caption = INFORMATION_CAPTION
    if data.mean_response_count / data.item_count < 0.99:
        caption = (
            "Test information and conditional reliability for an examinee who answers the average of "
            f"{format_count(round(data.mean_response_count), 'item')}, drawn at random from the "
            f"{data.item_count:,}."
        )
    blocks: list[Block] = [
        *(Notice(note, "warning") for note in data.low_effort_notes),
        FigureBlock(plot_information(data.information), caption),
    ]
    if (latent := data.latent) is not None and latent.height > 1:
        blocks.append(Table(latent, "The latent distribution", is_collapsed=latent.height > MAX_LISTED_ROWS))
    return blocks
