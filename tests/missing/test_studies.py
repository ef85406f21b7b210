import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import rgfast as rg
from rgfast.study import short_forms
from rgfast.study.swain import population
from support.missing import load_table


def test_swain_generator_reproduces_reference_data():
    rng = np.random.default_rng(44)
    responses = np.vstack(
        [population.draw_responses(rng, 216, 0), population.draw_responses(rng, 1027, 0.19)]
    )
    assert_array_equal(responses, load_table("six_form_complete")[:, 3:].to_numpy())
    assert population.generate(44).table.equals(load_table())


def test_population_statistics_match_large_sample_estimates():
    responses = population.draw_responses(np.random.default_rng(1), 100_000, 0.19)[:, :66]
    actual, expected = rg.missing.available_cases(responses), population.compute_population_statistics(0.19)
    for name in ("mean", "sd", "alpha"):
        assert getattr(actual, name) == pytest.approx(
            getattr(expected, name), abs=4 * getattr(actual, f"se_{name}")
        )
    assert population.compute_pair_correlations(actual.cov) == pytest.approx(expected.correlations, abs=0.02)


def test_swain_study_reproduces_single_imputation_bias(tmp_path):
    summary = (
        rg.Study.load("swain").vary(m=8, burn_in=100).run(tmp_path, replications=6, progress=False).summary
    )
    assert summary["converged"].to_list() == [1] * 8
    bias = dict(summary.select("approach", "alpha_bias").rows())
    expected = {
        "mean": -0.126,
        "regression": 0.045,
        "multiple-imputation": -0.012,
        "default": 0,
        "fiml": -0.003,
    }
    assert {name: bias[name] for name in expected} == pytest.approx(expected, abs=0.02)
    assert 0.01 < summary["dif_type_1_uniform"][0] < 0.1


def test_short_forms_guess_rate_increases_with_position():
    sample = short_forms.generate_sample(1, persons=30_000, final_guess_rate=0.4)
    expected = 0.4 * (np.arange(1, 67) / 66) ** 2
    assert sample.forms["long"][1].mean(axis=0) == pytest.approx(expected, abs=0.01)
    # The fourth form is DA, which has item 17 in the last position and item 51 in the first.
    assert sample.forms["short"][1][3::6, [16, 50]].mean(axis=0) == pytest.approx(
        expected[[32, 0]], abs=0.015
    )


def test_short_forms_reduce_mean_bias_at_high_guess_rate(tmp_path):
    study = rg.Study.load("short-forms").vary(final_guess_rate=[0, 0.6], persons=1000)
    summary = study.run(tmp_path, replications=4, progress=False).summary
    without_guessing, with_guessing = (
        {row["approach"]: row for row in summary.filter(pl.col("final_guess_rate") == rate).rows(named=True)}
        for rate in (0, 0.6)
    )
    assert without_guessing["long-naive"]["rmse"] < without_guessing["short-naive"]["rmse"]
    assert with_guessing["long-naive"]["mean_bias"] < 3 * with_guessing["short-naive"]["mean_bias"] < 0
    assert (
        abs(with_guessing["long-effort-moderated"]["mean_bias"])
        < -with_guessing["long-naive"]["mean_bias"] / 4
    )
