"""Selection of the thread count and the SIMD level."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rgfast import _core
from rgfast.base.validation import validate_integer

_default_thread_count: ContextVar[int | None] = ContextVar("threads", default=None)

if simd_level := os.environ.get("RGFAST_SIMD"):
    _core.set_simd_level(simd_level)


def resolve_thread_count(threads: int | None) -> int:
    """Returns `threads`, or else the context's default, or else the CPU count within SLURM's limit."""
    if threads is not None:
        return validate_integer("threads", threads, 1, 4096)
    if (default := _default_thread_count.get()) is not None:
        return default
    cpu_count = os.process_cpu_count() or 1
    slurm_cpu_count = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return max(1, min(cpu_count, int(slurm_cpu_count))) if slurm_cpu_count.isdecimal() else cpu_count


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Sets the default thread count to 1, for code that is already parallelised by its caller."""
    token = _default_thread_count.set(1)
    try:
        yield
    finally:
        _default_thread_count.reset(token)
