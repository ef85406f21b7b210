"""The generator and the analyses of the shipped study `swain`, exported under their registered names."""

from rgfast.study.swain.population import generate
from rgfast.study.swain.techniques import evaluate_default_comparison as default
from rgfast.study.swain.techniques import evaluate_fiml as fiml
from rgfast.study.swain.techniques import evaluate_multiple_imputation as multiple_imputation
from rgfast.study.swain.techniques import evaluate_traditional_method as traditional

__all__ = ["default", "fiml", "generate", "multiple_imputation", "traditional"]
