"""Differential item functioning between two groups, on observed responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rgfast import _core
from rgfast.base.display import Displayable, View
from rgfast.base.numeric import Floats
from rgfast.base.validation import format_names
from rgfast.data.variable_roles import is_binary, separate_ratings
from rgfast.data.variables import Variables, select_variables
from rgfast.data.wide_frames import load_frame_with_columns
from rgfast.errors import InputError
from rgfast.missing.comparison.groups import GroupPair, compute_sum_scores, resolve_group_column, split_groups
from rgfast.missing.estimation.chi_square import ChiSquare
from rgfast.missing.imputation.imputations import draw_imputations, validate_imputation_options
from rgfast.pooling.chi_square import combine_tests
from rgfast.pooling.rubin import Pooled, apply_rubins_rules
from rgfast.tables.column_selection import Selection, format_column_ranges, select_column, select_columns
from rgfast.tables.missing_codes import MissingCodes

ETS_DELTA_PER_LOGIT = 2.35
"""Units of the ETS delta scale in one logit."""
# The minimum absolute deltas of ETS classes B and C.
ETS_CLASS_BOUNDARIES = (1.0, 1.5)
SIGNIFICANCE_LEVEL = 0.05
_Z_ONE_SIDED = 1.6448536269514722
_STRATA_PER_SD = 8
_TERMS = ("intercept", "total", "group", "total x group")
DIF_TESTS = ("uniform", "nonuniform", "mh")


@dataclass(frozen=True, eq=False, repr=False)
class Dif(Displayable):
    """Tests of differential item functioning (DIF) between two groups.

    A negative delta means that the item is harder for the focal group.

    Attributes
    ----------
    reference
        The label of the reference group.
    focal
        The label of the focal group.
    items
        One row per item: `item`, `position`, the response counts `n_reference` and `n_focal`, and the
        proportions correct `right_reference` and `right_focal`. Each test (`uniform`, `nonuniform`, `mh`)
        has the suffixes `_se`, `_p` and `_q` (Benjamini-Hochberg adjusted); `uniform` and `mh` also have
        `_delta` and `_ets`. The remaining columns are `nonuniform_slope`, `mh_odds_ratio` and the
        chi-square statistics `uniform_lr`, `nonuniform_lr` and `mh_chi2`.
    coefficients
        Every term of the two logistic models: `item`, `model`, `term`, `estimate` and `se`.
    notes
        Automatic decisions and warnings.
    """

    reference: str
    focal: str
    items: pl.DataFrame
    coefficients: pl.DataFrame
    notes: tuple[str, ...]

    @property
    def summary(self) -> pl.DataFrame:
        """Item counts by test: `tested`, `flagged` at 5%, `after_adjustment`, and ETS classes `A` to `C`."""
        rows = []
        for test in DIF_TESTS:
            p, q, ets_column = self.items[f"{test}_p"], self.items[f"{test}_q"], f"{test}_ets"
            counts = [
                (self.items[ets_column] == ets_class).sum() if ets_column in self.items else None
                for ets_class in "ABC"
            ]
            rows.append(
                (test, p.count(), (p < SIGNIFICANCE_LEVEL).sum(), (q < SIGNIFICANCE_LEVEL).sum(), *counts)
            )
        return pl.DataFrame(rows, ["test", "tested", "flagged", "after_adjustment", *"ABC"], orient="row")

    def _build_view(self) -> View:
        return View(f"DIF of {self.focal} against {self.reference}", self.summary, self.notes)


def dif(
    table: Any,
    group: str | Sequence[object] | None = None,
    *,
    reference: object = None,
    items: Selection = None,
    total: str | Sequence[float] | None = None,
    auxiliary: Selection = None,
    keep: Selection = None,
    missing: MissingCodes = None,
    m: int = 40,
    burn_in: int = 200,
    ridge: float | str = "auto",
    seed: int = 1,
    threads: int | None = None,
) -> Dif:
    """Test each dichotomous item for DIF by logistic regression and by the Mantel-Haenszel test.

    Examinees are matched on their total score, which is imputed within each group if responses are
    missing. The tested responses are never imputed.

    Parameters
    ----------
    table
        Data with one row per examinee: a data frame, an array, a `ResponseData` or a file path.
    group
        A column with two distinct values, or one label per examinee. The default is a column named
        `condition` or `group`.
    reference
        The label of the reference group. The default is the group with the long form.
    items
        The item columns, as names, patterns or ranges. The default is every column that has no other role
        and is not an identifier, a label, or a rating beside a 0/1 test.
    total
        A matching score to use instead of the imputed total: a column, or one value per examinee.
    auxiliary
        Columns that enter only the imputation model.
    keep
        Columns to exclude from the analysis.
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
    Dif
        The effect sizes, p-values and ETS classes of each item.

    Raises
    ------
    InputError
        If an argument or a value is invalid, no item is scored 0 or 1, `total` has missing values, or
        `group` does not define two groups.
    IdentificationError
        If a group has fewer than 4 examinees, or its imputation model is not identified.
    ResourceLimitError
        If the table or the imputations exceed the size limits.
    """
    options = validate_imputation_options(m, burn_in, ridge, seed, threads)
    frame, (group, total) = load_frame_with_columns(table, group=group, total=total)
    group_column, total = resolve_group_column(frame, group), select_column("total", total, frame.columns)
    auxiliary_names = select_columns("auxiliary", auxiliary, frame.columns) if total is None else [total]
    variables = select_variables(
        frame,
        items,
        auxiliary=auxiliary_names,
        keep=[*select_columns("keep", keep, frame.columns), group_column],
        missing=missing,
    )
    variables, groups, notes = split_groups(
        separate_ratings(variables) if items is None else variables, group_column, reference
    )
    if not any(is_binary(variables.get_columns(variables.items))):
        raise InputError("The DIF tests require items scored 0 or 1, but there are none. Recode the items.")
    if total is None:
        imputations = draw_imputations(variables, (groups.labels, groups.focal_mask), options, notes)
        matching_scores, notes = compute_sum_scores(imputations, variables.items), list(imputations.notes)
        item_ranges = format_column_ranges(variables.items, frame.columns)
        notes.append(f"Matched on the total of {len(variables.items)} items: {item_ranges}.")
    elif np.isnan(matching_scores := variables.get_columns([total]).T).any():
        raise InputError(f"The matching score '{total}' has missing values. Drop those rows, or omit total.")
    else:
        notes = [*variables.notes, *notes]
        # Strata have width 1, so rescale non-integer scores (proportions, theta) to make them narrow.
        if (matching_scores != matching_scores.round()).any() and 0 < (
            sd := matching_scores.std()
        ) < _STRATA_PER_SD:
            matching_scores = matching_scores * (_STRATA_PER_SD / sd)
            notes.append(
                f"The matching score '{total}' was rescaled to units of {sd / _STRATA_PER_SD:.3g}; "
                "its coefficients use these units."
            )
    return compute_dif(variables, groups, matching_scores, options.thread_count, notes)


def compute_dif(
    variables: Variables, groups: GroupPair, totals: Floats, thread_count: int, notes: Sequence[str] = ()
) -> Dif:
    """Test the items scored 0 or 1 and skip the others. `totals` has one row per imputation."""
    binary_mask, notes, m = is_binary(variables.get_columns(variables.items)), list(notes), len(totals)
    names = [item for item, is_tested in zip(variables.items, binary_mask, strict=True) if is_tested]
    if untested_items := [item for item in variables.items if item not in names]:
        notes.append(f"Not tested for DIF, as they are not scored 0 or 1: {format_names(untested_items)}.")
    responses = variables.get_columns(names)
    statistics = _core.missing.compute_dif_statistics(
        responses, groups.focal_mask, np.ascontiguousarray(totals), thread_count
    )
    uniform, nonuniform, (mh,) = map(
        _pool_terms, (statistics.uniform, statistics.nonuniform, statistics.mantel_haenszel)
    )
    group_effect, interaction = uniform[_TERMS.index("group")], nonuniform[_TERMS.index("total x group")]
    columns: dict[str, Any] = {"item": names, "position": np.flatnonzero(binary_mask) + 1}
    for role, mask in zip(("reference", "focal"), groups.masks, strict=True):
        counts = columns[f"n_{role}"] = (~np.isnan(responses[mask])).sum(axis=0)
        columns[f"right_{role}"] = np.nansum(responses[mask], axis=0) / np.where(counts, counts, np.nan)
    columns |= _build_effect_columns(
        "uniform",
        ETS_DELTA_PER_LOGIT * group_effect.estimate,
        ETS_DELTA_PER_LOGIT * group_effect.se,
        group_effect.p,
    )
    columns |= {"nonuniform_slope": interaction.estimate, "nonuniform_se": interaction.se}
    columns |= {"nonuniform_p": interaction.p, "nonuniform_q": adjust_p_values(interaction.p)}
    mh_chi_squares = statistics.mantel_haenszel.chi_squares
    mh_p = mh.p if m > 1 else np.array([ChiSquare(value, 1).p for value in mh_chi_squares.ravel()])
    columns |= _build_effect_columns(
        "mh", -ETS_DELTA_PER_LOGIT * mh.estimate, ETS_DELTA_PER_LOGIT * mh.se, mh_p
    )
    columns["mh_odds_ratio"] = np.exp(mh.estimate)
    for name, chi_squares in (
        ("uniform_lr", statistics.uniform.chi_squares),
        ("nonuniform_lr", statistics.nonuniform.chi_squares),
        ("mh_chi2", mh_chi_squares),
    ):
        columns[name] = combine_tests(chi_squares.T, 1).statistic
    table = pl.DataFrame(columns, nan_to_null=True)
    has_null_estimate = pl.any_horizontal(pl.col("uniform_p", "nonuniform_p", "mh_delta").is_null())
    if failed_items := table.filter(has_null_estimate)["item"].to_list():
        notes.append(
            "No finite DIF estimate, because a group has too few correct or incorrect responses: "
            f"{format_names(failed_items)}."
        )
    terms = [
        pl.DataFrame(
            {"item": names, "model": model, "term": term, "estimate": fit.estimate, "se": fit.se},
            nan_to_null=True,
        )
        for model, fits in (("uniform", uniform), ("nonuniform", nonuniform))
        for term, fit in zip(_TERMS, fits, strict=False)
    ]
    coefficients = pl.concat(terms).sort(pl.col("item").cast(pl.Enum(names)), maintain_order=True)
    return Dif(*groups.labels, table, coefficients, tuple(notes))


def _pool_terms(test: _core.missing.DifTest) -> list[Pooled]:
    """Pool each term's estimates over the imputations."""
    return [
        apply_rubins_rules(estimates, se**2)
        for estimates, se in zip(test.estimates.T, test.standard_errors.T, strict=True)
    ]


def _build_effect_columns(test: str, delta: Floats, se: Floats, p: Floats) -> dict[str, Any]:
    ets_classes = pl.Series(
        [classify_ets_delta(*values) for values in zip(delta, se, p, strict=True)], dtype=pl.String
    )
    columns = {"delta": delta, "se": se, "p": p, "q": adjust_p_values(p), "ets": ets_classes}
    return {f"{test}_{name}": values for name, values in columns.items()}


def classify_ets_delta(delta: float, se: float, p: float) -> str | None:
    """Return the ETS class: A (negligible), B (moderate) or C (large).

    B requires `delta` to differ significantly from 0, and C requires abs(delta) to exceed 1 significantly.
    """
    if np.isnan(delta + se + p):
        return None
    min_moderate_delta, min_large_delta = ETS_CLASS_BOUNDARIES
    if abs(delta) < min_moderate_delta or p >= SIGNIFICANCE_LEVEL:
        return "A"
    is_large = abs(delta) >= min_large_delta and abs(delta) - min_moderate_delta > _Z_ONE_SIDED * se
    return "C" if is_large else "B"


def adjust_p_values(p: Floats) -> Floats:
    """Apply the Benjamini-Hochberg adjustment to the values of `p` that are not NaN."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))][::-1]
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(p[order] * len(order) / np.arange(len(order), 0, -1))
    return q
