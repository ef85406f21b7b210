"""The analyses behind figures and reports, as finished records for `reporting` to format."""
