"""Multidimensional models."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rgfast as rg
from rgfast import _core
from support.cases import build_simple_loadings, seeds
from support.reference import Posterior, ReferenceFit, ReferenceModel, compute_modal_score, split_scores

CROSS_LOADINGS = np.r_[build_simple_loadings(2, 3), [[1, 1]]]
BIFACTOR_LOADINGS = np.c_[np.ones(9), np.r_[build_simple_loadings(2, 3), np.zeros((3, 2))]]
LOADING_PATTERNS = {
    "two": build_simple_loadings(2, 4),
    "crossed": CROSS_LOADINGS,
    "three": np.r_[build_simple_loadings(3, 3), [[1, 0, 1]]],
}


@settings(max_examples=10)
@given(seeds, st.sampled_from(list(LOADING_PATTERNS)), st.floats(-0.3, 0.8), st.integers(1, 3))
def test_likelihood_and_eap_match_reference(simd_level, seed, pattern, correlation, max_score):
    loadings = LOADING_PATTERNS[pattern]
    model = ReferenceModel.from_seed(
        seed, np.resize([1, max_score], len(loadings)), loadings, correlation, lower_asymptote=0.15
    )
    y = model.draw_responses(seed, 30, 0.15)[0]
    posterior = Posterior(model, y)
    assert model.calibration.log_likelihood(y) == pytest.approx(posterior.log_likelihood, abs=0.005)
    assert_allclose(split_scores(model.calibration.score(y)), posterior.compute_eap(), atol=0.001)


@pytest.mark.parametrize("method", ["map", "ml", "wle"])
@pytest.mark.parametrize("pattern", LOADING_PATTERNS)
def test_modal_scores_match_reference(pattern, method):
    model = ReferenceModel.from_seed(1, [3] * len(LOADING_PATTERNS[pattern]), LOADING_PATTERNS[pattern])
    y = model.draw_responses(1, 8)[0]
    scores = model.calibration.score(y, method=method)
    (theta, se), scored_indices = split_scores(scores), np.flatnonzero(scores["status"] == "ok")
    assert len(scored_indices) >= (4 if method == "ml" else 8)
    for person in scored_indices:
        expected = compute_modal_score(model, y[person], method)
        assert_allclose(theta[person], expected[0], atol=0.001)
        assert_allclose(se[person], expected[1], atol=0.001)


def test_unobserved_trait_has_eap_score_and_null_ml_score():
    calibration = ReferenceModel.from_seed(1, [1] * 8, build_simple_loadings(2, 4), 0.6).calibration
    y = [[1, 1, 1, 0] + [np.nan] * 4]
    eap, ml = (calibration.score(y, method=method).row(0, named=True) for method in ("eap", "ml"))
    assert eap["theta_B"] == pytest.approx(0.6 * eap["theta_A"], abs=0.001)
    assert (ml["theta_A"] is not None, ml["theta_B"], ml["status"]) == (True, None, "no-responses")


@pytest.mark.parametrize(
    ("name", "loadings"), [("gpcm", CROSS_LOADINGS), ("rasch", build_simple_loadings(2, 3))]
)
def test_estimates_and_standard_errors_match_reference(name, loadings):
    model = ReferenceModel.from_seed(1, np.resize([1, 2, 1], len(loadings)), loadings)
    y = model.draw_responses(1, 500, 0.1)[0]
    reference_fit = ReferenceFit(rg.fit(model.to_frame(y), name, traits=model.traits), y)
    reference_fit.assert_fit_matches()
    reference_fit.assert_scores_match()
    assert len(reference_fit.estimates) == reference_fit.fit.n_parameters


def assert_slopes_recovered(model, fit, y):
    reference_fit = ReferenceFit(fit, y, node_count=19)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(
        reference_fit.compute_log_likelihood(reference_fit.estimates), abs=0.02
    )
    slopes, standard_errors = (fit.items.select(f"^{prefix}a_.$").to_numpy() for prefix in ("", "se_"))
    assert np.abs((slopes - model.slopes) / standard_errors)[model.slopes != 0].max() < 3.5
    assert (slopes[model.slopes == 0] == 0).all()


def test_fit_recovers_four_dimensional_model():
    model = ReferenceModel.from_seed(1, [1] * 16, build_simple_loadings(4, 4))
    y = model.draw_responses(1, 300)[0]
    fit = rg.fit(model.to_frame(y), "2pl", traits=model.traits)
    assert_slopes_recovered(model, fit, y)
    correlations = fit.latent.drop_nulls()
    assert correlations.height == 6
    assert ((correlations["estimate"] - 0.4) / correlations["se"]).abs().max() < 3.5


def test_fit_recovers_bifactor_model():
    model = ReferenceModel.from_seed(1, [2] * 9, BIFACTOR_LOADINGS, correlation=0)
    y = model.draw_responses(1, 1500)[0]
    fit = rg.fit(model.to_frame(y), "gpcm", traits=model.traits, correlated=False)
    assert_slopes_recovered(model, fit, y)
    assert_allclose(fit.latent_cov, np.eye(3))


@pytest.mark.parametrize(
    ("loadings", "options", "error_class", "message"),
    [
        (BIFACTOR_LOADINGS, {}, rg.IdentificationError, "also loads on A.*correlated=False"),
        (np.ones((6, 2)), {}, rg.IdentificationError, "A and B have the same items"),
        (np.r_[build_simple_loadings(2, 4)[:5]], {}, rg.IdentificationError, "trait B has 1 usable item"),
        (
            build_simple_loadings(2, 2),
            {"correlated": False},
            rg.IdentificationError,
            "trait A has 2 usable item",
        ),
        (
            build_simple_loadings(2, 3),
            {"traits": {"A": ["i0", "i1", "i2"], "B": ["i3", "i4"]}},
            rg.InputError,
            "No trait lists i5",
        ),
        (
            build_simple_loadings(2, 3),
            {"traits": {"A": ["i0", "i11"]}},
            rg.InputError,
            "'i11', which is not an item",
        ),
        (build_simple_loadings(2, 3), {"traits": ["A", "B"]}, rg.InputError, "must map names"),
        (
            build_simple_loadings(2, 4),
            {"traits": {f"T{k}": [f"i{k}"] for k in range(8)}},
            rg.ResourceLimitError,
            "8 traits, and the limit is 7",
        ),
    ],
)
def test_fit_raises_on_invalid_traits_before_estimation(monkeypatch, loadings, options, error_class, message):
    monkeypatch.delattr(_core, "fit_model")
    model = ReferenceModel.from_seed(1, [1] * len(loadings), loadings)
    with pytest.raises(error_class, match=message):
        rg.fit(model.to_frame(model.draw_responses(1, 100)[0]), "2pl", **{"traits": model.traits} | options)


def test_fit_raises_above_node_limit_before_first_iteration():
    model = ReferenceModel.from_seed(1, [1] * 140, build_simple_loadings(7, 20))
    with pytest.raises(rg.ResourceLimitError, match=r"too large to integrate.*fewer traits"):
        rg.fit(model.to_frame(model.draw_responses(1, 300)[0]), "2pl", traits=model.traits, max_iterations=0)
