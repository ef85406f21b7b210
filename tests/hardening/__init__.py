"""Tests of fitting and calibrations on degenerate data, malformed arguments, limits and interrupts."""
