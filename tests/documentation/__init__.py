"""Tests of the guides, the docstrings and the API reference."""
