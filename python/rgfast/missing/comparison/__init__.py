"""Comparisons of long and short forms."""
