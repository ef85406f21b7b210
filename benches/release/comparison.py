"""Paired CPU times of one workload in two worker processes."""

import json
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scipy import stats

MAX_RATIO = 1.05
TARGET_MARGIN = 0.02
MIN_BATCH_SECONDS = 0.01
MIN_ROUND_COUNT = 3


@dataclass
class Worker:
    process: subprocess.Popen[str]

    def send_request(self, method: str, *arguments: object) -> Any:
        """Calls a method of `benches.release.worker.Server`."""
        print(json.dumps([method, *arguments]), file=self.process.stdin, flush=True)
        if not (reply := self.process.stdout.readline()):
            raise RuntimeError(f"The worker of {self.process.args[0]} exited during {method}{arguments}.")
        return json.loads(reply)


@contextmanager
def start_workers(other_python: str, seed: int, is_large: bool) -> Iterator[tuple[Worker, Worker]]:
    """Yields the workers of this release and of the other. Only one of them runs at a time."""
    environment = os.environ | {"POLARS_MAX_THREADS": "1"}
    # An inherited PYTHONPATH could make the other interpreter import this release.
    other_environment = {name: value for name, value in environment.items() if name != "PYTHONPATH"}
    arguments = ["-m", "benches.release.worker", json.dumps([seed, is_large])]
    options = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "text": True,
        "cwd": Path(__file__).parents[2],
    }
    with (
        subprocess.Popen([sys.executable, *arguments], env=environment, **options) as current,
        subprocess.Popen([other_python, *arguments], env=other_environment, **options) as other,
    ):
        yield Worker(current), Worker(other)


@dataclass
class Comparison:
    rounds: list[tuple[float, float]] = field(default_factory=list)
    """The seconds per call in this release and in the other."""

    @property
    def ratio(self) -> float:
        return statistics.median(current / other for current, other in self.rounds)

    @property
    def margin(self) -> float:
        """The half-width of the distribution-free 95% interval of `ratio`, or of the range below 6 rounds."""
        ratios = sorted(current / other for current, other in self.rounds)
        index = max(int(stats.binom.ppf(0.025, len(ratios), 0.5)) - 1, 0)
        return (ratios[-1 - index] - ratios[index]) / 2

    def add_rounds(self, workers: tuple[Worker, Worker], max_seconds: float, min_round_count: int) -> None:
        """Measures until the margin reaches `TARGET_MARGIN` after `min_round_count` rounds, or time is up."""
        call_count, seconds, round_count = 1, 0.0, 0
        while seconds < max_seconds or round_count < MIN_ROUND_COUNT:
            # The order alternates, so that neither side always runs after the other has evicted its cache.
            order = 1 if round_count % 2 else -1
            times = [worker.send_request("measure_calls", call_count) for worker in workers[::order]][::order]
            self.rounds.append((times[0], times[1]))
            seconds, round_count = seconds + call_count * sum(times), round_count + 1
            call_count = math.ceil(MIN_BATCH_SECONDS / max(times))
            if round_count >= min_round_count and self.margin <= TARGET_MARGIN:
                return
