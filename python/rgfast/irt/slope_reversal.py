"""Detection and correction of slope sign reversal in sparse adaptive test data.

An adaptive test administers each item to examinees of similar ability, whose responses carry little
information about its slope. In small samples, whole difficulty ranges of the bank can get negative slopes,
so that high abilities get low scores. The Rasch model has no such reversal, so a Rasch fit is used to detect
an adaptive design and to set the mean of a shrinkage prior on the slopes.
"""

import math
from dataclasses import replace

import numpy as np

from rgfast.base.numeric import Floats
from rgfast.irt.estimation import EstimationResult
from rgfast.irt.estimator import Estimator
from rgfast.irt.measurement_model import MeasurementModel
from rgfast.irt.model_data import ModelData
from rgfast.irt.priors import Priors
from rgfast.irt.scores import Scorer
from rgfast.irt.specification import LatentSpec, ModelSpec

# A larger proportion of negative slopes is not explained by mis-keyed items alone.
MAX_NEGATIVE_SLOPE_PROPORTION = 0.03
# The minimum between-item proportion of ability variance for a test to be classified as adaptive.
MIN_TARGETING_INDEX = 0.3
# The SD of the slope prior divided by its mean.
PRIOR_RELATIVE_SD = 0.35
# A lower correlation between the EAP scores of the original and regularised fits indicates a reversal.
MIN_SCORE_CORRELATION = 0.97


def select_shrinkage_priors(result: EstimationResult, estimator: Estimator) -> Priors | None:
    """Return the priors for a refit if `result` may have reversed slopes, or None otherwise."""
    ability, responses = result.spec.ability, result.data.responses[0]
    if ability.trait_count > 1 or 2 * responses.count_by_item().sum() >= math.prod(responses.shape):
        return None
    if (ability.values.slopes[ability.is_modeled] < 0).mean() <= MAX_NEGATIVE_SLOPE_PROPORTION:
        return None
    rasch_estimator = Estimator(
        estimator.options._replace(compute_standard_errors=False, verify_maximum=False)
    )
    data = replace(result.data, responses=[responses], centered_log_times=None)
    rasch_result = rasch_estimator.estimate(
        rasch_estimator.specify_model([_convert_to_rasch(ability)], data), data
    )
    if _compute_targeting_index(rasch_result, estimator.options.thread_count) < MIN_TARGETING_INDEX:
        return None
    # With unequal slopes, the Rasch likelihood has a second maximum at an implausibly small common slope.
    prior_mean = round(max(math.sqrt(rasch_result.populations[0].variances[0].value), 1), 2)
    priors = estimator.priors or Priors(d=None, c=None)
    return replace(priors, a=(prior_mean, round(PRIOR_RELATIVE_SD * prior_mean, 2)))


def is_reversal_corrected(
    result: EstimationResult, regularized_result: EstimationResult, threads: int | None
) -> bool:
    """Whether the prior changed the examinees' order. It does not if the items are really reverse-keyed."""
    before, after = _compute_centered_eap(result, threads), _compute_centered_eap(regularized_result, threads)
    return bool(before @ after < MIN_SCORE_CORRELATION * np.linalg.norm(before) * np.linalg.norm(after))


def _compute_centered_eap(result: EstimationResult, threads: int | None) -> Floats:
    """Return mean-centred EAP scores from the first measurement model only."""
    latent = LatentSpec.from_populations([result.spec.latent.populations[0].select_traits(slice(1))])
    spec = ModelSpec([result.spec.ability], latent).fix_all()
    theta = (
        Scorer(spec, ModelData(result.data.responses[:1]), threads).compute_score_arrays("eap").theta[:, 0]
    )
    centered: Floats = np.nan_to_num(theta - np.nanmean(theta))
    return centered


def _convert_to_rasch(ability: MeasurementModel) -> MeasurementModel:
    mask = ability.mask._replace(lower_asymptotes=np.zeros_like(ability.is_modeled))
    return MeasurementModel.from_mask(ability.items, ability.traits, mask).tie_unit_slopes(ability.is_modeled)


def _compute_targeting_index(rasch_result: EstimationResult, threads: int | None) -> float:
    """Return the between-item proportion of ability variance, minus its value under random assignment."""
    cells = rasch_result.data.responses[0].to_cells()
    person_indices, item_indices = cells.person_indices, cells.item_indices
    theta = _compute_centered_eap(rasch_result, threads)[person_indices]
    theta -= theta.mean()
    response_counts = np.bincount(item_indices)
    between_item_squares = (np.bincount(item_indices, theta) ** 2 / response_counts.clip(1)).sum()
    return float(
        between_item_squares / max(theta @ theta, 1e-300) - np.count_nonzero(response_counts) / theta.size
    )
