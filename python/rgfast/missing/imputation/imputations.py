"""Multiple imputation under a multivariate normal model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.base import files
from rgfast.base.display import Displayable, View
from rgfast.base.forks import require_polars_threads
from rgfast.base.numeric import Floats, make_read_only
from rgfast.base.threads import resolve_thread_count
from rgfast.base.validation import validate_choice, validate_count, validate_integer, validate_range
from rgfast.data.variables import Variables, select_variables
from rgfast.data.wide_frames import load_frame_with_columns, prepend_id_columns
from rgfast.errors import InputError, ResourceLimitError
from rgfast.missing.imputation import chains, export
from rgfast.missing.imputation.chains import Chains, ImputationOptions
from rgfast.pooling import Pooled, pool
from rgfast.tables.column_selection import Selection, find_column_by_name, select_column, select_columns
from rgfast.tables.column_values import factorize_column
from rgfast.tables.identifier_columns import SEX_PATTERN
from rgfast.tables.missing_codes import MissingCodes

MAX_IMPUTATION_COUNT = 10_000
MAX_STEP_COUNT = 100_000_000
MAX_VALUE_COUNT = 1_000_000_000
GROUP_COLUMNS = ("condition", "group")


@dataclass(frozen=True, eq=False, repr=False)
class Imputations(Displayable, Sequence[pl.DataFrame]):
    """A sequence of completed tables, from `impute`.

    Only the imputed cells are stored. Indexing builds a Polars frame on demand.

    Attributes
    ----------
    chains
        The convergence diagnostics of each group's imputation model.
    notes
        Automatic decisions and warnings.
    """

    _variables: Variables
    _imputed_values: Floats
    """One row per imputation and one column per missing cell, in row-major order."""
    chains: tuple[Chains, ...]
    notes: tuple[str, ...]

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the modelled columns: the items, then the auxiliary variables."""
        return self._variables.names

    def __len__(self) -> int:
        return len(self._imputed_values)

    @overload
    def __getitem__(self, index: int) -> pl.DataFrame: ...
    @overload
    def __getitem__(self, index: slice) -> list[pl.DataFrame]: ...
    def __getitem__(self, index: int | slice) -> pl.DataFrame | list[pl.DataFrame]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        return self._build_table(self.to_matrix(index))

    def _build_table(self, values: Floats) -> pl.DataFrame:
        columns = pl.DataFrame(np.asfortranarray(values), self.variables, orient="row", nan_to_null=True)
        # Unlike `with_columns`, the constructor works in a forked child process.
        return pl.DataFrame(self._variables.frame.to_dict() | columns.to_dict())

    def to_matrix(self, index: int) -> Floats:
        """Return one imputation as an array.

        Parameters
        ----------
        index
            The 0-based index of the imputation.

        Returns
        -------
        numpy.ndarray
            One row per person and one column for each of `variables`.
        """
        values = self._variables.values.copy()
        values[np.isnan(values)] = self._imputed_values[index]
        return values

    def totals(self, items: Selection = None) -> Floats:
        """Compute each person's sum score in each imputation.

        Parameters
        ----------
        items
            The columns to sum, as names, patterns or ranges. The default is all but the auxiliary variables.

        Returns
        -------
        numpy.ndarray
            One row per imputation and one column per person.

        Raises
        ------
        InputError
            If `items` names a column that is not among `variables`.
        ResourceLimitError
            If the result would exceed 1 billion values.
        """
        names = self._variables.items if items is None else select_columns("items", items, self.variables)
        _validate_value_count(len(self), len(self._variables.values), "sum scores")
        row_indices, column_indices = np.nonzero(np.isnan(self._variables.values))
        selected_indices = np.flatnonzero(np.isin(column_indices, self._variables.get_indices(names)))
        observed_sums, row_indices = (
            np.nansum(self._variables.get_columns(names), axis=1),
            row_indices[selected_indices],
        )
        return np.array(
            [
                observed_sums + np.bincount(row_indices, values[selected_indices], len(observed_sums))
                for values in self._imputed_values
            ]
        )

    def pool(self, analysis: Callable[[pl.DataFrame], Any], df_complete: float | None = None) -> Pooled:
        """Run an analysis on each completed table and pool the results by Rubin's rules.

        Parameters
        ----------
        analysis
            A function of one table that returns a statsmodels result or a tuple `(estimates, variances)`.
        df_complete
            The complete-data degrees of freedom. The default is that of statsmodels results, and otherwise
            infinite.

        Returns
        -------
        Pooled
            The pooled estimates, standard errors and tests.

        Raises
        ------
        InputError
            If the results are not finite, or their terms differ between imputations.
        """
        return pool([analysis(table) for table in self], df_complete=df_complete)

    @property
    def diagnostics(self) -> pl.DataFrame:
        """One row per model: `group` (if any), `n`, `ridge`, `em_iterations`, `r_hat` and `settled`."""
        dtypes = {"n": pl.Int64, "ridge": pl.Float64, "em_iterations": pl.Int64}
        group = {} if self.chains[0].group is None else {"group": pl.String}
        schema = pl.Schema({**group, **dtypes, "r_hat": pl.Float64, "settled": pl.Boolean})
        return pl.DataFrame(
            {name: [getattr(group_chains, name) for group_chains in self.chains] for name in schema}, schema
        )

    def _iter_long_tables(self, layout: str) -> Iterator[pl.DataFrame]:
        layout = validate_choice("layout", layout, export.LAYOUTS)
        return export.LAYOUTS[layout](self._build_table(self._variables.values), self)

    def long(self, layout: str = "mice") -> pl.DataFrame:
        """Concatenate all completed tables vertically.

        Parameters
        ----------
        layout
            `"mice"` for `mice::as.mids`, or `"sas"` for `BY _Imputation_`.

        Returns
        -------
        polars.DataFrame
            The tables with the leading columns `.imp` and `.id` (`"mice"`, where imputation 0 is the
            incomplete data) or `_Imputation_` (`"sas"`).

        Raises
        ------
        InputError
            If `layout` is unknown, or the table already has one of its column names.
        """
        return pl.concat(self._iter_long_tables(layout))

    def save(self, path: files.PathLike, layout: str = "mice", *, overwrite: bool = False) -> Path:
        """Write `long(layout)` to a CSV file, with one table in memory at a time.

        Parameters
        ----------
        path
            The output file.
        layout
            `"mice"` or `"sas"`, as in `long`.
        overwrite
            Whether to replace an existing file.

        Returns
        -------
        pathlib.Path
            The path of the written file.

        Raises
        ------
        InputError
            If the file exists and `overwrite` is false, or if `layout` is unknown.
        """
        if not overwrite:
            files.ensure_paths_absent([Path(path)], "Pass overwrite=True to replace it.")
        files.write_csv(Path(path), self._iter_long_tables(layout))
        return Path(path)

    def _build_view(self) -> View:
        values, missing_count = self._variables.values, self._imputed_values.shape[1]
        heading = (
            f"{len(self)} imputations of {missing_count:,} cells ({missing_count / values.size:.1%}) "
            f"in {len(values):,} persons x {values.shape[1]:,} variables"
        )
        return View(heading, self.diagnostics, self.notes)


def impute(
    table: Any,
    m: int = 40,
    *,
    items: Selection = None,
    auxiliary: Selection = None,
    group: str | Sequence[object] | None = None,
    keep: Selection = None,
    missing: MissingCodes = None,
    burn_in: int = 200,
    ridge: float | str = "auto",
    seed: int = 1,
    threads: int | None = None,
) -> Imputations:
    """Draw multiple imputations from a multivariate normal model by data augmentation.

    Each imputation comes from a separate chain. Imputed values are neither rounded nor clipped.

    Parameters
    ----------
    table
        Data with one row per person: a data frame, an array, a `ResponseData` or a file path.
    m
        The number of imputations.
    items
        The columns to impute, as names, patterns or ranges. The default is every column that has no other
        role and is not an identifier or a label.
    auxiliary
        Additional columns for the imputation model, which `Imputations.totals` excludes by default.
    group
        A column, or one label per person. Each group has a separate model. The default is a column named
        `condition` or `group`, unless it is listed in `keep`.
    keep
        Columns to exclude from the model and return unchanged.
    missing
        Missing-value codes. An empty list disables the detection of undeclared codes.
    burn_in
        The number of steps in each imputation's chain.
    ridge
        The weight, in persons, of a prior with zero correlations. `"auto"` uses 1% of the sample size if
        the covariance matrix approaches singularity, and otherwise 0.
    seed
        The random seed.
    threads
        The number of threads, which does not affect the results. None uses the default.

    Returns
    -------
    Imputations
        The `m` completed tables and the convergence diagnostics.

    Raises
    ------
    InputError
        If an argument or a value is invalid, or a column contains an undeclared missing code.
    IdentificationError
        If a pair of variables is never observed together, or the covariance matrix is singular.
    ResourceLimitError
        If the table or the imputations exceed the size limits.

    Examples
    --------
    >>> values = np.random.default_rng(1).normal(size=(100, 3))
    >>> values[:10, 0] = np.nan
    >>> imputations = rg.impute(values, m=5)
    >>> len(imputations), imputations[0]["i1"].null_count()
    (5, 0)
    """
    options = validate_imputation_options(m, burn_in, ridge, seed, threads)
    frame, (group,) = load_frame_with_columns(table, group=group)
    group, keep_names = (
        select_column("group", group, frame.columns),
        select_columns("keep", keep, frame.columns),
    )
    auxiliary_names, notes = select_columns("auxiliary", auxiliary, frame.columns), []
    # A single model would bias the groups' imputations toward each other and attenuate their difference.
    assigned_names = {*keep_names, *auxiliary_names, *select_columns("items", items, frame.columns)}
    if group is None and (
        group := find_column_by_name(
            [name for name in frame.columns if name not in assigned_names], GROUP_COLUMNS
        )
    ):
        notes.append(
            f"Each value of '{group}' has a separate model. For a single model, list that column in keep."
        )
    # Omitting a complete covariate that predicts missingness would bias the imputations.
    sex_columns = [
        name
        for name in frame.columns
        if name not in assigned_names and name != group and SEX_PATTERN.fullmatch(name)
    ]
    if items is None and (covariates := [name for name in sex_columns if _is_indicator(frame[name])]):
        auxiliary_names += covariates
        notes.append(f"Used as predictors: {', '.join(covariates)}.")
    variables = select_variables(
        frame, items, auxiliary=auxiliary_names, keep=[*keep_names, group], missing=missing
    )
    if items is None:
        _ensure_complete_label_columns(frame, {*variables.names, *keep_names, group})
    variables = replace(variables, frame=prepend_id_columns(frame, table))
    return draw_imputations(
        variables, None if group is None else factorize_column(frame, group), options, notes
    )


def _cast_to_float(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).cast(pl.Float64, strict=False)


def _is_indicator(column: pl.Series) -> bool:
    require_polars_threads("Analysing a table")
    values = _cast_to_float(column).fill_nan(None)
    return not values.has_nulls() and values.n_unique() == 2


def _ensure_complete_label_columns(frame: pl.DataFrame, assigned_names: set[str | None]) -> None:
    """Raise if a numeric column that was classified automatically as a label has missing values."""
    for column in frame:
        if column.name not in assigned_names and column.has_nulls() and _cast_to_float(column).count():
            raise InputError(
                f"The column '{column.name}' has missing values, but was classified as a label. List it in "
                "keep to leave it unchanged, or in auxiliary to impute it."
            )


def validate_imputation_options(
    m: int, burn_in: int, ridge: float | str, seed: int, threads: int | None
) -> ImputationOptions:
    if isinstance(ridge, str) and ridge.lower() != "auto":
        raise InputError(f"ridge is {ridge!r}, but must be 'auto' or a number of persons, such as 10.")
    m = validate_count("m", m, 2, MAX_IMPUTATION_COUNT)
    return ImputationOptions(
        m=m,
        burn_in=validate_count("burn_in", burn_in, 1, MAX_STEP_COUNT // m),
        ridge=None if isinstance(ridge, str) else validate_range("ridge", ridge, 0, 1e12),
        seed=validate_integer("seed", seed, 0, 2**64 - 1),
        thread_count=resolve_thread_count(threads),
    )


def _validate_value_count(m: int, count: int, description: str) -> None:
    if m * count > MAX_VALUE_COUNT:
        raise ResourceLimitError(
            f"{m:,} imputations of {count:,} {description} exceed the limit of {MAX_VALUE_COUNT:,} values. "
            f"Use m={MAX_VALUE_COUNT // count} or less, and repeat with other seeds."
        )


def draw_imputations(
    variables: Variables,
    groups: tuple[Sequence[str], NDArray[Any]] | None,
    options: ImputationOptions,
    notes: Sequence[str] = (),
) -> Imputations:
    """Impute each group separately. `groups` is the labels and each row's label index, or None."""
    missing_mask = np.isnan(variables.values)
    _validate_value_count(options.m, missing_count := int(missing_mask.sum()), "cells")
    if missing_count:
        _validate_value_count(options.m, len(variables.names) ** 2, "covariances")
    notes = [*variables.notes, *notes]
    if empty_row_count := missing_mask.all(axis=1).sum():
        notes.append(f"Rows with no observed value, which are imputed entirely: {empty_row_count:,}.")
    if groups is None:
        imputed_values, group_chains, group_notes = chains.impute_group(
            variables.values, variables.names, options, 0, None
        )
        return Imputations(variables, make_read_only(imputed_values), (group_chains,), (*notes, *group_notes))
    labels, group_indices = groups
    imputed_values, all_chains, cell_group_indices = (
        np.empty((options.m, missing_count)),
        [],
        group_indices.repeat(missing_mask.sum(axis=1)),
    )
    for group_index, label in enumerate(labels):
        group_values, group_chains, group_notes = chains.impute_group(
            variables.values[group_indices == group_index], variables.names, options, group_index, label
        )
        cell_indices = np.flatnonzero(cell_group_indices == group_index)
        # Assign row by row: 2-D fancy indexing would traverse columns and cause a cache miss per element.
        for row, group_row in zip(imputed_values, group_values, strict=True):
            row[cell_indices] = group_row
        all_chains.append(group_chains)
        notes += group_notes
    return Imputations(variables, make_read_only(imputed_values), tuple(all_chains), tuple(notes))
