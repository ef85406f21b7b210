"""Adaptive test data, in which each item is administered within a narrow ability range."""

import numpy as np
import pytest

import rgfast as rg
from support.reference import compute_correct_probability


def simulate_adaptive_test(person_count=2000, item_count=400, test_length=15):
    rng = np.random.default_rng(1)
    a, b = rng.uniform(0.8, 2, item_count), np.sort(rng.normal(0, 1.2, item_count))
    theta, scores = rng.normal(size=person_count), np.full((person_count, item_count), np.nan)
    estimate, information = np.zeros(person_count), np.ones(person_count)
    for _ in range(test_length):
        distances = np.abs(b - estimate[:, None]) + 0.1 * rng.random(scores.shape)
        item = np.where(np.isnan(scores), distances, np.inf).argmin(axis=1)
        is_correct = rng.random(person_count) < compute_correct_probability(a[item] * (theta - b[item]))
        scores[np.arange(person_count), item] = is_correct
        expected = compute_correct_probability(a[item] * (estimate - b[item]))
        information += a[item] ** 2 * expected * (1 - expected)
        estimate += a[item] * (is_correct - expected) / information
    return scores, theta


@pytest.mark.parametrize("model", ["2pl", "3pl"])
def test_default_priors_prevent_slope_reversal(model):
    scores, theta = simulate_adaptive_test()
    weak_prior_scores = rg.fit(scores, model, priors=rg.Priors()).scores()
    assert np.corrcoef(weak_prior_scores["theta"], theta)[0, 1] < 0.8
    for estimates in (rg.fit(scores, model).scores(), rg.score(scores, model=model).scores):
        assert np.corrcoef(estimates["theta"], theta)[0, 1] > 0.87


def test_fit_omits_shrinkage_prior_without_slope_reversal():
    assert rg.fit(simulate_adaptive_test(item_count=60, test_length=20)[0], "2pl").priors is None


def test_fit_keeps_negative_slopes_on_random_forms():
    scores = rg.simulate(1, persons=1000, items=30, items_per_person=10).data.responses
    scores[:, ::3] = 1 - scores[:, ::3]
    fit = rg.fit(scores, "2pl")
    assert fit.priors is None
    assert (fit.items["a"][::3] < 0).all()


def test_fit_recovers_vertical_scale_means_with_miskeyed_items():
    rng, grades = np.random.default_rng(1), np.arange(4000) % 4
    logits = 1.2 * ((rng.normal(size=4000) + 0.8 * grades)[:, None] - np.linspace(-1, 3.5, 80))
    logits[:, [5, 33, 61]] *= -1
    administered_mask = np.abs(np.arange(80) - 15.5 - 16 * grades[:, None]) < 16
    fit = rg.fit(
        np.where(administered_mask, rng.logistic(size=logits.shape) < logits, np.nan), "2pl", groups=grades
    )
    assert fit.priors is None
    assert fit.groups["mean"][3] == pytest.approx(2.4, abs=3 * fit.groups["se_mean"][3])


def test_refit_selects_same_shrinkage_priors():
    fit = rg.fit(simulate_adaptive_test()[0], "2pl", se=False)
    assert fit.priors is not None
    assert fit.refit().priors == fit.priors
