"""Compilation of a study definition into a validated design. All errors are reported together."""

import inspect
import json
import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import Field

from rgfast.base.settings import StrictSettings, collect_setting_errors, parse_settings, to_python_scalar
from rgfast.base.validation import suggest_name
from rgfast.errors import InputError, ResourceLimitError
from rgfast.generation import Settings
from rgfast.generation.streams import compute_digest
from rgfast.guessing.approaches.registry import APPROACHES
from rgfast.study import plugins
from rgfast.study.analysis import AnalysisSettings
from rgfast.study.design import ReplicationCount, Seed, StepSpec, StudyDesign, get_display_value
from rgfast.study.fingerprints import compute_fingerprint
from rgfast.study.outcomes import COMPANION_OUTCOMES, DEFAULT_OUTCOMES, OUTCOMES
from rgfast.study.plugins import Function
from rgfast.study.replication import RESERVED_COLUMNS, StudyFunctions

MAX_DESIGN_CELL_COUNT = 200_000
MAX_ROW_COUNT = 10**9


class StudyDefinition(StrictSettings):
    """The top level of a study file."""

    name: str = "study"
    description: str = ""
    seed: Seed = 1
    replications: ReplicationCount = 100
    outcomes: list[Any] = Field(list(DEFAULT_OUTCOMES))
    factors: dict[str, Any] = Field({})
    generate: dict[str, Any] | Callable[..., Any] = Field({})
    analyse: dict[str, Any] = Field({})
    analyses: dict[str, Any] | list[str] = Field(["naive", "effort-moderated"])


@dataclass
class _UnvalidatedStep:
    """The generator or an analysis, before its settings are validated."""

    location: str
    settings_model: type[StrictSettings] | None
    """The model of the built-in settings that the step accepts."""
    function: Function | None
    settings: dict[str, Any]
    parameter_defaults: dict[str, Any] = field(default_factory=dict)
    """The keyword parameters of `function`, with their defaults."""

    @property
    def setting_names(self) -> set[str]:
        return {*self.parameter_defaults, *(self.settings_model.model_fields if self.settings_model else ())}


def compile_study(
    raw_definition: Mapping[str, Any], overrides: Mapping[str, Any], base_directory: Path
) -> tuple[StudyDesign, StudyFunctions]:
    """Compile a definition, applying `overrides`. Relative paths start at `base_directory`."""
    return _StudyCompiler(base_directory).compile_definition(raw_definition, overrides)


class _StudyCompiler:
    def __init__(self, base_directory: Path) -> None:
        self.base_directory = base_directory
        self.errors: list[str] = []

    @contextmanager
    def collect_errors(self, location: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.errors += [f"{location}: {line}" for line in str(error).splitlines()]

    def compile_definition(
        self, raw_definition: Mapping[str, Any], overrides: Mapping[str, Any]
    ) -> tuple[StudyDesign, StudyFunctions]:
        raw_definition = {
            key: list(value) if isinstance(value, tuple) else value for key, value in raw_definition.items()
        }
        self.errors += collect_setting_errors(StudyDefinition, raw_definition)
        definition = parse_settings(
            StudyDefinition,
            {
                key: value
                for key, value in raw_definition.items()
                if not collect_setting_errors(StudyDefinition, {key: value})
            },
        )
        factors = {name: _parse_levels(levels) for name, levels in definition.factors.items()}
        overrides = {name: _parse_levels(levels) for name, levels in overrides.items()}
        generator = self.parse_step("[generate]", definition.generate, None)
        analyses = self.parse_analyses(definition, overrides.pop("approach", factors.pop("approach", None)))
        steps = [generator, *analyses.values()]
        self.validate_names(definition, factors, overrides, steps)
        for name, levels in overrides.items():
            if len(levels) != 1 or name in factors:
                factors[name] = levels
            for step in steps:
                step.settings |= {name: levels[0]} if levels and name in step.setting_names else {}
        if (cell_count := math.prod(map(len, factors.values())) * len(analyses)) > MAX_DESIGN_CELL_COUNT:
            raise ResourceLimitError(
                f"The study has {cell_count:,} combinations of condition and analysis; "
                f"the limit is {MAX_DESIGN_CELL_COUNT:,}."
            )
        if cell_count * definition.replications > MAX_ROW_COUNT:
            raise ResourceLimitError(
                f"The study has {cell_count * definition.replications:,} rows; "
                f"the limit is {MAX_ROW_COUNT:,}."
            )
        step_specs = [self.validate_step(step, factors) for step in steps]
        for name, levels in factors.items():
            if not levels:
                self.errors.append(f"Factor {name} has no levels.")
            elif not self.errors and len(
                {compute_digest(get_display_value(level)) for level in levels}
            ) < len(levels):
                self.errors.append(f"Factor {name} has a duplicate level.")
        outcomes = self.resolve_outcomes(definition.outcomes)
        if self.errors:
            raise InputError("\n  ".join(["The study cannot run:", *dict.fromkeys(self.errors)]))
        design = StudyDesign(
            **definition.model_dump(include={"name", "description", "seed", "replications"}),
            factors=factors,
            generator=step_specs[0],
            analyses=dict(zip(analyses, step_specs[1:], strict=True)),
            outcomes={name: _build_step_spec(function, {}) for name, function in outcomes.items()},
        )
        functions = {label: step.function for label, step in analyses.items()}
        return design, StudyFunctions(generator.function, functions, outcomes)

    def parse_step(
        self, location: str, entry: Any, settings_model: type[StrictSettings] | None
    ) -> _UnvalidatedStep:
        if not callable(entry) and not isinstance(entry, Mapping):
            self.errors.append(f"{location} is {entry!r}, but must be a table of settings.")
            entry = {}
        entry = {"function": entry} if callable(entry) else dict(entry)
        step = _UnvalidatedStep(location, settings_model or Settings, None, entry)
        if "function" in entry:
            with self.collect_errors(location):
                step.function = plugins.load_function(entry.pop("function"), self.base_directory)
                step.parameter_defaults, has_var_keywords = plugins.inspect_keywords(step.function)
                step.parameter_defaults.pop("seed", None)
                step.settings_model = settings_model or (Settings if has_var_keywords else None)
        return step

    def parse_analyses(
        self, definition: StudyDefinition, selected_labels: list[Any] | None
    ) -> dict[str, _UnvalidatedStep]:
        entries = (
            definition.analyses
            if isinstance(definition.analyses, dict)
            else {label: {} for label in definition.analyses}
        )
        steps = {}
        for label in map(str, entries if selected_labels is None else selected_labels):
            entry = entries.get(label, {})
            if "function" in definition.analyse and isinstance(entry, Mapping):
                entry = {"function": definition.analyse["function"], **entry}
            step = steps[label] = self.parse_step(f"[analyses.{label}]", entry, AnalysisSettings)
            step.settings = {
                name: value for name, value in definition.analyse.items() if name in step.setting_names
            } | step.settings
            if label in APPROACHES or not (
                callable(entry) or (isinstance(entry, Mapping) and "function" in entry)
            ):
                step.settings.setdefault("approach", label)
        if not steps:
            self.errors.append("The study has no analyses.")
        return steps

    def validate_names(
        self,
        definition: StudyDefinition,
        factors: dict[str, Any],
        overrides: dict[str, Any],
        steps: list[_UnvalidatedStep],
    ) -> None:
        """Record an error with the closest valid name for each unknown setting, and remove the setting."""
        known_names = {name for step in steps for name in step.setting_names}
        analysis_names = {"function", *(name for step in steps[1:] for name in step.setting_names)}
        tables = [
            ("[factors]", factors, known_names),
            ("set", overrides, known_names),
            ("[analyse]", dict(definition.analyse), analysis_names),
        ]
        for location, table, valid_names in [
            *tables,
            *((step.location, step.settings, step.setting_names) for step in steps),
        ]:
            for name in [name for name in table if name not in valid_names]:
                expected_table = "[generate]" if name in steps[0].setting_names else "[analyse]"
                hint = (
                    f"It belongs under {expected_table}."
                    if name in known_names
                    else suggest_name(name, valid_names)
                )
                self.errors.append(f"{location}: Unknown setting '{name}'. {hint}")
                del table[name]
        for name in factors:
            if any(name in step.settings for step in steps):
                self.errors.append(f"{name} is both a factor and a fixed setting. Remove one.")
        self.errors += [
            f"The factor name '{name}' is reserved for a result column."
            for name in (factors | overrides)
            if name in RESERVED_COLUMNS
        ]

    def validate_step(self, step: _UnvalidatedStep, factors: dict[str, list[Any]]) -> StepSpec:
        """Validate a step in every condition, and normalise the levels in `factors` in place."""
        for name, default in step.parameter_defaults.items():
            is_builtin = step.settings_model is not None and name in step.settings_model.model_fields
            if default is inspect.Parameter.empty and not (
                is_builtin or name in step.settings or name in factors
            ):
                self.errors.append(f"{step.location}: The function requires a value for '{name}'.")
        defaults = {
            name: default for name, default in step.parameter_defaults.items() if _is_json_value(default)
        }
        factor_names = [name for name in factors if name in step.setting_names]
        settings: dict[str, Any] = {}
        for level_indices in product(*(range(len(factors[name])) for name in factor_names)):
            values = step.settings | {
                name: factors[name][level_index]
                for name, level_index in zip(factor_names, level_indices, strict=True)
            }
            with self.collect_errors(step.location):
                validated = self.resolve_settings(step, values, defaults)
                settings = settings or validated
                # Keep the validated values, so that an item bank is read once instead of once per condition.
                step.settings = {name: validated[name] for name in step.settings}
                for name, level_index in zip(factor_names, level_indices, strict=True):
                    factors[name][level_index] = validated[name]
        return _build_step_spec(step.function, settings)

    def resolve_settings(
        self, step: _UnvalidatedStep, values: dict[str, Any], defaults: dict[str, Any]
    ) -> dict[str, Any]:
        fields = step.settings_model.model_fields if step.settings_model else {}
        builtin_settings = {name: value for name, value in values.items() if name in fields}
        plugin_settings = {
            name: to_python_scalar(value) for name, value in values.items() if name not in fields
        }
        if isinstance(builtin_settings.get("item_bank"), str | os.PathLike):
            builtin_settings["item_bank"] = self.base_directory / builtin_settings["item_bank"]
        for name, value in plugin_settings.items():
            if not _is_json_value(value):
                raise InputError(
                    f"{name} is {value!r}, but must be a number, a string, a boolean or a list of those."
                )
        validated = (
            parse_settings(step.settings_model, builtin_settings).model_dump() if step.settings_model else {}
        )
        # Precedence: an explicit value, then the function's default, then the built-in default.
        merged: dict[str, Any] = (
            validated | defaults | {name: validated[name] for name in builtin_settings} | plugin_settings
        )
        return dict(json.loads(json.dumps(merged)))

    def resolve_outcomes(self, entries: list[Any]) -> dict[str, Function | None]:
        outcomes: dict[str, Function | None] = {}
        for entry in entries:
            with self.collect_errors("outcomes"):
                function = (
                    plugins.load_function(entry, self.base_directory)
                    if callable(entry) or ":" in str(entry)
                    else None
                )
                name = str(entry) if function is None else plugins.get_function_name(function)
                if function is None and name not in OUTCOMES:
                    raise InputError(f"Unknown outcome '{name}'. {suggest_name(name, OUTCOMES)}")
                if name in outcomes or name in RESERVED_COLUMNS:
                    raise InputError(f"The outcome name '{name}' is duplicated or reserved.")
                outcomes[name] = function
        return outcomes | {
            COMPANION_OUTCOMES[name]: None
            for name in outcomes
            if name in COMPANION_OUTCOMES and COMPANION_OUTCOMES[name] not in outcomes
        }


def _build_step_spec(function: Function | None, settings: dict[str, Any]) -> StepSpec:
    if function is None:
        return StepSpec(settings=settings)
    return StepSpec(
        function=plugins.get_function_name(function),
        legacy_fingerprint=compute_fingerprint(function, is_legacy=True),
        fingerprint=compute_fingerprint(function),
        settings=settings,
    )


def _parse_levels(value: Any) -> list[Any]:
    is_sequence = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1
    if is_sequence and len(value[: MAX_DESIGN_CELL_COUNT + 1]) > MAX_DESIGN_CELL_COUNT:
        raise ResourceLimitError(
            f"A factor has more than {MAX_DESIGN_CELL_COUNT:,} levels, the limit for an entire study."
        )
    return [to_python_scalar(level) for level in value] if is_sequence else [to_python_scalar(value)]


def _is_json_value(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_json_value, value))
    return (
        value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    )
