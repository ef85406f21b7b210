"""Flags and checks for a test with both binary and partial-credit items."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rgfast as rg
from rgfast.data.responses import get_dataset, to_dataset
from rgfast.guessing.chance import complete_chance_levels
from support.cases import draw_ordinal_scores

MAX_SCORES = np.array([1, 1, 2, 1, 3, 1, 2, 4])


@pytest.fixture(scope="module")
def guess_mask():
    return np.random.default_rng(1).random((1500, MAX_SCORES.size)) < 0.1


@pytest.fixture(scope="module")
def data(guess_mask):
    rng = np.random.default_rng(2)
    guess_scores = (rng.random(guess_mask.shape) < 0.25) & (MAX_SCORES == 1)
    times = rng.lognormal(np.where(guess_mask, 0.7, 3.4), 0.3)
    return rg.ResponseData(
        np.where(guess_mask, guess_scores, draw_ordinal_scores(3, len(guess_mask), MAX_SCORES)), times
    )


def test_partial_credit_chance_defaults_to_zero(data):
    assert_allclose(complete_chance_levels(to_dataset(data), 0.2), 0.2 * (MAX_SCORES == 1))
    assert complete_chance_levels(to_dataset(data, chance={"i3": 0.1}), None)[1:3].tolist() == [
        0.25,
        0.1,
    ]


@pytest.mark.parametrize("method", ["auto", "mixture", "antimode", "cump"])
def test_flag_detects_guesses_with_mixed_item_types(data, guess_mask, method):
    flags = rg.flag(data, method, fallback="nt20")
    assert (flags.matrix == guess_mask).mean() > 0.98
    assert rg.check(data, flags).status == "sound"


def test_accuracy_is_proportion_of_maximum_score(data):
    normalized_scores, flags = data.responses / MAX_SCORES, rg.flag(data, 25)
    checks = rg.check(data, flags)
    assert checks.flagged_accuracy.estimate == pytest.approx(normalized_scores[flags.matrix].mean())
    assert checks.status == "too-many"
    assert "of the maximum score" in checks.verdict

    residuals = pd.DataFrame(normalized_scores - normalized_scores.mean(axis=0))
    rest = residuals.rsub(residuals.sum(axis=1), axis=0)
    statistics = rg.item_statistics(data)
    assert_allclose(statistics["share_right"], normalized_scores.mean(axis=0))
    assert_allclose(statistics["rest_correlation"], residuals.corrwith(rest))


def simulate_ratings(guess_mask, guesses, start=0):
    times = np.random.default_rng(2).lognormal(np.where(guess_mask, 0.7, 3.4), 0.3)
    effortful_scores = draw_ordinal_scores(3, len(guess_mask), [4] * guess_mask.shape[1])
    return rg.ResponseData(np.where(guess_mask, guesses, effortful_scores) + start, times)


def test_results_are_invariant_to_rating_origin(guess_mask):
    zero_based, one_based = (simulate_ratings(guess_mask, 0, start) for start in (0, 1))
    flags = rg.flag(one_based)
    assert (flags.matrix == guess_mask).mean() > 0.98
    assert_allclose(flags.thresholds.search["gain"], rg.flag(zero_based).thresholds.search["gain"], atol=0.1)
    assert rg.check(one_based, guess_mask).verdict == rg.check(zero_based, guess_mask).verdict
    assert_allclose(*(rg.item_statistics(data)["share_right"] for data in (zero_based, one_based)))
    fits = [rg.fit(data, "gpcm", guess_mask[::-1], approach="penalized") for data in (zero_based, one_based)]
    assert fits[0].n_parameters == fits[1].n_parameters
    assert_allclose(*(fit.scores()["theta"] for fit in fits), atol=1e-4)
    assert get_dataset(one_based).subsample_persons(50).min_scores.tolist() == [1] * 8


def test_min_score_stays_zero_for_easy_item_or_small_sample():
    y = draw_ordinal_scores(1, 300, [1, 3, 3, 4]) + np.array([0, 0, 0, 1])
    y[:, 1] = y[:, 1].clip(1)
    assert rg.ResponseData(y).min_scores.tolist() == [0, 0, 0, 1]
    assert not rg.ResponseData([[2, 1, 3], [1, 2, 2]]).min_scores.any()


def test_scalar_chance_applies_to_all_items_without_binary_items(guess_mask):
    data = simulate_ratings(guess_mask, np.random.default_rng(4).integers(0, 5, guess_mask.shape), start=1)
    assert_allclose(complete_chance_levels(to_dataset(data), None), 0)
    assert_allclose(to_dataset(data, chance=0.8).context.chance, 0.8)
    assert (rg.flag(data, chance=0.8).matrix == guess_mask).mean() > 0.98
    checks = rg.check(data, guess_mask, chance=0.8)
    assert (checks.status, checks.chance) == ("sound", pytest.approx(0.5))


def test_penalized_approach_uses_calibrated_min_score():
    intercepts = {f"d{k}": [-0.3 * k * k] * 12 for k in range(1, 5)}
    calibration = rg.Calibration.from_items({"a": [1.0] * 12} | intercepts)
    rng = np.random.default_rng(1)
    y, guess_mask = rng.integers(1, 5, (20, 12)), rng.random((20, 12)) < 0.2
    theta = calibration.score(y, guess_mask, approach="penalized")["theta"]
    np.testing.assert_allclose(theta, calibration.score(np.where(guess_mask, 0, y))["theta"])
