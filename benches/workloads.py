"""The rgfast side of a benchmark, in a form that `benches.release` can run under any release.

A workload uses only public names, and its module imports no peer until that peer is timed.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

type Work = Callable[[], object]
type Workloads = dict[str, Callable[[], Work]]
"""By name, a function that does the untimed setup and returns the function to time."""


class WorkloadOptions(NamedTuple):
    seed: int
    directory: Path
    """A temporary directory for input and output files."""
    is_large: bool
    """Whether the jobs that take minutes run at full size, and the large shapes are included."""
