"""A sample's true latent distribution, and the transform from a fit's scale to the generator's."""

from typing import NamedTuple

import numpy as np

from rgfast.base.numeric import Floats
from rgfast.generation import Sample, Settings
from rgfast.generation.settings import GROUP_NAMES, build_groups
from rgfast.irt.populations import Population
from rgfast.models import Fit
from rgfast.models.fit_result import get_fitted_model


class ScaleTransform(NamedTuple):
    """A linear transform for each trait: generator ability = origin + unit * fitted ability."""

    origin: Floats
    unit: Floats

    def to_fit_scale(self, population: Population) -> Population:
        """Transform `population` from the generator's scale to the fit's."""
        return Population(
            (population.mean - self.origin) / self.unit, population.cov / np.outer(self.unit, self.unit)
        )


def has_true_traits(fit: Fit, sample: object) -> bool:
    """Return whether `fit` has the same traits as `sample`, in the same order."""
    traits = sample.traits if isinstance(sample, Sample) else None
    return len(fit.traits) == 1 if traits is None else fit.traits == tuple(traits)


def build_true_populations(fit: Fit, settings: Settings) -> list[Population] | None:
    """Return the true distribution of each group of `fit`, or None if they are not the generator's groups."""
    correlations = np.where(np.eye(settings.traits), 1, settings.trait_correlation)
    groups = build_groups(settings)
    true_populations = [
        Population(np.full(settings.traits, group.mean), group.sd**2 * correlations) for group in groups
    ]
    if (grouping := get_fitted_model(fit).result.data.grouping) is None:
        return [Population.from_mixture(true_populations, [group.size for group in groups])]
    if not set(grouping.names) <= set(GROUP_NAMES):
        return None
    return [true_populations[GROUP_NAMES.index(name)] for name in grouping.names]


def compute_scale_transform(fit: Fit | None, settings: Settings | None) -> ScaleTransform | None:
    """Compute the transform implied by the fit's identification constraints.

    A fit fixes its first population at mean 0 and SD 1, unless fixed item parameters identify them.
    None means the identity transform, which is also assumed if the true population is unknown.
    """
    if fit is None or settings is None or not settings.focal_share:
        return None
    if settings.ability_scale == "overall" and get_fitted_model(fit).result.data.grouping is None:
        return None
    if (true_populations := build_true_populations(fit, settings)) is None:
        return None
    latent, trait_count = get_fitted_model(fit).result.spec.latent, len(fit.traits)
    is_free = latent.tabulate_rows(latent.parameters.is_free)
    return ScaleTransform(
        np.where(is_free.means[0, :trait_count], 0, true_populations[0].mean[0]),
        np.where(is_free.variances[0, :trait_count], 1, true_populations[0].sds[0]),
    )
