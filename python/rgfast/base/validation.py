"""Argument validators, whose errors name the argument, its value and the valid values."""

import math
from collections.abc import Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from numbers import Integral, Real

from rgfast.errors import InputError, ResourceLimitError


def format_names(names: Iterable[object], max_count: int = 5) -> str:
    """Joins the first `max_count` names with commas, and appends the count of the remaining names."""
    names = [str(name) for name in names]
    return ", ".join(names[:max_count]) + (
        f" and {len(names) - max_count} more" if len(names) > max_count else ""
    )


def suggest_name(name: object, valid_names: Collection[str]) -> str:
    """Formats a "Did you mean" suggestion with the element of `valid_names` most similar to `name`."""
    close_matches = get_close_matches(str(name).lower(), valid_names, n=1, cutoff=0)
    return f"Did you mean '{close_matches[0]}'?" if close_matches else "None is allowed here."


def validate_choice(argument_name: str, value: object, options: Collection[str]) -> str:
    """Returns `value` in lowercase. Raises unless it matches one of `options`, case-insensitively."""
    if isinstance(value, str) and value.lower() in options:
        return value.lower()
    raise InputError(
        f"{argument_name} is {value!r}, but must be one of {', '.join(options)}. "
        f"{suggest_name(value, options)}"
    )


def validate_integer(argument_name: str, value: object, minimum: int, maximum: int = 2**63 - 1) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and minimum <= int(value) <= maximum:
        return int(value)
    raise InputError(f"{argument_name} is {value!r}, but must be an integer from {minimum} to {maximum:,}.")


def validate_count(argument_name: str, value: object, minimum: int, limit: int) -> int:
    """Validates a size. A size above `limit` is meaningful but unsupported, so it is a resource error."""
    if isinstance(value, Integral) and int(value) > limit:
        raise ResourceLimitError(f"{argument_name} is {int(value):,}; the limit is {limit:,}.")
    return validate_integer(argument_name, value, minimum, limit)


def validate_range(argument_name: str, value: object, minimum: float, maximum: float) -> float:
    with suppress(OverflowError):  # float() overflows on a very large integer.
        if isinstance(value, Real) and not isinstance(value, bool) and minimum <= float(value) <= maximum:
            return float(value)
    range_description = (
        f"from {minimum:g} to {maximum:g}" if math.isfinite(maximum) else f"of at least {minimum:g}"
    )
    raise InputError(f"{argument_name} is {value!r}, but must be a number {range_description}.")


def validate_bool(argument_name: str, value: object) -> bool:
    """Accepts only values equal to True or False, because a string such as "no" is truthy."""
    if isinstance(value, Hashable) and value in (True, False):
        return bool(value)
    raise InputError(f"{argument_name} is {value!r}, but must be True or False.")


def validate_unique(name_type: str, names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        duplicate = next(name for index, name in enumerate(names) if name in names[:index])
        raise InputError(f"The {name_type} '{duplicate}' appears more than once. Use unique names.")
