"""Oversized inputs raise an error before their memory is allocated."""

import os
import subprocess
import sys

import pytest

if sys.platform != "linux":
    pytest.skip("only Linux enforces RLIMIT_AS", allow_module_level=True)

from hardening import oversized

# Each thread reserves address space, so more threads would need a higher limit.
SINGLE_THREAD_ENVIRONMENT = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}


def run_with_memory_limit(name):
    """Returns the CPU time of the named call in seconds, and its outcome."""
    command = [sys.executable, oversized.__file__, name]
    process = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | SINGLE_THREAD_ENVIRONMENT, check=False
    )
    assert process.returncode == 0, process.stderr[-600:]
    seconds, outcome = process.stdout.split(maxsplit=1)
    print(name, seconds, outcome[:200])
    return float(seconds), outcome


@pytest.mark.parametrize("name", oversized.OVER_LIMIT_CALLS)
def test_over_limit_call_raises_within_three_seconds(name):
    seconds, outcome = run_with_memory_limit(name)
    assert outcome.startswith(
        "InputError" if name in oversized.OUT_OF_RANGE_CALLS else "ResourceLimitError"
    ), outcome
    assert seconds < 3


@pytest.mark.parametrize("name", oversized.AT_LIMIT_CALLS)
def test_at_limit_call_stays_within_memory_allowance(name):
    assert run_with_memory_limit(name)[1].startswith(("done", "ResourceLimitError"))
