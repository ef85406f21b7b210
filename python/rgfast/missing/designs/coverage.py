"""Covariance coverage: the number of persons observed on each variable and each pair of variables."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from rgfast.base.validation import format_names
from rgfast.errors import IdentificationError
from rgfast.missing.designs.names import generate_block_names
from rgfast.tables.column_selection import format_column_ranges

MIN_PAIR_COUNT = 2
"""The number of persons required to identify a variance or a covariance."""
_LOW_COVERAGE_COUNT = 20


def validate_variable_coverage(
    pair_counts: NDArray[np.float64], names: Sequence[str], group_suffix: str = ""
) -> None:
    if unobserved_names := [
        name for name, count in zip(names, pair_counts.diagonal(), strict=True) if count < MIN_PAIR_COUNT
    ]:
        raise IdentificationError(
            f"Fewer than {MIN_PAIR_COUNT} values{group_suffix} in {format_names(unobserved_names)}, so the "
            "variance is not identified. Remove those columns from items."
        )


def group_equal_rows(rows: NDArray[np.bool_]) -> list[list[int]]:
    """Return the indices of each set of equal rows, in order of first occurrence."""
    indices_by_row: dict[bytes, list[int]] = {}
    for index, row in enumerate(rows):
        indices_by_row.setdefault(row.tobytes(), []).append(index)
    return list(indices_by_row.values())


def describe_zero_coverage(coverage_mask: NDArray[np.bool_], names: Sequence[str]) -> str | None:
    """Describe the unidentified covariances, by blocks of variables with equal `coverage_mask` rows."""
    if coverage_mask.all():
        return None
    blocks = group_equal_rows(coverage_mask)
    labels = [
        names[block[0]] if len(block) == 1 else letter
        for block, letter in zip(blocks, generate_block_names(len(blocks)), strict=True)
    ]
    zero_coverage_pairs = [
        (a, b)
        for a, b in combinations(range(len(blocks)), 2)
        if not coverage_mask[blocks[a][0], blocks[b][0]]
    ]
    pair_labels = [f"{labels[a]}-{labels[b]}" for a, b in zero_coverage_pairs]
    pair_text = (
        f"{', '.join(pair_labels[:-1])} and {pair_labels[-1]}"
        if 1 < len(pair_labels) <= 6
        else format_names(pair_labels, 6)
    )
    legend = [
        f"{labels[index]} is {format_column_ranges((names[j] for j in blocks[index]), names)}"
        for index in sorted({index for pair in zero_coverage_pairs[:6] for index in pair})
        if len(blocks[index]) > 1
    ]
    zero_coverage_count, total_count = (~coverage_mask).sum() // 2, len(names) * (len(names) - 1) // 2
    return (
        f"{zero_coverage_count:,} of {total_count:,} pairs of variables "
        f"({zero_coverage_count / total_count:.0%}) are never observed together, so the "
        f"covariances {pair_text} are not identified" + (f" ({'; '.join(legend)})." if legend else ".")
    )


def validate_pair_coverage(
    pair_counts: NDArray[np.float64], names: Sequence[str], group_suffix: str = ""
) -> None:
    validate_variable_coverage(pair_counts, names, group_suffix)
    if reason := describe_zero_coverage(pair_counts >= MIN_PAIR_COUNT, names):
        raise IdentificationError(
            f"{reason[:-1]}{group_suffix}. Select items for which every pair is observed, use fiml for the "
            "means, or use an item response model (fit), which links the forms."
        )


def build_low_coverage_notes(
    pair_counts: NDArray[np.float64], names: Sequence[str], row_count: int
) -> list[str]:
    """Return a note on the pair with the lowest coverage, if missingness made that coverage low."""
    identified_counts = np.where(pair_counts >= MIN_PAIR_COUNT, pair_counts, np.inf)
    first_index, second_index = divmod(int(identified_counts.argmin()), len(names))
    if (min_count := identified_counts[first_index, second_index]) >= min(_LOW_COVERAGE_COUNT, row_count / 2):
        return []
    variable_text = (
        names[first_index]
        if first_index == second_index
        else f"both {names[first_index]} and {names[second_index]}"
    )
    return [
        f"Only {min_count:.0f} persons are observed on {variable_text}, so their estimates are imprecise."
    ]
