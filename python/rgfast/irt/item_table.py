"""Parsing and validation of item parameter tables."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from rgfast._core import MAX_SCORE, MAX_TRAIT_COUNT, complete_item_parameters, list_shift_multipliers
from rgfast.base.numeric import Floats, fill_nan
from rgfast.base.validation import validate_choice, validate_range
from rgfast.errors import InputError
from rgfast.irt.arguments import ABILITY, ModelArgument, expand_model_argument
from rgfast.irt.column_names import POSITIVE_SCORES, find_parameter_columns, standardize_column_names
from rgfast.irt.item_models.registry import (
    DEFAULT_POLYTOMOUS_MODEL,
    ITEM_MODELS,
    build_model_masks,
    list_default_models,
    select_families,
)
from rgfast.irt.measurement_model import ItemArrays, Items, MeasurementModel
from rgfast.tables.columns import to_text
from rgfast.tables.labels import Labels
from rgfast.tables.matrix import to_matrix, to_numeric_column, to_polars_with_index, validate_item_names

MAX_SLOPE = 50
MAX_INTERCEPT = 500
"""The limit on abs(d_k), divided by the category's shift multiplier."""
# The largest error from rounding to two decimals.
_MAX_ROUNDING_ERROR = 0.0051
_INCOMPLETE_ITEM_MESSAGE = "an item needs both a slope and d or b"


@dataclass(frozen=True, eq=False)
class ItemTable:
    """A parsed item parameter table, with NaN for unspecified values. Arrays are as in `ItemArrays`."""

    names: tuple[str, ...] | None
    models: tuple[str | None, ...]
    """None where no model is named."""
    column_names: list[str]
    numeric_columns: dict[str, Floats]
    """The numeric columns, by their standard names."""
    scaling: float
    default_slope: float
    """The slope of every item if the table has no slope column."""

    def __len__(self) -> int:
        return len(next(iter(self.numeric_columns.values())))

    def get_column(self, name: str, default: ArrayLike = np.nan) -> Floats:
        """Return column `name`, with `default` replacing its nulls or an absent column."""
        return fill_nan(self.numeric_columns.get(name, np.full(len(self), np.nan)), default)

    def validate_rows(self, invalid_mask: ArrayLike, reason: str) -> None:
        """Raise an error that names the first item with a true value in `invalid_mask`."""
        if (invalid_rows := np.asarray(invalid_mask).nonzero()[0]).size:
            row = int(invalid_rows[0])
            values = ", ".join(f"{name} = {column[row]:g}" for name, column in self.numeric_columns.items())
            raise InputError(f"Item {self.names[row] if self.names else row + 1} ({values}): {reason}.")

    @cached_property
    def _slopes_by_trait(self) -> dict[str, Floats]:
        """The slope columns by trait name, read from a_A, a_B, ..., from mirt's a1, a2, ..., or from a."""
        if named_slopes := {
            name[2:]: column for name, column in self.numeric_columns.items() if name.startswith("a_")
        }:
            return named_slopes
        first_column = self.numeric_columns.get(
            "a1", self.numeric_columns.get("a", np.full(len(self), self.default_slope))
        )
        additional_slopes = {
            f"F{k}": self.get_column(f"a{k}")
            for k in range(2, MAX_TRAIT_COUNT)
            if f"a{k}" in self.numeric_columns
        }
        additional_slopes = {
            trait: column for trait, column in additional_slopes.items() if np.nan_to_num(column).any()
        }
        return {"F1": first_column} | additional_slopes if additional_slopes else {ABILITY: first_column}

    @property
    def traits(self) -> tuple[str, ...]:
        return tuple(self._slopes_by_trait)

    @cached_property
    def slopes(self) -> Floats:
        return np.column_stack(list(self._slopes_by_trait.values())) * self.scaling

    @property
    def lower_asymptotes(self) -> Floats:
        return self.get_column("c")

    @cached_property
    def score_ranges(self) -> NDArray[np.int64]:
        specified_mask = ~np.isnan(self._stack_score_columns("d")) | ~np.isnan(self._stack_score_columns("b"))
        highest_specified_scores = (
            (specified_mask * np.arange(1, specified_mask.shape[1] + 1)).max(axis=1).clip(1)
        )
        ranges = np.column_stack(
            [self.get_column("min_score", 0), np.fmax(self.get_column("max_score"), highest_specified_scores)]
        )
        self.validate_rows(
            ranges != ranges.round().clip(0, MAX_SCORE), f"scores must be integers from 0 to {MAX_SCORE}"
        )
        self.validate_rows(ranges[:, 0] >= ranges[:, 1], "min_score must be below the highest score")
        return ranges.astype(np.int64)

    def get_models(self) -> tuple[str, ...]:
        """Return `models`, with the default for the item's scores where none is named."""
        defaults = list_default_models(self.score_ranges[:, 1] > 1)
        return tuple(name or default for name, default in zip(self.models, defaults, strict=True))

    @cached_property
    def families(self) -> tuple[str, ...]:
        models = self.get_models()
        self.validate_rows(
            build_model_masks(models).is_binary & (self.score_ranges[:, 1] > 1),
            "its model is for binary items, but it has scores above 1",
        )
        return select_families(models, self.score_ranges)

    @property
    def has_parameters(self) -> NDArray[np.bool_]:
        """A mask of the items with at least one slope, intercept or difficulty in the table."""
        columns = [column for name, column in self.numeric_columns.items() if name[0] in "abd"]
        return np.asarray(np.isfinite(np.array(columns)).reshape(-1, len(self)).any(axis=0))

    @property
    def has_intercept(self) -> NDArray[np.bool_]:
        """A mask of the items with at least one intercept."""
        return np.asarray(np.isfinite(self.intercepts).any(axis=1))

    @cached_property
    def intercepts(self) -> Floats:
        """The intercepts, from d or else from b, with NaN outside each item's score range."""
        ranges, max_score = self.score_ranges, int(self.score_ranges[:, 1].max())
        d, b = (resize_intercepts(self._stack_score_columns(prefix), max_score, np.nan) for prefix in "db")
        completed = complete_item_parameters(self.families, ranges, self.slopes, d * self.scaling, b)
        a, scores = completed.discriminations[:, None], np.arange(1, max_score + 1)
        self.validate_rows(
            (scores <= ranges[:, :1]) & ((np.nan_to_num(d) != 0) | ~np.isnan(b)),
            "d and b are numbered by score, and only the scores above min_score have them. "
            "For ratings that start at 1, the first column is d2 or b2",
        )
        self.validate_rows(np.isnan(a) & np.isnan(d) & ~np.isnan(b), _INCOMPLETE_ITEM_MESSAGE)
        tolerance = _MAX_ROUNDING_ERROR * self.scaling * (np.minimum(scores, 2) + np.abs(a) + np.abs(b))
        self.validate_rows(
            np.abs(completed.discrepancies) > tolerance,
            "b and d disagree under the item's model. Remove one of them, or correct the model",
        )
        self.validate_rows(
            (scores > ranges[:, :1]) & np.isnan(completed.intercepts) & ~np.isnan(b),
            "a difficulty needs those of the steps below it, or a min_score if the scores start above 0",
        )
        self.validate_rows(
            ~completed.has_valid_order,
            "its model requires ordered intercepts, d1 >= d2 >= ... (b1 <= b2 <= ... if a is positive)",
        )
        return completed.intercepts

    def validate_values(self) -> None:
        """Raise if a parameter is out of range, or is inconsistent with another or with the item's model."""
        limit_message = f"the limits are {MAX_SLOPE} for a and {MAX_INTERCEPT} for d"
        d, c = self.intercepts, self.lower_asymptotes
        self.validate_rows(np.abs(self.slopes) > MAX_SLOPE, limit_message)
        self.validate_rows(
            np.abs(d) > MAX_INTERCEPT * list_shift_multipliers(self.families, d.shape[1]), limit_message
        )
        self.validate_rows((c < 0) | (c >= 1), "c must be at least 0 and below 1")
        self.validate_rows(
            (c > 0) & (self.score_ranges[:, 1] > 1), "an item with partial credit has no lower asymptote"
        )
        self.validate_rows(self.get_column("u") < 1, "an upper asymptote below 1 is not supported")

    def _stack_score_columns(self, prefix: str) -> Floats:
        """Stack the columns d1, d2, ... or b1, b2, ..., with a binary item's d or b in the first."""
        max_score = max(
            (
                k
                for k in POSITIVE_SCORES
                if f"d{k}" in self.numeric_columns or f"b{k}" in self.numeric_columns
            ),
            default=1,
        )
        first_column = self.get_column(f"{prefix}1", self.get_column(prefix))
        return np.column_stack(
            [first_column, *(self.get_column(f"{prefix}{k}") for k in range(2, max_score + 1))]
        )


class ItemBank(NamedTuple):
    table: ItemTable
    model: MeasurementModel
    notes: tuple[str, ...]


def read_item_bank(
    source: Any, scaling: float = 1.0, extra_columns: Collection[str] = (), model: ModelArgument | None = None
) -> ItemBank:
    """Read fully specified item parameters. A row of nulls is an item without estimates.

    `model` names the items' models, as an alternative to a column of the table.
    """
    table = read_item_table(source, scaling, default_slope=1.0, extra_columns=extra_columns)
    labels = Labels((0, len(table)), item_names=table.names)
    if model is not None:
        table = _apply_model_argument(table, labels, model)
    table.validate_values()
    if "key_check" in table.column_names:
        raise InputError(
            "The table is an items.csv, which lacks the latent distribution. "
            "Use the calibration.json in the same directory."
        )
    if not any(re.fullmatch(r"[db]\d*", name) for name in table.numeric_columns):
        raise _build_missing_intercepts_error(table.column_names)
    if has_slopes := any(name[0] == "a" for name in table.numeric_columns):
        table.validate_rows(
            np.isnan(table.slopes).all(axis=1) == table.has_intercept, _INCOMPLETE_ITEM_MESSAGE
        )
    values = ItemArrays(np.nan_to_num(table.slopes), table.intercepts, table.get_column("c", 0))
    mask = ItemArrays(
        find_loadings(values.slopes) & table.has_intercept[:, None],
        np.isfinite(values.intercepts),
        values.lower_asymptotes > 0,
    )
    items = Items.from_models(labels.items, table.get_models(), table.score_ranges)
    measurement_model = MeasurementModel.from_mask(items, table.traits, mask).fix_values(values)
    if "max_score" not in table.numeric_columns:
        table.validate_rows(measurement_model.has_absent_category, "an intercept is missing between others")
    notes = [] if has_slopes else ["There is no column a, so every slope is 1."]
    if any(table.models[row] is None for row in np.flatnonzero(table.score_ranges[:, 1] > 1)):
        notes.append(
            f"Polytomous items that name no model are read as '{DEFAULT_POLYTOMOUS_MODEL}'. "
            "For another model, add a column model."
        )
    return ItemBank(table, measurement_model, tuple(notes))


def _apply_model_argument(table: ItemTable, labels: Labels, model: ModelArgument) -> ItemTable:
    """Name the models that the table does not. Raise if the two give an item different formulas."""
    models = expand_model_argument(model, labels, table.score_ranges[:, 1] > 1)
    merged = replace(table, models=tuple(own or name for own, name in zip(table.models, models, strict=True)))
    table.validate_rows(
        np.not_equal(merged.families, replace(table, models=models).families),
        "the argument model contradicts the table's column model",
    )
    return merged


def read_item_table(
    source: Any, scaling: float = 1.0, *, default_slope: float, extra_columns: Collection[str] = ()
) -> ItemTable:
    """Read a table with the columns of `Fit.items` or their aliases. `validate_values` remains to be called.

    Those of `extra_columns` that it has are also read as numbers, for the caller to interpret.
    """
    frame = standardize_column_names(to_polars_with_index(source), extra_columns)
    if not (parameter_columns := find_parameter_columns(frame, extra_columns)):
        raise _build_missing_intercepts_error(frame.columns)
    columns = [
        to_numeric_column(frame.get_column(name), "item parameters").to_numpy() for name in parameter_columns
    ]
    values = to_matrix(np.column_stack(columns), "item parameters").values.astype(np.float64)
    table = ItemTable(
        validate_item_names(to_text(frame["item"]).to_list(), frame.height)
        if "item" in frame.columns
        else None,
        _read_model_column(frame),
        frame.columns,
        dict(zip(parameter_columns, values.T, strict=True)),
        validate_range("scaling", scaling, 0.1, 10),
        default_slope,
    )
    table.validate_rows(np.abs(values) >= 1e100, "parameters must be finite")
    return table


def _read_model_column(frame: pl.DataFrame) -> tuple[str | None, ...]:
    if "model" not in frame.columns:
        return (None,) * frame.height
    names = to_text(frame["model"]).str.strip_chars().to_list()
    return tuple(validate_choice("The column model", name, ITEM_MODELS) if name else None for name in names)


def find_loadings(slopes: Floats) -> NDArray[np.bool_]:
    """Return a mask of the nonzero slopes. An item whose slopes are all 0 loads on the first trait."""
    loadings: NDArray[np.bool_] = slopes != 0
    loadings[:, 0] |= ~loadings.any(axis=1)
    return loadings


def resize_intercepts(intercepts: Floats, column_count: int, fill_value: float) -> Floats:
    """Truncate `intercepts`, or pad it with `fill_value`, to `column_count` columns."""
    table = np.full((len(intercepts), column_count), fill_value)
    table[:, : intercepts.shape[1]] = intercepts[:, :column_count]
    return table


def _build_missing_intercepts_error(columns: Sequence[str]) -> InputError:
    return InputError(
        "The items need a column d (intercept) or b (difficulty), or d1, d2, ... for partial credit; "
        f"found {', '.join(columns)}."
    )
