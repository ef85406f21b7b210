"""Read access to the results in a study's output directory."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from rgfast.base import files
from rgfast.base.display import Displayable, View, format_count
from rgfast.study.design import GeneratingCondition, StudyDesign
from rgfast.study.replication import ROW_SCHEMA
from rgfast.study.store import ResultStore
from rgfast.study.summary import Summarizer

# Batch boundaries depend only on replication numbers, so floating-point sums are independent of chunking.
BATCH_ROW_COUNT = 50_000


class Results(Displayable):
    """The results that a study's output directory contained when it was opened, complete or not.

    Tables are read on first access.

    Parameters
    ----------
    folder
        The output directory of `Study.run` or `rgfast run`.

    Raises
    ------
    InputError
        If the directory has no `manifest.json`, or the manifest is corrupt or has an unsupported version.
    """

    def __init__(self, folder: files.PathLike) -> None:
        self._store = ResultStore(folder)
        self._reload_store()

    def _reload_store(self) -> None:
        self._manifest, self._chunks = self._store.read_manifest(), self._store.list_chunks()
        for name in ("summary", "replications", "_summarizer"):
            vars(self).pop(name, None)

    @property
    def path(self) -> Path:
        """The output directory."""
        return self._store.path

    @property
    def _design(self) -> StudyDesign:
        return self._manifest.design

    @property
    def factors(self) -> dict[str, list[Any]]:
        """The levels of each crossed factor, over all runs. An item bank is represented by its name."""
        return self._design.list_factor_levels()

    @property
    def environments(self) -> list[dict[str, str]]:
        """The software versions, platform and SIMD level of the runs that started or resumed the study."""
        return self._manifest.environments

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row per condition and analysis.

        The columns are the factors, `approach`, `replications` (the number stored), `finished`, `converged`
        (a proportion) and `failed` (a count), then each outcome's mean over the converged replications and
        its Monte Carlo standard error, `NAME_mcse`.
        """
        return self._summarizer.build_table()

    @cached_property
    def replications(self) -> pl.DataFrame:
        """A row per condition, replication and analysis.

        The columns are the factors, `approach`, `replication`, `status`, `converged` and the outcomes.
        """
        return self._label_rows([rows.lazy() for rows in self._iter_batches()]).collect()

    @property
    def outcomes(self) -> list[str]:
        """The outcome names: those that the design lists, then any others in alphabetical order."""
        return self._summarizer.list_outcome_names()

    @property
    def finished(self) -> bool:
        """Whether every requested replication is stored."""
        return bool(self.summary["finished"].all())

    @property
    def notes(self) -> tuple[str, ...]:
        """Notes on missing replications, non-convergence, failed analyses and null outcome values."""
        return tuple(self._summarizer.build_notes())

    def save(self) -> None:
        """Reload the directory, and write `summary.csv` and `replications.parquet` into it.

        `Study.run` calls this, except when it runs a shard.

        Raises
        ------
        RgfastError
            If the directory is not writable.
        """
        # Reloading under the lock prevents a slower run from overwriting the outputs with stale results.
        with self._store.acquire_lock():
            self._reload_store()
            self._save_replications()
            files.write_csv(self.path / "summary.csv", self.summary)

    def _save_replications(self) -> None:
        """Write the rows through temporary files to bound memory use, and summarise them in the same pass."""
        summarizer = Summarizer(self._design, self._manifest.planned)
        with (
            files.write_atomically(self.path / "replications.parquet") as target,
            TemporaryDirectory(prefix=".", dir=self.path) as temporary_directory,
        ):
            parts = []
            for batch_index, rows in enumerate(self._iter_batches()):
                summarizer.add_rows(rows)
                rows.write_parquet(
                    part := Path(temporary_directory, f"{batch_index}.parquet"), compression="lz4"
                )
                parts.append(pl.scan_parquet(part, glob=False))
            vars(self)["_summarizer"] = summarizer
            self._label_rows(parts).sink_parquet(target, row_group_size=BATCH_ROW_COUNT)

    @cached_property
    def _summarizer(self) -> Summarizer:
        summarizer = Summarizer(self._design, self._manifest.planned)
        for rows in self._iter_batches():
            summarizer.add_rows(rows)
        return summarizer

    def _iter_batches(self) -> Iterator[pl.DataFrame]:
        for generating_condition in self._design.generating_conditions:
            batch_size = max(1, BATCH_ROW_COUNT // len(generating_condition.cells))
            for first in range(1, self._design.replications + 1, batch_size):
                last = min(first + batch_size - 1, self._design.replications)
                if (rows := self._read_batch(generating_condition, first, last)) is not None:
                    yield rows

    def _read_batch(
        self, generating_condition: GeneratingCondition, first: int, last: int
    ) -> pl.DataFrame | None:
        """Read replications `first` to `last` inclusive, deduplicated and sorted by replication and cell."""
        overlapping_chunks = (
            chunk
            for chunk in self._chunks.get(generating_condition.key, ())
            if chunk.first_replication <= last and first <= chunk.last_replication
        )
        if not (parts := [rows for chunk in overlapping_chunks if (rows := chunk.read_rows()) is not None]):
            return None
        keys = [cell.key for cell in generating_condition.cells if cell.key in self._manifest.planned]
        rows = pl.concat(parts, how="diagonal").filter(
            pl.col("cell").is_in(keys), pl.col("replication").is_between(first, last)
        )
        rows = rows.unique(["cell", "replication"], keep="first", maintain_order=True)
        return rows.sort("replication", pl.col("cell").cast(pl.Enum(keys)))

    def _label_rows(self, parts: list[pl.LazyFrame]) -> pl.LazyFrame:
        """Concatenate `parts`, and replace the cell key with the factor and approach columns."""
        cells, outcomes = self._design.cell_table, self.outcomes
        empty = pl.LazyFrame(schema=ROW_SCHEMA | dict.fromkeys(outcomes, pl.Float64))
        rows = pl.concat([empty, *parts], how="diagonal").join(
            cells.lazy(), on="cell", how="left", maintain_order="left"
        )
        return rows.select(
            pl.selectors.by_name(*cells.columns[1:], "replication", "status", "converged", *outcomes)
        )

    def compute_overview(self) -> pl.DataFrame:
        """Average the summary over the conditions.

        Returns
        -------
        polars.DataFrame
            A row for `converged` and for each outcome, named in the column `mean over conditions`, and a
            column per analysis.
        """
        names = ["converged", *self.outcomes]
        means = {
            label: [part[name].mean() for name in names]
            for label in self._design.analyses
            for part in [self.summary.filter(pl.col("approach") == label)]
        }
        return pl.DataFrame(
            {"mean over conditions": names, **means}, schema_overrides=dict.fromkeys(means, pl.Float64)
        )

    @property
    def size_description(self) -> str:
        """The condition and replication counts as text, such as "4 conditions x 100 replications"."""
        condition_count = self.summary.n_unique(list(self._design.factors)) if self._design.factors else 1
        is_unbalanced = len(set(self._manifest.planned.values())) > 1
        replications = format_count(self._design.replications, "replication")
        conditions = format_count(condition_count, "condition")
        return f"{conditions} x {'up to ' if is_unbalanced else ''}{replications}"

    def _build_view(self) -> View:
        return View(
            f"{self._design.name}: {self.size_description}",
            self.compute_overview(),
            self.notes,
            max_row_count=40,
        )


def get_stored_design(results: Results) -> StudyDesign:
    """Return the union of the designs of all runs. This is how other modules of rgfast access it."""
    return results._design
