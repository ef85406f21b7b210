"""Prints the wide tables as Markdown, and fails if PyPI mirt comes within twice our time."""

import multiprocessing
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import rgfast as rg
from benches.timing import (
    format_duration,
    measure_median_time,
    measure_time,
    run_command,
    run_score_command,
    select_seed,
)
from benches.wide.jobs import INPUT_CONVERTERS, JOBS, STARTUP_COMMANDS, Job
from benches.wide.shapes import Shape, build_shapes
from benches.workloads import Work
from rgfast import _core

MIN_SPEED_RATIO = 2
# The peer's CPU timeout is the larger of MIN_PEER_TIMEOUT seconds and this multiple of rgfast's time.
MIN_PEER_TIMEOUT, PEER_TIMEOUT_FACTOR = 10, 4
INTERLEAVE_THRESHOLD = 0.05
# The peer's first call spends about a second on imports, which a warm-up excludes.
WARM_UP_SHAPE = Shape(0, 200, 10)
missed_targets: list[str] = []


def print_table(header: list[object], rows: Iterable[list[object]]) -> None:
    print(f"\n| {' | '.join(map(str, header))} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def measure_warm_time(work: Work, clock=time.process_time) -> float:
    """Discards the first run, which loads code, unless it takes over a second."""
    first, _ = measure_time(work, clock)
    return first if first > 1 else measure_median_time(work, 9, clock)[0]


def measure_interleaved(ours: Work, theirs: Work) -> list[float]:
    """Returns the median times of two short jobs, interleaved so that load changes affect both equally."""
    rounds, deadline = [], time.monotonic() + 2
    while len(rounds) < 7 or time.monotonic() < deadline:
        rounds.append((measure_warm_time(ours), measure_warm_time(theirs)))
    return np.median(rounds, axis=0).tolist()


def compare_with_peer(ours: Work, our_time: float, theirs: Work, warm_up: Work) -> tuple[float, float, bool]:
    """Returns rgfast's time, the peer's time, and whether the peer timed out.

    The peer runs in a child process, where it can be terminated; if its threads started in this process,
    later forks would deadlock. The timeout is in CPU time, so a deadlock is not reported as a slow run.
    """
    timeout = max(MIN_PEER_TIMEOUT, PEER_TIMEOUT_FACTOR * our_time)
    context = multiprocessing.get_context("fork")
    times = context.Array("d", [our_time, timeout])

    def measure_peer() -> None:
        warm_up()
        signal.setitimer(signal.ITIMER_PROF, timeout)
        their_time = measure_warm_time(theirs)
        signal.setitimer(signal.ITIMER_PROF, 0)
        times[:] = (
            measure_interleaved(ours, theirs) if their_time < INTERLEAVE_THRESHOLD else [our_time, their_time]
        )

    process = context.Process(target=measure_peer, daemon=True)
    process.start()
    process.join(10 * timeout)
    if process.exitcode not in (0, -signal.SIGPROF):
        raise RuntimeError("The peer failed or hung.")
    return times[0], times[1], process.exitcode != 0


def measure_job(job: Job, shape: Shape) -> str:
    try:
        ours = measure_warm_time(work := job.ours(shape, 1))
    except rg.RgfastError:
        return "rejected"
    if job.theirs is None:
        return format_duration(ours)
    ours, theirs, is_timed_out = compare_with_peer(work, ours, job.theirs(shape), job.theirs(WARM_UP_SHAPE))
    if (ratio := theirs / ours) < MIN_SPEED_RATIO:
        missed_targets.append(f"{job.name}, {shape}")
    return f"{format_duration(ours)} ({'>' * is_timed_out}{ratio:,.{0 if ratio >= 10 else 1}f}x)"


def measure_score_command(shape: Shape) -> str:
    with TemporaryDirectory() as directory:
        shape.log.write_csv(log := Path(directory, "log.csv"))
        result = run_score_command(log, directory)
    return f"{format_duration(result.seconds)}, {result.megabytes:,.0f} MB"


def print_shape_table(seed: int, jobs: list[Job]) -> None:
    pending_shapes, columns = build_shapes(seed), {}
    while pending_shapes:  # Frees each shape's data before generating the next.
        shape = pending_shapes.pop(0)
        columns[str(shape)] = [*(measure_job(job, shape) for job in jobs), measure_score_command(shape)]
    names = [*(job.name for job in jobs), "`rgfast score`, elapsed"]
    print_table(["job", *columns], map(list, zip(names, *columns.values(), strict=True)))


def measure_scaling(seed: int, jobs: list[Job]) -> Iterator[list[object]]:
    dense, sparse = Shape(seed, 200_000, 60), Shape(seed, 200_000, 3000, 40)
    tenths = [replace(shape, persons=shape.persons // 10) for shape in (dense, sparse)]
    for job in (job for job in jobs if job.has_scaling_row):
        one, two = (measure_warm_time(job.ours(dense, threads), time.perf_counter) for threads in (1, 2))
        avx2 = ""
        if _core.get_simd_level() == "avx512":
            _core.set_simd_level("avx2")
            avx2 = f"{measure_warm_time(job.ours(dense, 1), time.perf_counter) / one:.1f}"
            _core.set_simd_level("avx512")
        small_dense, small_sparse, large_sparse = (
            measure_warm_time(job.ours(shape, 1), time.perf_counter) for shape in (*tenths, sparse)
        )
        growth = (f"{ratio:.1f}" for ratio in (one / small_dense, large_sparse / small_sparse))
        yield [job.name, format_duration(one), f"{one / two:.1f}", avx2, *growth]


def measure_input_conversion(seed: int) -> Iterator[list[object]]:
    sizes = [
        Shape(seed, *size).simulate().data.responses for size in ((2000, 50), (500, 2000), (1_000_000, 60))
    ]
    for name, convert in INPUT_CONVERTERS.items():
        yield [
            name,
            *(
                format_duration(measure_warm_time(partial(rg.ResponseData, convert(responses))))
                for responses in sizes
            ),
        ]


def measure_startup() -> Iterator[list[object]]:
    for name, command in STARTUP_COMMANDS.items():
        yield [name, format_duration(sorted(run_command(command).seconds for _ in range(5))[2])]


def measure_e_step(seed: int) -> Iterator[list[object]]:
    """One E-step's time, from two fits that differ only in their number of steps."""
    data = rg.simulate(seed, persons=100_000, items=100).data
    runs = [
        measure_median_time(partial(rg.fit, data, priors=None, se=False, threads=1, max_iterations=steps), 3)
        for steps in (2, 12)
    ]
    (short, few), (long, many) = ((seconds, fit.optimiser) for seconds, fit in runs)
    step = (long - short) / (many.evaluations - few.evaluations)
    vectors = data.shape[0] * data.shape[1] / 4 * many.nodes[0] / 8
    yield [f"100,000 x 100 on {many.nodes[0]} nodes", format_duration(step), f"{step / vectors * 1e9:.2f} ns"]


def main() -> None:
    seed, filters = select_seed(), sys.argv[1:]
    jobs = [job for job in JOBS if not filters or any(word in job.name for word in filters)]
    print_shape_table(seed, jobs)
    print_table(
        [
            "job",
            "200,000 x 60",
            "two threads, faster by",
            "AVX2, slower by",
            "10x the examinees",
            "the same, sparse",
        ],
        measure_scaling(seed, jobs),
    )
    print_table(["input", "2,000 x 50", "500 x 2,000", "1,000,000 x 60"], measure_input_conversion(seed))
    print_table(["start-up", "elapsed"], measure_startup())
    print_table(["E-step", "time", "per person, block and vector"], measure_e_step(seed))
    sys.exit(
        f"PyPI mirt is within {MIN_SPEED_RATIO}x on: {'; '.join(missed_targets)}." if missed_targets else 0
    )


main()
