"""The report data of plausible values."""

from dataclasses import dataclass

import polars as pl

from rgfast.inference.group_estimates import PlausibleValues
from rgfast.inference.group_table import build_group_table


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupReportData:
    table: pl.DataFrame
    """By trait and group: the mean and its difference from the reference, with 95% intervals."""
    traits: tuple[str, ...]
    draw_count: int
    person_count: int


def compute_group_report_data(values: PlausibleValues) -> GroupReportData:
    return GroupReportData(
        table=build_group_table(values),
        traits=values.traits,
        draw_count=len(values),
        person_count=len(values.persons),
    )
