"""The scoring pipeline: flagging, checks, calibration and ability estimation."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rgfast.base import files
from rgfast.base.forks import require_polars_threads
from rgfast.base.validation import format_names, validate_choice, validate_integer, validate_range
from rgfast.data import read
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import FlagMatrix
from rgfast.data.flags import get_flag_matrix, to_flag_matrix, wrap_flag_matrix
from rgfast.data.group_selection import MIN_REPORTED_GROUP_SIZE, merge_labels, resolve_reference_group
from rgfast.data.responses import to_dataset, wrap_dataset
from rgfast.errors import InputError
from rgfast.guessing.approaches.naive import Naive
from rgfast.guessing.approaches.registry import APPROACHES
from rgfast.guessing.chance import complete_chance_levels
from rgfast.guessing.flagging import flag
from rgfast.irt.priors import Priors
from rgfast.irt.scores import SCORING_METHODS
from rgfast.models.calibration import Calibration, get_calibrated_model
from rgfast.models.fit_result import get_fitted_model
from rgfast.pipeline.default_calibration import DEFAULT_PRIORS, CalibrationOptions, calibrate_items
from rgfast.pipeline.low_effort import DEFAULT_MIN_EFFORT, mark_low_effort
from rgfast.pipeline.nonresponse_counts import NonresponseCounts, build_undeclared_omission_notes
from rgfast.pipeline.nonresponse_rules import (
    DISENGAGED_RULE,
    NonresponseRules,
    apply_nonresponse_rules,
    insert_omissions,
)
from rgfast.pipeline.scoring_result import Scoring
from rgfast.tables.columns import format_option
from rgfast.tables.labels import build_name_index


def score(
    data: Any,
    flags: Any = None,
    *,
    model: str = "auto",
    approach: str | None = None,
    method: str = "eap",
    calibration: Calibration | files.PathLike | None = None,
    priors: Priors | str | None = DEFAULT_PRIORS,
    chance: float | None = None,
    fix_chance: bool = False,
    traits: Any = None,
    correlated: bool = True,
    anchors: Any = None,
    by_group: bool = False,
    reference: object = None,
    min_effort: float = DEFAULT_MIN_EFFORT,
    omitted_as: str = "incorrect",
    rapid_omitted_as: str = "disengaged",
    not_reached_as: str = "missing",
    seed: int = 1,
    threads: int | None = None,
) -> Scoring:
    """Flag rapid guesses, check the flags, calibrate the items and score the examinees.

    Parameters
    ----------
    data
        A `ResponseData`, a matrix of scores, or the path of a log that `read` accepts with its defaults.
    flags
        A `Flags`, a 0/1 matrix that marks rapid guesses, or `"omissions"`. By default they come from the
        calibration's thresholds, the mixture's, or else `flag(data, "auto")`.
    model
        A model name of `fit`, such as `"2pl"`, `"graded"` or `"3pl/graded"`. `"auto"` selects by the median
        number of responses per item. Under `"2pl"` and `"3pl"`, polytomous items use the GPCM.
        From 1,000 responses per item, `"auto"` fits the 2PL and the 3PL and keeps the better one.
    approach
        As for `fit`. The default is the calibration's approach, or else `"effort-moderated"`.
    method
        `"eap"`, `"map"`, `"ml"`, `"wle"`, `"huber"` or `"bisquare"`.
    calibration
        A `Calibration` or its file, to use instead of estimating item parameters.
    priors
        The priors on the item parameters, as for `fit`. They do not affect the choice of `"auto"`.
    chance
        The probability that a guess is correct, for binary items without their own chance level. It
        centres the prior on c.
    fix_chance
        Whether to fit the 3PL with c fixed at the chance level.
    traits
        A mapping from each trait to its item names, or a table or file with columns `item` and `trait`.
    correlated
        `False` fixes the trait correlations at 0, as a bifactor model requires.
    anchors
        Item parameters to fix: a `Calibration`, a table, or the file of either.
    by_group
        Whether to use group-specific distributions in the calibration and as scoring priors. Otherwise
        identical responses get identical scores in every group.
    reference
        The group that differences are measured from. The default is the group named "reference", or
        else the largest.
    min_effort
        An examinee with lower response-time effort has the status `"low-effort"`, and a null score if its
        standard error exceeds 0.8 population SD. 0 disables both. Group results do not depend on it.
    omitted_as
        `"incorrect"` or `"missing"`: the rule for an omission that was declared to `read` with `omitted`.
    rapid_omitted_as
        The rule for such an omission if it is flagged: `"disengaged"`, which treats it as a flagged response,
        `"incorrect"` or `"missing"`.
    not_reached_as
        `"missing"` or `"incorrect"`: the rule for an item that the examinee did not reach.
    seed
        The random seed of the plausible values.
    threads
        The number of threads. The default is all cores.

    Returns
    -------
    Scoring
        The scores, item table, group results and checks.

    Raises
    ------
    InputError
        If the data or an argument is invalid, or `calibration` is combined with a calibration option.
    IdentificationError
        If the data cannot identify the model, or have too few examinees to calibrate the items or groups.
    ResourceLimitError
        If the model exceeds a size or memory limit.

    Examples
    --------
    >>> result = rg.score(rg.simulate(seed=1, persons=300, items=10).data)
    >>> result.fit.model, result.scores.height
    ('2pl', 300)
    """
    require_polars_threads("Scoring a test")
    data = to_dataset(read(data) if isinstance(data, str | Path) else data)
    method, seed = validate_choice("method", method, SCORING_METHODS), validate_integer("seed", seed, 0)
    approach = None if approach is None else validate_choice("approach", approach, APPROACHES)
    min_effort = validate_range("min_effort", min_effort, 0, 1)
    calibration_options = CalibrationOptions(model, fix_chance, traits, correlated, anchors, priors)
    if calibration is not None:
        calibration_options.ensure_defaults()
        calibration = calibration if isinstance(calibration, Calibration) else Calibration.load(calibration)
        data = _apply_calibrated_max_scores(data, calibration)
    if chance is not None:
        data = to_dataset(data, chance=complete_chance_levels(data, chance))
    if by_group and data.context.groups is None:
        raise InputError(
            f"{format_option('by_group')} needs groups. Name their column with {format_option('group')}."
        )
    reference_group = resolve_reference_group(data, reference, MIN_REPORTED_GROUP_SIZE)
    rules = NonresponseRules(omitted_as, rapid_omitted_as, not_reached_as).validate(data)
    estimates_guesses = _is_guess_estimating(approach, calibration)
    input_data = data
    input_flags, notes = _resolve_flags(input_data, flags, estimates_guesses, calibration, threads)
    if input_flags is not None and input_flags.omissions:
        rules = rules.resolve_for_omission_flags()
    else:
        notes += build_undeclared_omission_notes(input_data)
    data, flags = apply_nonresponse_rules(input_data, input_flags, rules, estimates_guesses)

    if calibration is None:
        fit_result, calibration_notes = calibrate_items(
            data, flags, approach, calibration_options, by_group, reference, threads
        )
        fitted_model, calibration = get_fitted_model(fit_result), fit_result.calibration
        recoded = fitted_model.recoded
        notes += calibration_notes
        if (thresholds := fitted_model.estimates.thresholds) is not None:
            flags = FlagMatrix.from_thresholds(data, thresholds)
    else:
        fit_result, recoded = None, get_calibrated_model(calibration).apply_approach(data, flags, approach)
    labels, prior_notes = _resolve_prior_groups(data, calibration, by_group)
    scorer, naive_scorer = (
        get_calibrated_model(calibration).bind_data(responses, labels, data.context.weights, threads)
        for responses in (recoded, Naive().apply(data, None))
    )
    scores = scorer.build_score_table(data.labels.persons, method)
    used_item_counts = recoded.responses.count_responses_to_items(scorer.spec.ability.is_modeled.tolist())
    naive_scores = (
        scores
        if recoded.approach.ignores_guessing
        else naive_scorer.build_score_table(data.labels.persons, method)
    )
    estimates = scores.with_columns(
        pl.Series("items_used", used_item_counts.astype(np.int64)),
        *(() if flags is None else flags.build_person_table().drop("person")),
        *naive_scores.drop("person", "status").rename(_format_naive_column_name),
    )
    estimates, low_effort = mark_low_effort(estimates, flags, get_calibrated_model(calibration), min_effort)
    nonresponse_counts = None
    if (nonresponses := input_data.context.nonresponses) is not None:
        # The other rules remove the flags of rapid omissions.
        has_rapid_flags = rules.rapid_omitted_as == DISENGAGED_RULE or input_flags is None
        nonresponse_counts = NonresponseCounts(
            input_data, nonresponses, flags if has_rapid_flags else input_flags, rules
        )
    return Scoring(
        data=wrap_dataset(data),
        flags=None if flags is None else wrap_flag_matrix(flags),
        fit=fit_result,
        calibration=calibration,
        approach=recoded.approach.name,
        method=method,
        reference=reference_group,
        seed=seed,
        _recoded=recoded,
        _scorer=scorer,
        _ability_estimates=estimates,
        _low_effort=low_effort,
        _nonresponse_counts=nonresponse_counts,
        _pipeline_notes=(*notes, *prior_notes),
    )


def _apply_calibrated_max_scores(data: Dataset, calibration: Calibration) -> Dataset:
    """Raise `max_scores` to the calibrated maxima, which a small batch may not contain."""
    model = get_calibrated_model(calibration)
    max_scores = model.spec.ability.items.score_ranges[model.find_item_indices(data.labels), 1]
    if (max_scores <= data.max_scores).all():
        return data
    return to_dataset(data, max_score=np.maximum(max_scores, data.max_scores))


def _is_guess_estimating(approach: str | None, calibration: Calibration | None) -> bool:
    approach = approach or (None if calibration is None else calibration.approach)
    return approach is not None and APPROACHES[approach].estimates_guesses


def _resolve_flags(
    data: Dataset, flags: Any, estimates_guesses: bool, calibration: Calibration | None, threads: int | None
) -> tuple[FlagMatrix | None, list[str]]:
    """Return the flags and related notes. The flags are None for a mixture that is not yet fitted."""
    if flags is not None and estimates_guesses:
        raise InputError(
            "The mixture estimates its own thresholds, so it accepts no flags (--method or --cap). "
            f"Omit them, or choose another {format_option('approach')}."
        )
    if flags is not None:
        return to_flag_matrix(flags, data), []
    if calibration is not None and (
        calibration_flags := get_calibrated_model(calibration).flag_responses(data)
    ):
        return calibration_flags, []
    if estimates_guesses or data.context.times is None:
        return None, []
    notes = (
        [] if calibration is None else ["The calibration has no thresholds, so they come from this batch."]
    )
    return get_flag_matrix(flag(insert_omissions(data), threads=threads)), notes


def _resolve_prior_groups(
    data: Dataset, calibration: Calibration, by_group: bool
) -> tuple[pl.Series | None, list[str]]:
    """Return the labels that select each examinee's prior (None for the pooled prior), and notes."""
    labels, calibrated_groups = (
        data.context.groups,
        build_name_index(calibration.group_names),
    )
    if labels is None or not by_group:
        unused_note = (
            f"The calibration's groups do not enter the scores. To use them, set {format_option('by_group')}."
        )
        return None, [unused_note] if calibrated_groups else []
    if not calibrated_groups:
        raise InputError(f"The calibration has no groups, so {format_option('by_group')} cannot be set.")
    notes = [
        "Each score is shrunk toward its group's mean, so identical responses score differently by group."
    ]
    if unknown_groups := sorted(set(labels.drop_nulls().unique()) - set(calibrated_groups)):
        notes.append(
            f"Groups not in the calibration are scored with the pooled prior: {format_names(unknown_groups)}."
        )
    return merge_labels(labels, calibrated_groups, None), notes


def _format_naive_column_name(column: str) -> str:
    """Map `theta` to `theta_naive`, and `se_A` to `se_naive_A`."""
    prefix, *trait = column.split("_", 1)
    return "_".join([prefix, "naive", *trait])
