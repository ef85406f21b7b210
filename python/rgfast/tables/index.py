"""Row labels from a pandas index, and validation that two tables have the same rows."""

from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from rgfast.errors import InputError

IndexOrder = Literal["default", "permuted"] | None
"""Whether an index is pandas' default range, a permutation of that range, or neither (None)."""


class RowIndex(NamedTuple):
    labels: pl.Series | None = None
    order: IndexOrder = None


def has_index(table: Any) -> bool:
    return hasattr(getattr(table, "index", None), "tolist")


def get_row_index(table: Any) -> RowIndex:
    """Returns the index of a pandas frame or series. The default index 0, 1, ... has no labels."""
    if not has_index(table):
        return RowIndex()
    index = table.index
    if index.name is None and (getattr(index, "start", None), getattr(index, "step", None)) == (0, 1):
        return RowIndex(order="default")
    values = [" ".join(map(str, label)) if isinstance(label, tuple) else label for label in index.tolist()]
    if index.name is not None:
        return RowIndex(pl.Series(str(index.name), values, strict=False))
    if values == list(range(len(values))):
        return RowIndex(order="default")
    labels = pl.Series("unnamed", values, strict=False)
    # Sort with NumPy, because a Polars sort deadlocks in a forked child process.
    is_permuted = labels.dtype.is_integer() and (np.sort(labels.to_numpy()) == np.arange(len(values))).all()
    return RowIndex(labels, "permuted" if is_permuted else None)


def validate_row_order(response_index: RowIndex, other_index: RowIndex, input_name: str) -> None:
    """Raises if one index is the default and the other a permutation of it.

    Either only one table was sorted or only one index was reset, so the row correspondence is ambiguous.
    """
    if {response_index.order, other_index.order} == {"default", "permuted"}:
        reordered_name, other_name = (
            (input_name, "responses") if other_index.order == "permuted" else ("responses", input_name)
        )
        raise InputError(
            f"The rows of the {reordered_name} were reordered, "
            f"and those of the {other_name} may not have been. "
            "Use sort_index() to match them by index, or to_numpy() to match them by position."
        )


def validate_row_alignment(response_index: RowIndex, other_index: RowIndex, input_name: str) -> None:
    """Raises if the indexes show that the rows of `input_name` and the responses differ by position."""
    response_labels, other_labels = response_index.labels, other_index.labels
    if response_labels is None or other_labels is None:
        validate_row_order(response_index, other_index, input_name)
    elif response_labels is not other_labels and not response_labels.cast(pl.String).equals(
        other_labels.cast(pl.String)
    ):
        raise InputError(
            f"The {input_name} are for different persons than the responses, or in a different order. "
            "Sort both tables by the same ids."
        )
