"""Time measurement, and the rows of the benchmark table."""

import os
import secrets
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

RGFAST = [sys.executable, "-m", "rgfast.cli"]
# An intermediate process is needed, because on Linux a child's peak memory starts at its parent's.
_MEASURE_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
HEADER = "| job | rgfast | against | its time | ratio | target | remark |\n|---|--:|---|--:|--:|--:|---|"


def select_seed() -> int:
    """Returns the environment variable `SEED` if it is set, and a random seed otherwise."""
    seed = int(os.environ.get("SEED") or secrets.randbelow(10**6))
    print(f"Seed {seed}")
    return seed


def measure_time[T](
    function: Callable[[], T], clock: Callable[[], float] = time.process_time
) -> tuple[float, T]:
    """Returns the duration of `function` in seconds (CPU time by default), and its result."""
    start = clock()
    result = function()
    return clock() - start, result


def measure_median_time[T](
    function: Callable[[], T], max_run_count: int, clock: Callable[[], float] = time.process_time
) -> tuple[float, T]:
    """Returns the median time and the last result. Stops after `max_run_count` runs or 2 s in total."""
    runs = [measure_time(function, clock)]
    while len(runs) < max_run_count and sum(seconds for seconds, _ in runs) < 2:
        runs.append(measure_time(function, clock))
    return statistics.median(seconds for seconds, _ in runs), runs[-1][1]


class CommandResult(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def run_command(arguments: list[object]) -> CommandResult:
    """Measures the elapsed time and peak memory of a command, which may use every core."""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    command = [sys.executable, "-c", _MEASURE_SCRIPT, *map(str, arguments)]
    *output, seconds, kilobytes = subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    return CommandResult(float(seconds), float(kilobytes) / 1024, "\n".join(output))


def run_score_command(log: Path, output_directory: Path | str) -> CommandResult:
    return run_command([*RGFAST, "score", log, "--overwrite", "--out", output_directory])


@dataclass(frozen=True)
class Row:
    """One comparison. `target` is the minimum ratio of the peer's time to rgfast's."""

    job: str
    ours: float
    against: str
    theirs: float
    target: float
    remark: str = ""
    is_valid: bool = True
    """Whether rgfast's result was at least as accurate, and the target's other conditions held."""

    @property
    def is_target_met(self) -> bool:
        return self.is_valid and self.theirs >= self.target * self.ours

    def __str__(self) -> str:
        ratio = self.theirs / self.ours
        cells = (
            self.job,
            format_duration(self.ours),
            self.against,
            format_duration(self.theirs),
            f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.2f}x",
            f"{self.target:,g}x" + ("" if self.is_target_met else " MISSED"),
            self.remark,
        )
        return f"| {' | '.join(cells)} |"


def format_duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:.0f} h"
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"
