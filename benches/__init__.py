"""Benchmarks against other software."""

import os

# Must be set before the libraries load, so that both sides of a comparison use one thread.
for variable in ("RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"
