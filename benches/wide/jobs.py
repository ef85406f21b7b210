"""The jobs, each with its PyPI mirt equivalent if one exists."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl

import rgfast as rg
from benches.peers import load_mirt
from benches.timing import RGFAST, run_command, run_score_command
from benches.wide.shapes import Shape, build_shapes
from benches.workloads import Work, WorkloadOptions, Workloads


class Job(NamedTuple):
    name: str
    ours: Callable[[Shape, int], Work]
    """Takes a shape and a thread count, and returns the function to time. The setup is not timed."""
    theirs: Callable[[Shape], Work] | None = None
    has_scaling_row: bool = False
    """Whether it is also timed on two threads, with AVX2 and at ten times the size."""


def build_peer_model(shape: Shape) -> Any:
    items = shape.fit.items.fill_null(1)
    model = load_mirt().TwoParameterLogistic(items.height)
    model.set_parameters(discrimination=items["a"].to_numpy(), difficulty=items["b"].to_numpy())
    model._is_fitted = True
    return model


def build_fit_job(name: str, model: str, **settings: Any) -> Job:
    return Job(
        name,
        lambda shape, threads: partial(rg.fit, shape.fit_input, model, threads=threads, **settings),
        lambda shape: partial(
            load_mirt().fit_mirt,
            shape.dense_responses,
            model.upper(),
            compute_standard_errors=settings.get("se", True),
        ),
        has_scaling_row=True,
    )


def build_scoring_job(method: str) -> Job:
    return Job(
        f"{method.upper()} scores",
        lambda shape, threads: partial(
            shape.fit.calibration.score, shape.fit_input, method=method, approach="naive", threads=threads
        ),
        lambda shape: partial(
            load_mirt().fscores, build_peer_model(shape), shape.dense_responses, method=method.upper()
        ),
        has_scaling_row=method in ("eap", "wle"),
    )


def build_data_job(
    name: str, function: Callable[..., object], *, has_scaling_row: bool = False, **settings: Any
) -> Job:
    return Job(
        name,
        lambda shape, threads: partial(function, shape.data, threads=threads, **settings),
        has_scaling_row=has_scaling_row,
    )


def build_calibration_job(name: str, method: str, *, has_scaling_row: bool = False) -> Job:
    return Job(
        name,
        lambda shape, threads: partial(getattr(shape.fit.calibration, method), shape.data, threads=threads),
        has_scaling_row=has_scaling_row,
    )


def prepare_holman_glas(shape: Shape, threads: int) -> Work:
    return partial(rg.fit, shape.data, "2pl", shape.flags, "holman-glas", threads=threads)


def apply_three_form_design(shape: Shape) -> np.ndarray:
    """Three forms, each without a quarter of the items."""
    responses = shape.dense_responses.astype(np.float32)
    for form in range(3):
        responses[form::3, form::4] = np.nan
    return responses


JOBS = [
    Job("simulate", lambda shape, _: shape.simulate, has_scaling_row=True),
    Job("read a log in memory", lambda shape, _: partial(rg.read, shape.log), has_scaling_row=True),
    build_data_job("flag, auto", rg.flag),
    Job("check", lambda shape, _: partial(rg.check, shape.data, shape.flags)),
    Job("item statistics", lambda shape, _: partial(rg.item_statistics, shape.data, shape.flags)),
    build_fit_job("2PL, no SEs", "2pl", se=False),
    build_fit_job("3PL with SEs", "3pl"),
    Job("Holman-Glas with SEs", prepare_holman_glas, has_scaling_row=True),
    build_data_job("2PL mixture with SEs", rg.fit, model="2pl", approach="mixture", has_scaling_row=True),
    *map(build_scoring_job, ("eap", "map", "ml", "wle")),
    build_calibration_job("10 plausible values", "plausible_values", has_scaling_row=True),
    build_calibration_job("item fit", "item_fit"),
    build_calibration_job("person fit", "person_fit"),
    build_data_job("omega", rg.omega, denominator="model", has_scaling_row=True),
    build_data_job("alpha", rg.alpha),
    build_data_job("rg.score", rg.score, has_scaling_row=True),
    Job(
        "fiml",
        lambda shape, threads: partial(
            rg.fiml, shape.data if shape.length else apply_three_form_design(shape), threads=threads
        ),
    ),
    Job(
        "impute, 2 x 10 steps",
        lambda shape, threads: partial(
            rg.impute,
            shape.data if shape.length else apply_three_form_design(shape),
            m=2,
            burn_in=10,
            threads=threads,
        ),
    ),
]


INPUT_CONVERTERS = {
    "NumPy float64, by row": np.ascontiguousarray,
    "NumPy float64, by column": np.asfortranarray,
    "NumPy int8, by row": lambda responses: responses.astype(np.int8),
    "NumPy int8, by column": lambda responses: np.asfortranarray(responses.astype(np.int8)),
    "Polars Int64": lambda responses: pl.DataFrame(responses.astype(np.int64), orient="row"),
    "pandas float64": pd.DataFrame,
}
STARTUP_COMMANDS = {
    "`import numpy, polars`": [sys.executable, "-c", "import numpy, polars"],
    "`import rgfast`": [sys.executable, "-c", "import rgfast"],
    "the same and a first fit": [
        sys.executable,
        "-c",
        "import rgfast; rgfast.fit([[0, 1], [1, 0], [1, 1]])",
    ],
    "`rgfast --help`": [*RGFAST, "--help"],
}


def build_workloads(options: WorkloadOptions) -> Workloads:
    # A shape caches its data, so the jobs use a copy, and only the latest copy is retained.
    copy_shape = lru_cache(maxsize=1)(replace)

    def prepare_job(job: Job, shape: Shape) -> Work:
        return job.ours(copy_shape(shape), 1)

    def prepare_command(shape: Shape) -> Work:
        copy_shape(shape).log.write_csv(log := options.directory / "log.csv")
        return partial(run_score_command, log, options.directory)

    def prepare_input(convert: Callable[[np.ndarray], object], shape: Shape) -> Work:
        return partial(rg.ResponseData, convert(shape.simulate().data.responses))

    workloads: Workloads = {}
    for shape in build_shapes(options.seed, options.is_large):
        workloads |= {f"{job.name}; {shape}": partial(prepare_job, job, shape) for job in JOBS}
        workloads[f"`rgfast score`; {shape}"] = partial(prepare_command, shape)
        if not shape.length:
            for name, convert in INPUT_CONVERTERS.items():
                workloads[f"input, {name}; {shape}"] = partial(prepare_input, convert, shape)
    for name, command in STARTUP_COMMANDS.items():
        workloads[f"start-up, {name}"] = lambda command=command: partial(run_command, command)
    return workloads
