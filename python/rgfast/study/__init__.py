"""Monte Carlo studies: designs, outcomes, storage and execution."""

from rgfast.study.results import Results, get_stored_design
from rgfast.study.study import Study, get_study_design
from rgfast.study.trial import Analysis, Trial

__all__ = ["Analysis", "Results", "Study", "Trial", "get_stored_design", "get_study_design"]
