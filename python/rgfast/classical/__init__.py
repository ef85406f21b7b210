"""Classical test theory: reliability coefficients and item statistics."""

from rgfast.classical.item_analysis import item_statistics
from rgfast.classical.reliability import Reliability, alpha, omega

__all__ = ["Reliability", "alpha", "item_statistics", "omega"]
