"""Shared array types, constants and functions."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Z_95 = 1.959963984540054
"""The half-width of a 95% normal interval, in standard errors."""


def fill_nan(values: Floats | None, default: ArrayLike) -> Floats:
    """Replaces NaN in `values` with `default`. Returns `default` if `values` is None."""
    return np.asarray(default) if values is None else np.where(np.isnan(values), default, values)


def subsample_values(values: Floats, valid_mask: NDArray[np.bool_], max_count: int) -> Floats:
    """Returns `values[valid_mask]`, or a seeded random sample of `max_count` of them if there are more.

    Strided sampling is avoided because every nth response of a log can belong to the same item.
    """
    values = values if valid_mask.all() else values[valid_mask]
    return values if values.size <= max_count else np.random.default_rng(0).choice(values, max_count)


def make_read_only(array: Floats) -> Floats:
    array.setflags(write=False)
    return array
