"""The table of group means and differences."""

import polars as pl

from rgfast.inference.group_estimates import PlausibleValues


def build_group_table(values: PlausibleValues) -> pl.DataFrame:
    """Tabulate, by trait and group, the mean and its difference from the reference, with 95% intervals."""
    keys = ["trait", "group"] if len(values.traits) > 1 else ["group"]
    interval = ("se", "lower", "upper")
    means = _select_columns(values.means, keys, ["n", "mean", *interval, "sd"])
    gaps = _select_columns(values.gaps, [*keys, "reference"], ["gap", *interval])
    gaps = gaps.rename({name: f"gap_{name}" for name in interval})
    return means.join(gaps, keys, how="left", maintain_order="left")


def _select_columns(table: pl.DataFrame, string_columns: list[str], float_columns: list[str]) -> pl.DataFrame:
    """Select the columns, or create them if `table` is empty and therefore lacks most of them."""
    schema = dict.fromkeys(string_columns, pl.String) | dict.fromkeys(float_columns, pl.Float64)
    return pl.DataFrame(schema=schema) if table.is_empty() else table.select(*string_columns, *float_columns)
