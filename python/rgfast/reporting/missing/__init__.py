"""Figures and reports on designs, imputations and comparisons of forms."""
