"""Main-effects analysis of variance on a study's cell means."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl


class _Residual(NamedTuple):
    sum_of_squares: float
    df: int


def compute_anova(cells: pl.DataFrame, outcome: str, factors: Sequence[str]) -> pl.DataFrame | None:
    """Return one row per factor and one for the residual, or None if the residual has no degrees of freedom.

    Sums of squares are Type II (the increase in the residual when the factor is dropped from the
    main-effects model), so unbalanced designs are supported. Eta squared is SS / total SS.
    """
    from scipy.special import fdtrc

    cells = cells.filter(pl.col(outcome).is_not_null())
    y = cells[outcome].to_numpy()
    dummies = {name: cells[name].to_dummies().to_numpy() for name in factors if cells[name].n_unique() > 1}

    def compute_residual(excluded_factor: str | None) -> _Residual:
        x = np.column_stack(
            [np.ones(len(y)), *(columns for name, columns in dummies.items() if name != excluded_factor)]
        )
        coefficients, _, rank, _ = np.linalg.lstsq(x, y)
        return _Residual(float(((y - x @ coefficients) ** 2).sum()), len(y) - int(rank))

    if not dummies or np.ptp(y) == 0 or (full := compute_residual(None)).df == 0:
        return None
    total_sum_of_squares, mean_square_error = (
        float(((y - y.mean()) ** 2).sum()),
        full.sum_of_squares / full.df,
    )
    rows: list[tuple[str, float, int, float, float | None, float | None, float]] = []
    for name in dummies:
        reduced = compute_residual(name)
        if df := reduced.df - full.df:
            sum_of_squares = max(0.0, reduced.sum_of_squares - full.sum_of_squares)
            f = sum_of_squares / df / mean_square_error if mean_square_error else None
            p = None if f is None else float(fdtrc(df, full.df, f))
            rows.append(
                (name, sum_of_squares, df, sum_of_squares / df, f, p, sum_of_squares / total_sum_of_squares)
            )
    rows.append(
        ("residual", *full, mean_square_error, None, None, full.sum_of_squares / total_sum_of_squares)
    )
    schema = {"factor": pl.String, "SS": pl.Float64, "df": pl.Int64} | dict.fromkeys(
        ("MS", "F", "p", "eta squared"), pl.Float64
    )
    return pl.DataFrame(rows, schema, orient="row")
