"""The report of a study."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from string import ascii_lowercase

import polars as pl
from matplotlib.figure import Figure

from rgfast.base import files
from rgfast.reporting.page import Block, FigureBlock, Notice, Page, Section, Table
from rgfast.reporting.renderer import Renderer
from rgfast.reporting.study.figures import plot_outcome_means
from rgfast.reporting.study.layout import FacetLayout
from rgfast.reporting.study.names import format_title
from rgfast.reporting.style import render_figure
from rgfast.study import Results
from rgfast.study.design import StudyDesign, get_display_value
from rgfast.study.report_data import StudyReportData, compute_outcome_means, compute_study_report_data

_CONVERGENCE_HEADINGS = {
    "approach": "Approach",
    "analysis_count": "Analyses",
    "nonconverged_count": "Not converged",
    "failed_count": "Failed",
    "min_convergence_rate": "Minimum convergence rate in a condition",
}


def build_study_page(data: StudyReportData, layout: FacetLayout) -> Page:
    return _assemble_page(data, _build_figure_blocks(data, layout))


def write_study_report(
    data: StudyReportData, layout: FacetLayout, path: Path, figure_directory: Path
) -> None:
    """Write the HTML report to `path`, and each figure to `figure_directory` as SVG and PDF."""
    figure_blocks = _build_figure_blocks(data, layout)
    for outcome, figure_block in figure_blocks.items():
        stem = re.sub(r"[^\w-]", "_", outcome)[:100]
        files.write_file(figure_directory / f"{stem}.svg", figure_block.svg)
        files.write_file(figure_directory / f"{stem}.pdf", render_figure(figure_block.figure, "pdf"))
    files.write_file(path, _assemble_page(data, figure_blocks).render_html())


def _build_figure_blocks(data: StudyReportData, layout: FacetLayout) -> dict[str, FigureBlock]:
    """Plot each outcome. The outcomes of a family are panels a, b, ... of one figure."""
    averaging_note = f" Averaged over {', '.join(layout.averaged)}." if layout.averaged else ""
    figure_blocks = {}
    for number, family in enumerate(data.outcome_families, 1):
        for letter, means in zip(ascii_lowercase if len(family) > 1 else [""], family, strict=False):
            caption = (
                f"Figure {number}{letter}. {format_title(means.outcome)}: means "
                f"with 95% Monte Carlo intervals.{averaging_note}"
            )
            figure_blocks[means.outcome] = FigureBlock(plot_outcome_means(means, layout), caption)
    return figure_blocks


def _assemble_page(data: StudyReportData, figure_blocks: dict[str, FigureBlock]) -> Page:
    summary: list[Block] = [
        f"{data.design.description} It has {data.size_description}.",
        *(Notice(note, "warning") for note in data.notes),
    ]
    figures: list[Block] = []
    for means in chain.from_iterable(data.outcome_families):
        figures.append(figure_blocks[means.outcome])
        if means.caveat is not None:
            figures.append(Notice(means.caveat))
    overview = data.overview.with_columns(pl.nth(0).map_elements(format_title, pl.String))
    cell_table = Table(data.summary, "Every condition (summary.csv)", 4, is_collapsed=True)
    software_table = Table(pl.DataFrame(data.environments), "Software.")
    sections = [
        Section("Figures", figures),
        Section("Analysis of variance", list(_build_anova_blocks(data))),
        Section("Convergence", _build_convergence_blocks(data)),
        Section("Tables", [Table(overview), cell_table]),
        Section("Settings", [*_build_settings_tables(data.design), software_table]),
    ]
    return Page(data.design.name, summary, [section for section in sections if section.blocks])


def _build_anova_blocks(data: StudyReportData) -> Iterator[Block]:
    if data.anovas:
        yield (
            f"Main effects on the cell means of {', '.join(data.compared_analyses)}. "
            "The residual includes the interactions, and the approaches are applied to the same samples, "
            "so eta squared is descriptive and the p-values are approximate."
        )
    for anova in data.anovas:
        caption = f"{format_title(anova.outcome)} ({anova.cell_count:,} cell means)."
        table = anova.table.with_columns(pl.col("factor").map_elements(format_title, pl.String))
        yield Table(table, caption, 4, is_collapsed=not anova.is_primary)


def _build_convergence_blocks(data: StudyReportData) -> list[Block]:
    explanation = (
        "Nonconverged fits are counted here and excluded from the means. "
        "Fits with a parameter at a bound are included in the means."
    )
    diagnostics = data.diagnostics.drop("approach").rename(format_title)
    return [explanation, Table(data.convergence.rename(_CONVERGENCE_HEADINGS).with_columns(diagnostics))]


def _build_settings_tables(design: StudyDesign) -> Iterator[Table]:
    def format_setting(value: object) -> str:
        return "" if value is None else str(get_display_value(value))

    factors = [(name, ", ".join(map(format_setting, levels))) for name, levels in design.factors.items()]
    design_rows = [*factors, ("seed", str(design.seed)), ("replications", f"{design.replications:,}")]
    yield Table(pl.DataFrame(design_rows, ["Design", "Values"], orient="row"))
    for caption, steps in (
        ("The generator's fixed settings", {"Value": design.generator}),
        ("The analyses' fixed settings", design.analyses),
    ):
        fixed_setting_names = list(
            dict.fromkeys(
                name for step in steps.values() for name in step.settings if name not in design.factors
            )
        )
        columns = {
            f"{label} ": [f"{step.function} ({step.fingerprint})" if step.function else "built in"]
            + [format_setting(step.settings.get(name)) for name in fixed_setting_names]
            for label, step in steps.items()
        }
        yield Table(
            pl.DataFrame({"Setting": ["function", *fixed_setting_names], **columns}),
            caption,
            is_collapsed=True,
        )


def _plot_results(results: Results, outcome: str | None = None) -> Figure:
    layout = FacetLayout.from_results(results)
    return plot_outcome_means(compute_outcome_means(results, outcome, layout.averaged), layout)


def _build_results_page(results: Results) -> Page:
    layout = FacetLayout.from_results(results)
    return build_study_page(compute_study_report_data(results, layout.averaged), layout)


RENDERERS = (Renderer(Results, _plot_results, _build_results_page, plot_outcome=_plot_results),)
