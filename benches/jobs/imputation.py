"""Multiple imputation against statsmodels, a complete form comparison, and a large unplanned pattern."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from numpy.typing import NDArray

import rgfast as rg
from benches.timing import Row, measure_time
from benches.workloads import WorkloadOptions, Workloads
from rgfast.study.swain import generate

SIX_FORM_PATH = Path(__file__).parents[2] / "tests" / "reference" / "missing" / "six_form.csv"
SCALES = {"effort": "effort*", "importance": "importance*"}
IMPUTATION_COUNT, STEP_COUNT = 40, 200


def _generate_short_forms(seed: int) -> NDArray[np.float64]:
    return generate(seed).table.filter(condition="short").drop("id", "condition", "form").to_numpy()


def _generate_scattered(seed: int, row_count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Returns 100 complete variables, and a copy with 10% of the values missing."""
    rng = np.random.default_rng(seed)
    complete = rng.normal(size=(row_count, 1)) + rng.normal(size=(row_count, 100))
    return complete, np.where(rng.random(complete.shape) < 0.1, np.nan, complete)


def _run_comparison(seed: int, m: int = IMPUTATION_COUNT, burn_in: int = STEP_COUNT) -> None:
    comparison = rg.compare_forms(
        SIX_FORM_PATH, scales=SCALES, min_effort=15, m=m, burn_in=burn_in, seed=seed, threads=1
    )
    str(comparison)
    with TemporaryDirectory() as directory:
        for name, frame in comparison.tables.items():
            frame.write_csv(Path(directory, f"{name}.csv"))


def _measure_peer(values: NDArray[np.float64], step_count: int) -> tuple[float, NDArray[np.float64]]:
    """Extrapolates the total time from `step_count` steps, because every step has the same cost."""
    from statsmodels.imputation.bayes_mi import BayesGaussMI

    sampler = BayesGaussMI(values.copy())
    sampler.update()
    seconds, _ = measure_time(lambda: [sampler.update() for _ in range(step_count)])
    return seconds * IMPUTATION_COUNT * STEP_COUNT / step_count, sampler.data


def _measure_short_forms(seed: int) -> Row:
    values = _generate_short_forms(seed)
    rg.impute(values, 2, burn_in=8, threads=1)
    ours, imputations = measure_time(
        lambda: rg.impute(values, IMPUTATION_COUNT, burn_in=STEP_COUNT, seed=seed, threads=1)
    )
    theirs, completed = _measure_peer(values, 2 * STEP_COUNT)
    means, peer_mean = imputations.totals("i1:i66").mean(axis=1), completed[:, :66].sum(axis=1).mean()
    remark = f"peer scaled from {2 * STEP_COUNT} steps; mean total {means.mean():.2f} against {peer_mean:.2f}"
    is_consistent = abs(means.mean() - peer_mean) < 5 * means.std()
    return Row(
        f"{IMPUTATION_COUNT} imputations x {STEP_COUNT} steps, 1,027 x 76",
        ours,
        "BayesGaussMI",
        theirs,
        30,
        remark,
        is_consistent,
    )


def _measure_comparison(seed: int) -> Row:
    table = pl.read_csv(SIX_FORM_PATH)
    # Warm-up, which excludes import time.
    _run_comparison(seed, 2, 8)
    comparison_time, _ = measure_time(partial(_run_comparison, seed))
    imputation_time, _ = measure_time(
        lambda: rg.impute(table, IMPUTATION_COUNT, burn_in=STEP_COUNT, seed=seed, threads=1)
    )
    return Row(
        "compare six_form.csv, from file to tables",
        comparison_time,
        "its imputation",
        imputation_time,
        0.5,
        "without plots",
    )


def _measure_scattered(seed: int) -> Row:
    complete, values = _generate_scattered(seed, 100_000)
    ours, imputations = measure_time(
        lambda: rg.impute(values, IMPUTATION_COUNT, burn_in=STEP_COUNT, seed=seed, threads=1)
    )
    # Nearly every row has a distinct missingness pattern, so the peer's time is linear in the row count.
    theirs = _measure_peer(values[:5000], 2)[0] * 20
    error = imputations.totals().std(axis=1).mean() / complete.sum(axis=1).std() - 1
    remark = f"peer scaled from 2 steps on 5,000 rows; SD of the total off by {error:.3%}"
    job = f"{IMPUTATION_COUNT} x {STEP_COUNT}, 100,000 x 100, 10% scattered"
    return Row(job, ours, "BayesGaussMI", theirs, 1, remark, abs(error) < 0.001)


def measure_rows(seed: int) -> Iterator[Row]:
    for job in (_measure_short_forms, _measure_comparison, _measure_scattered):
        yield job(seed)


def build_workloads(options: WorkloadOptions) -> Workloads:
    seed, impute = options.seed, partial(rg.impute, seed=options.seed, threads=1)
    row_count, m, step_count = (
        (100_000, IMPUTATION_COUNT, STEP_COUNT) if options.is_large else (10_000, 2, 20)
    )
    return {
        f"{IMPUTATION_COUNT} imputations x {STEP_COUNT} steps, 1,027 x 76": lambda: partial(
            impute, _generate_short_forms(seed), IMPUTATION_COUNT, burn_in=STEP_COUNT
        ),
        "compare six_form.csv, from file to tables": lambda: partial(_run_comparison, seed),
        f"{m} x {step_count}, {row_count:,} x 100, 10% scattered": lambda: partial(
            impute, _generate_scattered(seed, row_count)[1], m, burn_in=step_count
        ),
    }
