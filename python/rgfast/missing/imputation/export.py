"""Export of completed tables in the long layouts of mice and SAS."""

from collections.abc import Iterable, Iterator
from itertools import chain

import polars as pl

from rgfast.errors import InputError


def _prepend_columns(table: pl.DataFrame, columns: dict[str, pl.Expr]) -> pl.DataFrame:
    if conflicting_names := [name for name in columns if name in table.columns]:
        raise InputError(
            f"The layout reserves the column name '{conflicting_names[0]}'. Rename that column of the table."
        )
    return table.select(**columns).hstack(table)


def _iter_mice_tables(original: pl.DataFrame, completed: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Yield the incomplete table as imputation 0, from which mice infers the imputed cells, then the rest."""
    for imputation_number, table in enumerate(chain([original], completed)):
        yield _prepend_columns(
            table, {".imp": pl.repeat(imputation_number, pl.len()), ".id": pl.int_range(1, pl.len() + 1)}
        )


def _iter_sas_tables(_: pl.DataFrame, completed: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for imputation_number, table in enumerate(completed, 1):
        yield _prepend_columns(table, {"_Imputation_": pl.repeat(imputation_number, pl.len())})


LAYOUTS = {"mice": _iter_mice_tables, "sas": _iter_sas_tables}
