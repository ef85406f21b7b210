"""Tests of the threshold-free mixture model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import rgfast as rg
from support import get_real_data_path
from support.cases import build_simple_loadings, draw_two_groups, inject_guesses, seeds
from support.reference import (
    Mixture,
    Posterior,
    ReferenceFit,
    ReferenceModel,
    compute_correct_probability,
    compute_modal_score,
    split_scores,
)


def build_mixture_case(seed, model, gamma, person_count):
    """Return a calibration with 6 s thresholds, matching data, and the reference model's mixture inputs."""
    y, times, _ = inject_guesses(seed, model.draw_responses(seed, person_count, 0.1)[0], gamma)
    times[::3, 0] = np.nan
    chance = np.resize([0.25, 0, 0.1, 0.5], y.shape[1])
    items = model.table.with_columns(time_threshold=6.0, chance=chance)
    calibration = rg.Calibration.from_items(items, latent_cov=model.cov, gamma=gamma)
    return calibration, rg.ResponseData(y, times), Mixture.from_times(times, 6, gamma, chance)


@settings(max_examples=10)
@given(seeds, st.floats(1, 30), st.sampled_from([1, 2]))
def test_likelihood_and_eap_match_reference(simd_level, seed, gamma, trait_count):
    model = ReferenceModel.from_seed(
        seed, [1, 1, 2, 1, 3, 1], build_simple_loadings(trait_count, 6 // trait_count), lower_asymptote=0.1
    )
    calibration, data, mixture = build_mixture_case(seed, model, gamma, 60)
    posterior = Posterior(model, data.responses, mixture)
    assert calibration.log_likelihood(data) == pytest.approx(posterior.log_likelihood, abs=0.005)
    assert_allclose(split_scores(calibration.score(data)), posterior.compute_eap(), atol=0.001)


@pytest.mark.parametrize("method", ["map", "ml"])
def test_modal_scores_match_reference(method):
    model = ReferenceModel.from_seed(1, [1, 2] * 8)
    calibration, data, mixture = build_mixture_case(1, model, 3, 10)
    for person, (_, theta, se, _) in enumerate(calibration.score(data, method=method).rows()):
        expected = compute_modal_score(
            model, data.responses[person], method, mixture.select_persons([person])
        )
        assert_allclose((theta, se), np.ravel(expected), atol=0.001)


@pytest.mark.parametrize("case", ["plain", "partial credit", "groups", "weights", "traits", "missing times"])
def test_estimates_and_guess_probabilities_match_reference(case):
    max_scores = np.array([1, 1, 2, 2] if case in ("partial credit", "traits") else [1] * 5)
    model = ReferenceModel.from_seed(1, max_scores, build_simple_loadings(2, 2) if case == "traits" else None)
    model.intercepts[:, 1:] += 1.5
    y, groups, _ = draw_two_groups(model, 1, 300 if case == "traits" else 600)
    y, times, _ = inject_guesses(1, y)
    if case == "missing times":
        times[::4, :2] = np.nan
    groups = groups if case == "groups" else None
    weights = np.resize([0.5, 1, 3], len(y)) if case == "weights" else None
    fit = rg.fit(
        rg.ResponseData(model.to_frame(y), times),
        "rasch" if case == "traits" else "gpcm",
        approach="mixture",
        traits=model.traits,
        groups=groups,
        weights=weights,
    )
    reference = ReferenceFit(fit, y, groups, weights, times, np.where(max_scores > 1, 0, 0.25))
    reference.assert_fit_matches()
    reference.assert_scores_match()
    assert len(reference.estimates) == fit.n_parameters

    for person_mask, posterior in reference.iter_posteriors():
        assert_allclose(
            fit.guess_probabilities[person_mask], posterior.compute_guess_probabilities(), atol=0.001
        )
    assert_allclose(fit.guesses["probability"], fit.guess_probabilities[~np.isnan(y)])


def simulate_timed_data(person_count=1000, threshold=6.0):
    y, times, guessed = inject_guesses(
        1, ReferenceModel.from_seed(1, [1] * 20).draw_responses(1, person_count)[0], threshold=threshold
    )
    return rg.ResponseData(y, times), guessed


def test_mixture_recovers_generating_parameters():
    data, guessed = simulate_timed_data(3000)
    fit = rg.fit(data, "2pl", approach="mixture")
    gamma, se = fit.latent.filter(parameter="gamma").row(0)[1:]
    assert abs(gamma - 3) < 3 * se
    assert fit.items["time_threshold"].mean() == pytest.approx(6, abs=0.5)
    assert fit.guess_probabilities.mean() == pytest.approx(guessed.mean(), abs=0.02)


def test_thresholds_argument_fixes_thresholds():
    fit = rg.fit(simulate_timed_data()[0], "2pl", approach="mixture", thresholds=6)
    assert fit.items["time_threshold"].to_list() == [6] * 20
    assert fit.n_parameters == 41
    with pytest.raises(rg.InputError, match="above 0 seconds"):
        rg.fit(simulate_timed_data()[0], "2pl", approach="mixture", thresholds=0)


def test_mixture_equals_naive_fit_without_guessing():
    data = simulate_timed_data(threshold=1e-9)[0]
    fit, naive_fit = rg.fit(data, "2pl", approach="mixture"), rg.fit(data, "2pl")
    assert (fit.log_likelihood, fit.n_parameters) == (naive_fit.log_likelihood, naive_fit.n_parameters)
    assert not fit.guess_probabilities.any()
    assert any("finds no guessing" in note for note in fit.notes)
    assert_frame_equal(fit.calibration.score(data), naive_fit.scores())


def test_mixture_features_raise_without_times_or_mixture_fit():
    data = simulate_timed_data(200)[0]
    with pytest.raises(rg.InputError, match="needs response times"):
        rg.fit(data.responses, approach="mixture")
    with pytest.raises(rg.InputError, match="Only approach='mixture'"):
        _ = rg.fit(data).guesses
    with pytest.raises(rg.InputError, match="requires a guessing model"):
        rg.fit(data).calibration.score(data, approach="mixture")


def test_mixture_detects_guessing_in_mars_but_not_chess_data():
    mars = rg.read(get_real_data_path("mars_calibration_long.csv"))
    chess = rg.read(get_real_data_path("amsterdam_chess_wide.csv"), missing=9, missing_times=10000)
    mars, chess = (rg.fit(data, approach="mixture") for data in (mars, chess))
    assert mars.converged
    assert chess.converged
    assert mars.guesses["probability"].mean() > 0.02
    assert chess.guesses["probability"].mean() < 0.005


def test_mixture_finds_no_guessing_under_speed_ability_correlation(monkeypatch):
    rng = np.random.default_rng(1)
    theta, a, b = rng.normal(size=(2000, 1)), rng.uniform(0.8, 1.8, 30), rng.normal(0, 0.9, 30)
    y = rng.random((2000, 30)) < compute_correct_probability(a * (theta - b), 0.2)
    data = rg.ResponseData(y, np.exp(rng.normal(3.4, 0.45, y.shape) + 0.35 * theta))
    assert not rg.fit(data, approach="mixture", se=False).guess_probabilities.any()
    monkeypatch.setattr("rgfast.guessing.approaches.mixture.SPEED_CHECK_GAMMA_LIMIT", 0)
    assert rg.fit(data, approach="mixture", se=False).guess_probabilities.any()
