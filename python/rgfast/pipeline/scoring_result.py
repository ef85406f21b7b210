"""The result of `score`: lazily computed tables, and their output files."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from rgfast.base import files
from rgfast.base.display import Displayable, View, format_count
from rgfast.base.numeric import Floats
from rgfast.base.validation import format_names
from rgfast.classical.item_analysis import item_statistics
from rgfast.data import Flags, ResponseData
from rgfast.data.dataset import Dataset
from rgfast.data.flags import get_flag_matrix
from rgfast.data.group_selection import (
    MAX_GROUP_COUNT,
    MIN_REPORTED_GROUP_SIZE,
    OTHER_GROUP_NAME,
    find_largest_groups,
    merge_labels,
)
from rgfast.data.responses import get_dataset
from rgfast.guessing.approaches.base import RecodedResponses
from rgfast.guessing.checks import Checks, check
from rgfast.inference.group_estimates import PlausibleValues
from rgfast.inference.group_table import build_group_table
from rgfast.inference.plausible_values import draw_plausible_values
from rgfast.irt import diagnostics
from rgfast.irt.forms import has_group_specific_forms
from rgfast.irt.populations import Grouping
from rgfast.irt.scores import Scorer
from rgfast.models.calibration import Calibration, get_calibrated_model
from rgfast.models.fit_result import Fit, build_guess_table, get_fitted_model
from rgfast.pipeline.default_calibration import MIN_PERSON_COUNT
from rgfast.pipeline.low_effort import LowEffortSummary
from rgfast.pipeline.nonresponse_counts import NonresponseCounts
from rgfast.pipeline.nonresponse_rules import select_response_flags
from rgfast.pipeline.sensitivity import compute_sensitivity

# Optional output files, each with a header substring that distinguishes it from a user's file of that name.
_OPTIONAL_FILE_SIGNATURES = {
    "groups.csv": b",gap_lower,",
    "plausible_values.csv": b",pv1",
    "guesses.csv": b"item,probability",
}
OUTPUT_FILE_NAMES = ("scores.csv", "items.csv", *_OPTIONAL_FILE_SIGNATURES, "calibration.json")
PLAUSIBLE_VALUE_COUNT = 10
_NO_TIMES_VERDICT = (
    "There are no response times, so rapid guesses cannot be found and the scores use every response."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scoring(Displayable):
    """A scored test. Returned by `score`. Tables are computed on first access.

    Attributes
    ----------
    data
        The response data, with the minimum score for each omitted or not-reached item that is not missing.
    flags
        The rapid-guess flags, or `None` if there are no flags or response times.
    fit
        The fitted model, or `None` if a calibration was supplied.
    calibration
        The item parameters and latent distribution that the scores use.
    approach
        The approach to rapid guessing.
    method
        The ability estimator.
    reference
        The group that differences are measured from, or `None` if no group is large enough to report.
    seed
        The random seed of the plausible values.
    """

    data: ResponseData
    flags: Flags | None
    fit: Fit | None
    calibration: Calibration
    approach: str
    method: str
    reference: str | None
    seed: int
    _recoded: RecodedResponses
    _scorer: Scorer
    _ability_estimates: pl.DataFrame
    """The leading columns of `scores`, without person fit, groups or weights."""
    _low_effort: LowEffortSummary
    _nonresponse_counts: NonresponseCounts | None
    _pipeline_notes: tuple[str, ...]
    """The subset of `notes` on the choice of model, thresholds and priors."""

    @property
    def _dataset(self) -> Dataset:
        return get_dataset(self.data)

    @cached_property
    def checks(self) -> Checks | None:
        """The validation of the flags, or `None` without flags. Omissions do not count as guesses."""
        if self.flags is None:
            return None
        if self._nonresponse_counts is None or self.flags.omissions:
            return check(self._dataset, self.flags)
        data = self._nonresponse_counts.data
        return check(data, select_response_flags(data, get_flag_matrix(self.flags)))

    @property
    def verdict(self) -> str:
        """A text summary of whether the flagged responses behave like guesses."""
        verdict = _NO_TIMES_VERDICT if self.checks is None else self.checks.verdict
        if self._nonresponse_counts is None:
            return verdict
        return f"{verdict} {self._nonresponse_counts.describe_rapid_omissions()}".rstrip()

    @cached_property
    def scores(self) -> pl.DataFrame:
        """One row per examinee.

        The columns are `person`, `theta`, `se`, `status`, `items_used`, `theta_naive` and `se_naive` (on
        the same item parameters), and `lz_star`. Where they apply, there are also `flagged`, `rte`,
        `expected_guesses`, the counts `omitted`, `rapid_omitted` and `not_reached`, `group` and `weight`.
        `theta` is null where a `"low-effort"` score is withheld.
        """
        context, (person_count, _) = self._dataset.context, self._dataset.shape
        columns = [diagnostics.compute_person_fit(self._scorer, self._dataset.labels.persons)["lz_star"]]
        if self._recoded.approach.estimates_guesses:
            guesses = np.bincount(
                self._dataset.observed.person_indices, self._guess_probabilities, person_count
            )
            columns.insert(0, pl.Series("expected_guesses", guesses, pl.Float64))
        if self._nonresponse_counts is not None:
            columns += self._nonresponse_counts.count_by_person().get_columns()
        if context.groups is not None:
            columns.append(context.groups)
        if context.weights is not None:
            columns.append(pl.Series("weight", context.weights))
        return self._ability_estimates.with_columns(columns)

    @cached_property
    def items(self) -> pl.DataFrame:
        """One row per item: parameters, threshold, response-time fidelity, key check, fit and omissions."""
        calibration, fit_result = self.calibration, self.fit
        parameters = (
            calibration.items[get_calibrated_model(calibration).find_item_indices(self._dataset.labels)]
            if fit_result is None
            else fit_result.items
        )
        free_parameter_counts = (
            0
            if fit_result is None
            else get_fitted_model(fit_result).result.item_estimates.free_parameter_counts
        )
        item_fit = diagnostics.compute_item_fit(
            self._scorer, self._dataset.labels.items, free_parameter_counts
        )
        tables = [
            parameters.drop("time_threshold", strict=False),
            *([] if self.flags is None else [self.flags.items.rename({"status": "threshold_status"})]),
            item_statistics(self._dataset, self.flags),
            item_fit.select("item", pl.exclude("item").name.prefix("fit_")),
        ]
        columns = (column for table in tables for column in table.drop("item"))
        counts = () if self._nonresponse_counts is None else self._nonresponse_counts.count_by_item()
        return pl.DataFrame([pl.Series("item", self.data.items), *columns, *counts])

    @cached_property
    def guesses(self) -> pl.DataFrame | None:
        """The posterior guess probability of each response, or `None` unless the approach is `"mixture"`."""
        return (
            build_guess_table(self._dataset, self._guess_probabilities)
            if self._recoded.approach.estimates_guesses
            else None
        )

    @cached_property
    def _guess_probabilities(self) -> Floats:
        return self._scorer.compute_guess_probabilities()

    @cached_property
    def plausible_values(self) -> PlausibleValues | None:
        """Plausible values conditioned on group, with small groups pooled, or `None` without groups."""
        if self._reported_labels is None:
            return None
        data, grouping = self._dataset, Grouping.from_labels(self._reported_labels, self.reference)
        scorer = get_calibrated_model(self.calibration).bind_data(
            self._recoded, None, data.context.weights, self._scorer.threads
        )
        return draw_plausible_values(scorer, data.labels.persons, grouping, PLAUSIBLE_VALUE_COUNT, self.seed)

    @cached_property
    def _reported_labels(self) -> pl.Series | None:
        if self._dataset.context.groups is None or self.reference is None:
            return None
        retained_labels = find_largest_groups(self._dataset, MIN_REPORTED_GROUP_SIZE, self.reference)
        return merge_labels(self._dataset.context.groups, retained_labels, OTHER_GROUP_NAME)

    @cached_property
    def groups(self) -> pl.DataFrame | None:
        """Group means and differences from the reference, with 95% intervals, or `None` without groups."""
        return None if self.plausible_values is None else build_group_table(self.plausible_values)

    @cached_property
    def sensitivity(self) -> pl.DataFrame | None:
        """The mean, reliability and group differences under alternative thresholds and approaches.

        It is `None` without response times or rapid-guess flags, or with fewer than 10 examinees.
        """
        data, flags = self._dataset, self.flags
        if flags is None or flags.omissions or data.context.times is None or data.shape[0] < MIN_PERSON_COUNT:
            return None
        return compute_sensitivity(
            data, self.calibration, flags.thresholds, self.reference, self._scorer.threads
        )

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """Problems to resolve before using the scores: non-convergence, unlinked groups, mis-keyed items."""
        messages = []
        if self.fit is not None and not self.fit.converged:
            messages.append("The calibration did not converge, so the scores may be invalid.")
        is_unlinked = self.fit is not None and len(self.calibration.group_names) < 2
        if is_unlinked and has_group_specific_forms(self._dataset):
            messages.append(
                "The groups took different items, and are too small or share too few items to be linked. "
                "Group differences are confounded with item difficulty, so the gaps are underestimated."
            )
        if not (miskeyed_items := self.items.filter(key_check="mis-keyed")).is_empty():
            names = [
                f"{item} (option {key}?)" if key else item
                for item, key in miskeyed_items.select("item", "better_key").rows()
            ]
            messages.append(
                f"Check the key of {format_names(names, 10)}: high-ability examinees tend to choose another "
                "option."
            )
        return tuple(messages)

    @property
    def notes(self) -> tuple[str, ...]:
        """The `warnings`, followed by messages about every automatic decision."""
        source = self.calibration if self.fit is None else self.fit
        return (
            *self.warnings,
            *self._dataset.notes,
            *(self.flags.notes if self.flags else ()),
            *([] if self._nonresponse_counts is None else [self._nonresponse_counts.build_note()]),
            *self._low_effort.notes,
            *self._pipeline_notes,
            *self._build_group_notes(),
            *source.notes,
        )

    def _build_group_notes(self) -> list[str]:
        labels, reported_labels = self._dataset.context.groups, self._reported_labels
        min_size = MIN_REPORTED_GROUP_SIZE
        if labels is None:
            return []
        if reported_labels is None:
            return [f"No group has {min_size} examinees, so there are no group results."]
        if not (pooled_count := labels.filter(labels != reported_labels).n_unique()):
            return []
        return [
            f"In the group results, {OTHER_GROUP_NAME} pools {format_count(pooled_count, 'group')} "
            f"with fewer than {min_size} examinees or beyond the {MAX_GROUP_COUNT} largest."
        ]

    def save(self, folder: files.PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write the result tables as CSV files, and the calibration as `calibration.json`.

        Parameters
        ----------
        folder
            The output directory.
        overwrite
            Whether to replace existing files. This also deletes any table from an earlier run that
            this result does not produce.

        Returns
        -------
        list of pathlib.Path
            The files written.

        Raises
        ------
        InputError
            If an output file exists and `overwrite` is false, or a file cannot be written.
        """
        *paths, calibration_path = (Path(folder, name) for name in OUTPUT_FILE_NAMES)
        if not overwrite:
            files.ensure_paths_absent([*paths, calibration_path], "Pass overwrite=True to replace it.")
        draws = None if self.plausible_values is None else self.plausible_values.table
        tables = dict(zip(paths, (self.scores, self.items, self.groups, draws, self.guesses), strict=True))
        for path, table in tables.items():
            if table is not None:
                files.write_csv(path, table)
            elif _is_previous_output(path):
                path.unlink()
        self.calibration.save(calibration_path, overwrite=True)
        return [*(path for path, table in tables.items() if table is not None), calibration_path]

    def _build_view(self) -> View:
        title = (
            f"{self.verdict}\n{self.method.upper()} scores, {self.approach}, for N = {self.data.shape[0]:,}"
        )
        subviews = [] if self.groups is None else [View("Groups, from plausible values", self.groups)]
        return View(title, self.scores, self.notes, max_row_count=6, subviews=subviews)


def get_low_effort_summary(scoring: Scoring) -> LowEffortSummary:
    return scoring._low_effort


def get_nonresponse_counts(scoring: Scoring) -> NonresponseCounts | None:
    return scoring._nonresponse_counts


def _is_previous_output(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _OPTIONAL_FILE_SIGNATURES[path.name] in file.readline(1000)
