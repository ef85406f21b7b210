"""Conversion of a log's responses, scored or raw, to scores and missing values."""

import contextlib
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast._core import MAX_SCORE, MISSING
from rgfast.base.read_options import ReadOptions
from rgfast.base.validation import format_names
from rgfast.data.log.rows import Indices, LogRows, factorize_values
from rgfast.errors import InputError
from rgfast.tables.columns import format_option
from rgfast.tables.files import NULL_STRINGS

BINARY_SCORES = dict.fromkeys(("0", "false", "incorrect", "wrong"), 0) | dict.fromkeys(
    ("1", "true", "correct", "right"), 1
)
_ALL_SCORES = BINARY_SCORES | {str(score): score for score in range(MAX_SCORE + 1)}
BLANK = "blank"
KEY_REMEDY = f"If responses are raw options, pass {format_option('key')}"
_NULL_RESPONSES = {text.casefold() for text in NULL_STRINGS}


def normalize_response(value: object) -> str:
    """Returns the canonical string for a response: "b" for B, and "1" for 1.0 and 01."""
    text = str(value).strip().casefold()
    with contextlib.suppress(ValueError):
        text = f"{float(text) + 0:.15g}"
    return text


def _factorize_responses(responses: pl.Series) -> tuple[list[str], Indices]:
    """Returns the unique responses as canonical strings, and each row's index into them."""
    unique_values, codes = factorize_values(responses)
    return list(map(normalize_response, unique_values.cast(pl.String).fill_null(""))), codes


def format_missing_remedy(code: object) -> str:
    return f"If it means missing, declare it with {format_option('missing', code)}."


def includes_blank(codes: Sequence[str]) -> bool:
    return not (_NULL_RESPONSES | {BLANK}).isdisjoint(map(normalize_response, codes))


def compute_code_mask(responses: pl.Series, codes: Sequence[str]) -> NDArray[np.bool_]:
    """Marks the `responses` that are one of `codes`, in which "blank" matches every null response."""
    answers, answer_indices = _factorize_responses(responses)
    matches = set(map(normalize_response, codes)) | (_NULL_RESPONSES if includes_blank(codes) else set())
    return np.array([answer in matches for answer in answers], np.bool_)[answer_indices]


def compute_omission_mask(
    responses: pl.Series, presented_mask: NDArray[np.bool_], options: ReadOptions
) -> NDArray[np.bool_]:
    """Marks the unanswered rows that are omissions: those with an omission code, or in `presented_mask`.

    If `options.omitted` is set, the other missing codes mean that the item was not presented.
    """
    if options.not_reached:
        presented_mask = presented_mask & ~compute_code_mask(responses, options.not_reached)
    if not options.omitted:
        return presented_mask
    blank_mask = compute_code_mask(responses, [BLANK])
    return compute_code_mask(responses, options.omitted) | (blank_mask & presented_mask)


def score_rows(
    rows: LogRows, key: Mapping[str, str] | None, options: ReadOptions
) -> tuple[NDArray[np.uint8], pl.Series | None]:
    """Returns each row's score category and, if `key` is given, its selected option."""
    answers, codes = _factorize_responses(rows.responses)
    missing_codes = _NULL_RESPONSES | set(map(normalize_response, options.nonresponse_codes))
    missing_mask = np.array([answer in missing_codes for answer in answers], np.bool_)
    if key is None:
        invalid_mask = np.array([answer not in _ALL_SCORES for answer in answers], np.bool_) & ~missing_mask
        if invalid_mask.any():
            _raise_invalid_response(
                rows, int(invalid_mask[codes].argmax()), f"not a score from 0 to {MAX_SCORE}", KEY_REMEDY
            )
        categories = np.where(missing_mask, MISSING, [_ALL_SCORES.get(answer, 0) for answer in answers])
        return categories.astype(np.uint8)[codes], None
    if items_without_key := [item for item in rows.items if item.casefold() not in key]:
        raise InputError(
            f"The key has no answer for {format_names(items_without_key)}. "
            f"Add it, or use {format_option('ignore', items_without_key[0])}."
        )
    keys = [key[item.casefold()] for item in rows.items]
    for option_set, item_indices in _group_items_by_option_set(keys, set(answers), options).items():
        row_mask = np.isin(rows.item_indices, item_indices) & ~missing_mask[codes]
        observed_options = {answers[code] for code in np.flatnonzero(np.bincount(codes[row_mask]))}
        valid_options = (
            option_set
            if options.options
            else _select_contiguous_options(
                option_set, {keys[item_index] for item_index in item_indices}, observed_options
            )
        )
        if not observed_options <= set(valid_options):
            row_index = int(
                (row_mask & np.array([answer not in valid_options for answer in answers])[codes]).argmax()
            )
            _raise_invalid_response(
                rows,
                row_index,
                f"not one of the options {format_names(valid_options, 9)}",
                f"If it is a valid option, list all options with {format_option('options')}",
            )
    index_by_option = {answer: index for index, answer in enumerate(dict.fromkeys([*answers, *key.values()]))}
    option_indices = np.array([index_by_option[answer] for answer in answers], np.uint32)[codes]
    correct_mask = option_indices == np.array([index_by_option[answer] for answer in keys])[rows.item_indices]
    return np.where(missing_mask[codes], MISSING, correct_mask).astype(np.uint8), pl.Series(
        list(index_by_option)
    ).gather(option_indices)


def _raise_invalid_response(rows: LogRows, row_index: int, problem: str, remedy: str) -> None:
    response = (
        normalize_response(rows.responses[row_index])
        if rows.responses.dtype.is_numeric()
        else rows.responses[row_index]
    )
    raise InputError(
        f"{rows.format_row(row_index)} has the response {response}, which is {problem}. "
        f"{format_missing_remedy(response)} {remedy}."
    )


def _group_items_by_option_set(
    keys: Sequence[str], answers: set[str], options: ReadOptions
) -> dict[tuple[str, ...], list[int]]:
    """Groups item indices by the ordered option set that contains their key. Others accept any response."""
    digits = "0123456789" if "0" in keys else "123456789"
    default_option_sets: list[Sequence[str]] = [
        ("true", "false"),
        ("yes", "no"),
        "yn",
        *["tf"] * ("t" in answers),
        digits,
        "abcdefghij",
    ]
    option_sets = [
        tuple(map(normalize_response, option_set))
        for option_set in ([options.options] if options.options else default_option_sets)
    ]
    items_by_option_set = defaultdict(list)
    for item_index, key in enumerate(keys):
        if option_set := next((option_set for option_set in option_sets if key in option_set), None):
            items_by_option_set[option_set].append(item_index)
    return items_by_option_set


def _select_contiguous_options(
    option_set: tuple[str, ...], keys: set[str], observed_options: set[str]
) -> tuple[str, ...]:
    """Returns the options up to the last key, and the consecutive observed options that follow it.

    An 8 among the options 1 to 5 is therefore treated as an undeclared missing code.
    """
    end = max(map(option_set.index, keys)) + 1
    while end < len(option_set) and option_set[end] in observed_options:
        end += 1
    return option_set[:end]
