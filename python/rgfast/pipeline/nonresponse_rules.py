"""The rules by which `score` treats omitted, rapidly omitted and not-reached items."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast._core import MISSING, Responses
from rgfast.base.validation import validate_choice
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import FlagMatrix
from rgfast.data.nonresponses import Nonresponses
from rgfast.errors import InputError
from rgfast.tables.columns import format_option

INCORRECT_RULE, MISSING_RULE, DISENGAGED_RULE = "incorrect", "missing", "disengaged"
Mask = NDArray[np.bool_]


class NonresponseRules(NamedTuple):
    """The arguments of `score` of the same names, with their defaults."""

    omitted_as: str = INCORRECT_RULE
    rapid_omitted_as: str = DISENGAGED_RULE
    not_reached_as: str = MISSING_RULE

    def validate(self, data: Dataset) -> Self:
        """Return the normalized rules. Raise if one is unknown, or would score undeclared nonresponses."""
        choices = (INCORRECT_RULE, MISSING_RULE)
        rules = type(self)(
            validate_choice("omitted_as", self.omitted_as, choices),
            validate_choice("rapid_omitted_as", self.rapid_omitted_as, (DISENGAGED_RULE, *choices)),
            validate_choice("not_reached_as", self.not_reached_as, choices),
        )
        for name in ("rapid_omitted_as", "not_reached_as"):
            if data.context.nonresponses is None and getattr(rules, name) == INCORRECT_RULE:
                raise InputError(
                    f"{format_option(name, INCORRECT_RULE)} applies only to declared codes. Read the log "
                    f"with {format_option('omitted')} or {format_option('not_reached')}."
                )
        return rules

    def resolve_for_omission_flags(self) -> Self:
        """Return the rules under flags that mark omissions, which leave every nonresponse missing."""
        for (name, default), rule in zip(self._field_defaults.items(), self, strict=True):
            if rule not in (default, MISSING_RULE):
                raise InputError(f"The flags mark omissions, so {format_option(name, rule)} cannot be set.")
        return type(self)(MISSING_RULE, MISSING_RULE, MISSING_RULE)


def insert_omissions(data: Dataset) -> Dataset:
    """Return `data` with each declared omission as a minimum score with its time, for flagging."""
    nonresponses = data.context.nonresponses
    return data if nonresponses is None else _insert_cells(data, nonresponses, nonresponses.omitted_mask)


def find_rapid_omissions(nonresponses: Nonresponses, flags: FlagMatrix | None) -> Mask:
    """Mark the cells of `nonresponses` that are flagged omissions."""
    return nonresponses.omitted_mask & (_look_up_flags(nonresponses, flags) == 1)


def apply_nonresponse_rules(
    data: Dataset, flags: FlagMatrix | None, rules: NonresponseRules, estimates_guesses: bool
) -> tuple[Dataset, FlagMatrix | None]:
    """Insert a minimum score for each nonresponse that is not missing, and flag the disengaged ones.

    If `estimates_guesses` is true, the model decides which omissions are rapid, from their times.
    """
    if (nonresponses := data.context.nonresponses) is None or (flags is not None and flags.omissions):
        return data, flags
    if estimates_guesses and rules[:2] not in (NonresponseRules()[:2], (MISSING_RULE, MISSING_RULE)):
        raise InputError(
            f"This approach estimates which omissions are rapid, so {format_option('omitted_as')} and "
            f"{format_option('rapid_omitted_as')} must both have their defaults, or both be '{MISSING_RULE}'."
        )
    omitted_mask, cell_flags = nonresponses.omitted_mask, _look_up_flags(nonresponses, flags)
    inserted_mask = np.where(
        omitted_mask,
        np.where(cell_flags == 1, rules.rapid_omitted_as != MISSING_RULE, rules.omitted_as != MISSING_RULE),
        rules.not_reached_as != MISSING_RULE,
    )
    untimed = nonresponses._replace(times=np.where(omitted_mask, nonresponses.times, np.nan))
    scored_data = _insert_cells(data, untimed, inserted_mask)
    if flags is None:
        return scored_data, None
    if rules.rapid_omitted_as == INCORRECT_RULE:
        cell_flags[cell_flags == 1] = 0
    cell_flags[~(omitted_mask & inserted_mask)] = MISSING
    response_cells, cells = (
        select_response_flags(data, flags).packed_flags.to_cells(),
        nonresponses.kinds.to_cells(),
    )
    packed_flags = Responses.from_cells(
        np.concatenate([response_cells.person_indices, cells.person_indices]),
        np.concatenate([response_cells.item_indices, cells.item_indices]),
        np.concatenate([response_cells.categories, cell_flags]),
        data.shape,
    )
    return scored_data, replace(flags, packed_flags=packed_flags)


def select_response_flags(data: Dataset, flags: FlagMatrix) -> FlagMatrix:
    """Restrict `flags` to the cells in which `data` has a response."""
    cells, values = (
        data.packed_responses.to_cells(),
        data.packed_responses.look_up_categories(flags.packed_flags),
    )
    return replace(
        flags, packed_flags=Responses.from_cells(cells.person_indices, cells.item_indices, values, data.shape)
    )


def _look_up_flags(nonresponses: Nonresponses, flags: FlagMatrix | None) -> NDArray[np.uint8]:
    """Return each cell's flag: as given, or else by its time and the thresholds, or else `MISSING`."""
    kinds = nonresponses.kinds
    if flags is None or flags.omissions:
        return np.full(nonresponses.times.size, MISSING, np.uint8)
    values = kinds.look_up_categories(flags.packed_flags)
    if flags.thresholds is None:
        return values
    time_flags = kinds.flag_times_below(nonresponses.times, flags.thresholds.seconds.tolist())
    return np.where(values == MISSING, kinds.look_up_categories(time_flags), values)


def _insert_cells(data: Dataset, nonresponses: Nonresponses, mask: Mask) -> Dataset:
    """Return `data` with the minimum score in the cells of `nonresponses` that `mask` selects."""
    observed, cells, context = data.packed_responses.to_cells(), nonresponses.kinds.to_cells(), data.context
    scores = np.where(mask, data.min_scores[cells.item_indices], MISSING).astype(np.uint8)
    packed_log = Responses.from_log(
        np.concatenate([observed.person_indices, cells.person_indices]),
        np.concatenate([observed.item_indices, cells.item_indices]),
        np.concatenate([observed.categories, scores]),
        data.shape,
    )
    source_rows = packed_log.source_rows

    def merge_values(response_values: NDArray[Any] | None, cell_values: NDArray[Any]) -> NDArray[Any] | None:
        if response_values is None:
            return None
        return np.concatenate([response_values, cell_values])[source_rows]

    options: pl.Series | None = context.options
    context = replace(
        context,
        times=merge_values(data.observed_times, nonresponses.times),
        positions=merge_values(context.positions, nonresponses.positions),
        options=None if options is None else options.extend_constant(None, mask.size).gather(source_rows),
        min_scores=data.min_scores,
        nonresponses=None,
    )
    return Dataset(packed_log.responses, data.labels, context)
