"""Comparison of long and short forms, following the five research questions of Swain's dissertation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from rgfast.base.display import Displayable, View
from rgfast.base.validation import validate_choice
from rgfast.data.variable_roles import is_binary, reverse_score_items, separate_ratings, validate_scales
from rgfast.data.variables import select_variables
from rgfast.data.wide_frames import load_frame_with_columns
from rgfast.errors import InputError
from rgfast.missing.comparison import alphas, motivation
from rgfast.missing.comparison.differential import Dif, compute_dif
from rgfast.missing.comparison.groups import compute_sum_scores, resolve_group_column, split_groups
from rgfast.missing.comparison.means import build_table, compute_group_means, compute_mean_difference
from rgfast.missing.comparison.regression import Regression, fit_effort_regression
from rgfast.missing.designs.recovery import Missingness, recover_design, resolve_form_column
from rgfast.missing.imputation.imputations import Imputations, draw_imputations, validate_imputation_options
from rgfast.tables.column_selection import Selection, format_column_ranges, select_columns, select_scales
from rgfast.tables.missing_codes import MissingCodes

TOTAL_SCALE = "total"
RELIABILITY_METHODS = ("available-case", "averaged")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayable):
    """The result of `compare_forms`.

    Differences are `focal` minus `reference`. Tables list the total score first, and then each scale.

    Attributes
    ----------
    reference
        The label of the reference group.
    focal
        The label of the focal group.
    missingness
        The forms, and the planned and unplanned missingness on each.
    imputations
        The imputations, from one model per group.
    means
        One row per scale and group: `scale`, `group`, `n`, `mean`, `se`, `lower`, `upper`, `sd`, `df`,
        `fmi` and `mc_error`.
    differences
        One row per scale: `scale`; Student's test (`difference`, `se`, `lower`, `upper`, `t`, `df`, `p`,
        `fmi`, `mc_error`); Cohen's `d` and `se_d`; Welch's test (`welch_t`, `welch_df`, `welch_p`); and
        Levene's test (`levene_f`, `levene_df`, `levene_p`).
    reliability
        One row per scale: `scale`, `items`, `method`, `alpha_reference`, `se_reference`, `alpha_focal`,
        `se_focal`, `difference`, `chi2` and `p`.
    dif
        The DIF tests, or None if no item is scored 0 or 1.
    filtering
        The comparison of total scores without the examinees below each effort cutoff: `min_effort`,
        `removed_reference`, `removed_focal`, `mean_reference`, `mean_focal` and the test columns of
        `differences`. None without `min_effort`.
    regression
        The regression of the total score on effort, group and their interaction. None without an effort
        scale, or if the regression is undefined.
    notes
        Automatic decisions and warnings.
    """

    reference: str
    focal: str
    missingness: Missingness
    imputations: Imputations
    means: pl.DataFrame
    differences: pl.DataFrame
    reliability: pl.DataFrame
    dif: Dif | None
    filtering: pl.DataFrame | None
    regression: Regression | None
    notes: tuple[str, ...]

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """All available result tables, by name."""
        tables = {
            "missingness": self.missingness.table,
            "means": self.means,
            "differences": self.differences,
            "reliability": self.reliability,
            "dif": None if self.dif is None else self.dif.items,
            "filtering": self.filtering,
            "regression": None if self.regression is None else self.regression.coefficients.table,
        }
        return {name: table for name, table in tables.items() if table is not None}

    def _build_view(self) -> View:
        means = [self.means.filter(group=label)["mean"] for label in (self.reference, self.focal)]
        table = self.differences.select("scale", mean_reference=means[0], mean_focal=means[1]).hstack(
            self.differences.select("difference", "se", "p", "d", "levene_p")
        )
        table = table.hstack(self.reliability.select("alpha_reference", "alpha_focal", alpha_p="p"))
        subviews = []
        if self.dif is not None:
            subviews.append(View("Items with DIF", self.dif.summary))
        if self.filtering is not None:
            subviews.append(
                View("Motivation filtering", self.filtering.select(pl.nth(range(6)), "se", "p", "d"))
            )
        if self.regression is not None:
            terms = self.regression.coefficients.table.select("term", "estimate", "se", "p")
            subviews.append(View("Regression of the total", terms))
        heading = f"{self.focal} (focal) against {self.reference} (reference)"
        return View(heading, table, self.notes, max_row_count=30, subviews=subviews)


def compare_forms(
    table: Any,
    group: str | Sequence[object] | None = None,
    *,
    reference: object = None,
    form: str | None = None,
    items: Selection = None,
    scales: Mapping[str, Selection] | None = None,
    reverse: Selection = None,
    scale_range: Iterable[float] | None = None,
    effort: str | None = None,
    min_effort: float | Iterable[float] | None = None,
    reliability: str = "available-case",
    auxiliary: Selection = None,
    keep: Selection = None,
    missing: MissingCodes = None,
    m: int = 40,
    burn_in: int = 200,
    ridge: float | str = "auto",
    seed: int = 1,
    threads: int | None = None,
) -> Comparison:
    """Compare two groups' means, reliabilities, items and motivation, imputing each group separately.

    Parameters
    ----------
    table
        Data with one row per examinee: a data frame, an array, a `ResponseData` or a file path.
    group
        A column with two distinct values, or one label per examinee. The default is a column named
        `condition` or `group`.
    reference
        The label of the reference group. The default is the group with the long form.
    form
        The column of form labels. The default is a column named `form`, `booklet` or `version`; without
        one, the forms are inferred from the missingness patterns.
    items
        The items of the total score, as names, patterns or ranges. The default is every column that has
        no other role and is not an identifier, a label, or a rating beside a 0/1 test.
    scales
        The items of each additional sum score, by scale name.
    reverse
        The reverse-keyed items.
    scale_range
        The minimum and maximum possible response to the `reverse` items. The default is the observed
        range of each item's scale.
    effort
        The scale or column that the total score is regressed on. The default is a scale named `effort`.
    min_effort
        One or more cutoffs. The comparison is repeated without the examinees whose `effort` score is
        below each cutoff.
    reliability
        `"available-case"` alpha, or alpha `"averaged"` over the imputations, which is biased downward.
    auxiliary
        Columns that enter only the imputation model.
    keep
        Columns to exclude from the analysis and return unchanged.
    missing
        Missing-value codes. An empty list disables the detection of undeclared codes.
    m
        The number of imputations.
    burn_in
        The number of steps in each imputation's chain.
    ridge
        The weight of the ridge prior in persons, or `"auto"`, as in `impute`.
    seed
        The random seed.
    threads
        The number of threads, which does not affect the results. None uses the default.

    Returns
    -------
    Comparison
        Means, differences, reliabilities, DIF, motivation filtering and the effort regression.

    Raises
    ------
    InputError
        If an argument or a value is invalid, or `group` does not define two groups.
    IdentificationError
        If a group has fewer than 4 examinees, or its imputation model is not identified.
    ResourceLimitError
        If the table or the imputations exceed the size limits.
    """
    options = validate_imputation_options(m, burn_in, ridge, seed, threads)
    frame, (group,) = load_frame_with_columns(table, group=group)
    method = validate_choice("reliability", reliability, RELIABILITY_METHODS)
    group_column, form = resolve_group_column(frame, group), resolve_form_column(frame, form)
    scale_items = select_scales(scales, frame.columns)
    if TOTAL_SCALE in scale_items or not all(scale_items.values()):
        raise InputError(
            f"Each scale in scales needs at least one item and a name other than '{TOTAL_SCALE}'."
        )
    if effort in frame.columns and effort not in scale_items:
        scale_items[effort] = (effort,)
    effort, effort_cutoffs = motivation.resolve_effort_options(effort, min_effort, list(scale_items))
    auxiliary_names = [
        *(item for item_names in scale_items.values() for item in item_names),
        *select_columns("auxiliary", auxiliary, frame.columns),
    ]
    keep_names = [*select_columns("keep", keep, frame.columns), group_column, form]
    variables = select_variables(frame, items, auxiliary=auxiliary_names, keep=keep_names, missing=missing)
    variables = separate_ratings(variables) if items is None else variables
    all_scales = {TOTAL_SCALE: variables.items, **scale_items}
    validate_scales(variables, scale_items, has_explicit_items=items is not None)
    variables = reverse_score_items(
        variables, select_columns("reverse", reverse, frame.columns), all_scales, scale_range
    )
    variables, groups, notes = split_groups(variables, group_column, reference)
    item_ranges = format_column_ranges(variables.items, frame.columns)
    notes.append(f"The total is the sum of {len(variables.items)} items: {item_ranges}.")
    missingness = recover_design(
        variables,
        None if form == group_column else form,
        scale_items,
        options.thread_count,
        groups=dict(zip(groups.labels, groups.masks, strict=True)),
    )
    imputations = draw_imputations(variables, (groups.labels, groups.focal_mask), options, notes)
    notes = [*imputations.notes, *missingness.notes]

    sum_scores = {
        name: compute_sum_scores(imputations, item_names) for name, item_names in all_scales.items()
    }
    reliabilities, step_notes = alphas.compare_alphas(
        variables, all_scales, groups, method, imputations, options.thread_count
    )
    notes += step_notes
    if method == "averaged" and len(sum_scores[TOTAL_SCALE]) > 1:
        notes.append(
            "Averaged alpha is biased downward on short forms, which inflates the Type I error rate of "
            "Feldt's test."
        )
    has_binary_item = any(is_binary(variables.get_columns(variables.items)))
    dif = (
        compute_dif(variables, groups, sum_scores[TOTAL_SCALE], options.thread_count)
        if has_binary_item
        else None
    )
    notes += ["No item is scored 0 or 1, so DIF was not tested."] if dif is None else dif.notes
    regression = (
        None
        if effort is None
        else fit_effort_regression(sum_scores[TOTAL_SCALE], sum_scores[effort], groups, effort)
    )
    if effort is not None and regression is None:
        notes.append(f"The regression was skipped, because {effort} or the total is constant within a group.")
    filtering = None
    if effort and effort_cutoffs:
        filtering, step_notes = motivation.compare_filtered_totals(
            variables.get_columns(scale_items[effort]), effort_cutoffs, sum_scores[TOTAL_SCALE], groups
        )
        notes += step_notes
    return Comparison(
        *groups.labels,
        missingness,
        imputations,
        means=build_table(
            {"scale": name} | row
            for name in all_scales
            for row in compute_group_means(sum_scores[name], groups)
        ),
        differences=build_table(
            {"scale": name} | compute_mean_difference(sum_scores[name], groups) for name in all_scales
        ),
        reliability=reliabilities,
        dif=dif,
        filtering=filtering,
        regression=regression,
        notes=tuple(notes),
    )
