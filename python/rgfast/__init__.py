"""Fast simulation, item response modelling and scoring for tests with rapid guessing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rgfast._core import __version__
from rgfast.base.forks import register_fork_handlers
from rgfast.errors import IdentificationError, InputError, ResourceLimitError, RgfastError

if TYPE_CHECKING:
    from rgfast.classical import alpha, item_statistics, omega
    from rgfast.data import Flags, ResponseData, read
    from rgfast.generation import Sample, simulate
    from rgfast.guessing import check, flag
    from rgfast.irt import Priors
    from rgfast.missing import compare_forms, design, dif, fiml, impute
    from rgfast.models import Calibration, Fit, fit, likelihood_ratio
    from rgfast.pipeline import score
    from rgfast.pooling import pool
    from rgfast.reporting import plot, report
    from rgfast.study import Analysis, Results, Study

__all__ = [
    "Analysis",
    "Calibration",
    "Fit",
    "Flags",
    "IdentificationError",
    "InputError",
    "Priors",
    "ResourceLimitError",
    "ResponseData",
    "Results",
    "RgfastError",
    "Sample",
    "Study",
    "__version__",
    "alpha",
    "check",
    "compare_forms",
    "design",
    "dif",
    "fiml",
    "fit",
    "flag",
    "impute",
    "item_statistics",
    "likelihood_ratio",
    "omega",
    "plot",
    "pool",
    "read",
    "report",
    "score",
    "simulate",
]

register_fork_handlers()

# The package that defines each name. A package is imported on the first access to it or to one of its names.
_PACKAGE_BY_NAME = {
    "alpha": "classical",
    "item_statistics": "classical",
    "omega": "classical",
    "Flags": "data",
    "ResponseData": "data",
    "read": "data",
    "Sample": "generation",
    "simulate": "generation",
    "check": "guessing",
    "flag": "guessing",
    "Priors": "irt",
    "compare_forms": "missing",
    "design": "missing",
    "dif": "missing",
    "fiml": "missing",
    "impute": "missing",
    "Calibration": "models",
    "Fit": "models",
    "fit": "models",
    "likelihood_ratio": "models",
    "score": "pipeline",
    "pool": "pooling",
    "plot": "reporting",
    "report": "reporting",
    "Analysis": "study",
    "Results": "study",
    "Study": "study",
}


def __getattr__(name: str) -> Any:
    if name in _PACKAGE_BY_NAME.values():
        return import_module(f"rgfast.{name}")
    if name not in _PACKAGE_BY_NAME:
        raise AttributeError(f"module 'rgfast' has no attribute '{name}'")
    globals()[name] = getattr(import_module(f"rgfast.{_PACKAGE_BY_NAME[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
