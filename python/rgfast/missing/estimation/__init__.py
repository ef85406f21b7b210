"""Estimates from incomplete data without multiple imputation."""
