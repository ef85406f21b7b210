"""Chunk execution in a local thread pool."""

from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice

from rgfast._core import CancellationToken
from rgfast.study.chunks import Chunk
from rgfast.study.replication import StudyFunctions


def compute_chunks_locally(
    chunks: Sequence[Chunk], functions: StudyFunctions, seed: int, thread_count: int
) -> Generator[tuple[Chunk, bytes]]:
    """Yield each chunk and its Parquet bytes on completion. Threads suffice because Rust releases the GIL."""
    pending_chunks, cancellation_token = iter(chunks), CancellationToken()
    running: dict[Future[bytes | None], Chunk] = {}
    with ThreadPoolExecutor(thread_count, initializer=cancellation_token.bind_to_thread) as pool:
        try:
            while True:
                for chunk in islice(pending_chunks, 2 * thread_count - len(running)):
                    running[
                        pool.submit(chunk.compute_parquet, functions, seed, cancellation_token.is_cancelled)
                    ] = chunk
                if not running:
                    return
                # Without a timeout, Windows would not deliver Ctrl-C.
                done = wait(running, 0.5, FIRST_COMPLETED).done
                # Failed chunks come last, so that the completed ones are saved before an error is raised.
                for future in sorted(done, key=lambda future: future.exception() is not None):
                    if (content := future.result()) is not None:
                        yield running.pop(future), content
        finally:
            cancellation_token.request_cancellation()
