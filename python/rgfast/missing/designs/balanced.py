"""Cyclic balanced incomplete block designs, generated from base forms.

Adding 0, 1, ... (modulo the block count) to every block of a base form puts each block in each position
once. All block pairs have equal concurrence if all differences within the base forms are equally frequent.
"""

from collections.abc import Iterator
from itertools import count

from rgfast.errors import InputError

MAX_BLOCK_COUNT = 40
MAX_FORM_COUNT = 1000
_MAX_SEARCH_STEPS = 50_000


def build_balanced_forms(block_count: int, per_form: int) -> list[list[int]]:
    """Return each form's block indices by position, for the smallest design that a bounded search finds."""
    difference_count, step_counter = per_form * (per_form - 1), count()
    for base_form_count in range(1, min(2 * block_count, MAX_FORM_COUNT // block_count + 1)):
        concurrence, remainder = divmod(base_form_count * difference_count, block_count - 1)
        # The difference block_count / 2 equals its own negative, so it occurs an even number of times.
        if remainder or (block_count % 2 == 0 and concurrence % 2):
            continue
        base_forms = _build_prime_base_forms(block_count, per_form, base_form_count)
        if base_forms is None and base_form_count * per_form < 500:
            base_forms, step_counter = (
                _search_base_forms(
                    [[0]], [concurrence] * block_count, base_form_count, per_form, step_counter
                ),
                count(),
            )
        if base_forms is not None:
            return [
                [(block + shift) % block_count for block in base]
                for base in base_forms
                for shift in range(block_count)
            ]
    raise InputError(
        f"No design with balanced positions and pairs was found for blocks={block_count} and "
        f"per_form={per_form}. These (blocks, per_form) values need only as many forms as blocks: "
        "(7, 3), (11, 5), (13, 4), (21, 5) and (31, 6)."
    )


def _build_prime_base_forms(block_count: int, per_form: int, base_form_count: int) -> list[list[int]] | None:
    """Return the multiples of one base form, which are balanced if `block_count` is prime; else None."""
    if 2 * base_form_count + 1 != block_count or any(
        block_count % factor == 0 for factor in range(2, block_count)
    ):
        return None
    return [
        [multiplier * position % block_count for position in range(per_form)]
        for multiplier in range(1, base_form_count + 1)
    ]


def _search_base_forms(
    forms: list[list[int]],
    remaining_counts: list[int],
    base_form_count: int,
    per_form: int,
    step_counter: Iterator[int],
) -> list[list[int]] | None:
    """Extend `forms` by backtracking. Difference d may occur `remaining_counts[d]` more times."""
    current_form, block_count = forms[-1], len(remaining_counts)
    if len(current_form) == per_form:
        return (
            forms
            if len(forms) == base_form_count
            else _search_base_forms([*forms, [0]], remaining_counts, base_form_count, per_form, step_counter)
        )
    # Try the differences with the largest remaining counts first, to keep those counts uniform.
    for block in sorted(
        set(range(block_count)) - set(current_form),
        key=lambda candidate: -sum(remaining_counts[candidate - member] for member in current_form),
    ):
        if next(step_counter) > _MAX_SEARCH_STEPS:
            return None
        updated_counts = remaining_counts.copy()
        for member in current_form:
            updated_counts[block - member] -= 1
            updated_counts[member - block] -= 1
        if min(updated_counts) >= 0 and (
            base_forms := _search_base_forms(
                [*forms[:-1], [*current_form, block]], updated_counts, base_form_count, per_form, step_counter
            )
        ):
            return base_forms
    return None
