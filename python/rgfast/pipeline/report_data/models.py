"""The report data of a fit and of a calibration."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.models.calibration import Calibration
from rgfast.models.fit_result import Fit
from rgfast.pipeline.report_data.curves import (
    InformationCurve,
    ItemCurves,
    compute_expected_score_curves,
    compute_information_curves,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelCurves:
    items: ItemCurves
    information: tuple[InformationCurve, ...]
    problem_mask: NDArray[np.bool_]
    """By item: whether its status indicates an estimation problem."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CalibrationReportData:
    heading: str
    notes: tuple[str, ...]
    items: pl.DataFrame
    curves: ModelCurves


@dataclass(frozen=True, eq=False, kw_only=True)
class FitReportData:
    model: str
    approach: str
    person_count: int
    parameter_count: int
    log_likelihood: float
    bic: float
    notes: tuple[str, ...]
    items: pl.DataFrame
    item_fit: pl.DataFrame
    latent: pl.DataFrame
    curves: ModelCurves


def compute_model_curves(
    calibration: Calibration, problem_mask: NDArray[np.bool_] | None = None
) -> ModelCurves:
    return ModelCurves(
        items=compute_expected_score_curves(calibration, np.linspace(-4, 4, 81)),
        information=compute_information_curves(calibration),
        problem_mask=np.zeros(len(calibration.names), np.bool_) if problem_mask is None else problem_mask,
    )


def compute_fit_curves(fit: Fit) -> ModelCurves:
    return compute_model_curves(fit.calibration, ~fit.items["status"].is_in(["ok", "anchor"]).to_numpy())


def compute_calibration_report_data(calibration: Calibration) -> CalibrationReportData:
    return CalibrationReportData(
        heading=repr(calibration).splitlines()[0],
        notes=calibration.notes,
        items=calibration.items,
        curves=compute_model_curves(calibration),
    )


def compute_fit_report_data(fit: Fit) -> FitReportData:
    return FitReportData(
        model=fit.model,
        approach=fit.approach,
        person_count=fit.n_persons,
        parameter_count=fit.n_parameters,
        log_likelihood=fit.log_likelihood,
        bic=fit.bic,
        notes=fit.notes,
        items=fit.items,
        item_fit=fit.item_fit(),
        latent=fit.latent,
        curves=compute_fit_curves(fit),
    )
