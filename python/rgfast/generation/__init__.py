"""Simulated test data with rapid guessing."""

from rgfast.generation.sample import Sample
from rgfast.generation.settings import Settings
from rgfast.generation.simulation import simulate

__all__ = ["Sample", "Settings", "simulate"]
