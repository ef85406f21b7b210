"""Huber and bisquare ability estimates."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import rgfast as rg
from rgfast.cli import main
from support.cases import (
    build_3pl_model,
    build_simple_loadings,
    draw_case,
    draw_flags,
    draw_two_groups,
    inject_guesses,
    seeds,
)
from support.reference import Mixture, ReferenceModel, split_scores
from support.reference.robust import compute_robust_terms
from support.studies import build_small_study, run_study

pytestmark = pytest.mark.parametrize("method", ["huber", "bisquare"])


def assert_equations_hold(scores, model, y, method, mixture=None, min_ok_share=0.7):
    is_ok = (scores["status"] == "ok").to_numpy()
    assert is_ok.mean() >= min_ok_share
    theta, se = (values[is_ok] for values in split_scores(scores))
    terms = compute_robust_terms(model, y[is_ok], theta, method, mixture and mixture.select_persons(is_ok))
    assert_allclose(terms.estimating_function, 0, atol=1e-6)
    assert_allclose(se, terms.standard_errors, rtol=1e-5)
    assert (terms.weights.max(axis=1) > 1e-4).all(), "a root is spurious"


@settings(max_examples=15)
@given(seeds, st.lists(st.integers(1, 4), min_size=10, max_size=30), st.floats(-1, 1), st.floats(0.3, 2))
def test_scores_solve_equation_for_mixed_items(method, simd_level, seed, max_scores, mean, variance):
    model = ReferenceModel.from_seed(seed, max_scores, lower_asymptote=0.15)
    model = replace(model, mean=np.array([mean]), cov=np.array([[variance]]))
    y = model.draw_responses(seed, 60, 0.15)[0]
    assert_equations_hold(model.calibration.score(y, method=method), model, y, method, min_ok_share=0.5)


@pytest.mark.parametrize(("item_count", "missing_rate"), [(30, 0), (400, 0.9)])
def test_scores_solve_equation_for_steep_and_negative_slopes(method, item_count, missing_rate):
    case = draw_case(1, 300, item_count, missing_rate, slope_range=(-1, 5))
    assert_equations_hold(case.calibration.score(case.y, method=method), case.model, case.y, method)


@pytest.mark.parametrize("cross_loading_count", [0, 4])
def test_multidimensional_scores_solve_equation(method, cross_loading_count):
    loadings = np.r_[build_simple_loadings(2, 8), np.ones((cross_loading_count, 2))]
    model = ReferenceModel.from_seed(1, np.resize([1, 3], len(loadings)), loadings, lower_asymptote=0.1)
    y = model.draw_responses(1, 200, 0.1)[0]
    assert_equations_hold(model.calibration.score(y, method=method), model, y, method)


def test_mixture_scores_solve_equation(method):
    model = ReferenceModel.from_seed(1, [1, 2] * 8)
    y, times, _ = inject_guesses(1, model.draw_responses(1, 200, 0.1)[0])
    chance = np.resize([0.25, 0.1], 16)
    table = model.table.with_columns(time_threshold=6.0, chance=chance)
    data = rg.ResponseData(y, times, max_score=[1, 2] * 8)
    scores = rg.Calibration.from_items(table, gamma=3).score(data, method=method)
    assert_equations_hold(scores, model, y, method, Mixture.from_times(times, 6, 3, chance))


def test_scores_solve_equation_with_groups_on_anchored_scale(method):
    y, labels, _ = draw_two_groups(ReferenceModel.from_seed(1, [1] * 20), 1, 600)
    anchors = {"i1": {"a": 0.7, "b": 1.0}, "i2": {"a": 0.9, "b": 1.5}}
    fit = rg.fit(y, "2pl", groups=labels, anchors=anchors, se=False)
    assert_equations_hold(fit.scores(method), ReferenceModel.from_columns(fit.items), y, method)


def test_holman_glas_scores_use_only_unflagged_responses(method):
    y, theta = ReferenceModel.from_seed(1, [1] * 20).draw_responses(1, 400)
    flags, stacked = draw_flags(1, y, theta)
    fit = rg.fit(y, "2pl", flags, approach="holman-glas", se=False)
    model = ReferenceModel.from_columns(fit.items.drop("flag_d"))
    assert_equations_hold(fit.scores(method), model, stacked[:, :20], method)


def test_score_is_first_root_on_path_from_ml_score(method):
    case = draw_case(3, 150, 12, missing_rate=0, slope_range=(1, 3))
    y = np.where(np.random.default_rng(3).random(case.y.shape) < 0.15, 1 - case.y, case.y)
    start, end = (case.calibration.score(y, method=name)["theta"].to_numpy() for name in ("ml", method))
    is_moved = np.abs(end - start) > 0.01
    assert is_moved.mean() > 0.5
    start, end, y = start[is_moved], end[is_moved], y[is_moved]
    for share in np.linspace(0, 0.99, 34):
        terms = compute_robust_terms(case.model, y, (start + share * (end - start))[:, None], method)
        assert (terms.estimating_function[:, 0] * (end - start) > 0).all()


def test_perfect_and_empty_patterns_have_statuses_of_ml(method):
    calibration = draw_case(1).calibration
    y = np.ones(9) * [[0], [1], [np.nan]]
    scores = calibration.score(y, method=method)
    assert scores["status"].to_list() == ["below-range", "above-range", "no-responses"]
    assert_frame_equal(scores, calibration.score(y, method="ml"))


@pytest.mark.parametrize("is_mixture", [False, True])
def test_vanishing_weights_are_not_reported_as_root(method, is_mixture):
    # In the first two rows, the only unexpected response is to an item 7 logits from the nearest other item.
    # In the last row, the ML score is more than 4 logits from both answered items.
    table = {"a": [2.0] * 5, "b": [-4, -0.5, 0, 0.5, 4]} | (
        {"time_threshold": [1.0] * 5} if is_mixture else {}
    )
    y = np.array([[0, 1, 1, 1, np.nan], [np.nan, 0, 0, 0, 1], [1, np.nan, np.nan, np.nan, 0]])
    calibration = rg.Calibration.from_items(table, gamma=10 if is_mixture else None)
    statuses = calibration.score(rg.ResponseData(y, 0 * y + 30), method=method)["status"].to_list()
    assert statuses == (["ok"] * 3 if method == "huber" else ["above-range", "below-range", "no-responses"])


def test_scores_are_invariant_to_other_examinees(method):
    case = draw_case(1, 40, 15)
    batch, *single = (
        case.calibration.score(y, method=method).drop("person") for y in (case.y, *case.y[:, None])
    )
    assert_frame_equal(batch, pl.concat(single), check_exact=True)


def simulate_long_test():
    rng = np.random.default_rng(1)
    a, b = rng.uniform(1, 2, 60), np.linspace(-3, 3, 60)
    model = build_3pl_model(a, -a * b)
    y, theta = model.draw_responses(1, 3000)
    return model.calibration, y, theta[:, 0]


def test_bias_is_below_that_of_ml_under_guessing_on_easy_items(method):
    calibration, y, theta = simulate_long_test()
    y[:, :6] = np.random.default_rng(2).random((len(y), 6)) < 0.25
    ml_bias, bias = (
        np.nanmean(calibration.score(y, method=name)["theta"].to_numpy() - theta) for name in ("ml", method)
    )
    assert ml_bias < -0.3
    assert abs(bias) < 0.5 * abs(ml_bias)


def test_intervals_have_nominal_coverage_without_guessing(method):
    calibration, y, theta = simulate_long_test()
    scores = calibration.score(y, method=method)
    assert scores["theta"].null_count() < 15
    assert 0.93 < ((scores["theta"] - theta).abs() < 1.96 * scores["se"]).mean() < 0.97


def test_score_function_accepts_method(method):
    result = rg.score(rg.simulate(seed=1, persons=300, items=20).data, method=method)
    assert result.method == method
    assert result.scores["theta"].null_count() < 60


def test_score_command_writes_scores_of_calibration(method, tmp_path):
    main(["simulate", "--out", str(tmp_path), "--set", "persons=300", "--set", "items=12"])
    main(["score", str(tmp_path / "responses.csv"), "--out", str(tmp_path / "out"), "--scores", method])
    calibration = rg.Calibration.load(tmp_path / "out" / "calibration.json")
    expected = calibration.score(rg.read(tmp_path / "responses.csv"), method=method)
    assert_allclose(pl.read_csv(tmp_path / "out" / "scores.csv")["theta"], expected["theta"], atol=1e-3)


def test_study_setting_selects_method(method, tmp_path):
    summary = run_study(build_small_study(replications=2).vary(scores=["ml", method]), tmp_path).summary
    assert summary["failed"].sum() == 0
    ml_rmse, rmse = (summary.filter(scores=name)["rmse"] for name in ("ml", method))
    assert (rmse != ml_rmse).all()
