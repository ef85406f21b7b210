"""Registered names of the shipped studies' functions, which are independent of their Python names.

Study files contain the full registered name, `module:name`. Manifests store and hash the `name` part.
A registered name must therefore never change, even if its function is renamed or moved.
"""

from collections.abc import Callable
from functools import cache
from typing import Any


@cache
def load_registry() -> dict[str, Callable[..., Any]]:
    """Return the built-in functions by registered name."""
    # Deferred, so that studies without plug-ins do not import the missing-data package.
    from rgfast.study import recovery, short_forms
    from rgfast.study.swain import population, techniques

    return {
        "rgfast.study.recovery:generate": recovery.generate_sample,
        "rgfast.study.recovery:analyse": recovery.analyze_sample,
        "rgfast.study.short_forms:generate": short_forms.generate_sample,
        "rgfast.study.short_forms:analyse": short_forms.analyze_sample,
        "rgfast.study.swain:generate": population.generate,
        "rgfast.study.swain:default": techniques.evaluate_default_comparison,
        "rgfast.study.swain:multiple_imputation": techniques.evaluate_multiple_imputation,
        "rgfast.study.swain:fiml": techniques.evaluate_fiml,
        "rgfast.study.swain:traditional": techniques.evaluate_traditional_method,
    }


def find_registered_functions(module_name: str) -> dict[str, Callable[..., Any]]:
    """Return the functions registered as `module_name:name`, by `name`. The module need not exist."""
    if not module_name.startswith("rgfast."):
        return {}
    prefix = f"{module_name}:"
    return {
        name.removeprefix(prefix): function
        for name, function in load_registry().items()
        if name.startswith(prefix)
    }


def find_registered_name(value: object) -> str | None:
    """Return the `name` part of the registered name of `value`, or None if it is not registered."""
    if not str(getattr(value, "__module__", "")).startswith("rgfast."):
        return None
    names = (name.partition(":")[2] for name, function in load_registry().items() if function is value)
    return next(names, None)
