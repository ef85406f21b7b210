"""The state of a `Fit`, and what is derived from it. Other packages use this class."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rgfast.base.display import to_nullable_series
from rgfast.base.numeric import Floats
from rgfast.classical.item_analysis import item_statistics
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import FlagMatrix
from rgfast.errors import InputError
from rgfast.guessing.approaches.base import Approach, ApproachEstimates, RecodedResponses
from rgfast.guessing.approaches.registry import APPROACHES
from rgfast.inference.scale_error import ScaleIdentification
from rgfast.irt.estimation import EstimationResult
from rgfast.irt.estimator import Estimator
from rgfast.irt.forms import has_group_specific_forms
from rgfast.irt.notes import generate_estimation_notes
from rgfast.irt.priors import Priors, resolve_priors
from rgfast.irt.scores import Scorer
from rgfast.models.calibrated_model import CalibratedModel, specify_calibration
from rgfast.models.fit_arguments import FitArguments


@dataclass(frozen=True, eq=False)
class FittedModel:
    """The inputs and estimates of one call of `fit`."""

    arguments: FitArguments
    priors: Priors | None
    """The priors that were used, which differ from the argument's after a slope reversal."""
    recoded: RecodedResponses
    estimates: ApproachEstimates

    @property
    def threads(self) -> int | None:
        return self.arguments.threads

    @property
    def result(self) -> EstimationResult:
        return self.estimates.result

    @property
    def approach(self) -> Approach:
        return self.recoded.approach

    @property
    def data(self) -> Dataset:
        """The data before recoding."""
        return self.recoded.data

    @property
    def flags(self) -> FlagMatrix | None:
        return self.recoded.flags

    def initialize_estimator(self, estimator: Estimator, person_count: int) -> Estimator:
        """Return `estimator` started from these estimates, for a fit of `person_count` examinees."""
        result = self.result
        if self.priors != resolve_priors(self.arguments.priors, result.spec.ability.items.models):
            # These estimates would conceal the slope reversal that selects the shrinkage priors.
            return estimator
        # The required node spacing depends on the sample size.
        nodes = result.saved_nodes if person_count == result.data.person_count else ()
        return estimator._replace(starting_values=result.spec.collect_free_values(), starting_nodes=nodes)

    def build_item_table(self) -> pl.DataFrame:
        columns = self.approach.build_item_columns(self.estimates)
        table = self.result.item_estimates.build_table()
        return table.hstack([to_nullable_series(*column) for column in columns.items()], in_place=True)

    def build_notes(self) -> Iterator[str]:
        yield from generate_estimation_notes(self.result, self.priors)
        yield from self._build_anchor_notes()
        yield from self.approach.build_notes(self.estimates, self.recoded)
        if self.data.context.weights is not None and self.result.data.weights is None:
            yield "The data have weights, which this fit does not use. Pass weights=True to use them."

    def _build_anchor_notes(self) -> Iterator[str]:
        """Yield a note on anchors with a positive fixed slope but a negative item-rest correlation."""
        ability = self.result.spec.ability
        positive_anchor_mask = ability.find_anchor_items() & (
            ability.clear_free_values().values.slopes > 0
        ).any(axis=1)
        if not positive_anchor_mask.any():
            return
        statistics = item_statistics(self.data, self.flags)
        reversed_mask = (statistics["key_check"] == "mis-keyed") & (statistics["rest_correlation"] < 0)
        if (conflict_mask := positive_anchor_mask & reversed_mask.fill_null(False).to_numpy()).any():
            yield (
                "The data contradict some anchors, which distorts the scale and every score. The item-rest "
                f"correlation is negative for {ability.items.format_names(conflict_mask)}: correct the key, "
                "or remove that anchor."
            )

    @cached_property
    def calibrated_model(self) -> CalibratedModel:
        spec, data, flags = self.result.spec, self.result.data, self.flags
        ability = spec.ability.with_parameters(spec.ability.parameters.fix_all())
        latent = spec.latent.with_parameters(spec.latent.parameters.fix_all())
        thresholds = self.estimates.thresholds or (None if flags is None else flags.thresholds)
        return CalibratedModel(
            specify_calibration(ability, latent, self.estimates.guessing_model),
            () if data.grouping is None else tuple(data.compute_group_sizes()),
            approach=None if flags is None and self.approach.ignores_guessing else type(self.approach),
            guessing_model=self.estimates.guessing_model,
            thresholds=None if thresholds is None else thresholds.seconds,
            omissions=flags is not None and flags.omissions,
        )

    @cached_property
    def scorer(self) -> Scorer:
        """The calibration bound to the fitted data."""
        model_data = self.result.data
        labels = None if model_data.grouping is None else self.data.context.groups
        weights = None if model_data.weights is None else self.data.context.weights
        return self.calibrated_model.bind_data(self.recoded, labels, weights, self.threads)

    @cached_property
    def guess_probabilities(self) -> Floats:
        """The posterior probability that each observed response is a guess."""
        if not self.approach.estimates_guesses:
            names = (repr(name) for name, approach in APPROACHES.items() if approach.estimates_guesses)
            raise InputError(
                f"Only approach={' or '.join(names)} estimates guess probabilities, but this fit is "
                f"{self.approach.name}."
            )
        return self.scorer.compute_guess_probabilities()

    @cached_property
    def has_unlinked_calibration(self) -> bool:
        """Whether item parameters were estimated assuming one ability distribution across test forms."""
        is_linked = self.result.data.grouping is not None and has_group_specific_forms(self.data)
        return bool(self.result.item_estimates.free_parameter_counts.any()) and not is_linked

    def build_scale_identification(self) -> ScaleIdentification:
        """Describe the constraint that the reference group has SD 1 on each trait without a fixed slope."""
        model_data, weights = self.result.data, np.zeros(self.data.shape[0])
        reference_mask = 1 if model_data.grouping is None else model_data.grouping.codes == 0
        weights[self.recoded.calibration_sample.person_indices] = (
            model_data.effective_weights * reference_mask
        )
        variances = self.result.populations[0].variances[: self.result.spec.ability.trait_count]
        return ScaleIdentification(weights, np.array([not variance.is_free for variance in variances]))
