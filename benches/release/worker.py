"""Runs workloads under this interpreter's rgfast. Requests and replies are lines of JSON."""

import gc
import json
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import rgfast as rg
from benches import jobs
from benches.timing import measure_time
from benches.wide import jobs as wide_jobs
from benches.workloads import WorkloadOptions, Workloads


def read_cpu_time() -> float:
    """Includes the finished child processes, in which the commands run."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class Server:
    """Each method is one kind of request."""

    def __init__(self, options: WorkloadOptions) -> None:
        self.workloads: Workloads = {}
        for name in jobs.MODULE_NAMES:
            self.workloads |= jobs.load_module(name).build_workloads(options)
        self.workloads |= wide_jobs.build_workloads(options)

    def describe_release(self) -> str:
        return f"{rg.__version__} in {Path(rg.__file__).parent}"

    def list_workloads(self) -> list[str]:
        return list(self.workloads)

    def prepare_workload(self, name: str) -> bool:
        """Runs the setup and one warm-up call. Returns False if rgfast rejects the job."""
        gc.unfreeze()
        try:
            self.work = self.workloads[name]()
            self.work()
        except rg.RgfastError:
            return False
        # Otherwise the side that triggers a full collection is charged for scanning all imported objects.
        gc.collect()
        gc.freeze()
        return True

    def measure_calls(self, call_count: int) -> float:
        """Returns the mean CPU time of the prepared workload."""
        return sum(measure_time(self.work, read_cpu_time)[0] for _ in range(call_count)) / call_count


def main() -> None:
    seed, is_large = json.loads(sys.argv[1])
    replies, sys.stdout = sys.stdout, sys.stderr
    with TemporaryDirectory() as directory:
        server = Server(WorkloadOptions(seed, Path(directory), is_large))
        for method, *arguments in map(json.loads, sys.stdin):
            print(json.dumps(getattr(server, method)(*arguments)), file=replies, flush=True)


main()
