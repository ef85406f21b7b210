"""Scoring a test in one call: flagging, checks, calibration, scores and sensitivity."""

from rgfast.pipeline.scoring import score
from rgfast.pipeline.scoring_result import Scoring

__all__ = ["Scoring", "score"]
