"""The main jobs on data shapes that were not used for tuning: `make wide`."""
