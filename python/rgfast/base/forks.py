"""Prevents deadlocks in a forked child process, which inherits Polars' thread pool without its threads.

Polars has no API to restart the pool or to query whether it has started. The parent process therefore
searches `/proc/self/task` for the pool's first thread, `polars-0`, immediately before it forks.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rgfast.errors import InputError

if TYPE_CHECKING:
    import polars as pl

_is_pool_started = False
_is_pool_invalid = False


def require_polars_threads(operation: str) -> None:
    """Raises if `operation`, which requires Polars' thread pool, would deadlock in this process."""
    if _is_pool_invalid:
        raise InputError(
            f"{operation} would deadlock, because this process was forked after its parent had started "
            'Polars\' threads. Use multiprocessing.get_context("spawn").Pool(), or a thread pool.'
        )


def require_polars_threads_for_copy(frame: pl.DataFrame) -> None:
    """Raises if `frame.to_numpy()` would deadlock. Only a zero-copy conversion avoids the thread pool."""
    if _is_pool_invalid:
        try:
            frame.to_numpy(allow_copy=False)
        except RuntimeError:
            require_polars_threads("Analysing a table")


def _detect_thread_pool() -> None:
    global _is_pool_started
    for thread_directory in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # The thread may exit between the directory listing and the read.
            _is_pool_started |= (thread_directory / "comm").read_bytes() == b"polars-0\n"


def _invalidate_thread_pool() -> None:
    global _is_pool_invalid
    _is_pool_invalid = _is_pool_started


def register_fork_handlers() -> None:
    if sys.platform == "linux":
        os.register_at_fork(before=_detect_thread_pool, after_in_child=_invalidate_thread_pool)
