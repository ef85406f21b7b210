"""A study design as serialisable data. The manifest stores it, and result keys are derived from it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Annotated, Any

import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from rgfast.base.settings import build_limit_validator
from rgfast.generation import Settings
from rgfast.generation.simulation import Sampler
from rgfast.generation.streams import compute_digest
from rgfast.study.analysis import AnalysisSettings

Seed = Annotated[int, Field(ge=0, lt=2**63)]
ReplicationCount = Annotated[int, Field(ge=1), build_limit_validator(100_000_000)]
# The generator settings that existed when stream version 1 was defined. Do not extend this set.
_STREAM_V1_SETTINGS = frozenset(
    """persons items min_slope max_slope mean_difficulty difficulty_sd min_asymptote max_asymptote item_bank
    disengaged_share guess_rate correlation propensity_sd guess_counts guess_items chance keep_effortful
    missed_flag_rate false_flag_rate focal_share ability_gap focal_disengaged_share focal_guess_rate
    time_median time_item_sd speed_sd time_sd guess_time_median guess_time_sd""".split()  # noqa: SIM905
)


class StepSpec(BaseModel):
    """The generator, an analysis or an outcome. `function` is None unless the step is a plug-in."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    function: str | None = None
    fingerprint: str | None = None
    legacy_fingerprint: str | None = Field(default=None, exclude=True)
    """The fingerprint that release 0.3.0 would have stored. A stored step may match either one."""
    settings: dict[str, Any] = {}
    """Every setting that the step accepts. A factor of the same name overrides the value."""

    def resolve_settings(self, condition: Mapping[str, Any]) -> dict[str, Any]:
        return {name: condition.get(name, value) for name, value in self.settings.items()}


@dataclass(frozen=True)
class DesignCell:
    """One analysis in one condition: a row of the summary."""

    key: str
    condition: dict[str, Any]
    label: str
    settings: dict[str, Any]


@dataclass(frozen=True)
class GeneratingCondition:
    """One combination of generator settings, and the design cells that analyse its samples."""

    key: str
    settings: dict[str, Any]
    cells: tuple[DesignCell, ...]

    @cached_property
    def sampler(self) -> Sampler:
        """The built-in generator, configured with `settings`."""
        return Sampler(select_non_default_settings(self.settings, Settings))


class StudyDesign(BaseModel):
    """The validated definition of a study, with defaults filled in and plug-ins reduced to fingerprints."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    name: str
    description: str
    seed: Seed
    replications: ReplicationCount
    factors: dict[str, Annotated[list[Any], Field(min_length=1)]]
    generator: StepSpec
    analyses: dict[str, StepSpec]
    outcomes: dict[str, StepSpec]

    def list_factor_levels(self) -> dict[str, list[Any]]:
        return {name: list(map(get_display_value, levels)) for name, levels in self.factors.items()}

    def iter_conditions(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.factors, levels, strict=True)) for levels in product(*self.factors.values()))

    @cached_property
    def cells(self) -> list[DesignCell]:
        """All design cells. The analysis varies fastest, then the last factor."""
        cells = []
        for condition in self.iter_conditions():
            generating_key = self._compute_generating_key(self.generator.resolve_settings(condition))
            for label, step in self.analyses.items():
                settings = step.resolve_settings(condition)
                cells.append(
                    DesignCell(
                        _compute_key(
                            [generating_key, label, select_non_default_settings(settings, AnalysisSettings)]
                        ),
                        condition,
                        label,
                        settings,
                    )
                )
        return cells

    @cached_property
    def generating_conditions(self) -> list[GeneratingCondition]:
        conditions_by_key: dict[str, tuple[dict[str, Any], dict[str, DesignCell]]] = {}
        for cell in self.cells:
            settings = self.generator.resolve_settings(cell.condition)
            # An analysis that ignores a factor has the same key at every level, and is computed once.
            conditions_by_key.setdefault(self._compute_generating_key(settings), (settings, {}))[
                1
            ].setdefault(cell.key, cell)
        return [
            GeneratingCondition(key, settings, tuple(cells.values()))
            for key, (settings, cells) in conditions_by_key.items()
        ]

    def _compute_generating_key(self, settings: dict[str, Any]) -> str:
        return _compute_key(
            select_stream_settings(settings)
            if self.generator.function
            else select_non_default_settings(settings, Settings)
        )

    @cached_property
    def cell_table(self) -> pl.DataFrame:
        """A row per design cell, with its key, factor levels and approach."""
        factors = [
            _build_factor_column(name, [cell.condition[name] for cell in self.cells]) for name in self.factors
        ]
        keys, labels = zip(*((cell.key, cell.label) for cell in self.cells), strict=True)
        return pl.DataFrame([pl.Series("cell", keys), *factors, pl.Series("approach", labels)])


def select_non_default_settings(settings: Mapping[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    """Return the settings that differ from `model`'s defaults, so that adding a setting changes no key."""
    fields = model.model_fields
    return {
        name: value for name, value in settings.items() if name not in fields or value != fields[name].default
    }


def select_stream_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that key a plug-in's seeds: `_STREAM_V1_SETTINGS` and any non-default others."""
    if not settings.keys() >= _STREAM_V1_SETTINGS:
        return dict(settings)
    return {name: settings[name] for name in _STREAM_V1_SETTINGS} | select_non_default_settings(
        settings, Settings
    )


def _compute_key(value: Any) -> str:
    return compute_digest(value).hex()[:16]


def get_display_value(value: Any) -> Any:
    """Return a setting's value for tables and messages. An item bank is represented by its name."""
    return value["name"] if isinstance(value, dict) and "curves" in value else value


def _build_factor_column(name: str, levels: list[Any]) -> pl.Series:
    levels = [get_display_value(level) for level in levels]
    level_types = {type(level) for level in levels if level is not None}
    if level_types == {int, float}:
        return pl.Series(name, levels, pl.Float64, strict=False)
    if len(level_types) == 1 and level_types <= {int, float, bool}:
        return pl.Series(name, levels)
    return pl.Series(name, [None if level is None else str(level) for level in levels], pl.String)
