"""Prints CPU times under this release and another as Markdown, and fails if a job is over 5% slower."""

import argparse
import shutil
import statistics
import sys
from functools import partial
from pathlib import Path

from benches.release.comparison import MAX_RATIO, Comparison, start_workers
from benches.timing import format_duration, select_seed

HEADER = "| job | this release | the other | ratio | margin | rounds | |\n|---|--:|--:|--:|--:|--:|---|"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benches.release", description=__doc__)
    parser.add_argument("python", help="the interpreter of an environment with the other release")
    parser.add_argument("--jobs", nargs="+", default=[""], metavar="TEXT", help="only names with any TEXT")
    parser.add_argument("--large", action="store_true", help="add the large shapes and full-size jobs")
    parser.add_argument("--seconds", type=float, default=3, help="CPU time limit per job (default: 3)")
    parser.add_argument("--list", action="store_true", help="print the job names and exit")
    arguments = parser.parse_args()
    if (python := shutil.which(arguments.python)) is None:
        parser.error(f"{arguments.python} is not an executable")
    arguments.python = str(Path(python).absolute())
    return arguments


def format_row(name: str, comparison: Comparison) -> str:
    times = (format_duration(statistics.median(side)) for side in zip(*comparison.rounds, strict=True))
    ratio, margin, round_count = comparison.ratio, comparison.margin, len(comparison.rounds)
    cells = [name, *times, f"{ratio:.3f}", f"{margin:.3f}", str(round_count), "SLOWER" * (ratio > MAX_RATIO)]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    arguments, regressions = parse_arguments(), []
    start_worker_pair = partial(start_workers, arguments.python, select_seed(), arguments.large)
    with start_worker_pair() as workers:
        names = workers[0].send_request("list_workloads")
        if not (names := [name for name in names if any(text in name for text in arguments.jobs)]):
            sys.exit(f"No job name contains any of {arguments.jobs}. See --list.")
        if arguments.list:
            print(*names, sep="\n")
            return
        current, other = (worker.send_request("describe_release") for worker in workers)
        print(f"This release is {current}, and the other is {other}.\n\n{HEADER}", flush=True)
        for name in names:
            is_accepted = [worker.send_request("prepare_workload", name) for worker in workers]
            if not all(is_accepted):
                outcomes = " | ".join("runs" if accepted else "rejected" for accepted in is_accepted)
                print(f"| {name} | {outcomes} | | | | |", flush=True)
                regressions += [name] * is_accepted[1]
                continue
            comparison = Comparison()
            comparison.add_rounds(workers, arguments.seconds, min_round_count=10)
            if comparison.ratio > MAX_RATIO:
                # Memory layout can bias all rounds of a process, so new processes add to the sample.
                with start_worker_pair() as new_workers:
                    for worker in new_workers:
                        worker.send_request("prepare_workload", name)
                    comparison.add_rounds(new_workers, 2 * arguments.seconds, 2 * len(comparison.rounds))
            print(format_row(name, comparison), flush=True)
            regressions += [name] * (comparison.ratio > MAX_RATIO)
    sys.exit(
        f"Over {MAX_RATIO - 1:.0%} slower, or newly rejected: {'; '.join(regressions)}." if regressions else 0
    )


main()
