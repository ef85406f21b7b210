"""Item characteristic curves and test information, for any item model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rgfast.base.numeric import Floats
from rgfast.irt.diagnostics import compute_item_curves
from rgfast.irt.measurement_model import ItemIndices
from rgfast.models.calibration import Calibration, get_calibrated_model


@dataclass(frozen=True, eq=False, kw_only=True)
class ItemCurves:
    """Each item's expected score along its primary trait, with the other traits at their means."""

    z: Floats
    """The evaluation points, in SDs from the trait's mean."""
    trait_means: Floats
    """The latent mean of each trait."""
    trait_sds: Floats
    """The latent SD of each trait."""
    primary_traits: NDArray[np.intp]
    """By item: the index of the trait with the largest absolute standardized slope."""
    theta: Floats
    """By item and point: `z` on the scale of the primary trait."""
    expected_scores: Floats
    """By item and point, as a proportion of the maximum score. NaN for an excluded item."""
    has_partial_credit: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class InformationCurve:
    """Test information and conditional reliability along one trait."""

    trait: str
    theta: Floats
    information: Floats
    reliability: Floats


def compute_expected_score_curves(
    calibration: Calibration, z: Floats, item_indices: ItemIndices = slice(None)
) -> ItemCurves:
    """Evaluate the items at `z` SDs from the mean of the latent distribution, pooled over groups."""
    model = get_calibrated_model(calibration)
    ability, population = model.spec.ability.select_items(item_indices), model.pooled_population
    trait_count = len(calibration.traits)
    means, sds = population.mean[:trait_count], population.sds[:trait_count]
    primary_traits = np.abs(np.nan_to_num(ability.values.slopes) * sds).argmax(axis=1)
    theta_by_trait = means[:, None] + sds[:, None] * z
    expected_scores = np.empty((len(primary_traits), len(z)))
    for trait_index in np.unique(primary_traits).tolist():
        scores, _ = compute_item_curves(ability, population, trait_index, theta_by_trait[trait_index])
        item_mask = primary_traits == trait_index
        expected_scores[item_mask] = scores[item_mask]
    return ItemCurves(
        z=z,
        trait_means=means,
        trait_sds=sds,
        primary_traits=primary_traits,
        theta=theta_by_trait[primary_traits],
        expected_scores=expected_scores / ability.items.score_ranges[:, 1:],
        has_partial_credit=bool(ability.items.score_ranges.max() > 1),
    )


def compute_information_curves(
    calibration: Calibration, item_names: Sequence[str] | None = None, answered_proportion: float = 1
) -> tuple[InformationCurve, ...]:
    """Return one curve per trait, for an examinee who answers a random `answered_proportion` of the items."""
    table, curves = calibration.information(items=item_names), []
    sds = get_calibrated_model(calibration).pooled_population.sds
    for trait, sd in zip(calibration.traits, sds, strict=False):
        trait_table = table.filter(trait=trait) if "trait" in table.columns else table
        information = answered_proportion * trait_table["information"].to_numpy()
        curves.append(
            InformationCurve(
                trait=trait,
                theta=trait_table["theta"].to_numpy(),
                information=information,
                reliability=information / (information + sd**-2),
            )
        )
    return tuple(curves)
