"""Compatibility checking and merging of a new design with a stored design."""

import platform
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from rgfast.generation import Settings
from rgfast.study.analysis import AnalysisSettings
from rgfast.study.design import StepSpec, StudyDesign, get_display_value


def find_incompatibilities(stored: StudyDesign, new: StudyDesign, python_version: str) -> Iterator[str]:
    """Yield each reason why `new` cannot resume `stored`. Added replications, levels or analyses are valid.

    `python_version` is the version that computed the stored fingerprints.
    """
    if stored.seed != new.seed:
        yield f"the seed is {stored.seed}, not {new.seed}"
    if stored.outcomes.keys() != new.outcomes.keys():
        yield f"the outcomes differ in {', '.join(sorted(stored.outcomes.keys() ^ new.outcomes.keys()))}"
    steps: list[tuple[str, StepSpec, StepSpec, type[BaseModel]]] = [
        ("the generator", stored.generator, new.generator, Settings)
    ]
    for kind, stored_steps, new_steps in (
        ("analysis", stored.analyses, new.analyses),
        ("outcome", stored.outcomes, new.outcomes),
    ):
        steps += [
            (f"{kind} {name}", stored_steps[name], new_steps[name], AnalysisSettings)
            for name in stored_steps
            if name in new_steps
        ]
    for step_description, stored_step, step, model in steps:
        if stored_step.fingerprint not in (step.fingerprint, step.legacy_fingerprint):
            hint = _format_python_version_hint(python_version)
            yield f"{step_description} was computed by different code{hint}"
            continue
        for name in step.settings:
            default = model.model_fields[name].default if name in model.model_fields else None
            stored_levels, levels = (
                _get_levels(stored, stored_step, name, default),
                _get_levels(new, step, name, default),
            )
            if not any(level in stored_levels for level in levels):
                yield f"{name} is {_format_levels(stored_levels)}, not {_format_levels(levels)}"
            elif redefined_levels := [
                level
                for level in levels
                if level not in stored_levels
                and get_display_value(level) in map(get_display_value, stored_levels)
            ]:
                yield f"{name} {_format_levels(redefined_levels)} contained different items"


def _format_python_version_hint(version: str) -> str:
    if tuple(version.split(".")[:2]) == platform.python_version_tuple()[:2]:
        return ""
    return f", or uses a lambda or dataclass, whose fingerprint is specific to Python {version}"


def merge_designs(stored: StudyDesign, new: StudyDesign) -> StudyDesign:
    """Return the union of two compatible designs."""
    factors = {
        name: _merge_lists(stored.factors.get(name, []), new.factors.get(name, []))
        for name in _merge_lists(list(stored.factors), list(new.factors))
    }
    # An analysis stored before a setting existed ran with that setting's default.
    defaults = AnalysisSettings().model_dump()
    analyses = {
        label: step.model_copy(update={"settings": defaults | step.settings})
        for label, step in stored.analyses.items()
    } | new.analyses
    return StudyDesign(
        **new.model_dump(include={"name", "description", "seed", "generator", "outcomes"}),
        replications=max(stored.replications, new.replications),
        factors=factors,
        analyses={
            label: analyses[label] for label in _merge_lists(list(stored.analyses), list(new.analyses))
        },
    )


def _merge_lists(stored: list[Any], new: list[Any]) -> list[Any]:
    """Return `stored` if it contains all of `new`, or else `new` followed by the other stored entries."""
    return (
        stored
        if all(entry in stored for entry in new)
        else new + [entry for entry in stored if entry not in new]
    )


def _get_levels(design: StudyDesign, step: StepSpec, name: str, default: Any) -> list[Any]:
    return design.factors.get(name, [step.settings.get(name, default)])


def _format_levels(levels: list[Any]) -> str:
    return ", ".join(str(get_display_value(level)) for level in levels)
