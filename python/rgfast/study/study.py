"""The `Study` class: definition from TOML or Python, local or distributed execution, and replay."""

import os
import tomllib
from collections.abc import Generator, Mapping
from contextlib import closing
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from rgfast.base import files
from rgfast.base.display import Displayable, View
from rgfast.base.forks import require_polars_threads
from rgfast.base.threads import resolve_thread_count
from rgfast.base.validation import format_names, suggest_name, validate_integer
from rgfast.errors import InputError
from rgfast.study.chunks import Chunk, is_gil_bound, plan_chunks, validate_chunk_count
from rgfast.study.definition import compile_study
from rgfast.study.design import StudyDesign, get_display_value
from rgfast.study.replication import Replication, build_row_frame
from rgfast.study.results import Results
from rgfast.study.store import ResultStore
from rgfast.study.threads import compute_chunks_locally
from rgfast.study.trial import Trial

SHIPPED_DIRECTORY = Path(__file__).parent / "shipped"


@dataclass(frozen=True, eq=False)
class Replay:
    """One replication of one condition, recomputed on demand. `Study.replay` returns it."""

    _replication: Replication
    _design: StudyDesign

    @property
    def sample(self) -> Any:
        """The generated sample: a `Sample`, or the return value of a plug-in generator."""
        return self._replication.sample

    @property
    def rows(self) -> pl.DataFrame:
        """This replication's rows of `Results.replications`, one per analysis."""
        rows = build_row_frame(
            [self._replication.compute_row(cell) for cell in self._replication.generating_condition.cells]
        )
        return self._design.cell_table.join(rows, on="cell", maintain_order="left").drop("cell")

    def trial(self, approach: str) -> Trial:
        """Run one analysis on the sample.

        An exception in the analysis propagates, whereas `Study.run` records it as the row's status.

        Parameters
        ----------
        approach
            The name of the analysis.

        Returns
        -------
        Trial
            The sample, the analysis with its fit and scores, the settings and the estimation errors.

        Raises
        ------
        InputError
            If the study has no analysis named `approach`.
        """
        cells = {cell.label: cell for cell in self._replication.generating_condition.cells}
        if approach not in cells:
            raise InputError(f"The study has no analysis '{approach}'. {suggest_name(approach, cells)}")
        return self._replication.run_analysis(cells[approach])


class Study(Displayable):
    """A Monte Carlo study: a generator, analyses and outcomes, over fully crossed factors.

    Parameters
    ----------
    **definition
        The keys of a study file. A callable may replace any `"file.py:name"` reference.

        - `name`, `description`: text for the report.
        - `seed`: the random seed (default 1).
        - `replications`: the number of replications of each condition (default 100).
        - `factors`: the levels of each crossed setting, by setting name.
        - `generate`: the generator's fixed settings, or a plug-in generator.
        - `analyse`: the settings common to all analyses.
        - `analyses`: a list of approach names, or each analysis's settings or function by name
          (default `["naive", "effort-moderated"]`).
        - `outcomes`: names of built-in outcomes, and functions of a `Trial`.

    Raises
    ------
    InputError
        If the definition is invalid. The message lists every error.
    ResourceLimitError
        If there are more than 200,000 combinations of condition and analysis, 100 million replications or a
        billion rows, or a condition exceeds the size limits of `simulate`.

    Examples
    --------
    >>> study = rg.Study(factors={"guess_rate": [0.1, 0.4]}, generate={"persons": 200, "items": 10})
    >>> study.replay(guess_rate=0.4).rows["approach"].to_list()
    ['naive', 'effort-moderated']
    """

    def __init__(self, /, **definition: Any) -> None:
        self._compile_definition(definition, {}, Path.cwd())

    def _compile_definition(
        self, definition: Mapping[str, Any], overrides: Mapping[str, Any], base_directory: Path
    ) -> Self:
        self._definition, self._overrides, self._base_directory = definition, overrides, base_directory
        self._design, self._functions = compile_study(definition, overrides, base_directory)
        return self

    @classmethod
    def load(cls, study: files.PathLike) -> Self:
        """Load a study from a TOML file, or a shipped study by name.

        Loading imports, and therefore executes, any plug-in modules that the file names.

        Parameters
        ----------
        study
            The path of a TOML file, or the name of a shipped study such as `"rios-deng"`. An existing file
            takes precedence. Paths in the file are relative to its directory.

        Returns
        -------
        Study
            The validated study. Its default name is the file's stem.

        Raises
        ------
        InputError
            If `study` is neither a file nor a shipped study, or the file is not a valid definition.
        """
        shipped, path = {path.stem: path for path in sorted(SHIPPED_DIRECTORY.glob("*.toml"))}, Path(study)
        if not os.path.isfile(path):  # noqa: PTH113 (pathlib raises an error for too long a name)
            if str(study) not in shipped:
                raise InputError(f"'{study}' is neither a file nor a shipped study ({', '.join(shipped)}).")
            path = shipped[str(study)]
        try:
            definition = tomllib.loads(files.read_text(path))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid TOML: {error}.") from error
        return cls.__new__(cls)._compile_definition(
            {"name": path.stem} | definition, {}, path.resolve().parent
        )

    def vary(self, /, *, replications: int | None = None, seed: int | None = None, **settings: Any) -> Self:
        """Return a copy of the study with some settings replaced.

        Parameters
        ----------
        replications
            The number of replications, or None to keep the current number.
        seed
            The random seed, or None to keep the current seed.
        **settings
            Generator or analysis settings. A list of values defines a factor, and `approach` selects the
            analyses.

        Returns
        -------
        Study
            The modified copy.

        Raises
        ------
        InputError
            If a setting is unknown or has an invalid value.

        Examples
        --------
        >>> rg.Study().vary(guess_rate=[0.1, 0.4]).factors
        {'guess_rate': [0.1, 0.4]}
        """
        top_level_values = {
            name: value
            for name, value in (("replications", replications), ("seed", seed))
            if value is not None
        }
        return copy(self)._compile_definition(
            {**self._definition, **top_level_values}, {**self._overrides, **settings}, self._base_directory
        )

    @property
    def factors(self) -> dict[str, list[Any]]:
        """The levels of each crossed factor. An item bank is represented by its name."""
        return self._design.list_factor_levels()

    def run(
        self,
        out: files.PathLike,
        *,
        replications: int | None = None,
        threads: int | None = None,
        shard: tuple[int, int] | None = None,
        client: Any = None,
        progress: bool = True,
    ) -> Results:
        """Run or resume the study, computing only the replications that `out` does not contain.

        Writes `summary.csv` and `replications.parquet` into `out`. The rows do not depend on `threads`,
        `shard` or `client`.

        Parameters
        ----------
        out
            The output directory. It is created if it does not exist.
        replications
            The number of replications of each condition, instead of the study's.
        threads
            The number of local threads. The default is one per core, or 1 if the built-in generator and
            analyses run on samples of fewer than 1,500 responses.
        shard
            `(i, n)` computes part i of n, numbered from 0 or from 1. A shard does not write the two tables:
            call `Results.save` after the last shard.
        client
            A Dask client or a scheduler address. None runs the study locally.
        progress
            Whether to display a progress bar on standard error.

        Returns
        -------
        Results
            All results in `out`, including those of earlier runs.

        Raises
        ------
        InputError
            If an argument is invalid, or `out` is not writable or contains an incompatible study or output
            files without a manifest.
        ResourceLimitError
            If one run or shard would exceed 2 million chunks, or a replication runs out of memory. Completed
            chunks are saved, so the study can resume.
        RgfastError
            If a replication raises `OSError`, or the cluster fails.
        """
        require_polars_threads("Running a study")
        study = self if replications is None else self.vary(replications=replications)
        design, store = study._design, ResultStore(out)
        threads = 1 if threads is None and is_gil_bound(design) else resolve_thread_count(threads)
        shard_count = 1 if shard is None else validate_integer("The number of shards", shard[1], 1, 10**6)
        shard_index = 1 if shard is None else validate_integer("The shard", shard[0], 0, shard_count)
        validate_chunk_count(design, shard_count)
        store.register_design(design)
        chunks = list(
            plan_chunks(design, store.find_completed_replications(design), (shard_index, shard_count))
        )
        computed_chunks: Generator[tuple[Chunk, bytes]]
        if client is None:
            computed_chunks = compute_chunks_locally(chunks, study._functions, design.seed, threads)
        else:
            from rgfast.study.cluster import compute_chunks_on_cluster

            computed_chunks = compute_chunks_on_cluster(client, chunks, study._functions, design.seed)
        columns: tuple[Any, ...] = (
            *Progress.get_default_columns()[1:],
            MofNCompleteColumn(),
            "analyses",
            TimeElapsedColumn(),
        )
        progress_bar = Progress(
            *columns, console=Console(stderr=True), refresh_per_second=2, disable=not (progress and chunks)
        )
        with closing(computed_chunks), progress_bar:
            task = progress_bar.add_task(design.name, total=sum(chunk.row_count for chunk in chunks))
            for chunk, content in computed_chunks:
                store.write_chunk(chunk, content)
                progress_bar.advance(task, chunk.row_count)
        results = Results(out)
        if shard is None:
            results.save()
        return results

    def replay(self, /, replication: int = 1, **condition: Any) -> Replay:
        """Recompute one replication of one condition, for inspection or debugging.

        Parameters
        ----------
        replication
            The replication number, starting at 1.
        **condition
            The level of each factor. A factor with one level may be omitted.

        Returns
        -------
        Replay
            The replication's sample, result rows and analyses.

        Raises
        ------
        InputError
            If a factor or level is unknown, a required level is missing, or `replication` is below 1.
        """
        factors = self._design.factors
        for name, level in condition.items():
            if name not in factors:
                raise InputError(f"The study has no factor '{name}'. {suggest_name(name, factors)}")
            if level not in map(get_display_value, factors[name]):
                level_names = format_names(map(get_display_value, factors[name]), 20)
                raise InputError(f"{name} has no level {level!r}; its levels are {level_names}.")
        if unspecified_factors := [
            name for name, levels in factors.items() if len(levels) > 1 and name not in condition
        ]:
            raise InputError(f"Specify a level for {', '.join(unspecified_factors)}.")
        selected_levels = {
            name: [
                level
                for level in levels
                if condition.get(name, get_display_value(level)) == get_display_value(level)
            ]
            for name, levels in factors.items()
        }
        design = StudyDesign.model_validate(self._design.model_dump() | {"factors": selected_levels})
        replication_number = validate_integer("replication", replication, 1)
        return Replay(
            Replication(self._functions, design.seed, design.generating_conditions[0], replication_number),
            design,
        )

    def _build_view(self) -> View:
        design = self._design
        factors = [
            f"  {name}: {format_names(map(get_display_value, levels), 10)}"
            for name, levels in design.factors.items()
        ]
        title = (
            f"Study {design.name}: {design.replications:,} replications of each condition, seed {design.seed}"
        )
        return View("\n".join([title, *factors, f"  approach: {', '.join(design.analyses)}"]))


def get_study_design(study: Study) -> StudyDesign:
    """Return the validated design. This is how other modules of rgfast access it."""
    return study._design
