"""The public `flag` function: resolves a method to a threshold and a status for each item."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rgfast.base.numeric import Floats
from rgfast.base.validation import format_names, suggest_name, validate_range
from rgfast.data import Flags
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import OMISSIONS, FlagMatrix, Thresholds
from rgfast.data.flags import wrap_flag_matrix
from rgfast.data.log.items import THRESHOLD_ALIASES, read_item_values
from rgfast.data.responses import to_dataset
from rgfast.errors import InputError
from rgfast.guessing.thresholds import METHODS
from rgfast.guessing.thresholds.auto import select_thresholds
from rgfast.guessing.thresholds.response_times import ResponseTimeSummary
from rgfast.tables.columns import format_option

_NORMATIVE_PATTERN = re.compile(r"nt(\d{1,2}(?:\.\d+)?)")
_FIXED_TIME_PATTERN = re.compile(r"(\d+(?:\.\d*)?|\.\d+) ?s?")


def validate_method(method: str) -> str:
    """Return the normalized method name, or raise if it is unknown."""
    name = method.strip().lower()
    if (
        name in ("auto", "none", OMISSIONS, *METHODS)
        or _NORMATIVE_PATTERN.fullmatch(name)
        or _FIXED_TIME_PATTERN.fullmatch(name)
    ):
        return name
    method_names = ["auto", "nt10", "nt30", "3s", *METHODS, OMISSIONS, "none"]
    raise InputError(
        f"'{method}' is neither a file nor a method such as {', '.join(method_names)}. "
        f"{suggest_name(method, method_names)}"
    )


def flag(
    data: Any,
    method: Any = "auto",
    *,
    cap: float | None = None,
    chance: float | None = None,
    fallback: str | float = "nt10",
    threads: int | None = None,
) -> Flags:
    """Flag responses that are faster than their item's threshold, or flag omissions.

    Parameters
    ----------
    data
        A `ResponseData` with response times.
    method
        `"auto"`; a percentage of each item's mean time, such as `"nt10"`; a fixed time, such as `3` or
        `"3s"`; `"cump"`, `"antimode"` or `"mixture"`; `"none"`; or thresholds in seconds, as a list, a
        mapping by item, or a table or file with columns `item` and `threshold`. `"omissions"` requires no
        times and flags the items that were presented but not answered.
    cap
        The maximum threshold, in seconds.
    chance
        The probability that a guess is correct, for binary items without their own chance level. If no
        item is binary, the probability that a guess exceeds the minimum score. By default `"auto"`
        estimates it, and the other methods take 0.25 for binary items and 0 for the rest.
    fallback
        The percentage, fixed time or `"none"` to use for items where `method` finds no threshold.
    threads
        The number of threads. The default is all cores.

    Returns
    -------
    Flags
        The flagged responses, with each item's threshold and each examinee's response-time effort.

    Raises
    ------
    InputError
        If the data have no response times, or `method`, `fallback` or a threshold is invalid.

    Examples
    --------
    >>> data = rg.ResponseData([[1, 0, 1]], [[25.0, 1.5, 40.0]])
    >>> rg.flag(data, "3s").matrix.tolist()
    [[False, True, False]]
    """
    data = to_dataset(data)
    if isinstance(method, str) and method.strip().lower() == OMISSIONS:
        return wrap_flag_matrix(FlagMatrix.from_omissions(data))
    time_summary = ResponseTimeSummary(data, chance)
    max_threshold = math.inf if cap is None else validate_range("cap", cap, 0, math.inf)
    search, gate, reasons = None, None, np.full(time_summary.item_count, "not-given")
    notes: list[str] = []
    if isinstance(method, Real):
        method = f"{validate_range('The threshold', method, 0, 1e9):.9f}".rstrip("0").rstrip(".") + "s"
    if isinstance(method, str) and not (Path(method).suffix and os.path.isfile(method)):  # noqa: PTH113
        name = validate_method(method)
        if name == "auto":
            percentage, gate, search, notes = select_thresholds(time_summary, chance, max_threshold, threads)
            name, seconds = f"auto ({percentage}%)", gate.anchors * percentage / 100
        elif name in METHODS:
            seconds, reasons = METHODS[name](time_summary)
        else:
            seconds = _compute_rule_thresholds(time_summary, name)
    else:
        name, seconds = "given thresholds", _read_user_thresholds(method, data)

    fallback = validate_method(str(fallback))
    statuses = np.where(np.isnan(seconds), np.strings.add(reasons, f", so {fallback}"), "ok")
    normative_mask = np.where(np.isnan(seconds), _is_normative(fallback), _is_normative(name))
    seconds = np.where(np.isnan(seconds), _compute_rule_thresholds(time_summary, fallback), seconds)
    statuses = np.where((seconds > max_threshold) & (statuses == "ok"), "capped", statuses)
    statuses = np.where(time_summary.counts == 0, "no-times", statuses)
    notes += _build_notes(data, time_summary, normative_mask, statuses.tolist())
    thresholds = Thresholds(
        name, np.minimum(seconds, max_threshold), tuple(statuses.tolist()), tuple(notes), search
    )
    return wrap_flag_matrix(replace(FlagMatrix.from_thresholds(data, thresholds), gate=gate))


def compute_normative_thresholds(time_summary: ResponseTimeSummary, percentage: float) -> Floats:
    """Return `percentage` percent of each item's mean response time (Wise and Ma, 2012)."""
    return time_summary.means * percentage / 100


def _is_normative(method: str) -> bool:
    """Return whether `method` is a positive percentage of the mean time, such as "nt10"."""
    match = _NORMATIVE_PATTERN.fullmatch(method)
    return match is not None and float(match[1]) > 0


def _compute_rule_thresholds(time_summary: ResponseTimeSummary, rule: str) -> Floats:
    if match := _NORMATIVE_PATTERN.fullmatch(rule):
        return compute_normative_thresholds(time_summary, float(match[1]))
    if match := _FIXED_TIME_PATTERN.fullmatch("0" if rule == "none" else rule):
        return np.full(time_summary.item_count, float(match[1]))
    raise InputError(f"fallback is '{rule}', but must be a percentage such as 'nt10', a time or 'none'.")


def _read_user_thresholds(thresholds: Any, data: Dataset) -> Floats:
    items = data.labels.items
    seconds = read_item_values(thresholds, THRESHOLD_ALIASES, items)
    if (invalid_mask := (seconds < 0) | np.isinf(seconds)).any():
        raise InputError(
            f"Item {items[invalid_mask.argmax()]} has the threshold {seconds[invalid_mask.argmax()]:g}, "
            "but a threshold must be a finite, non-negative number of seconds."
        )
    return seconds


def _build_notes(
    data: Dataset,
    time_summary: ResponseTimeSummary,
    normative_mask: NDArray[np.bool_],
    statuses: list[str],
) -> Iterator[str]:
    names = data.labels.items
    for status in sorted(set(statuses) - {"ok"}):
        items = [name for name, item_status in zip(names, statuses, strict=True) if item_status == status]
        yield f"{len(items)} of {len(names)} items have the status '{status}': {format_names(items)}."
    if untimed_count := data.response_count - int(time_summary.counts.sum()):
        yield (
            f"{untimed_count:,} responses have no time. They are scored as "
            "effortful, and are excluded from response-time effort."
        )
    if normative_mask.any():
        # The proportion of each item's total time that is in responses above 20 times its mean.
        _, outlier_sums = time_summary.sum_times_above(20 * time_summary.means)
        if (inflated_mask := normative_mask & (outlier_sums / time_summary.sums.clip(1e-9) > 0.1)).any():
            yield (
                "Outlying response times raise the thresholds of "
                f"{format_names(np.array(names)[inflated_mask])} by over 10%. If they are missing codes, "
                f"declare them with {format_option('missing_times')}; otherwise set {format_option('cap')}."
            )
