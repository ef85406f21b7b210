"""Outcome means and Monte Carlo standard errors, accumulated over batches of rows."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.study.design import StudyDesign
from rgfast.study.outcomes import POOLED_RMSE_OUTCOMES
from rgfast.study.replication import ROW_SCHEMA


@dataclass
class _Moments:
    count: int = 0
    mean: float = 0.0
    sum_of_squares: float = 0.0

    def add_values(self, values: NDArray[np.float64]) -> None:
        """Merge `values` into the running moments by Chan, Golub and LeVeque's pairwise update."""
        if values.size:
            mean, total_count = float(values.mean()), self.count + values.size
            shift = mean - self.mean
            self.sum_of_squares += (
                float(((values - mean) ** 2).sum()) + shift * shift * self.count * values.size / total_count
            )
            self.mean += shift * (values.size / total_count)
            self.count = total_count

    @property
    def mcse(self) -> float | None:
        return (self.sum_of_squares / (self.count - 1) / self.count) ** 0.5 if self.count > 1 else None


@dataclass
class _CellStatistics:
    row_count: int = 0
    converged_count: int = 0
    failed_count: int = 0
    outcomes: defaultdict[str, _Moments] = field(default_factory=lambda: defaultdict(_Moments))


class Summarizer:
    """Averages each outcome, by design cell, over the converged rows in which it is not null."""

    def __init__(self, design: StudyDesign, planned_counts: dict[str, int]) -> None:
        self.design, self.planned_counts = design, planned_counts
        self.cell_statistics = {
            cell.key: _CellStatistics() for cell in design.cells if cell.key in planned_counts
        }
        self.pooled_rmse_names = POOLED_RMSE_OUTCOMES & {
            name for name, step in design.outcomes.items() if not step.function
        }
        self.first_errors: dict[str, str] = {}
        """The first error message of each design cell, by cell key."""

    def add_rows(self, rows: pl.DataFrame) -> None:
        names = [name for name in rows.columns if name not in ROW_SCHEMA]
        for (key,), cell_rows in rows.partition_by("cell", as_dict=True).items():
            statistics, converged_mask = self.cell_statistics[str(key)], cell_rows["converged"].to_numpy()
            errors = cell_rows["status"].filter(cell_rows["status"].str.starts_with("error"))
            statistics.row_count += cell_rows.height
            statistics.converged_count += int(converged_mask.sum())
            statistics.failed_count += errors.len()
            if errors.len():
                self.first_errors.setdefault(str(key), errors[0].removeprefix("error: "))
            for name in names:
                values = cell_rows[name].to_numpy() ** (2 if name in self.pooled_rmse_names else 1)
                statistics.outcomes[name].add_values(values[converged_mask & ~np.isnan(values)])

    def list_outcome_names(self) -> list[str]:
        """Return the design's outcomes in their order, then any other recorded outcomes alphabetically."""
        observed_names = {
            name for statistics in self.cell_statistics.values() for name in statistics.outcomes
        }
        requested_names = [
            name
            for name, step in self.design.outcomes.items()
            if step.function is None or name in observed_names
        ]
        return requested_names + sorted(observed_names.difference(requested_names))

    def build_table(self) -> pl.DataFrame:
        cells = self.design.cell_table.filter(pl.col("cell").is_in(list(self.cell_statistics)))
        all_statistics = [self.cell_statistics[key] for key in cells["cell"]]
        columns = [
            pl.Series("replications", [statistics.row_count for statistics in all_statistics]),
            pl.Series(
                "finished",
                [self.cell_statistics[key].row_count >= self.planned_counts[key] for key in cells["cell"]],
            ),
            pl.Series(
                "converged",
                [
                    statistics.converged_count / statistics.row_count if statistics.row_count else None
                    for statistics in all_statistics
                ],
                pl.Float64,
            ),
            pl.Series("failed", [statistics.failed_count for statistics in all_statistics]),
        ]
        for name in self.list_outcome_names():
            moments = [statistics.outcomes.get(name, _Moments()) for statistics in all_statistics]
            mean = pl.Series(
                name,
                [outcome_moments.mean if outcome_moments.count else None for outcome_moments in moments],
                pl.Float64,
            )
            mcse = pl.Series(
                f"{name}_mcse", [outcome_moments.mcse for outcome_moments in moments], pl.Float64
            )
            # The standard error of the square root is from the delta method.
            columns += (
                [mean.sqrt(), mcse / (2 * mean.sqrt())] if name in self.pooled_rmse_names else [mean, mcse]
            )
        return cells.drop("cell").with_columns(columns)

    def build_notes(self) -> list[str]:
        all_statistics = self.cell_statistics.values()
        row_count, planned_count = (
            sum(statistics.row_count for statistics in all_statistics),
            sum(self.planned_counts.values()),
        )
        notes = []
        if row_count < planned_count:
            notes.append(
                f"UNFINISHED: {row_count:,} of {planned_count:,} rows are complete. "
                "Run the same command again to resume."
            )
        if unconverged_count := sum(
            statistics.row_count - statistics.converged_count - statistics.failed_count
            for statistics in all_statistics
        ):
            notes.append(
                f"{unconverged_count:,} of {row_count:,} fits did not converge, "
                "and are excluded from the means."
            )
        for label in self.design.analyses:
            cell_keys = dict.fromkeys(cell.key for cell in self.design.cells if cell.label == label)
            if keys := [key for key in cell_keys if key in self.first_errors]:
                failed_count = sum(self.cell_statistics[key].failed_count for key in keys)
                notes.append(
                    f"{label} failed {failed_count:,} times; the first error was {self.first_errors[keys[0]]}"
                )
        null_counts: Counter[str] = Counter()
        for statistics in all_statistics:
            null_counts.update(
                {
                    name: statistics.converged_count - outcome_moments.count
                    for name, outcome_moments in statistics.outcomes.items()
                    if outcome_moments.count
                }
            )
        if null_counts := +null_counts:
            formatted_counts = ", ".join(f"{name} ({count:,})" for name, count in null_counts.items())
            notes.append(
                f"Converged rows with a null outcome are excluded from that outcome's mean: "
                f"{formatted_counts}."
            )
        return notes
