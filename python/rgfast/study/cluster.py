"""Chunk execution on a Dask cluster. Workers return their rows, so no shared file system is required."""

import pickle
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from typing import Any

from rgfast._core import __version__
from rgfast.errors import InputError, RgfastError
from rgfast.study.chunks import Chunk
from rgfast.study.fingerprints import find_user_modules
from rgfast.study.replication import StudyFunctions

try:
    import cloudpickle
    import distributed
except ImportError as error:
    raise InputError('Running on Dask requires the cluster extra: pip install ".[cluster]"') from error

# Saturates thousands of cores without submitting an entire study to the scheduler.
MAX_PENDING_TASKS = 10_000


@contextmanager
def connect_client(client: Any) -> Iterator[Any]:
    """Yield `client`, or a temporary connection if `client` is a scheduler address."""
    if not isinstance(client, str):
        yield client
        return
    try:
        connection = distributed.Client(client, timeout=20, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot connect to a Dask scheduler at {client}: {error}") from error
    with connection:
        yield connection


def compute_chunks_on_cluster(
    client: Any, chunks: Sequence[Chunk], functions: StudyFunctions, seed: int
) -> Generator[tuple[Chunk, bytes]]:
    """Yield each chunk and its Parquet bytes on completion. Dask recomputes the chunks of a failed worker."""
    serialized_functions, pending_chunks = _serialize_functions(functions), iter(chunks)
    running: dict[Any, Chunk] = {}
    with connect_client(client) as client:
        completed_futures = distributed.as_completed(loop=client.loop)  # type: ignore[no-untyped-call]
        try:
            while True:
                for chunk in islice(pending_chunks, MAX_PENDING_TASKS - len(running)):
                    future = client.submit(
                        _compute_chunk,
                        __version__,
                        serialized_functions,
                        seed,
                        pickle.dumps(chunk),
                        pure=False,
                    )
                    running[future] = chunk
                    completed_futures.add(future)  # type: ignore[no-untyped-call]
                if not running:
                    return
                future = next(completed_futures)
                yield running.pop(future), _fetch_result(future)
        finally:
            for future in running:
                future.release()


def _fetch_result(future: Any) -> bytes:
    try:
        content: bytes = future.result()
    except RgfastError:
        raise
    except Exception as error:
        raise RgfastError(f"The cluster failed ({error!r}). Run the same command again to resume.") from error
    return content


def _serialize_functions(functions: StudyFunctions) -> bytes:
    """Pickle user-defined functions by value, because workers cannot import the user's modules."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = {module for function in functions.list_plugins() for module in find_user_modules(function)}
    modules = {module for module in modules if module.__name__ not in registered}
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        serialized_functions: bytes = cloudpickle.dumps(functions)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"Cannot serialise the study's functions for the workers: {error}") from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return serialized_functions


_deserialize_functions = lru_cache(maxsize=4)(pickle.loads)


def _compute_chunk(version: str, functions: bytes, seed: int, chunk: bytes) -> bytes | None:
    if version != __version__:
        raise InputError(
            f"A worker has rgfast {__version__}, but the client has {version}. Install the same version."
        )
    deserialized_chunk: Chunk = pickle.loads(chunk)
    return deserialized_chunk.compute_parquet(_deserialize_functions(functions), seed)
