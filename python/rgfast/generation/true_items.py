"""The true item parameters of a sample, on the generator's scale or on a linear transform of it."""

from typing import NamedTuple, Self

import numpy as np

from rgfast import _core
from rgfast.base.numeric import Floats
from rgfast.irt.item_models.registry import generalize_models, list_default_models, select_families
from rgfast.irt.parameter_table import Indices


class TrueItems(NamedTuple):
    models: tuple[str, ...]
    score_ranges: Indices
    slopes: Floats
    """A column per trait."""
    intercepts: Floats
    """A column per score from 1, with NaN above an item's maximum."""
    lower_asymptotes: Floats

    @classmethod
    def from_arrays(
        cls, curves: Floats, slopes: Floats | None, steps: Floats | None, models: tuple[str, ...] | None
    ) -> Self:
        """Combine the attributes of `Sample` that have these names."""
        a, d, c = np.asarray(curves, np.float64).T
        intercepts = np.full((len(d), 1), np.nan) if steps is None else np.array(steps, np.float64)
        intercepts[:, 0] = np.where(np.isnan(d), intercepts[:, 0], d)
        max_scores = np.isfinite(intercepts).sum(axis=1).clip(1)
        names = list_default_models(max_scores > 1) if models is None else tuple(models)
        return cls(
            generalize_models(names, max_scores > 1, a != 1, c > 0),
            np.column_stack([np.zeros_like(max_scores), max_scores]),
            a[:, None] if slopes is None else np.asarray(slopes, np.float64),
            intercepts,
            c,
        )

    @property
    def families(self) -> tuple[str, ...]:
        return select_families(self.models, self.score_ranges)

    def transform_scale(self, origin: Floats, unit: Floats) -> Self:
        """Return the same items on the scale x for which theta = origin + unit * x, by trait."""
        multipliers = _core.list_shift_multipliers(self.families, self.intercepts.shape[1])
        intercepts = self.intercepts + multipliers * (self.slopes @ origin)[:, None]
        return self._replace(slopes=self.slopes * unit, intercepts=intercepts)

    def compute_binary_difficulties(self) -> Floats:
        """Return each item's b, or NaN if it is polytomous or loads on several traits."""
        unknown = np.full_like(self.intercepts, np.nan)
        completed = _core.complete_item_parameters(
            self.families, self.score_ranges, self.slopes, self.intercepts, unknown
        )
        has_difficulty = (self.score_ranges[:, 1] == 1) & (np.count_nonzero(self.slopes, axis=1) == 1)
        return np.where(has_difficulty, completed.difficulties[:, 0], np.nan)
