"""Planned missingness: designs, estimation, imputation, and the comparison of forms."""

from rgfast.missing.comparison.differential import Dif, dif
from rgfast.missing.comparison.forms import Comparison, compare_forms
from rgfast.missing.designs.design import Design
from rgfast.missing.designs.planning import design
from rgfast.missing.designs.recovery import Missingness, read_design
from rgfast.missing.estimation.likelihood import Fiml, fiml
from rgfast.missing.estimation.reliability import AvailableCases, available_cases, feldt_test
from rgfast.missing.estimation.traditional import Moments, moments
from rgfast.missing.imputation.chains import Chains
from rgfast.missing.imputation.imputations import Imputations, impute

__all__ = [
    "AvailableCases",
    "Chains",
    "Comparison",
    "Design",
    "Dif",
    "Fiml",
    "Imputations",
    "Missingness",
    "Moments",
    "available_cases",
    "compare_forms",
    "design",
    "dif",
    "feldt_test",
    "fiml",
    "impute",
    "moments",
    "read_design",
]
