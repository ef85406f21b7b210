"""Holman-Glas, omega and one complete replication of the paper, against R on the same samples."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import rgfast as rg
from benches import peers
from benches.timing import Row, measure_median_time
from benches.workloads import Work, WorkloadOptions, Workloads

JOB_NAMES = {
    "holman_glas": "Holman-Glas, 2,000 x 50",
    "omega": "omega, 2,000 x 50",
    "replication": "one replication of the paper",
}
# Low, medium and high rates of rapid guessing.
CONDITIONS = [
    {"correlation": -0.1, "mean_difficulty": -1, "disengaged_share": 0.1, "guess_rate": 0.2},
    {"correlation": -0.5, "mean_difficulty": 0, "disengaged_share": 0.3, "guess_rate": 0.4},
    {"correlation": -0.5, "mean_difficulty": -1, "disengaged_share": 0.5, "guess_rate": 0.8},
]


def measure_in_r(sample: rg.Sample) -> dict[str, float]:
    matrices = {
        "effortful": sample.effortful.responses,
        "responses": sample.data.responses,
        "flags": sample.flags.matrix,
    }
    files = {
        f"{name}.csv": pl.DataFrame(matrix.astype(np.int8), sample.data.items)
        for name, matrix in matrices.items()
    }
    return peers.run_r_script(Path(__file__).with_suffix(".R"), files)


def prepare_jobs(study: rg.Study, condition: dict[str, float]) -> dict[str, Callable[[], Any]]:
    sample = study.replay(1, **condition).sample
    responses, flags = sample.data.responses, sample.flags.matrix
    settings = {"priors": None, "se": False, "threads": 1, "guessing_variance": 1}
    return {
        "holman_glas": partial(rg.fit, responses, "3pl", flags, "holman-glas", **settings),
        "omega": partial(rg.omega, responses, threads=1),
        "replication": lambda: study.replay(1, **condition).rows,
    }


def measure_in_rgfast(study: rg.Study, condition: dict[str, float]) -> dict[str, float]:
    jobs = prepare_jobs(study, condition)
    times = {f"{name}_seconds": measure_median_time(job, 5)[0] for name, job in jobs.items()}
    return times | {
        "holman_glas_log_likelihood": jobs["holman_glas"]().log_likelihood,
        "omega": jobs["omega"]().estimate,
    }


def measure_rows(seed: int) -> Iterator[Row]:
    study = rg.Study.load("rios-deng").vary(seed=seed)
    ours = pl.DataFrame([measure_in_rgfast(study, condition) for condition in CONDITIONS])
    theirs = pl.DataFrame([measure_in_r(study.replay(1, **condition).sample) for condition in CONDITIONS])
    likelihood_difference = (ours["holman_glas_log_likelihood"] - theirs["holman_glas_log_likelihood"]).min()
    difference = (ours["omega"] - theirs["omega"]).abs().max()
    for name, peer, remark, is_valid in (
        (
            "holman_glas",
            "R mirt",
            f"log-likelihood at least {likelihood_difference:.2f} higher",
            likelihood_difference > -0.01,
        ),
        (
            "omega",
            "lavaan + semTools",
            f"largest difference {difference:.0e}",
            difference < 1e-3,
        ),
        ("replication", "the same steps in R", "", True),
    ):
        yield Row(
            JOB_NAMES[name],
            ours[f"{name}_seconds"].mean(),
            peer,
            theirs[f"{name}_seconds"].mean(),
            1000,
            remark,
            is_valid,
        )


def build_workloads(options: WorkloadOptions) -> Workloads:
    def prepare_conditions(name: str) -> Work:
        study = rg.Study.load("rios-deng").vary(seed=options.seed)
        jobs = [prepare_jobs(study, condition)[name] for condition in CONDITIONS]
        return lambda: [job() for job in jobs]

    return {f"{label}, 3 conditions": partial(prepare_conditions, name) for name, label in JOB_NAMES.items()}
