"""Item response models: specification, estimation, scoring and diagnostics."""

from rgfast.irt.priors import Priors

__all__ = ["Priors"]
