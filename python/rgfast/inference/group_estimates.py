"""Plausible values, and the group means and mean differences pooled from them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.base.display import Displayable, View, to_nullable_series
from rgfast.base.numeric import Floats
from rgfast.base.validation import format_names
from rgfast.inference.scale_error import ScaleIdentification, compute_scale_influence
from rgfast.irt.populations import Grouping
from rgfast.irt.scores import split_by_trait
from rgfast.pooling import Pooled, pool

OVERALL_GROUP_NAME = "all"


@dataclass(frozen=True, eq=False, repr=False)
class PlausibleValues(Displayable, Sequence[pl.DataFrame]):
    """A sequence of `m` data frames, one per set of plausible values.

    Returned by `Fit.plausible_values` and `Calibration.plausible_values`.

    Each frame has a row per examinee, with the columns `person`, `group` and `weight` (if there are
    groups or weights), and `theta` (or `theta_<trait>` for each trait of a multidimensional model).
    Analyse each frame and combine the results with `rg.pool`. Plausible values are not individual scores.

    Attributes
    ----------
    draws
        The values, with shape (draw, person, trait). NaN for a group that has no responses.
    traits
        The trait names.
    persons
        The person identifiers.
    weights
        The sampling weights, normalised to a mean of 1, or `None` without weights.
    """

    draws: Floats
    traits: tuple[str, ...]
    persons: pl.Series
    weights: Floats | None
    _grouping: Grouping | None
    _scale_identification: ScaleIdentification | None = None
    """None if the unit of the scale was not estimated from this sample."""

    def __len__(self) -> int:
        return len(self.draws)

    @overload
    def __getitem__(self, index: int) -> pl.DataFrame: ...
    @overload
    def __getitem__(self, index: slice) -> list[pl.DataFrame]: ...
    def __getitem__(self, index: int | slice) -> pl.DataFrame | list[pl.DataFrame]:
        if isinstance(index, slice):
            return [self[draw_index] for draw_index in range(len(self))[index]]
        return self._build_person_frame(split_by_trait("theta", self.traits, self.draws[index]))

    @property
    def table(self) -> pl.DataFrame:
        """All draws in wide format: `person`, any `group` and `weight`, then `pv1`, `pv2`, ...

        In a multidimensional model the draw columns are `pv1_<trait>`, `pv2_<trait>`, ...
        """
        column_sets = (
            split_by_trait(f"pv{draw_number}", self.traits, draws)
            for draw_number, draws in enumerate(self.draws, 1)
        )
        return self._build_person_frame(
            {name: column for columns in column_sets for name, column in columns.items()}
        )

    def _build_person_frame(self, columns: dict[str, Floats]) -> pl.DataFrame:
        group = [] if self._grouping is None else [self._grouping.labels]
        weight = [] if self.weights is None else [pl.Series("weight", self.weights)]
        return pl.DataFrame(
            [self.persons, *group, *weight, *(to_nullable_series(*column) for column in columns.items())]
        )

    def _summarize_groups(self, trait_index: int) -> Iterator[_GroupSummary]:
        weights = np.ones(len(self.persons)) if self.weights is None else self.weights
        groups = (
            {OVERALL_GROUP_NAME: np.arange(len(weights))}
            if self._grouping is None
            else dict(zip(self._grouping.names, self._grouping.split_person_indices(), strict=True))
        )
        for name, person_indices in groups.items():
            draws, group_weights = self.draws[:, person_indices, trait_index], weights[person_indices]
            if (person_count := int(np.count_nonzero(group_weights))) < 2 or np.isnan(draws[0, 0]):
                continue
            normalized_weights = group_weights / group_weights.sum()
            means = (normalized_weights * draws).sum(axis=1)
            residuals = (draws - means[:, None]) * math.sqrt(person_count / (person_count - 1))
            sd = np.sqrt((normalized_weights * residuals**2).sum(axis=1)).mean()
            yield _GroupSummary(name, person_indices, person_count, sd, means, normalized_weights * residuals)

    def _build_pooled_table(
        self, statistic_name: str, generate_rows: Callable[[int], Iterator[tuple[dict[str, Any], Pooled]]]
    ) -> pl.DataFrame:
        records = [
            ({"trait": trait} if len(self.traits) > 1 else {})
            | labels
            | {
                statistic_name: pooled.estimate,
                "se": pooled.se,
                "df": pooled.df,
                "lower": lower,
                "upper": upper,
            }
            for trait_index, trait in enumerate(self.traits)
            for labels, pooled in generate_rows(trait_index)
            for lower, upper in [pooled.interval()]
        ]
        return (
            pl.DataFrame(records, infer_schema_length=None)
            if records
            else pl.DataFrame(schema=["group", statistic_name, "se"])
        )

    @cached_property
    def means(self) -> pl.DataFrame:
        """The group means, pooled by Rubin's rules.

        The columns are `trait` (multidimensional models only), `group`, `n`, `sd`, `mean`, `se`, `df`,
        and the limits `lower` and `upper` of a 95% confidence interval.
        """

        def generate_rows(trait_index: int) -> Iterator[tuple[dict[str, Any], Pooled]]:
            for group in self._summarize_groups(trait_index):
                labels = {"group": group.name, "n": group.size, "sd": group.sd}
                yield labels, pool(group.means, group.variances, group.size - 1)

        return self._build_pooled_table("mean", generate_rows)

    @cached_property
    def gaps(self) -> pl.DataFrame:
        """The difference of each group's mean from the reference group's, pooled by Rubin's rules.

        The columns are `trait` (multidimensional models only), `group`, `reference`, `gap`, `se`, `df`,
        and the limits `lower` and `upper` of a 95% confidence interval. `se` includes the sampling error
        of the SD that defines the unit of the scale.
        """

        def generate_rows(trait_index: int) -> Iterator[tuple[dict[str, Any], Pooled]]:
            groups = list(self._summarize_groups(trait_index))
            deviations, influences = compute_scale_influence(
                self._scale_identification, trait_index, self.draws[:, :, trait_index]
            )
            scale_variances = np.square(influences).sum(axis=1)
            for group, reference in product(groups[1:], groups[:1]):
                # Delta method for gap / SD. With weights, the errors of the SD and the mean are correlated.
                gaps = group.means - reference.means
                gap = gaps.mean()
                covariances = group.compute_covariances(influences) - reference.compute_covariances(
                    influences
                )
                variances = (
                    group.variances + reference.variances - 2 * gap * covariances + gap**2 * scale_variances
                )
                yield (
                    {"group": group.name, "reference": reference.name},
                    pool(gaps - gap * deviations, variances, _compute_welch_df(group, reference)),
                )

        return self._build_pooled_table("gap", generate_rows)

    @property
    def notes(self) -> tuple[str, ...]:
        """Messages that name the groups omitted from `means` and `gaps`."""
        if self._grouping is None:
            return ()
        summarized_names = {group.name for group in self._summarize_groups(0)}
        omitted_names = [name for name in self._grouping.names if name not in summarized_names]
        if not omitted_names:
            return ()
        return (
            f"No mean for groups with fewer than 2 examinees or no response: {format_names(omitted_names)}.",
        )

    def _build_view(self) -> View:
        gaps = [] if self.gaps.is_empty() else [View("Gaps", self.gaps)]
        title = f"{len(self)} plausible values for each of {len(self.persons):,} examinees"
        return View(title, self.means, self.notes, subviews=gaps)


class _GroupSummary(NamedTuple):
    """Summary statistics of one group's plausible values on one trait."""

    name: str
    person_indices: NDArray[np.integer]
    size: int
    sd: float
    means: Floats
    """The weighted mean of each draw."""
    influences: Floats
    """Each member's contribution to the sampling error of the mean, by draw and member."""

    @property
    def variances(self) -> Floats:
        return np.asarray(np.square(self.influences).sum(axis=1))

    def compute_covariances(self, influences: Floats) -> Floats:
        """Return, by draw, the covariance of the mean with a statistic that has these `influences`."""
        return np.asarray((self.influences * influences[:, self.person_indices]).sum(axis=1))


def _compute_welch_df(*groups: _GroupSummary) -> float:
    components = [(float(group.variances.mean()), group.size - 1) for group in groups]
    return sum(variance for variance, _ in components) ** 2 / sum(
        variance**2 / df for variance, df in components
    )
