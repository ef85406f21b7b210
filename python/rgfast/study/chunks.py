"""Partitioning of a design into chunks, the units of computation and storage."""

import io
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rgfast.errors import ResourceLimitError
from rgfast.study.design import GeneratingCondition, StudyDesign
from rgfast.study.replication import Replication, StudyFunctions, build_row_frame

# About 0.25 s of the rios-deng study: an interruption discards little work, and storage overhead is low.
RESPONSES_PER_CHUNK = 1_000_000
MAX_REPLICATIONS_PER_CHUNK = 1000
MIN_RESPONSES_FOR_THREADS = 1500
# A run keeps its chunk list in memory, and stores each chunk as a file.
MAX_CHUNK_COUNT = 2_000_000


@dataclass(frozen=True)
class Chunk:
    """A subset of one generating condition's design cells, over a contiguous range of replications."""

    generating_condition: GeneratingCondition
    replications: range

    @property
    def row_count(self) -> int:
        return len(self.generating_condition.cells) * len(self.replications)

    def compute_parquet(
        self, functions: StudyFunctions, seed: int, is_cancelled: Callable[[], bool] = lambda: False
    ) -> bytes | None:
        """Compute the rows and return them as Parquet bytes, or None once `is_cancelled()` is true."""
        # Copy the condition, or every chunk in the run's list would retain its cached sampler.
        generating_condition, rows = replace(self.generating_condition), []
        for replication_number in self.replications:
            replication = Replication(functions, seed, generating_condition, replication_number)
            for cell in generating_condition.cells:
                if is_cancelled():
                    return None
                rows.append(replication.compute_row(cell))
        buffer = io.BytesIO()
        build_row_frame(rows).write_parquet(buffer, compression="lz4", statistics=False)
        return buffer.getvalue()


def plan_chunks(
    design: StudyDesign, completed_masks: Mapping[str, NDArray[np.bool_]], shard: tuple[int, int]
) -> Iterator[Chunk]:
    """Yield the pending chunks of `shard` (index, count), given each cell's completed replications.

    Chunks are assigned round-robin over the full design, so the assignment is independent of progress.
    """
    chunk_number = 0
    for generating_condition in design.generating_conditions:
        pending_mask = ~np.column_stack([completed_masks[cell.key] for cell in generating_condition.cells])
        chunk_size = _compute_chunk_size(generating_condition, design.replications)
        for start in range(0, design.replications, chunk_size):
            chunk_number += 1
            if (chunk_number - shard[0]) % shard[1]:
                continue
            chunk_mask = pending_mask[start : start + chunk_size]
            boundaries = np.flatnonzero((chunk_mask[1:] != chunk_mask[:-1]).any(axis=1)) + 1
            for first, end in zip(
                [0, *boundaries.tolist()], [*boundaries.tolist(), len(chunk_mask)], strict=True
            ):
                if cells := tuple(
                    cell
                    for cell, is_pending in zip(generating_condition.cells, chunk_mask[first], strict=True)
                    if is_pending
                ):
                    yield Chunk(
                        replace(generating_condition, cells=cells), range(start + first + 1, start + end + 1)
                    )


def validate_chunk_count(design: StudyDesign, shard_count: int) -> None:
    chunk_count = sum(
        math.ceil(design.replications / _compute_chunk_size(generating_condition, design.replications))
        for generating_condition in design.generating_conditions
    )
    if chunk_count > shard_count * MAX_CHUNK_COUNT:
        raise ResourceLimitError(
            f"The study has {chunk_count:,} chunks, and the limit for one run is {MAX_CHUNK_COUNT:,}. "
            f"Use fewer replications, or {math.ceil(chunk_count / MAX_CHUNK_COUNT):,} or more shards."
        )


def is_gil_bound(design: StudyDesign) -> bool:
    """Return whether replications spend so little time in Rust that threads would contend for the GIL."""
    is_built_in = all(step.function is None for step in (design.generator, *design.analyses.values()))
    return is_built_in and all(
        _estimate_response_count(generating_condition) < MIN_RESPONSES_FOR_THREADS
        for generating_condition in design.generating_conditions
    )


def _estimate_response_count(generating_condition: GeneratingCondition) -> int:
    """Estimate the responses per sample from the `persons`, `items` and `item_bank` settings, if any."""
    bank = generating_condition.settings.get("item_bank")
    shape = (
        generating_condition.settings.get("persons"),
        len(bank["curves"]) if isinstance(bank, dict) else generating_condition.settings.get("items"),
    )
    return math.prod(count for count in shape if isinstance(count, int) and count > 0)


def _compute_chunk_size(generating_condition: GeneratingCondition, replication_count: int) -> int:
    """Return the replications per chunk: at most a tenth of all, so that one condition runs in parallel."""
    return max(
        1,
        min(
            RESPONSES_PER_CHUNK // _estimate_response_count(generating_condition),
            replication_count // 10,
            MAX_REPLICATIONS_PER_CHUNK,
        ),
    )
