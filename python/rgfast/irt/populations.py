"""Examinee groups, and the multivariate normal latent distribution of each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from rgfast._core import MAX_TRAIT_COUNT
from rgfast.base.forks import require_polars_threads
from rgfast.base.numeric import Floats
from rgfast.base.validation import format_names, suggest_name, validate_range
from rgfast.errors import InputError, ResourceLimitError
from rgfast.tables.columns import to_text

UNLABELED_GROUP_NAME = "(none)"
MAX_GROUP_COUNT = 5000


def list_trait_pairs(trait_count: int) -> list[tuple[int, int]]:
    """Return the trait index pairs in the order in which the core stores correlations."""
    return [(first, second) for second in range(trait_count) for first in range(second)]


class Population(NamedTuple):
    """A multivariate normal distribution of the latent traits."""

    mean: Floats
    cov: Floats

    @classmethod
    def from_moments(cls, mean: ArrayLike, cov: ArrayLike) -> Self:
        """Validate the user's `latent_mean` and `latent_cov`."""
        try:
            matrix = np.atleast_2d(np.asarray(cov, np.float64))
            means = np.broadcast_to(np.asarray(mean, np.float64), matrix.shape[:1])
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"latent_mean and latent_cov must be numeric and have the same trait count: {error}"
            ) from error
        is_square = matrix.shape == (len(matrix),) * 2 and 1 <= len(matrix) <= MAX_TRAIT_COUNT
        if not (is_square and np.isfinite(matrix).all() and np.allclose(matrix, matrix.T)):
            raise InputError(
                f"latent_cov is {matrix.tolist() if matrix.size <= 100 else 'too large'}, "
                f"but must be a variance or a symmetric matrix of up to {MAX_TRAIT_COUNT} traits."
            )
        for trait_mean, variance in zip(map(float, means.flat), matrix.diagonal().tolist(), strict=True):
            validate_range("A mean in latent_mean", trait_mean, -50, 50)
            validate_range("A variance in latent_cov", variance, 1e-6, 400)
        population = cls(means.copy(), matrix.copy())
        for correlation in population.list_correlations():
            validate_range("A correlation in latent_cov", correlation, -0.99999, 0.99999)
        if np.linalg.eigvalsh(matrix / np.outer(population.sds, population.sds))[0] < 1e-9:
            raise InputError(f"latent_cov is {matrix.tolist()}, which is not positive definite.")
        return population

    @classmethod
    def from_parameters(cls, means: Floats, variances: Floats, correlations: Floats) -> Self:
        cov = np.diag(variances)
        for (s, t), correlation in zip(list_trait_pairs(len(cov)), correlations, strict=True):
            cov[s, t] = cov[t, s] = correlation * math.sqrt(cov[s, s] * cov[t, t])
        return cls(means.copy(), cov)

    @classmethod
    def from_mixture(cls, populations: Sequence[Population], weights: Sequence[float]) -> Self:
        """Return the mean and covariance of the mixture of `populations` with these `weights`."""
        means, covariances = (np.array(moments) for moments in zip(*populations, strict=True))
        mean = np.average(means, axis=0, weights=weights)
        second_moments = covariances + (means - mean)[:, :, None] * (means - mean)[:, None, :]
        return cls(mean, np.average(second_moments, axis=0, weights=weights))

    @property
    def sds(self) -> Floats:
        return np.sqrt(self.cov.diagonal())

    def select_traits(self, traits: slice) -> Self:
        return type(self)(self.mean[traits], self.cov[traits, traits])

    def list_correlations(self) -> list[float]:
        """Return the correlations in the order of `list_trait_pairs`."""
        cov = self.cov.tolist()
        return [cov[s][t] / math.sqrt(cov[s][s] * cov[t][t]) for s, t in list_trait_pairs(len(cov))]

    def list_parameters(self) -> list[float]:
        """Return the means, the variances and the correlations."""
        return [*self.mean.tolist(), *self.cov.diagonal().tolist(), *self.list_correlations()]


@dataclass(frozen=True, eq=False)
class Grouping:
    """The assignment of examinees to groups."""

    names: tuple[str, ...]
    """The group names, starting with the reference group."""
    codes: NDArray[np.intp]
    """Each examinee's index into `names`."""

    @classmethod
    def from_labels(cls, labels: pl.Series, reference: object = None) -> Self:
        """Encode `labels`. Groups are sorted, so the reference group does not depend on the row order."""
        require_polars_threads("Working with groups")
        labels = labels.fill_null(UNLABELED_GROUP_NAME)
        names = labels.unique().sort()
        if names.len() > MAX_GROUP_COUNT:
            raise ResourceLimitError(
                f"There are {names.len():,} groups, and the limit is {MAX_GROUP_COUNT:,}. "
                "Check that groups does not contain person ids."
            )
        ordered_names = (
            names.to_frame("name")
            .sort(
                pl.col("name").str.to_lowercase() != "reference",
                pl.col("name") == UNLABELED_GROUP_NAME,
                pl.col("name").cast(pl.Float64, strict=False),
                nulls_last=True,
                maintain_order=True,
            )["name"]
            .to_list()
        )
        if reference is not None:
            if (reference_name := to_text(pl.Series([reference], strict=False))[0]) not in ordered_names:
                raise InputError(
                    f"The reference is '{reference_name}', but the groups are {format_names(ordered_names)}. "
                    + suggest_name(reference_name, ordered_names)
                )
            ordered_names.insert(0, ordered_names.pop(ordered_names.index(reference_name)))
        return cls(
            tuple(ordered_names), labels.cast(pl.Enum(ordered_names)).to_physical().to_numpy().astype(np.intp)
        )

    @property
    def labels(self) -> pl.Series:
        return pl.Series("group", self.names).gather(self.codes)

    def split_person_indices(self) -> list[NDArray[np.uint32]]:
        sorted_indices = np.argsort(self.codes, kind="stable").astype(np.uint32)
        return np.split(sorted_indices, np.bincount(self.codes, minlength=len(self.names)).cumsum()[:-1])


def build_grouping(labels: pl.Series | None, reference: object = None) -> Grouping | None:
    if labels is None and reference is not None:
        raise InputError("reference names one of the groups, so it needs groups= too.")
    return None if labels is None else Grouping.from_labels(labels, reference)
