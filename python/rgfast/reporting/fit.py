"""The figures and the reports of a fit and of a calibration."""

from rgfast.models import Calibration, Fit
from rgfast.pipeline.report_data.models import (
    CalibrationReportData,
    FitReportData,
    compute_calibration_report_data,
    compute_fit_curves,
    compute_fit_report_data,
)
from rgfast.reporting.curves import INFORMATION_CAPTION, plot_model
from rgfast.reporting.page import FigureBlock, Notice, Page, Section, Table
from rgfast.reporting.renderer import Renderer

FIT_CAPTION = (
    "Observed item scores are tested against those predicted from each examinee's other responses. The RMSD "
    "is the effect size, as a proportion of the item's score range; in a large sample even a small RMSD is "
    "significant."
)


def build_fit_page(fit: FitReportData) -> Page:
    summary = (
        f"{fit.person_count:,} examinees, {fit.parameter_count:,} parameters, log-likelihood "
        f"{fit.log_likelihood:,.2f}, BIC {fit.bic:,.2f}."
    )
    caption = (
        f"Item characteristic curves, orange where the status indicates a problem. {INFORMATION_CAPTION}"
    )
    sections = [
        Section("Items", [FigureBlock(plot_model(fit.curves), caption), Table(fit.items)]),
        Section("Item fit", [Table(fit.item_fit, FIT_CAPTION)]),
        Section("Latent distribution", [Table(fit.latent)]),
    ]
    return Page(f"{fit.model.upper()} fit, {fit.approach}", [summary, *map(Notice, fit.notes)], sections)


def build_calibration_page(calibration: CalibrationReportData) -> Page:
    figure_block = FigureBlock(
        plot_model(calibration.curves), f"Item characteristic curves. {INFORMATION_CAPTION}"
    )
    return Page(
        calibration.heading,
        list(map(Notice, calibration.notes)),
        [Section("Items", [figure_block, Table(calibration.items)])],
    )


RENDERERS = (
    Renderer(
        Fit,
        plot=lambda fit: plot_model(compute_fit_curves(fit)),
        build_page=lambda fit: build_fit_page(compute_fit_report_data(fit)),
    ),
    Renderer.from_analysis(
        Calibration,
        compute_calibration_report_data,
        lambda data: plot_model(data.curves),
        build_calibration_page,
    ),
)
