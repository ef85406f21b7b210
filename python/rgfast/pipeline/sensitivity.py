"""Sensitivity of the results to the thresholds and the approach, with item parameters fixed."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.base.numeric import Floats
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import FlagMatrix, Thresholds
from rgfast.data.group_selection import MIN_FITTED_GROUP_SIZE, find_largest_groups, merge_labels
from rgfast.guessing.approaches.base import RecodedResponses
from rgfast.guessing.approaches.filtered import Filtered, compute_effortful_mask
from rgfast.guessing.approaches.naive import Naive
from rgfast.guessing.approaches.registry import create_approach
from rgfast.guessing.flagging import compute_normative_thresholds
from rgfast.guessing.thresholds.auto import MAX_RESPONSE_COUNT, PERCENTAGES
from rgfast.guessing.thresholds.response_times import ResponseTimeSummary
from rgfast.irt.estimation import EstimationOptions, estimate_parameters
from rgfast.irt.model_data import ModelData
from rgfast.irt.populations import Grouping
from rgfast.irt.specification import LatentSpec, ModelSpec
from rgfast.models.calibrated_model import CalibratedModel
from rgfast.models.calibration import Calibration, get_calibrated_model

MAX_GROUP_COUNT = 8
MAX_PERSON_COUNT = 10_000
APPROACHES = ("effort-moderated", "penalized", "filtered")
# A log-likelihood tolerance that puts each mean within 0.05 standard errors of its maximizer.
TOLERANCE = 1e-3


def draw_subsample(data: Dataset) -> Dataset:
    """Subsample by person count: with fixed items, precision depends on that, not on the item count."""
    return data.subsample_persons(
        min(MAX_RESPONSE_COUNT, int(MAX_PERSON_COUNT * data.response_count / data.shape[0]))
    )


def compute_sensitivity(
    data: Dataset,
    calibration: Calibration,
    applied_thresholds: Thresholds | None,
    reference: str | None,
    threads: int | None,
) -> pl.DataFrame:
    """Tabulate results by thresholds, approach and trait: normative percentages, then `applied_thresholds`.

    At 0% every approach equals naive scoring. Here "filtered" excludes examinees with effort below 0.9.
    """
    time_summary, sample = ResponseTimeSummary(data), draw_subsample(data)
    groups = find_largest_groups(sample, MIN_FITTED_GROUP_SIZE, reference)[:MAX_GROUP_COUNT]
    groups, labels = groups if reference in groups else [], sample.context.groups
    grouping = (
        Grouping.from_labels(merge_labels(labels, groups, None)) if groups and labels is not None else None
    )
    summarizers = {
        trait: _TraitSummarizer(
            sample,
            _extract_trait_calibration(get_calibrated_model(calibration), trait_index),
            groups,
            grouping,
            threads,
        )
        for trait_index, trait in enumerate(calibration.traits)
    }
    percentages = PERCENTAGES[::2] if sample.response_count > MAX_RESPONSE_COUNT / 4 else PERCENTAGES
    candidates = {
        percentage: Thresholds("", compute_normative_thresholds(time_summary, percentage), ())
        for percentage in percentages
    }
    rows, cache = [], {}
    for percentage, thresholds in [
        *candidates.items(),
        *([(None, applied_thresholds)] if applied_thresholds else []),
    ]:
        flags = FlagMatrix.from_thresholds(sample, thresholds)
        flagged_counts = flags.packed_flags.count_by_item()[:, 1]
        for approach in APPROACHES:
            # Equal flag counts per item imply identical flags, so the counts are a valid cache key.
            if (
                cache_key := (approach if flagged_counts.any() else "naive", flagged_counts.tobytes())
            ) not in cache:
                model_inputs = _recode_and_weight(sample, flags, approach)
                cache[cache_key] = [
                    {"trait": trait} | summarizer(*model_inputs) for trait, summarizer in summarizers.items()
                ]
            rows += [{"percentage": percentage, "approach": approach} | row for row in cache[cache_key]]
    table = pl.DataFrame(rows, infer_schema_length=None).with_columns(
        pl.exclude("percentage", "approach", "trait").fill_nan(None)
    )
    return table if len(summarizers) > 1 else table.drop("trait")


def _extract_trait_calibration(calibration: CalibratedModel, trait_index: int) -> CalibratedModel:
    """Keep the items that load only on this trait, since repeated multidimensional integration is slow."""
    population = calibration.pooled_population.select_traits(slice(trait_index, trait_index + 1))
    ability = calibration.spec.ability.select_trait(trait_index)
    return CalibratedModel(ModelSpec([ability], LatentSpec.from_populations([population])))


def _recode_and_weight(sample: Dataset, flags: FlagMatrix, approach: str) -> tuple[RecodedResponses, Floats]:
    """Return the recoded responses and person weights under `approach`."""
    weights = np.ones(sample.shape[0]) if sample.context.weights is None else sample.context.weights
    if isinstance(treatment := create_approach(approach, flags), Filtered):
        return Naive().apply(sample, None), weights * compute_effortful_mask(sample, flags)
    return treatment.apply(sample, flags), weights


class _TraitSummarizer(NamedTuple):
    sample: Dataset
    calibration: CalibratedModel
    groups: list[str]
    """The reference group, followed by the groups to compare with it."""
    grouping: Grouping | None
    threads: int | None

    def __call__(self, recoded: RecodedResponses, weights: Floats) -> dict[str, float]:
        """Compute the mean, the marginal reliability of EAP scores, and the group differences."""
        gaps = {f"gap: {group}": group for group in self.groups[1:]}
        scorer = self.calibration.bind_data(recoded, None, None, self.threads)
        theta, se = (column[:, 0] for column in scorer.compute_score_arrays("eap")[:2])
        if not (included_mask := np.isfinite(theta) & (weights > 0)).any():
            return dict.fromkeys(["mean", "reliability", *gaps], math.nan)
        mean = partial(np.average, weights=weights[included_mask])
        variance = mean((theta[included_mask] - mean(theta[included_mask])) ** 2)
        model_data = ModelData(
            scorer.data.responses, self.grouping, weights * included_mask
        ).normalize_weights()
        sizes = np.array(model_data.compute_group_sizes())
        means = self._estimate_group_means(scorer.spec, model_data, sizes > 0)
        means_by_group = {} if self.grouping is None else dict(zip(self.grouping.names, means, strict=True))
        return {
            "mean": float(np.nansum(sizes * means) / sizes.sum()),
            "reliability": float(variance / (variance + mean(se[included_mask] ** 2))),
        } | {
            name: float(means_by_group[group] - means_by_group[self.groups[0]])
            for name, group in gaps.items()
        }

    def _estimate_group_means(
        self, spec: ModelSpec, model_data: ModelData, nonempty_mask: NDArray[np.bool_]
    ) -> Floats:
        """Estimate group means by maximum likelihood, since means of EAP scores are shrunken."""
        values = np.where(nonempty_mask[:, None], np.nan, spec.latent.parameters.value)
        spec = spec._replace(latent=LatentSpec.from_values(1, model_data.group_names, values))
        options = EstimationOptions.from_arguments(
            se=False, threads=self.threads, tolerance=TOLERANCE, verify=False
        )
        estimates = estimate_parameters(spec, model_data, options).populations
        return np.where(nonempty_mask, [estimate.means[0].value for estimate in estimates], np.nan)
