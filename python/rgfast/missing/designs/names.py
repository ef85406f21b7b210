"""The default names of blocks and forms."""

from collections.abc import Sequence


def generate_block_names(count: int) -> list[str]:
    """Return A, B, ... for up to 23 blocks, else B1, B2, ... X is reserved for the common block."""
    return [chr(ord("A") + index) if count < 24 else f"B{index + 1}" for index in range(count)]


def format_form_name(blocks: Sequence[str]) -> str:
    return ("" if all(len(block) == 1 for block in blocks) else "-").join(blocks)
