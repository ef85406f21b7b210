"""The paper's study on two threads against one, and what orchestration and storage cost."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import rgfast as rg
from benches.timing import Row, measure_time
from benches.workloads import WorkloadOptions, Workloads

# A tenth of the conditions, at the full number of replications, so that chunks have their full size.
CONDITION_SUBSET = {"correlation": [-0.5], "disengaged_share": [0.1, 0.4], "mean_difficulty": [0]}


def load_study(seed: int) -> rg.Study:
    return rg.Study.load("rios-deng").vary(seed=seed, **CONDITION_SUBSET)


def measure_rows(seed: int) -> Iterator[Row]:
    # An internal class, which other releases lack.
    from rgfast.study.replication import Replication

    study = load_study(seed)
    compute_row, row_times = Replication.compute_row, []

    def measure_row(*arguments: object) -> object:
        seconds, result = measure_time(partial(compute_row, *arguments), time.thread_time)
        row_times.append(seconds)
        return result

    with TemporaryDirectory() as directory:
        run = partial(study.run, progress=False)
        run(Path(directory, "warm"), replications=1)
        two_thread_time, _ = measure_time(partial(run, Path(directory, "two"), threads=2), time.perf_counter)
        one_thread_time, _ = measure_time(partial(run, Path(directory, "one"), threads=1), time.perf_counter)
        Replication.compute_row = measure_row
        total_time, _ = measure_time(partial(run, Path(directory, "split"), threads=2))
        Replication.compute_row = compute_row
    yield Row(
        "8 conditions of the paper, two threads (elapsed)",
        two_thread_time,
        "one thread",
        one_thread_time,
        1.8,
    )
    overhead = total_time - sum(row_times)
    yield Row(
        "orchestration and storage in that study",
        overhead,
        "the whole run",
        total_time,
        20,
        f"{overhead / total_time:.1%}",
    )


def build_workloads(options: WorkloadOptions) -> Workloads:
    count = 25 if options.is_large else 1

    def run_study(study: rg.Study) -> None:
        with TemporaryDirectory() as directory:
            study.run(directory, replications=count, threads=1, progress=False)

    return {f"8 conditions of the paper x {count}": lambda: partial(run_study, load_study(options.seed))}
