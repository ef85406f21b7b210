"""The parameter table: one row per (group, item, parameter), with its value and constraints."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rgfast import _core
from rgfast.base.numeric import Floats

Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]
NO_INDEX = -1


class Kind:
    """The values of the column `kind`. They are plain integers, as NumPy compares enum members slowly."""

    SLOPE, INTERCEPT, LOWER_ASYMPTOTE = map(
        _core.list_parameter_kinds().index, ("slope", "intercept", "lower_asymptote")
    )
    COUNT = len(_core.list_parameter_kinds())


class PriorFamily:
    """The values of the column `prior`."""

    FLAT, NORMAL, BETA = map(_core.list_prior_families().index, ("flat", "normal", "beta"))


class ParameterLabel(NamedTuple):
    """The name of a row, by which it is reported and matched between models."""

    group: str | None
    item: str | None
    parameter: str


class ParameterTable(NamedTuple):
    """Column arrays of equal length, on the scale that users read. Tables share arrays, so never modify one.

    A parameter that a model lacks has no row. `NO_INDEX` in an index column means "none".
    """

    group: Indices
    """The group of a latent parameter."""
    item: Indices
    kind: NDArray[np.uint8]
    subscript: Indices
    """The trait of a slope, mean or variance, the category of an intercept, the trait pair of a
    correlation, or the position of a process parameter."""
    value: Floats
    """The fixed value, starting value or estimate. NaN lets the estimator compute a starting value."""
    is_free: Mask
    bounds: Floats
    """The lower and upper bound. Those of a correlation apply to its partial correlation."""
    prior: NDArray[np.uint8]
    hyperparameters: Floats
    """The mean and SD of a normal prior, or the two shapes of a beta prior."""
    equality_class: Indices
    """Rows with the same class are a single parameter, which the first of them specifies."""

    @classmethod
    def from_rows(cls, rows: _core.ParameterRows) -> Self:
        """Return a table of free parameters without starting values, priors or equality classes."""
        kind = rows.kind
        row_count = len(kind)
        return cls(
            rows.group,
            rows.item,
            kind,
            rows.subscript,
            np.full(row_count, np.nan),
            np.ones(row_count, bool),
            rows.bounds,
            np.full(row_count, PriorFamily.FLAT, np.uint8),
            np.zeros((row_count, 2)),
            np.full(row_count, NO_INDEX),
        )

    @property
    def row_count(self) -> int:
        return len(self.kind)

    def select_rows(self, rows: NDArray[Any]) -> Self:
        return type(self)(*[column[rows] for column in self])

    def fix_values(self, values: Floats) -> Self:
        """Fix each row at its entry of `values`. A NaN entry leaves the row unchanged."""
        is_unchanged = np.isnan(values)
        return self._replace(
            value=np.where(is_unchanged, self.value, values), is_free=self.is_free & is_unchanged
        )

    def fix_all(self) -> Self:
        return self._replace(is_free=np.zeros(self.row_count, bool))
