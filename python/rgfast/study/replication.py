"""One replication: generate a sample, run each analysis, and compute the outcomes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import polars as pl

from rgfast.base.threads import use_single_thread
from rgfast.errors import InputError, MemoryLimitError, RgfastError
from rgfast.generation.streams import derive_stream_key
from rgfast.study import plugins
from rgfast.study.analysis import analyze_sample, build_fit_arguments
from rgfast.study.design import DesignCell, GeneratingCondition, select_stream_settings
from rgfast.study.outcomes import OUTCOMES, STANDARD_ERROR_OUTCOMES
from rgfast.study.plugins import Function
from rgfast.study.trial import ReplicationCache, Trial, to_analysis

ROW_SCHEMA = {"cell": pl.String, "replication": pl.Int64, "status": pl.String, "converged": pl.Boolean}
RESERVED_COLUMNS = frozenset({*ROW_SCHEMA, "replications", "failed", "finished"})
Row = dict[str, Any]
# The purpose of a derived seed, which selects 8 bytes of the stream key.
_GENERATOR, _ANALYSES, _OUTCOMES = range(3)


@dataclass(frozen=True)
class StudyFunctions:
    """A study's plug-in functions. `None` selects the built-in implementation."""

    generator: Function | None
    analyses: Mapping[str, Function | None]
    outcomes: Mapping[str, Function | None]

    def list_plugins(self) -> list[Function]:
        return [
            function
            for function in (self.generator, *self.analyses.values(), *self.outcomes.values())
            if function
        ]

    @cached_property
    def requires_standard_errors(self) -> bool:
        return not STANDARD_ERROR_OUTCOMES.isdisjoint(self.outcomes)

    @cached_property
    def analysis_keywords(self) -> dict[str, tuple[dict[str, Any], bool]]:
        return {
            label: plugins.inspect_keywords(function) for label, function in self.analyses.items() if function
        }


def _derive_seed(
    seed: int, generating_condition: GeneratingCondition, replication_number: int, purpose: int
) -> int:
    """Derive a 63-bit seed for draws outside `simulate`. It is independent of the analysis settings."""
    key = derive_stream_key(seed, replication_number, select_stream_settings(generating_condition.settings))
    return int.from_bytes(key[8 * purpose : 8 * purpose + 8]) >> 1


class Replication:
    """One lazily generated sample, and the cache that its analyses use."""

    def __init__(
        self, functions: StudyFunctions, seed: int, generating_condition: GeneratingCondition, number: int
    ) -> None:
        self.functions, self.seed, self.generating_condition, self.number = (
            functions,
            seed,
            generating_condition,
            number,
        )
        self.cache = ReplicationCache(partial(_derive_seed, seed, generating_condition, number, _OUTCOMES))
        self._sample: Any = None

    @property
    def sample(self) -> Any:
        if self._sample is None:
            if (generate := self.functions.generator) is None:
                self._sample = self.generating_condition.sampler.draw_sample(self.seed, self.number)
            else:
                self._sample = generate(
                    self._derive_step_seed(_GENERATOR), **self.generating_condition.settings
                )
        return self._sample

    def _derive_step_seed(self, purpose: int) -> int:
        return _derive_seed(self.seed, self.generating_condition, self.number, purpose)

    def run_analysis(self, cell: DesignCell) -> Trial:
        if (function := self.functions.analyses[cell.label]) is None:
            arguments = build_fit_arguments(cell.settings)
            arguments["se"] = self.functions.requires_standard_errors
            result = self.cache.get_or_compute(
                ("fit", *arguments.items()), lambda: analyze_sample(self.sample, self.cache, **arguments)
            )
        else:
            parameter_defaults, has_var_keywords = self.functions.analysis_keywords[cell.label]
            arguments = {
                name: value
                for name, value in cell.settings.items()
                if has_var_keywords or name in parameter_defaults
            }
            result = function(
                self.sample,
                **arguments,
                **({"seed": self._derive_step_seed(_ANALYSES)} if "seed" in parameter_defaults else {}),
            )
        analysis = to_analysis(result, cell.settings["scores"], self.sample)
        return Trial(self.sample, analysis, self.generating_condition.settings | cell.settings, self.cache)

    def compute_row(self, cell: DesignCell) -> Row:
        """Compute the result row of `cell`.

        An exception that the sample would raise on any machine becomes the row's status. A memory or
        system error stops the run instead, so that resuming computes the replication again.
        """
        row = {"cell": cell.key, "replication": self.number}
        try:
            with use_single_thread():
                trial = self.run_analysis(cell)
                outcomes = self._compute_outcomes(trial, cell)
        except (MemoryError, OSError) as error:
            error_class = MemoryLimitError if isinstance(error, MemoryError) else RgfastError
            raise error_class(
                f"Replication {self.number} of {cell.label} was aborted: {error!r}. "
                "Completed chunks are saved; run the study again to resume."
            ) from error
        except Exception as error:
            return row | {"status": f"error: {type(error).__name__}: {error}", "converged": False}
        fit = trial.analysis.fit
        converged = bool(trial.analysis.converged) and (fit is None or fit.converged)
        return row | {"status": "ok" if converged else "not converged", "converged": converged} | outcomes

    def _compute_outcomes(self, trial: Trial, cell: DesignCell) -> dict[str, float | None]:
        named_values = list(trial.analysis.values.items())
        for name, function in self.functions.outcomes.items():
            value = (function or OUTCOMES[name])(trial)
            named_values += value.items() if isinstance(value, Mapping) else [(name, value)]
        outcomes: dict[str, float | None] = {}
        for name, value in named_values:
            is_reserved = (
                name in RESERVED_COLUMNS
                or name == "approach"
                or name in cell.condition
                or name.endswith("_mcse")
            )
            finite_value = None if value is None or not math.isfinite(value) else float(value)
            if is_reserved or (finite_value is not None and outcomes.get(name) is not None):
                raise InputError(f"The outcome name '{name}' is duplicated or reserved. Rename the outcome.")
            outcomes[name] = outcomes.get(name) if finite_value is None else finite_value
        return outcomes


def build_row_frame(rows: Sequence[Row]) -> pl.DataFrame:
    names = dict.fromkeys(name for row in rows for name in row)
    schema = {name: ROW_SCHEMA.get(name, pl.Float64) for name in names}
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in names}, schema)
