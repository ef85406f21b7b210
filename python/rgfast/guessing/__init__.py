"""Rapid guessing: thresholds, flags, their checks, and the approaches that fits take to them."""

from rgfast.guessing.checks import Checks, check
from rgfast.guessing.flagging import flag

__all__ = ["Checks", "check", "flag"]
