"""Reading the files of a scoring run: the response log, and any calibration and anchors."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rgfast.base.read_options import ReadOptions
from rgfast.data import Flags, ResponseData, read
from rgfast.data.responses import get_dataset
from rgfast.errors import InputError
from rgfast.guessing.flagging import flag
from rgfast.models.calibration import Calibration, get_calibrated_model
from rgfast.pipeline.nonresponse_rules import insert_omissions


class ScoringInputs(NamedTuple):
    """The arguments of `score` that come from files."""

    data: ResponseData
    flags: Flags | None
    """None leaves the choice of thresholds to `score`."""
    calibration: Calibration | None
    anchors: Calibration | Path | None


def load_scoring_inputs(
    log_path: Path,
    read_options: ReadOptions,
    *,
    calibration_path: Path | None,
    anchor_path: Path | None,
    scaling: float,
    method: str | None,
    cap: float | None,
    chance: float | None,
    fallback: str,
    threads: int | None,
) -> ScoringInputs:
    """Read the files, and flag the responses if `method` or `cap` is given.

    `scaling` is the scaling constant of a table of calibrated items or anchors. The arguments from `method`
    on are those of `flag`.
    """
    calibration = None
    if calibration_path is not None:
        calibration = Calibration.load(calibration_path, scaling=scaling)
        if calibration.thresholds is not None and method is None and cap is not None:
            raise InputError(
                "The calibration has its own thresholds, so --cap needs a --method to replace them."
            )
        read_options = _allow_calibrated_scores(read_options, calibration)
    anchors: Calibration | Path | None = anchor_path
    # An unscaled table stays a path, because anchors, unlike a calibration, may leave parameters free.
    if anchor_path is not None and scaling != 1:
        anchors = Calibration.load(anchor_path, scaling=scaling)
    data, flags = read(log_path, **vars(read_options)), None
    if method is not None or cap is not None:
        method = method or "auto"
        # As in `score`, the automatic thresholds also use the times of omissions.
        flagged_data = insert_omissions(get_dataset(data)) if method.strip().lower() == "auto" else data
        flags = flag(flagged_data, method, cap=cap, chance=chance, fallback=fallback, threads=threads)
    return ScoringInputs(data, flags, calibration, anchors)


def _allow_calibrated_scores(read_options: ReadOptions, calibration: Calibration) -> ReadOptions:
    """Default `max_score` to the calibration's, or a small batch's partial credit may be read as invalid."""
    max_score = get_calibrated_model(calibration).spec.ability.max_score
    if read_options.max_score is None and max_score > 1:
        return replace(read_options, max_score=max_score)
    return read_options
