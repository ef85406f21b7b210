"""Small workloads that exercise the public API, importable by a child process."""

import numpy as np
import pandas as pd
import polars as pl

import rgfast as rg
from support.studies import build_small_study, run_study


def draw_incomplete_responses(person_count, item_count, missing_rate=0.1):
    rng = np.random.default_rng(1)
    is_correct = rng.normal(size=(person_count, 1)) > rng.logistic(size=(person_count, item_count))
    return np.where(rng.random(is_correct.shape) < missing_rate, np.nan, is_correct)


def run_fit():
    return rg.fit(draw_incomplete_responses(9000, 10), threads=2).log_likelihood


def run_full_workload(output_directory):
    sample = rg.simulate(1, persons=300, items=12)
    return [
        run_fit(),
        rg.score(sample.data, threads=2).scores["theta"].to_list(),
        rg.impute(draw_incomplete_responses(100, 5), 20, burn_in=5, threads=2)[19].rows(),
        run_study(build_small_study(replications=2), output_directory, threads=2).summary["bias"].to_list(),
    ]


def run_fork_safe_workload():
    """Run the calls that docs/install.md guarantees to work in a forked child process."""
    sample = rg.simulate(1, persons=300, items=8)
    fit = rg.fit(sample.data, "2pl", rg.flag(sample.data, "nt10"))
    tables = [
        sample.truth,
        fit.items,
        fit.scores(),
        fit.item_fit(),
        fit.person_fit(),
        fit.calibration.score(sample.data, sample.flags),
        rg.fit(sample.data, "2pl", sample.flags, "holman-glas").scores(),
        rg.fit(sample.data, "2pl", sample.flags, "holman-glas").items,
        fit.latent,
        rg.pool([1, 2, 3], [1, 1, 1]).table,
        rg.impute(np.asfortranarray(draw_incomplete_responses(100, 5)), 2)[0],
    ]
    shuffled = pd.DataFrame(sample.data.responses).sample(frac=1, random_state=1)
    tables.append(rg.fit(shuffled, weights=shuffled[0] + 1).items)
    statistics = [run_fit(), rg.omega(sample.data).estimate, rg.alpha(sample.data).estimate]
    return [*statistics, *(table.row(0) for table in tables)]


def simulate_timed_data():
    return rg.simulate(1, persons=300, items=8).data


POLARS_THREAD_POOL_CALLS = [
    lambda _: rg.read({"id": [1, 1, 2, 2], "item": list("abab"), "resp": [0, 1, 1, 0]}),
    lambda _: rg.score(simulate_timed_data()),
    lambda _: rg.flag(simulate_timed_data(), "auto"),
    lambda _: rg.check(simulate_timed_data(), rg.flag(simulate_timed_data(), "nt10")),
    lambda _: rg.fit(simulate_timed_data(), groups=[0, 1] * 150),
    lambda _: rg.fit(pl.DataFrame({"a": [0, 1, 1], "b": [1.0, 0, None]})),
    lambda _: rg.ResponseData(pd.DataFrame([0, 1], ["a", "b"]), weights=pd.Series([1, 2], ["b", "a"])),
    lambda _: rg.flag(simulate_timed_data(), dict.fromkeys(simulate_timed_data().items, 3)),
    lambda _: rg.fit(simulate_timed_data(), chance={"i1": 0.2}),
    lambda _: repr(rg.fit(simulate_timed_data())),
    lambda output_directory: rg.fit(simulate_timed_data()).calibration.save(
        f"{output_directory}/bank.json", overwrite=True
    ),
    lambda _: rg.fiml(draw_incomplete_responses(100, 5)),
    lambda _: rg.fiml({"major": ["art", "law"] * 50, "y": draw_incomplete_responses(100, 1)[:, 0]}),
    lambda _: rg.impute({"sex": [1, 2] * 50, "y": draw_incomplete_responses(100, 1)[:, 0]}, 2),
    lambda _: rg.dif(draw_incomplete_responses(100, 5), [0, 1] * 50, m=2),
    lambda _: rg.design("three-form", 6).impose(draw_incomplete_responses(30, 6)),
    lambda output_directory: run_study(build_small_study(replications=2), output_directory),
    lambda output_directory: rg.Results(output_directory).summary,
]
