"""The generalised partial credit model, and chance levels."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import rgfast as rg
from support.cases import seeds
from support.reference import Posterior, ReferenceFit, ReferenceModel, compute_modal_score, split_scores

max_score_lists = st.lists(st.integers(1, 7), min_size=1, max_size=12)


@given(seeds, max_score_lists, st.sampled_from([0, 0.4]), st.floats(-1, 1), st.floats(0.3, 2))
def test_likelihood_and_eap_match_reference(simd_level, seed, max_scores, missing_rate, mean, variance):
    model = replace(
        ReferenceModel.from_seed(seed, max_scores, lower_asymptote=0.2),
        mean=np.array([mean]),
        cov=np.array([[variance]]),
    )
    y = model.draw_responses(seed, 60, missing_rate)[0]
    y = y[~np.isnan(y).all(axis=1)]
    posterior = Posterior(model, y)
    assert model.calibration.log_likelihood(y) == pytest.approx(posterior.log_likelihood, abs=0.002)
    assert_allclose(split_scores(model.calibration.score(y)), posterior.compute_eap(), atol=2e-4)


@settings(max_examples=8)
@given(seeds, max_score_lists.filter(lambda values: len(values) > 3), st.sampled_from(["map", "ml", "wle"]))
def test_modal_scores_match_reference(seed, max_scores, method):
    model = ReferenceModel.from_seed(seed, max_scores)
    y = model.draw_responses(seed, 6, 0.1)[0]
    for row, (_, theta, se, status) in zip(y, model.calibration.score(y, method=method).rows(), strict=True):
        ml_status = {0: "below-range", np.nansum(0 * row + max_scores): "above-range"}.get(
            np.nansum(row), "ok"
        )
        assert status == (ml_status if method == "ml" else "ok")
        if status == "ok":
            assert_allclose((theta, se), np.ravel(compute_modal_score(model, row, method)), atol=0.001)


def draw_scores(seed=1):
    return ReferenceModel.from_seed(seed, [1, 2, 3, 3, 2]).draw_responses(seed, 500, 0.1)[0]


@pytest.mark.parametrize("model", ["gpcm", "rasch"])
def test_estimates_and_standard_errors_match_reference(model):
    reference_fit = ReferenceFit(rg.fit(draw_scores(), model), draw_scores())
    reference_fit.assert_fit_matches()
    reference_fit.assert_scores_match()
    assert len(reference_fit.estimates) == reference_fit.fit.n_parameters


@pytest.mark.parametrize("method", ["huber", "bisquare"])
def test_robust_scores_do_not_depend_on_an_unobserved_maximum_score(method):
    y = draw_scores()
    declared = rg.fit(rg.ResponseData(y, max_score=[1, 2, 4, 3, 4]), "gpcm")
    assert_frame_equal(declared.scores(method), rg.fit(y, "gpcm").scores(method), abs_tol=1e-3)


def test_step_difficulties_equalize_adjacent_category_probabilities():
    fit = rg.fit(draw_scores(), "gpcm")
    model = ReferenceModel.from_columns(fit.items)
    probabilities = model.compute_probabilities(fit.items.select("b1", "b2", "b3")[2].to_numpy().T)[2]
    assert_allclose(probabilities[:-1].diagonal(), probabilities[1:].diagonal())


@pytest.mark.parametrize("method", ["eap", "map", "ml", "wle"])
def test_fit_is_invariant_to_score_offset(method):
    one_based, zero_based = rg.fit(draw_scores() + 1, "gpcm"), rg.fit(draw_scores(), "gpcm")
    assert one_based.n_parameters == zero_based.n_parameters
    assert one_based.log_likelihood == pytest.approx(zero_based.log_likelihood, abs=1e-4)
    assert_frame_equal(one_based.scores(method), zero_based.scores(method), abs_tol=1e-3)
    assert one_based.items["min_score"].to_list() == [1] * 5


def test_score_clamps_responses_to_min_score():
    calibration = rg.fit(draw_scores() + 1, "gpcm").calibration
    assert_frame_equal(calibration.score([[0, 2, 0, 3, 1]]), calibration.score([[1, 2, 1, 3, 1]]))


@pytest.mark.parametrize(("unobserved_score", "replacement_score"), [(1, 0), (3, 2)], ids=["middle", "top"])
def test_unobserved_category_has_no_intercept_parameter(tmp_path, unobserved_score, replacement_score):
    y = draw_scores()
    y[y[:, 2] == unobserved_score, 2] = replacement_score
    data = rg.ResponseData(y, max_score=[1, 2, 3, 3, 2])
    reference_fit = ReferenceFit(rg.fit(data, "gpcm"), y)
    reference_fit.assert_fit_matches()
    reference_fit.assert_scores_match()
    fit = reference_fit.fit
    assert fit.n_parameters == 15
    assert fit.items[f"d{unobserved_score}"][2] is None
    assert any("unobserved score category" in note for note in fit.notes)
    model = reference_fit.groups[0].model
    for method in ("map", "wle"):
        assert_allclose(
            fit.scores(method).row(0)[1:3], np.ravel(compute_modal_score(model, y[0], method)), atol=0.001
        )

    fit.calibration.save(tmp_path / "bank.json")
    calibration = rg.Calibration.load(tmp_path / "bank.json")
    assert_frame_equal(calibration.score(data), fit.scores(), check_exact=True)
    # In new data, theta must increase with the score even across the unobserved category.
    theta = calibration.score([[1, 1, score, 1, 1] for score in range(4)])["theta"]
    assert (np.diff(theta) > 0.05).all()


def test_fit_and_score_raise_on_scores_above_maximum():
    with pytest.raises(rg.RgfastError, match=r"maximum score is 1.*model='gpcm'"):
        rg.fit(draw_scores(), "3pl")
    with pytest.raises(rg.RgfastError, match="maximum score is 2"):
        rg.fit(draw_scores(), "gpcm").calibration.score([[1, 3, 0, 0, 0]])


def test_fit_excludes_constant_polytomous_item():
    y = draw_scores()
    y[:, 1] = 2
    fit = rg.fit(y, "gpcm")
    assert fit.items["status"][1] == "constant"
    assert fit.log_likelihood == pytest.approx(rg.fit(np.delete(y, 1, axis=1), "gpcm").log_likelihood)
    assert any("the same score" in note for note in fit.notes)


def draw_scores_with_guessing():
    return ReferenceModel.from_seed(2, [1] * 5 + [2], lower_asymptote=0.2).draw_responses(2, 1500, 0.1)[0]


def test_fix_chance_fixes_lower_asymptotes():
    fit = rg.fit(
        draw_scores_with_guessing(),
        "3pl/gpcm",
        priors=None,
        chance=[0.2, 0.2, 0.1, 0.2, 0, 0],
        fix_chance=True,
    )
    assert_allclose(fit.items["c"], [0.2, 0.2, 0.1, 0.2, 0, 0])
    assert fit.n_parameters == 13
    ReferenceFit(fit, draw_scores_with_guessing()).assert_fit_matches()


def test_zero_chance_level_selects_2pl():
    fit = rg.fit(draw_scores_with_guessing(), "3pl/gpcm", chance=[0.25] * 4 + [0, 0])
    assert fit.models == ("3pl",) * 4 + ("2pl", "gpcm")
    assert fit.n_parameters == 17


def test_chance_level_sets_mode_of_asymptote_prior():
    y = draw_scores_with_guessing()[:, :5]
    assert_frame_equal(rg.fit(y, chance=0.5).items, rg.fit(y, priors=rg.Priors(c=(11, 11))).items)
    strong_prior_fit = rg.fit(
        y, priors=rg.Priors(c=(1e5, 1e5)), chance=pl.Series([0.1, 0.2, 0.3, 0.25, 0.15])
    )
    assert_allclose(strong_prior_fit.items["c"], [0.1, 0.2, 0.3, 0.25, 0.15], atol=0.001)
