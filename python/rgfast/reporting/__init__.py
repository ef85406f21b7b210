"""Figures and offline HTML reports."""

from rgfast.reporting.dispatch import plot, report

__all__ = ["plot", "report"]
