"""The figures and report of a study."""
