"""1,000,000 tiny replications against 100,000: time should be linear, and memory nearly constant."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benches.timing import RGFAST, CommandResult, Row, run_command
from benches.workloads import WorkloadOptions, Workloads

STUDY = """
outcomes = ["bias", "rmse", "coverage"]
[generate]
persons = 20
items = 4
[analyses.effort-moderated]
model = "rasch"
"""


def run_tiny_study(seed: int, replication_count: int) -> CommandResult:
    with TemporaryDirectory() as directory:
        (study := Path(directory, "tiny.toml")).write_text(STUDY)
        options = ["--seed", seed, "--replications", replication_count, "--out", Path(directory, "out")]
        return run_command([*RGFAST, "run", study, *options])


def measure_rows(seed: int) -> Iterator[Row]:
    small_run, large_run = (run_tiny_study(seed, count) for count in (100_000, 1_000_000))
    job, remark = "1,000,000 tiny replications (elapsed)", f"{large_run.megabytes:,.0f} MB"
    yield Row(
        job,
        large_run.seconds,
        "10 x 100,000",
        10 * small_run.seconds,
        0.8,
        remark,
        large_run.megabytes < 1000,
    )


def build_workloads(options: WorkloadOptions) -> Workloads:
    count = 100_000 if options.is_large else 1000
    return {f"{count:,} tiny replications": lambda: partial(run_tiny_study, options.seed, count)}
