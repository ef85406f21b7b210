"""The default calibration that `score` estimates when its `calibration` argument is omitted."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rgfast.base.validation import format_names, validate_choice
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import FlagMatrix
from rgfast.data.group_selection import (
    MIN_FITTED_GROUP_SIZE,
    compute_respondent_mask,
    find_largest_groups,
    merge_labels,
)
from rgfast.data.log.traits import read_traits
from rgfast.errors import IdentificationError, InputError
from rgfast.irt.estimation import TOLERANCE
from rgfast.irt.forms import has_group_specific_forms
from rgfast.irt.item_models.rasch import Rasch
from rgfast.irt.item_models.registry import DEFAULT_POLYTOMOUS_MODEL, MODEL_NAMES, extend_to_polytomous_items
from rgfast.irt.item_models.three_pl import ThreePl
from rgfast.irt.item_models.two_pl import TwoPl
from rgfast.irt.priors import PRIOR_NAMES, Priors
from rgfast.models.calibration import Calibration
from rgfast.models.fit_result import Fit
from rgfast.models.fitting import fit
from rgfast.tables.columns import format_option
from rgfast.tables.files import read_table

MIN_PERSON_COUNT = 10
# Pairs of (minimum median count of unflagged responses per item, largest model that "auto" considers).
DEFAULT_MODELS = ((1000, ThreePl.name), (100, TwoPl.name), (0, Rasch.name))
DEFAULT_PRIORS = "weak"
# A log-likelihood tolerance that is small compared with the difference between the 2PL and the 3PL.
_COMPARISON_TOLERANCE = 0.01
_LINKED_GROUPS_NOTE = "The groups took different items, so the calibration is a multigroup model."


class CalibrationOptions(NamedTuple):
    """The arguments of `score` that apply only when items are calibrated, with their defaults."""

    model: str = "auto"
    fix_chance: bool = False
    traits: Any = None
    correlated: bool = True
    anchors: Any = None
    priors: Priors | str | None = DEFAULT_PRIORS

    def ensure_defaults(self) -> None:
        """Raise if any option differs from its default, since a supplied calibration would ignore it."""
        for (name, default), value in zip(self._field_defaults.items(), self, strict=True):
            if value is not default and not (isinstance(value, str) and value == default):
                raise InputError(
                    f"A calibration fixes the item parameters, so {format_option(name)} cannot also be set."
                )


def calibrate_items(
    data: Dataset,
    flags: FlagMatrix | None,
    approach: str | None,
    options: CalibrationOptions,
    by_group: bool,
    reference: object,
    threads: int | None,
) -> tuple[Fit, list[str]]:
    """Return the fit and notes. The default priors are weak, because the fit is used without review."""
    if data.shape[0] < MIN_PERSON_COUNT:
        raise IdentificationError(
            f"Calibration requires at least {MIN_PERSON_COUNT} examinees, but the data have {data.shape[0]}. "
            f"Pass calibrated items with {format_option('calibration')}."
        )
    model = validate_choice("model", options.model, ("auto", *MODEL_NAMES))
    if not (options.priors is None or isinstance(options.priors, Priors)):
        options = options._replace(priors=validate_choice("priors", options.priors, PRIOR_NAMES))
    fit_model = partial(_fit_model, data, flags, approach, by_group, reference, threads)
    if model != "auto" or options.fix_chance:
        return fit_model(options._replace(model=ThreePl.name if model == "auto" else model))
    median_count = _compute_median_response_count(data, flags)
    model, reason = _select_largest_model(median_count, options), ""
    if model == ThreePl.name:
        result, notes = fit_model(options._replace(model=model, priors=DEFAULT_PRIORS))
        result, model, reason = _select_2pl_or_3pl(result, options.priors)
    else:
        result, notes = fit_model(options._replace(model=model))
    polytomous_label = "PCM" if model == Rasch.name else DEFAULT_POLYTOMOUS_MODEL.upper()
    partial_credit_clause = f", with the {polytomous_label} for partial credit"
    model_note = (
        f"With about {median_count:,.0f} responses per item, the model is the {model.upper()}"
        f"{partial_credit_clause if data.max_scores.max() > 1 else ''}.{reason}"
    )
    return result, [model_note, *notes]


def _fit_model(
    data: Dataset,
    flags: FlagMatrix | None,
    approach: str | None,
    by_group: bool,
    reference: object,
    threads: int | None,
    options: CalibrationOptions,
) -> tuple[Fit, list[str]]:
    """Fit `options.model`, with groups if `by_group` is true or they took different forms."""
    traits = options.traits
    if traits is not None and not isinstance(traits, Mapping):
        traits = read_traits(traits, data.labels.items)
    fit_model = partial(
        fit,
        data,
        extend_to_polytomous_items(options.model),
        flags,
        approach,
        options.priors,
        threads=threads,
        traits=traits,
        correlated=options.correlated,
        weights=data.context.weights is not None,
        anchors=_resolve_anchors(options.anchors, data),
        fix_chance=options.fix_chance,
    )
    if by_group:
        return fit_model(**_build_group_arguments(data, reference)), []
    if has_group_specific_forms(data):
        # Linking fails if the groups are too small or have no common item; `Scoring.warnings` reports that.
        with suppress(IdentificationError):
            return fit_model(**_build_group_arguments(data, reference)), [_LINKED_GROUPS_NOTE]
    return fit_model(), []


def _compute_median_response_count(data: Dataset, flags: FlagMatrix | None) -> float:
    """Return the median number of unflagged responses, over the items that have any."""
    counts = data.packed_responses.count_by_item().sum(axis=1)
    if flags is not None and not flags.omissions:
        counts = counts - flags.packed_flags.count_by_item()[:, 1]
    return float(np.median(counts[counts > 0])) if (counts > 0).any() else 0


def _select_largest_model(median_count: float, options: CalibrationOptions) -> str:
    model = next(name for min_count, name in DEFAULT_MODELS if median_count >= min_count)
    # Anchors set the scale, so a slope fixed at 1 would be arbitrary.
    return TwoPl.name if model == Rasch.name and options.anchors is not None else model


def _select_2pl_or_3pl(three_pl_fit: Fit, priors: Priors | str | None) -> tuple[Fit, str, str]:
    """Return the better model's fit under `priors`, its name, and a sentence with the evidence.

    Both candidates have weak priors. The prior on c has no density at 0, so the 3PL does not nest the 2PL:
    where c is 0 its log-likelihood is lower, by about 2 per item in a large sample. This replaces the
    penalty of an information criterion, which would count each strongly shrunken c as a free parameter.
    """
    result, model, reason = three_pl_fit, ThreePl.name, ""
    if not three_pl_fit.parameters.filter("is_free", parameter="c").is_empty():
        two_pl_fit = three_pl_fit.refit(
            model=extend_to_polytomous_items(TwoPl.name),
            se=False,
            verify=False,
            tolerance=_COMPARISON_TOLERANCE,
        )
        if (gain := three_pl_fit.log_likelihood - two_pl_fit.log_likelihood) < 0:
            result, model = two_pl_fit, TwoPl.name
        other_model = TwoPl.name if result is three_pl_fit else ThreePl.name
        reason = f" Its log-likelihood exceeds that of the {other_model.upper()} by {abs(gain):,.1f}."
    if result is not three_pl_fit or priors != DEFAULT_PRIORS:
        result = result.refit(priors=priors, se=True, verify=True, tolerance=TOLERANCE)
    return result, model, reason


def _build_group_arguments(data: Dataset, reference: object) -> dict[str, Any]:
    """Pool small groups with the unlabelled examinees, and with the reference if that pool is too small."""
    reference_name = None if reference is None else str(reference)
    labels, names = data.context.groups, find_largest_groups(data, MIN_FITTED_GROUP_SIZE, reference_name)
    if labels is None or not names:
        raise IdentificationError(
            f"{format_option('by_group')} requires a group of at least {MIN_FITTED_GROUP_SIZE} examinees."
        )
    if reference_name not in (None, reference_group := names[0]):
        raise IdentificationError(
            f"The reference group '{reference_name}' has fewer than {MIN_FITTED_GROUP_SIZE} examinees, "
            f"too few to set the scale of a multigroup calibration. Choose one of: {format_names(names)}."
        )
    labels = merge_labels(labels, names, None)
    has_too_few_unlabeled = labels.filter(compute_respondent_mask(data)).null_count() < MIN_FITTED_GROUP_SIZE
    return {
        "groups": labels.fill_null(reference_group) if has_too_few_unlabeled else labels,
        "reference": reference_group,
    }


def _resolve_anchors(anchors: Any, data: Dataset) -> Any:
    """Load `anchors` if it is a path, and restrict a calibration to the items that it shares with `data`."""
    if isinstance(anchors, str | Path):
        anchors = (
            Calibration.load(anchors) if Path(anchors).suffix.lower() == ".json" else read_table(anchors)
        )
    if not isinstance(anchors, Calibration):
        return anchors
    common_items = anchors.items.filter(
        pl.col("item").str.strip_chars().is_in([item.strip() for item in data.labels.items])
    )
    return anchors if common_items.is_empty() else common_items
