"""EAP, MAP, ML and WLE ability estimates."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rgfast as rg
from support.cases import THREE_ITEM_TABLE, build_3pl_model, draw_case, seeds
from support.reference import (
    Posterior,
    compute_correct_probability,
    compute_map,
    compute_ml,
    compute_wle,
    interpolate_maximum,
)

METHODS = ["eap", "map", "ml", "wle"]
NAN = np.nan


def draw_case_without_empty_rows(seed, item_count, max_slope=2.5):
    case = draw_case(seed, 60, item_count, slope_range=(0.4, max_slope))
    return case._replace(y=case.y[~np.isnan(case.y).all(axis=1)])


def assert_scores_match(scores, expected):
    assert_allclose(scores["theta"], expected[0], atol=1e-4)
    assert_allclose(scores["se"], expected[1], rtol=0.01)


@settings(max_examples=12)
@given(seeds, st.integers(2, 25), st.sampled_from([2, 5]))
def test_ml_score_is_global_maximum(simd_level, seed, item_count, max_slope):
    case = draw_case_without_empty_rows(seed, item_count, max_slope)
    scores, (theta, se) = case.calibration.score(case.y, method="ml"), compute_ml(case.model, case.y)
    # Where the likelihood is constant to within rounding error, the reference maximiser is arbitrary.
    well_determined_mask = ~(se > 30) & ~(scores["se"] > 30).fill_null(False).to_numpy()
    assert_scores_match(
        scores.filter(well_determined_mask), (theta[well_determined_mask], se[well_determined_mask])
    )
    assert (scores["theta"].is_null() == scores["status"].is_in(["below-range", "above-range"])).all()


@settings(max_examples=10)
@given(seeds, st.integers(1, 20))
def test_wle_solves_warm_estimating_equation(seed, item_count):
    case = draw_case_without_empty_rows(seed, item_count)
    assert_scores_match(case.calibration.score(case.y, method="wle"), compute_wle(case.model, case.y))


@settings(max_examples=10)
@given(seeds, st.integers(1, 20), st.floats(0.3, 3))
def test_map_equals_posterior_mode_for_latent_variance(seed, item_count, sd):
    y, a, d, c, *_ = draw_case_without_empty_rows(seed, item_count)
    calibration = rg.Calibration.from_items({"a": a, "d": d, "c": c}, latent_cov=sd**2)
    assert_scores_match(calibration.score(y, method="map"), compute_map(build_3pl_model(a, d, c, sd**2), y))


def test_holman_glas_map_marginalizes_propensity():
    y, a, d, c, flags, flag_d = case = draw_case(1, 40, 12, missing_rate=0)
    cov = [[1, -1.2], [-1.2, 2.25]]
    calibration = rg.Calibration.from_items({"a": a, "d": d, "c": c, "flag_d": flag_d}, latent_cov=cov)
    ability, weights = next(
        Posterior(*case.build_holman_glas_model(cov), node_counts=(3001, 301)).iter_marginals()
    )
    expected = interpolate_maximum(ability.theta[:, 0], np.log(weights))
    assert_scores_match(calibration.score(y, flags, "map"), expected)


def test_score_is_null_without_responses():
    scores = rg.Calibration.from_items(THREE_ITEM_TABLE).score([[1, 0, 1], [NAN, NAN, NAN], [1, NAN, 0]])
    assert scores["status"].to_list() == ["ok", "no-responses", "ok"]
    assert_allclose(scores.select("theta", "se"), [[0.3154, 0.7956], [NAN, NAN], [0, 0.8559]], atol=5e-5)
    assert scores["theta"].null_count() == 1


def test_score_accepts_single_row():
    assert rg.Calibration.from_items(THREE_ITEM_TABLE).score([[1, 0, 1]])["theta"][0] == pytest.approx(
        0.3154, abs=5e-5
    )


def test_ml_reports_out_of_range_status_without_finite_maximum():
    scores = rg.Calibration.from_items(THREE_ITEM_TABLE | {"c": [0.25] * 3}).score(
        [[0, 0, 1], [1, 1, 1]], method="ml"
    )
    assert scores.drop("person").rows() == [(None, None, "below-range"), (None, None, "above-range")]


@pytest.mark.parametrize("method", METHODS)
def test_scores_are_invariant_to_batch_composition_and_order(method):
    case = draw_case_without_empty_rows(1, 10)
    frame = pl.DataFrame(case.y, case.calibration.names)

    def compute_scores(rows):
        return case.calibration.score(rows, method=method).select("theta", "se").to_numpy()

    batch_scores = compute_scores(frame)
    assert_allclose(
        np.vstack([compute_scores(frame[row]) for row in range(frame.height)]), batch_scores, atol=1e-9
    )
    assert_allclose(compute_scores(frame.reverse())[::-1], batch_scores, atol=1e-9)
    assert_allclose(compute_scores(frame.select(frame.columns[::-1])), batch_scores, atol=1e-9)


def test_eap_matches_reference_in_tail_of_prior():
    a, d = np.full(400, 1.5), np.full(400, -9.0)
    scores = rg.Calibration.from_items({"a": a, "d": d}).score(np.ones((1, 400)))
    x = np.linspace(0, 20, 8001)
    log_posterior = build_3pl_model(a, d).compute_log_likelihoods(np.ones((1, 400)), x[:, None])[0] - x**2 / 2
    assert scores["theta"][0] == pytest.approx(
        np.average(x, weights=np.exp(log_posterior - log_posterior.max())), abs=1e-4
    )


@pytest.mark.parametrize(("item_count", "c"), [(700, 0.25), (2000, 0), (2000, 0.25)])
def test_eap_matches_dense_quadrature_on_long_test(item_count, c, simd_level):
    rng = np.random.default_rng(item_count)
    a, b = rng.uniform(0.4, 2.5, item_count), rng.normal(0, 1.2, item_count)
    theta = np.append(rng.normal(0, 1.5, 96), [-8, -5.5, 5.5, 8])[:, None]
    p_correct = compute_correct_probability(a * (theta - b), c)
    # Rows 0-19 guess, rows 20-39 fail the easy items (bimodal posteriors), and rows 40-59 are 80% missing.
    p_correct[:20] = np.where(
        rng.random((20, item_count)) < rng.uniform(0.3, 1, (20, 1)), 0.25, p_correct[:20]
    )
    p_correct[20:40] = np.where(b < rng.normal(size=(20, 1)), 0.2, p_correct[20:40])
    responses = (rng.random(p_correct.shape) < p_correct).astype(float)
    responses[40:60][rng.random((20, item_count)) < 0.8] = np.nan
    scores = rg.Calibration.from_items({"a": a, "b": b, "c": np.full(item_count, c)}).score(responses)
    mean, sd = np.squeeze(Posterior(build_3pl_model(a, -a * b, c), responses, node_counts=801).compute_eap())
    assert scores["theta"].to_numpy() == pytest.approx(mean, abs=1e-6)
    assert scores["se"].to_numpy() == pytest.approx(sd, abs=1e-6)
