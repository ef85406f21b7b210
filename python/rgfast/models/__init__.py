"""The modelling API: `fit`, its result, and calibrations."""

from rgfast.models.calibration import Calibration
from rgfast.models.fit_result import Fit
from rgfast.models.fitting import fit
from rgfast.models.nested_models import likelihood_ratio

__all__ = ["Calibration", "Fit", "fit", "likelihood_ratio"]
