"""Comparisons with mirt and lavaan, at the tolerances in tests/reference/irt/README.md."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import rgfast as rg
from support import get_real_data_path
from support.cases import load_reference_calibration, load_reference_data, load_reference_results
from support.reference import ReferenceModel

FITS = {
    ("ranked", "naive_3pl"): {"model": "3pl", "approach": "naive"},
    ("ranked", "effort_moderated_3pl"): {"model": "3pl", "approach": "effort-moderated"},
    ("ranked", "penalized_2pl"): {"model": "2pl", "approach": "penalized"},
    ("ranked", "holman_glas_3pl_unit_variance"): {
        "model": "3pl",
        "approach": "holman-glas",
        "guessing_variance": 1,
    },
    ("rasch", "effort_moderated_rasch"): {"model": "rasch", "approach": "effort-moderated"},
    ("rasch", "effort_moderated_2pl"): {"model": "2pl", "approach": "effort-moderated"},
    ("rasch", "holman_glas_2pl_free_variance"): {"model": "2pl", "approach": "holman-glas"},
}


@pytest.mark.parametrize(("name", "label"), FITS)
def test_log_likelihood_matches_reference_at_mirt_estimates(name, label):
    log_likelihood = load_reference_calibration(name, label).log_likelihood(
        *load_reference_data(name), approach=FITS[name, label]["approach"]
    )
    assert log_likelihood == pytest.approx(
        load_reference_results()[name][label]["exact_log_likelihood"], abs=0.01
    )


@pytest.mark.parametrize(("name", "label"), FITS)
def test_fit_matches_mirt(name, label):
    (responses, flags), expected = load_reference_data(name), load_reference_results()[name][label]
    fit = rg.fit(responses, flags=flags, priors=None, **FITS[name, label])
    assert fit.converged
    assert fit.log_likelihood > expected["exact_log_likelihood"] - 0.01
    assert fit.n_parameters == expected["parameters"]
    assert fit.bic + 2 * fit.log_likelihood == pytest.approx(expected["bic"] + 2 * expected["log_likelihood"])
    assert_allclose(fit.latent_cov, expected["latent_cov"], atol=0.01)
    if fit.model != "3pl":
        expected_items = load_reference_calibration(name, label).items.drop("item", "model", "b")
        assert_allclose(fit.items.select(expected_items.columns), expected_items, atol=0.01)
    if "se" in expected:
        assert_allclose(fit.items["se_a"], expected["se"]["a1"], rtol=0.01)
        assert_allclose(fit.items["se_d"], expected["se"]["d"], rtol=0.01)


@pytest.mark.parametrize(
    ("name", "label", "method"),
    [
        ("ranked", "effort_moderated_3pl", "EAP"),
        ("ranked", "effort_moderated_3pl", "MAP"),
        ("rasch", "holman_glas_2pl_free_variance", "EAP"),
    ],
)
def test_bayesian_scores_match_mirt(name, label, method):
    scores = (
        load_reference_calibration(name, label).score(*load_reference_data(name), method=method).head(100)
    )
    for column, expected in load_reference_results()[name][label]["scores"][method].items():
        assert_allclose(scores[column], expected, atol=0.001)


def test_ml_scores_match_mirt_or_have_higher_likelihood():
    calibration = load_reference_calibration("ranked", "effort_moderated_3pl")
    responses, flags = load_reference_data("ranked")
    scores = calibration.score(responses, flags, "ml").head(100)
    expected = load_reference_results()["ranked"]["effort_moderated_3pl"]["scores"]["ML"]
    actual_theta = scores.select(
        pl.col("theta").fill_null(pl.when(status="below-range").then(-6).otherwise(6))
    )["theta"]
    mirt_theta = np.array(expected["theta"], dtype=float).clip(-6, 6)
    matching_mask = np.abs(actual_theta.to_numpy() - mirt_theta) < 0.001
    finite_matching_mask = matching_mask & (scores["status"] == "ok").to_numpy()
    assert finite_matching_mask.sum() > 90
    assert_allclose(
        scores["se"].filter(finite_matching_mask),
        np.array(expected["se"], dtype=object)[finite_matching_mask].astype(float),
        atol=0.001,
    )
    y = np.where(flags.to_numpy() == 1, np.nan, responses.to_numpy())
    for person in np.flatnonzero(~matching_mask):
        theta = np.array([[actual_theta[int(person)]], [mirt_theta[person]]])
        log_likelihoods = ReferenceModel.from_columns(calibration.items).compute_log_likelihoods(
            y[[person]], theta
        )
        assert log_likelihoods[0, 0] > log_likelihoods[0, 1]


@pytest.mark.parametrize("label", ["omega_naive", "omega_masked"])
def test_omega_matches_lavaan(label):
    (responses, flags), expected = load_reference_data("ranked"), load_reference_results()["ranked"][label]
    y = np.where((flags.to_numpy() == 1) & (label == "omega_masked"), np.nan, responses.to_numpy())
    assert rg.omega(y).estimate == pytest.approx(expected["sample_denominator"], abs=0.001)
    assert rg.omega(y, denominator="model").estimate == pytest.approx(
        expected["model_denominator"], abs=0.001
    )
    assert_allclose(rg.omega(y).loadings, expected["loadings"], atol=0.001)


def test_fit_matches_reference_on_lsat7():
    fit = rg.fit(pl.read_csv(get_real_data_path("lsat7.csv")), "2pl")
    assert fit.log_likelihood == pytest.approx(-2658.805, abs=0.02)
    assert_allclose(fit.items["a"], [0.9875, 1.0808, 1.7075, 0.7650, 0.7357], atol=0.01)
    assert_allclose(fit.items["d"], [1.8559, 0.8080, 1.8052, 0.4860, 1.8545], atol=0.01)


@pytest.mark.parametrize(("weights", "expected"), [(None, -62470.717), (True, -62542.656)])
def test_log_likelihood_matches_reference_on_timss(weights, expected):
    fit = rg.fit(
        rg.read(get_real_data_path("timss2011_austria_math_booklets_wide.csv")), "2pl", weights=weights
    )
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("mars_calibration", -13886.345), ("spatial_rotation", -7136.714), ("pisa2018_canada_math", -3071.692)],
)
def test_log_likelihood_matches_reference_on_real_logs_with_nt30_flags(name, expected):
    log = pl.read_csv(get_real_data_path(f"{name}_long.csv"), infer_schema_length=None)
    log = log.with_columns(flag=pl.col("rt") < 0.3 * pl.col("rt").mean().over("item"))
    responses, flags = (
        log.pivot("item", index="id", values=column).drop("id") for column in ("resp", "flag")
    )
    assert rg.fit(responses, "2pl", flags).log_likelihood == pytest.approx(expected, abs=0.02)
