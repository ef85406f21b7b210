"""The figures and the report of flags and scores."""
