"""Tests of omega and alpha on adaptive tests and on booklet designs."""

from functools import partial

import numpy as np
import pytest

import rgfast as rg


def draw_bank_responses(rng, person_count, item_count):
    """Returns 2PL responses to a bank whose items are in order of difficulty."""
    logits = 1.4 * (rng.normal(size=(person_count, 1)) - np.linspace(-2, 2, item_count))
    return (rng.logistic(size=logits.shape) < logits).astype(float)


def draw_adaptive_responses(person_count, item_count, test_length):
    rng = np.random.default_rng(1)
    bank, rows = draw_bank_responses(rng, person_count, item_count), np.arange(person_count)
    responses, theta = np.full(bank.shape, np.nan), np.zeros(person_count)
    for step in range(test_length):
        distances = np.abs(theta[:, None] - np.linspace(-2, 2, item_count)) + rng.random(bank.shape) / 2
        items = np.where(np.isnan(responses), distances, np.inf).argmin(axis=1)
        responses[rows, items] = bank[rows, items]
        theta += (bank[rows, items] - 0.5) * 3 / (step + 2)
    return responses


def draw_two_stage_responses():
    responses = draw_bank_responses(np.random.default_rng(1), 600, 30)
    is_routed_up = responses[:, 10:20].sum(axis=1) > 5
    responses[is_routed_up, :10], responses[~is_routed_up, 20:] = np.nan, np.nan
    return responses


@pytest.mark.parametrize("coefficient", [rg.alpha, rg.omega, partial(rg.omega, denominator="model")])
@pytest.mark.parametrize(
    "draw_responses",
    [
        partial(draw_adaptive_responses, 1000, 60, 20),
        partial(draw_adaptive_responses, 300, 100, 10),
        draw_two_stage_responses,
    ],
    ids=["small-bank", "large-bank", "two-stage"],
)
def test_adaptive_data_raise_error_that_names_marginal_reliability(draw_responses, coefficient):
    with pytest.raises(rg.IdentificationError, match="marginal reliability"):
        coefficient(draw_responses())


def draw_booklet_responses(seed, person_count):
    """Returns complete responses, and those to 5 booklets that differ in difficulty."""
    responses = draw_bank_responses(np.random.default_rng(seed), person_count, 30)
    administered_mask = (np.arange(30) // 6 - np.arange(person_count)[:, None]) % 5 < 2
    return responses, np.where(administered_mask, responses, np.nan)


@pytest.mark.parametrize("seed", range(3))
def test_omega_of_booklets_matches_complete_data(seed):
    expected, actual = (rg.omega(data, denominator="model") for data in draw_booklet_responses(seed, 1000))
    assert actual.estimate == pytest.approx(expected.estimate, abs=0.02)


@pytest.mark.parametrize("seed", range(10))
def test_small_booklet_samples_are_not_classified_as_adaptive(seed):
    with pytest.raises(rg.IdentificationError, match="use omega with denominator='model'"):
        rg.alpha(draw_booklet_responses(seed, 40)[1])
