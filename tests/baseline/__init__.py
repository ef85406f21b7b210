"""Outputs, stored files and manual examples of release 0.3.0, which later releases must reproduce."""
