"""Inference from fitted models: likelihood-ratio tests, plausible values and group estimates."""
