"""Calls at or over the size limits. As a script, runs one under a memory limit and prints the outcome."""

import resource
import sys
import time
from pathlib import Path

import numpy as np

import rgfast as rg

MEMORY_ALLOWANCE = 2**30
"""Bytes of address space allowed in addition to the process size after one small fit."""


def generate_random_data(person_count, item_count, max_score=1):
    scores = np.random.default_rng(1).integers(0, max_score + 1, (person_count, item_count), np.int8)
    return rg.ResponseData(scores, items=[f"q{item}" for item in range(item_count)], max_score=max_score)


def simulate_sparse_sample(person_count):
    return rg.simulate(persons=person_count, items=3000, items_per_person=20)


def fit_one_iteration(data, model="2pl", **options):
    return rg.fit(data, model, threads=1, max_iterations=1, **options)


def fit_multidimensional(trait_count, cross_loading_count=0, items_per_trait=4):
    """The first `cross_loading_count` items load on every trait, and the others on one."""
    data = rg.simulate(seed=1, persons=300, items=trait_count * items_per_trait + cross_loading_count).data
    items = list(data.items)
    return fit_one_iteration(
        data,
        traits={
            f"T{t}": items[cross_loading_count + t :: trait_count] + items[:cross_loading_count]
            for t in range(trait_count)
        },
    )


def build_high_slope_calibration(trait_count, item_count):
    table = {f"a_T{t}": [40.0] * item_count for t in range(trait_count)} | {
        "d": np.linspace(-100, 100, item_count)
    }
    return rg.Calibration.from_items(table, latent_cov=np.eye(trait_count))


OVER_LIMIT_CALLS = {
    "traits": lambda: fit_multidimensional(8),
    "hundreds of traits": lambda: fit_multidimensional(300),
    "nodes": lambda: fit_multidimensional(7, items_per_trait=300),
    "items on many traits": lambda: fit_multidimensional(5, cross_loading_count=200),
    "thousands of items on many traits": lambda: fit_multidimensional(7, cross_loading_count=2000),
    "high slopes": lambda: build_high_slope_calibration(7, 50).score(np.ones((2, 50)), threads=1),
    "groups": lambda: fit_one_iteration(generate_random_data(20_000, 5), groups=np.arange(20_000) % 5001),
    "groups times items": lambda: fit_one_iteration(
        simulate_sparse_sample(20_000).data, groups=np.arange(20_000) % 2000
    ),
    "simulated cells": lambda: rg.simulate(persons=15_000_000, items=60),
    "dense responses": lambda: simulate_sparse_sample(100_000).data.responses,
    "dense flags": lambda: simulate_sparse_sample(100_000).flags.matrix,
    "moments of a sparse log": lambda: rg.fiml(simulate_sparse_sample(100_000).data),
    "scores": lambda: fit_one_iteration(generate_random_data(100, 5, 31), "gpcm"),
    "items": lambda: fit_one_iteration(np.broadcast_to(np.int8(1), (10**4, 10**6))),
    "draws": lambda: fit_one_iteration(generate_random_data(100, 5)).plausible_values(10**12),
    "plausible values": lambda: fit_one_iteration(generate_random_data(1_100_000, 3)).plausible_values(1000),
    "covariances": lambda: rg.Calibration.from_items(
        {"d": [0]}, latent_cov=np.broadcast_to(1.0, (20_000,) * 2)
    ),
    "points": lambda: fit_one_iteration(generate_random_data(100, 5)).information(
        np.broadcast_to(0.0, 10**9)
    ),
}
OUT_OF_RANGE_CALLS = ("scores", "covariances", "points")
"""The calls in `OVER_LIMIT_CALLS` that pass a value outside its documented range, which is an input error."""
AT_LIMIT_CALLS = {
    "maximum groups": lambda: fit_one_iteration(
        generate_random_data(25_000, 5), groups=np.arange(25_000) % 5000
    ),
    "maximum scores": lambda: fit_one_iteration(generate_random_data(200, 1000, 30), "gpcm").item_fit(),
    "maximum points": lambda: rg.Calibration.from_items({"d": np.zeros(3000)}).information(np.zeros(100_000)),
    "high slopes of three traits": lambda: build_high_slope_calibration(3, 50).score(
        np.ones((2, 50)), threads=1
    ),
}
"""These calls may raise a limit error, but must not exhaust memory."""


def main(name):
    fit_one_iteration(generate_random_data(50, 5)).item_fit()
    page_count = int(Path("/proc/self/statm").read_text().split()[0])
    resource.setrlimit(resource.RLIMIT_AS, (page_count * resource.getpagesize() + MEMORY_ALLOWANCE,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    start_time, outcome = time.process_time(), "done"
    try:
        (OVER_LIMIT_CALLS | AT_LIMIT_CALLS)[name]()
    except rg.RgfastError as error:
        public_class = next(base for base in type(error).__mro__ if base.__name__ in rg.__all__)
        outcome = f"{public_class.__name__}: {error}"
    print(f"{time.process_time() - start_time:.2f} {outcome}")


if __name__ == "__main__":
    main(sys.argv[1])
