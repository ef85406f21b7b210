"""`rgfast score` as a command, from start-up to the report. Times are elapsed, on every core."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import rgfast as rg
from benches.timing import Row, run_command, run_score_command
from benches.wide.shapes import build_log
from benches.workloads import Work, WorkloadOptions, Workloads

MARS_PATH = Path(__file__).parents[3] / "shared" / "data" / "mars_calibration_long.csv"
# Prints the seconds of the reading and pivoting alone, without start-up.
PIVOT_SCRIPT = """
import sys, time, polars as pl
start = time.perf_counter()
pl.read_csv(sys.argv[1]).pivot("item", index="id", values=["resp", "rt"])
print(time.perf_counter() - start)
"""


def write_log(path: Path, seed: int, person_count: int, item_count: int) -> None:
    data = rg.simulate(
        seed, persons=person_count, items=item_count, guess_counts="rasch", guess_items="last"
    ).data
    log = build_log(data, time_decimals=3)
    log.with_columns(pl.format("p{}", "id").alias("id"), pl.format("q{}", "item").alias("item")).write_csv(
        path
    )


def measure_rows(seed: int) -> Iterator[Row]:
    with TemporaryDirectory() as directory:
        log = Path(directory, "log.csv")
        write_log(log, seed, 200_000, 50)
        pivot_time = float(
            np.median(
                [float(run_command([sys.executable, "-c", PIVOT_SCRIPT, log]).output) for _ in range(3)]
            )
        )
        ours = sorted(run_score_command(log, directory) for _ in range(3))[1]
        remark = f"{ours.megabytes:,.0f} MB"
        yield Row(
            "score a log of 10 million rows",
            ours.seconds,
            "Polars read and pivot",
            pivot_time,
            0.2,
            remark,
            ours.megabytes < 3000,
        )
        if MARS_PATH.exists():
            yield Row(
                "score MaRs, report included",
                run_score_command(MARS_PATH, directory).seconds,
                "a few seconds",
                5,
                1,
            )


def build_workloads(options: WorkloadOptions) -> Workloads:
    person_count = 200_000 if options.is_large else 20_000

    def prepare_log() -> Work:
        write_log(log := options.directory / "log.csv", options.seed, person_count, 50)
        return partial(run_score_command, log, options.directory)

    workloads = {f"score a log of {person_count * 50:,} rows": prepare_log}
    if MARS_PATH.exists():
        workloads["score MaRs, report included"] = lambda: partial(
            run_score_command, MARS_PATH, options.directory
        )
    return workloads
