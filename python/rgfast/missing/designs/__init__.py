"""Planned missingness designs: building them, and reading them back from data."""
