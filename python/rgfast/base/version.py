"""The package version, for the layers that do not import the core."""

from rgfast._core import __version__

__all__ = ["__version__"]
