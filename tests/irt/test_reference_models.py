"""Comparisons with mirt: partial credit, multidimensional and multigroup models, anchors and diagnostics."""

import json
from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import rgfast as rg
from rgfast.models.calibration import get_calibrated_model
from support import REFERENCE_DIRECTORY
from support.cases import load_reference_data, load_reference_results
from support.reference import split_scores


@cache
def load_mirt_results(name):
    return json.loads((REFERENCE_DIRECTORY / "irt" / f"{name}.json").read_text())


def load_responses(name):
    return pl.read_csv(REFERENCE_DIRECTORY / "irt" / f"{name}.csv").drop("group", strict=False)


def extract_traits(expected, names):
    slopes = {
        f"F{name[1]}": column
        for name, column in expected["items"].items()
        if name[1:] in "123" and name[0] == "a"
    }
    return {
        trait: [name for name, a in zip(names, column, strict=True) if a] for trait, column in slopes.items()
    }


def build_calibration(expected, names):
    items = pl.DataFrame({"item": names} | expected["items"], strict=False)
    return rg.Calibration.from_items(
        items, latent_mean=expected.get("latent_mean", 0), latent_cov=expected["latent_cov"]
    )


def load_booklet_groups():
    return pl.read_csv(REFERENCE_DIRECTORY / "irt" / "booklets.csv")["group"]


def load_anchor_values():
    values = pl.read_csv(REFERENCE_DIRECTORY / "irt" / "anchor_values.csv")
    return values.pivot("name", index="item", values="value")


FITS = {
    ("anchors", "anchored"): lambda: {"model": "gpcm", "anchors": load_anchor_values()},
    ("booklets", "one_group"): lambda: {"model": "gpcm"},
    ("booklets", "two_groups"): lambda: {"model": "2pl/gpcm", "groups": load_booklet_groups()},
    ("booklets", "partial_credit"): lambda: {"model": "rasch"},
    ("booklets", "fixed_asymptote"): lambda: {
        "model": "3pl/gpcm",
        "chance": [0.2] * 10 + [0] * 5,
        "fix_chance": True,
    },
    ("three_traits", "simple"): lambda: {"model": "2pl"},
    ("three_traits", "cross_loading"): lambda: {"model": "2pl"},
}


def assert_items_match(fit, expected, rows=slice(None)):
    for mirt_name, values in expected["items"].items():
        column_name = {"g": "c", "a1": "a"}.get(mirt_name, mirt_name)
        if mirt_name[0] == "a" and len(fit.traits) > 1:
            column_name = f"a_F{mirt_name[1]}"
        if column_name == "c":  # mirt's partial credit items have no lower asymptote.
            values = np.nan_to_num(np.array(values, float))
        if column_name in fit.items.columns:
            assert_allclose(fit.items[column_name], np.array(values, float)[rows], atol=0.01)
            if "exact_se" in expected:
                expected_errors = np.array(expected["exact_se"]["items"][mirt_name], float)[rows]
                assert_allclose(fit.items[f"se_{column_name}"], expected_errors, rtol=0.01)
        else:
            assert mirt_name in ("u", "a2")


@pytest.mark.parametrize(("name", "label"), FITS)
def test_fit_matches_mirt(name, label):
    y, expected = load_responses(name), load_mirt_results(name)[label]
    fit = rg.fit(y, priors=None, traits=extract_traits(expected, y.columns), **FITS[name, label]())
    assert (fit.converged, fit.n_parameters) == (True, expected["parameters"])
    assert fit.log_likelihood == pytest.approx(expected["exact_log_likelihood"], abs=0.01)
    assert_items_match(fit, expected)

    last_population = get_calibrated_model(fit.calibration).spec.latent.populations[-1]
    assert_allclose(last_population.mean, expected["latent_mean"], atol=0.01)
    assert_allclose(last_population.cov, expected["latent_cov"], atol=0.01)
    expected_errors, covariances = expected["exact_se"], np.array(expected["exact_se"]["latent_cov"], float)
    expected_errors = np.r_[
        np.array(expected_errors["latent_mean"], float), covariances[np.tril_indices(len(covariances))]
    ]
    assert_allclose(fit.latent["se"].drop_nulls(), expected_errors[np.isfinite(expected_errors)], rtol=0.01)


@pytest.mark.parametrize(
    ("name", "label", "method"),
    [
        (name, label, method)
        for name, label in FITS
        for method in load_mirt_results(name)[label].get("scores", ())
    ],
)
def test_scores_match_mirt(name, label, method):
    y, expected = load_responses(name).head(50), load_mirt_results(name)[label]
    score_arrays = split_scores(build_calibration(expected, y.columns).score(y, method=method))
    for actual, column in zip(score_arrays, ("theta", "se"), strict=True):
        mirt_values = np.array(expected["scores"][method][column], float).reshape(actual.shape)
        assert_allclose(actual, mirt_values, atol=0.001)


def test_two_dimensional_fit_matches_mirt():
    y, expected = load_responses("two_traits"), load_reference_results()["two_traits"]
    fit = rg.fit(y, "2pl", traits=extract_traits(expected, y.columns))
    assert (fit.converged, fit.n_parameters) == (True, expected["parameters"])
    for log_likelihood in (fit.log_likelihood, build_calibration(expected, y.columns).log_likelihood(y)):
        assert log_likelihood == pytest.approx(expected["exact_log_likelihood"], abs=0.01)
    assert_items_match(fit, expected)
    assert_allclose(fit.latent_cov, expected["latent_cov"], atol=0.01)


def test_booklet_design_fit_matches_mirt():
    y, expected = load_responses("booklets"), load_reference_results()["booklets"]
    assert rg.fit(y, "gpcm").bic == pytest.approx(expected["one_group"]["bic"], abs=0.02)
    fit, expected = rg.fit(y, "gpcm", groups=load_booklet_groups()), expected["two_groups"]
    actual = fit.log_likelihood, *fit.groups.select("mean", "variance").row(1)
    assert actual == pytest.approx(tuple(expected.values()), abs=0.01)


def test_holman_glas_standard_errors_match_reference():
    (y, flags), expected = load_reference_data("rasch"), load_mirt_results("holman_glas")["free_variance"]
    fit, expected_errors = rg.fit(y, "2pl", flags, "holman-glas"), expected["exact_se"]
    assert_items_match(fit, expected, slice(20))
    assert_allclose(fit.items["se_flag_d"], expected_errors["items"]["d"][20:], rtol=0.01)
    assert fit.latent["se"][1] == pytest.approx(expected_errors["latent_cov"][1][1], rel=0.01)


@pytest.mark.parametrize(("name", "label"), [("anchors", "complete"), ("booklets", "missing")])
def test_person_fit_and_information_match_mirt(name, label):
    y, expected = load_responses(name).head(50), load_mirt_results("diagnostics")[label]
    calibration = build_calibration(expected, y.columns)
    for column_name, mirt_name in (("lz", "Zh"), ("infit", "infit"), ("outfit", "outfit")):
        assert_allclose(calibration.person_fit(y)[column_name], expected["person_fit"][mirt_name], atol=0.001)
    curve = expected["information"]
    assert_allclose(calibration.information(curve["theta"])["information"], curve["test"], atol=0.001)
    theta, weights = np.polynomial.hermite_e.hermegauss(61)
    marginal_reliability = np.average(calibration.information(theta)["reliability"], weights=weights)
    assert marginal_reliability == pytest.approx(expected["marginal_rxx"], abs=0.001)
