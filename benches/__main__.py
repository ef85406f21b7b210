"""Runs the named benchmark modules, or all of them, and prints their rows as Markdown."""

import gc
import sys

from benches import jobs
from benches.timing import HEADER, select_seed


def main() -> None:
    seed = select_seed()
    print(f"\n{HEADER}", flush=True)
    all_targets_met = True
    for name in sys.argv[1:] or jobs.MODULE_NAMES:
        job = jobs.load_module(name)
        # Otherwise the side that triggers a full collection is charged for scanning all imported objects.
        gc.freeze()
        for row in job.measure_rows(seed):
            print(row, flush=True)
            all_targets_met &= row.is_target_met
    sys.exit(0 if all_targets_met else "A target was missed.")


main()
