"""The graded response model, against the NumPy reference."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import rgfast as rg
from support.cases import build_simple_loadings, draw_two_groups, inject_guesses, seeds
from support.reference import Posterior, ReferenceFit, ReferenceModel, compute_modal_score, split_scores

METHODS = ["eap", "map", "ml", "wle", "huber", "bisquare"]
max_score_lists = st.lists(st.integers(1, 7), min_size=4, max_size=12)


def build_graded_model(seed, max_scores, loadings=None):
    """Return a model with random gaps between its intercepts, and a negative slope on the second item."""
    model, rng = ReferenceModel.from_seed(seed, max_scores, loadings), np.random.default_rng(seed)
    model.slopes *= np.sqrt(max_scores)[:, None]
    model.slopes[1] *= -1
    for row, max_score in zip(model.intercepts, max_scores, strict=True):
        intercepts = -rng.uniform(0.3, 1.5, max_score).cumsum()
        row[1 : max_score + 1] = intercepts - intercepts.mean() + rng.normal(0, 0.5)
    return replace(model, models=("graded",) * len(max_scores))


MODEL = build_graded_model(1, [1, 2, 3, 4, 2])


def draw_scores(person_count=500, missing_rate=0.1):
    return MODEL.draw_responses(1, person_count, missing_rate)[0]


def get_intercepts(fit, row):
    return fit.items.select(r"^d\d+$").to_numpy()[row]


@settings(max_examples=15)
@given(seeds, max_score_lists, st.sampled_from([0, 0.4]), st.floats(-1, 1), st.floats(0.3, 2))
def test_likelihood_and_eap_match_reference(simd_level, seed, max_scores, missing_rate, mean, variance):
    model = replace(build_graded_model(seed, max_scores), mean=np.array([mean]), cov=np.array([[variance]]))
    y = model.draw_responses(seed, 60, missing_rate)[0]
    y = y[~np.isnan(y).all(axis=1)]
    posterior = Posterior(model, y)
    assert model.calibration.log_likelihood(y) == pytest.approx(posterior.log_likelihood, abs=0.002)
    assert_allclose(split_scores(model.calibration.score(y)), posterior.compute_eap(), atol=2e-4)


@pytest.mark.parametrize("method", ["map", "ml", "wle"])
def test_modal_scores_match_reference(method):
    y = np.array([[1, 1, 1, 2, 1], [0, 2, 3, 0, 2], [1, 0, 3, 3, 2], [0, 2, 0, 1, 0]], float)
    scores = MODEL.calibration.score(y, method=method)
    assert (scores["status"] == "ok").all()
    for row, estimates in zip(y, scores.select("theta", "se").rows(), strict=True):
        assert_allclose(estimates, np.ravel(compute_modal_score(MODEL, row, method)), atol=0.001)


def test_information_and_rare_category_keep_relative_accuracy_in_the_tails():
    table = {"a": [2.0], "d1": [1.0], "d2": [1 - 1e-9], "d3": [-1.0]}
    theta = np.array([-50.0, -20, 20, 50])
    information = rg.Calibration.from_items(table, model="graded").information(theta)["information"]
    assert_allclose(information, 4 * np.exp(np.where(theta < 0, 2 * theta + 1, 1 - 2 * theta)), rtol=1e-9)
    calibration = rg.Calibration.from_items(table, model="graded", latent_mean=30, latent_cov=0.01)
    # P(y = 1) tends to gap * exp(-(a theta + d1)), whose mean is that of a lognormal variable.
    assert calibration.log_likelihood([[1]]) == pytest.approx(np.log(1e-9) - 61 + 0.02, abs=1e-4)


@pytest.mark.parametrize("model", ["graded", "2pl/graded", ["2pl", "gpcm", "graded", "graded", "rasch"]])
def test_estimates_and_standard_errors_match_reference(model):
    y = draw_scores()
    reference_fit = ReferenceFit(rg.fit(y, model), y)
    reference_fit.assert_fit_matches()
    reference_fit.assert_scores_match()
    assert len(reference_fit.estimates) == reference_fit.fit.n_parameters
    assert reference_fit.fit.items["status"][1] == "negative-slope"


def test_difficulty_is_the_median_of_its_cumulative_curve():
    items = rg.fit(draw_scores(), "3pl/graded").items
    assert items["model"].to_list() == ["3pl", *["graded"] * 4]
    difficulties = items.select(r"^b\d+$").to_numpy()[3]
    probabilities = ReferenceModel.from_columns(items, models=items["model"]).compute_probabilities(
        difficulties[:, None]
    )
    assert_allclose([probabilities[3, k:, k - 1].sum() for k in range(1, 5)], 0.5)


def test_weighted_multigroup_fit_matches_reference():
    y, groups, _ = draw_two_groups(build_graded_model(1, [2, 2, 3, 1]), 1, 300)
    weights = np.random.default_rng(1).uniform(0.3, 3, len(y))
    ReferenceFit(rg.fit(y, "graded", groups=groups, weights=weights), y, groups, weights).assert_fit_matches()


def test_multidimensional_fit_matches_reference_likelihood_and_scores():
    model = build_graded_model(2, [2, 3, 1, 2, 2, 3], build_simple_loadings(2, 3))
    y = model.draw_responses(1, 400)[0]
    reference_fit = ReferenceFit(rg.fit(model.to_frame(y), "graded", traits=model.traits), y)
    expected = reference_fit.compute_log_likelihood(reference_fit.estimates)
    assert reference_fit.fit.log_likelihood == pytest.approx(expected, abs=0.01)
    reference_fit.assert_scores_match()


def test_mixture_fit_matches_reference_likelihood_and_scores():
    y, times = inject_guesses(1, draw_scores(600, 0))[:2]
    fit = rg.fit(rg.ResponseData(y, times), "graded", approach="mixture")
    reference_fit = ReferenceFit(fit, y, times=times, chance=[0.25, 0, 0, 0, 0])
    assert fit.converged
    expected = reference_fit.compute_log_likelihood(reference_fit.estimates)
    assert fit.log_likelihood == pytest.approx(expected, abs=0.01)
    reference_fit.assert_scores_match()


@pytest.mark.parametrize(
    "approach", ["naive", "effort-moderated", "penalized", "holman-glas", "filtered", "mixture"]
)
def test_calibration_reproduces_fit_under_every_approach(approach, tmp_path):
    sample = rg.simulate(
        persons=600, items=8, partial_credit_items=6, categories=4, polytomous_model="graded"
    )
    flags = None if approach == "mixture" else sample.flags
    fit = rg.fit(sample.data, "2pl/graded", flags, approach)
    assert fit.converged
    fit.calibration.save(tmp_path / "graded.json")
    calibration = rg.Calibration.load(tmp_path / "graded.json")
    assert_frame_equal(calibration.items, fit.calibration.items)
    for method in METHODS:
        assert_frame_equal(calibration.score(sample.data, flags, method), fit.scores(method), abs_tol=1e-5)


def test_fit_statistics_and_plausible_values_are_calibrated_under_the_true_model():
    model = build_graded_model(3, [4] * 12)
    y, theta = model.draw_responses(1, 1500)
    fit = rg.fit(y, "graded")
    assert fit.item_fit()["p"].min() > 0.001
    lz_star = fit.person_fit()["lz_star"]
    assert (lz_star.mean(), lz_star.std()) == pytest.approx((0, 1), abs=0.1)
    assert fit.plausible_values().means["mean"][0] == pytest.approx(0, abs=0.03)
    assert np.corrcoef(fit.scores()["theta"], theta[:, 0])[0, 1] > 0.9
    assert fit.bic < rg.fit(y, "gpcm").bic


@pytest.mark.parametrize("method", METHODS)
def test_fit_is_invariant_to_score_offset(method):
    one_based, zero_based = rg.fit(draw_scores() + 1, "graded"), rg.fit(draw_scores(), "graded")
    assert one_based.log_likelihood == pytest.approx(zero_based.log_likelihood, abs=1e-4)
    assert_allclose(get_intercepts(one_based, 3)[1:], get_intercepts(zero_based, 3), atol=1e-3)
    assert_frame_equal(one_based.scores(method), zero_based.scores(method), abs_tol=1e-3)


def test_binary_items_give_the_2pl():
    y = draw_scores().clip(max=1)
    assert_frame_equal(rg.fit(y, "graded").items.drop("model"), rg.fit(y, "2pl").items.drop("model"))


def fit_without_scores(unobserved_scores):
    """Fit data in which nobody had `unobserved_scores` on item 3, and the data with the others renumbered."""
    y = draw_scores()
    y[np.isin(y[:, 3], unobserved_scores), 3] = np.nan
    renumbered = y.copy()
    renumbered[:, 3] -= (y[:, [3]] > unobserved_scores).sum(axis=1)
    return rg.fit(rg.ResponseData(y, max_score=[1, 2, 3, 4, 2]), "graded"), rg.fit(renumbered, "graded")


@pytest.mark.parametrize("unobserved_scores", [[0], [1], [2], [4], [1, 2], [3, 4], [0, 2, 4]], ids=str)
def test_unobserved_scores_have_no_parameter_and_can_be_scored(unobserved_scores):
    fit, renumbered_fit = fit_without_scores(unobserved_scores)
    assert fit.converged
    assert fit.n_parameters == renumbered_fit.n_parameters
    assert fit.log_likelihood == pytest.approx(renumbered_fit.log_likelihood, abs=1e-3)
    actual, expected = (result.items.select(r"^d\d*$").to_numpy()[3] for result in (fit, renumbered_fit))
    assert_allclose(actual[~np.isnan(actual)], expected[~np.isnan(expected)], atol=1e-3)
    new_responses = [[1, 1, 1, score, 1] for score in range(5)]
    for method in METHODS:
        assert_frame_equal(fit.scores(method), renumbered_fit.scores(method), abs_tol=2e-3)
        scores = rg.Calibration.from_items(fit.items).score(new_responses, method=method)
        assert (scores["status"] == "ok").all()
        assert scores["theta"].diff().min() > -1e-6
        assert scores["theta"][4] > scores["theta"][0]


def test_unobserved_middle_score_is_the_limit_of_a_rare_one():
    table = {"a": [1.5], "d1": [1], "d3": [-1], "max_score": [3]}
    absent, rare = (
        rg.Calibration.from_items(table | {"d2": [d2]}, model="graded").score([[2]])
        for d2 in (None, -1 + 1e-7)
    )
    assert_frame_equal(absent, rare, abs_tol=1e-6)
    assert 0 < absent["theta"][0] < 1 / 1.5


def test_score_of_a_single_examinee_has_the_reference_maximum():
    y = draw_scores(2000)
    y[np.flatnonzero(y[:, 3] == 2)[1:], 3] = 3
    fit = rg.fit(y, "graded")
    assert fit.optimiser.iterations < 25
    assert 0 < -np.diff(get_intercepts(fit, 3))[1] < 0.01
    expected = Posterior(ReferenceModel.from_columns(fit.items, models=fit.models), y).log_likelihood
    assert fit.log_likelihood == pytest.approx(expected, abs=0.01)


def test_score_without_weight_converges_to_equal_intercepts():
    y = draw_scores()
    retained_mask = y[:, 3] != 2
    fit, subset_fit = (
        rg.fit(y, "graded", weights=1.0 * retained_mask),
        rg.fit(rg.ResponseData(y[retained_mask], max_score=[1, 2, 3, 4, 2]), "graded"),
    )
    assert fit.converged
    assert 0 < -np.diff(get_intercepts(fit, 3))[1] < 1e-4
    assert_allclose(get_intercepts(fit, 3), get_intercepts(subset_fit, 3)[[0, 2, 2, 3]], atol=0.002)


@pytest.mark.parametrize("anchor", [{"d2": 6.0}, {"d3": 4.0}, {"d1": -3.0}, {"d1": 0.1, "d4": 0.0}], ids=str)
def test_free_intercepts_stay_ordered_around_fixed_ones(anchor):
    y = draw_scores()
    fit = rg.fit(MODEL.to_frame(y), "graded", anchors={"i3": anchor})
    assert (np.diff(get_intercepts(fit, 3)) < 0).all()
    assert fit.items.select(*anchor).row(3, named=True) == anchor
    assert fit.converged
    ReferenceFit(fit, y).assert_scores_match()


def test_fit_raises_if_fixed_intercepts_leave_no_range_for_a_free_one():
    with pytest.raises(rg.InputError, match="item 4 leave no range"):
        rg.fit(MODEL.to_frame(draw_scores()), "graded", anchors={"i3": {"d1": 0, "d3": 0}})


def test_fit_started_from_gpcm_reaches_the_same_maximum():
    y = draw_scores()
    fit = rg.fit(y, "gpcm").refit(model="graded")
    assert fit.log_likelihood == pytest.approx(rg.fit(y, "graded").log_likelihood, abs=1e-4)


@pytest.mark.parametrize("model", ["graded", "gpcm"])
def test_anchors_from_a_fit_keep_their_model(model):
    data = MODEL.to_frame(draw_scores())
    source = rg.fit(data, "graded")
    for anchors in (source, source.calibration, source.items.drop(r"^d\d*$")):
        fit = rg.fit(data, model, anchors=anchors)
        assert fit.models[1:] == ("graded",) * 4
        assert fit.log_likelihood == pytest.approx(source.log_likelihood, abs=1e-3)


def test_anchor_without_a_model_follows_the_fit_even_if_its_item_is_binary_in_the_data():
    y = draw_scores()
    y[:, 4] = y[:, 4].clip(max=1)
    fit = rg.fit(MODEL.to_frame(y), "2pl/graded", anchors={"i4": {"a": 2, "b1": -1, "b2": 3}})
    assert fit.items.select("model", "d1", "d2").row(4) == ("graded", 2, -6)


def test_likelihood_ratio_rejects_different_polytomous_models():
    y = draw_scores()
    with pytest.raises(rg.InputError, match="Neither model is nested"):
        rg.likelihood_ratio(rg.fit(y, "rasch"), rg.fit(y, "graded"))
    assert rg.likelihood_ratio(rg.fit(y, "2pl/graded"), rg.fit(y, "3pl/graded")).df == 1


TABLE = {"item": ["x", "y"], "a": [2.0, -1.0], "b1": [-1.0, 1.0], "b2": [0.5, -2.0]}


@pytest.mark.parametrize(
    ("table", "model"),
    [
        (TABLE, "graded"),
        (TABLE, ["graded", "graded"]),
        (TABLE, {"y": "graded", "x": "graded"}),
        (TABLE | {"Model": ["GRADED", None]}, "2pl/graded"),
        (TABLE | {"model": ["graded", "graded"]}, None),
    ],
)
def test_from_items_converts_difficulties_by_the_named_model(table, model):
    calibration = rg.Calibration.from_items(table, model=model)
    assert calibration.items.select("d1", "d2", "model").rows() == [(2, -1, "graded"), (1, -2, "graded")]
    assert calibration.notes == ()


def test_from_items_notes_the_default_polytomous_model():
    calibration = rg.Calibration.from_items(TABLE)
    assert calibration.items.select("d2", "model").row(0) == (1, "gpcm")
    assert "read as 'gpcm'" in calibration.notes[0]


@pytest.mark.parametrize(
    ("changes", "model", "message"),
    [
        ({"b2": [0.5, 2.0]}, "graded", "Item y .*ordered intercepts"),
        ({"d2": [1.0, None]}, "graded", "Item x .*b and d disagree"),
        ({"model": ["graded", "gpcm"]}, "graded", "Item y .*contradicts"),
        ({"model": ["graded", "nominal"]}, None, "column model is 'nominal'"),
        ({"min_score": [1, 1]}, "graded", "Item x .*first column is d2 or b2"),
        ({}, "2pl", "Item x .*for binary items"),
    ],
)
def test_from_items_rejects_values_that_contradict_the_model(changes, model, message):
    with pytest.raises(rg.InputError, match=message):
        rg.Calibration.from_items(TABLE | changes, model=model)


def test_scoring_names_the_remedy_for_ratings_that_start_at_one():
    calibration = rg.Calibration.from_items({"a": [1, 1], "b1": [-1, 0], "b2": [0, 1]}, model="graded")
    with pytest.raises(rg.InputError, match="subtract 1 from the ratings"):
        calibration.score(np.array([[1, 2], [2, 3], [3, 1]]))
