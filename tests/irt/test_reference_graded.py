"""Graded response models against R's mirt. `tests/reference/irt/make_graded.R` stores its results."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import rgfast as rg
from support import REFERENCE_DIRECTORY
from support.reference import split_scores

DIRECTORY = REFERENCE_DIRECTORY / "irt"
MIRT_RESULTS = json.loads((DIRECTORY / "graded.json").read_text())
FRAME = pl.read_csv(DIRECTORY / "graded.csv")
RESPONSES = FRAME.drop("group")
MIXED_MODELS = ["2pl", "2pl", "gpcm", *["graded"] * 3, "gpcm", "graded", "graded", "gpcm"]
ANCHORS = {"i6": {"a": 1.2, "d1": 1.8, "d2": 0.5, "d3": -0.5, "d4": -1.8}, "i9": {"d1": 2.5, "d6": -2.5}}
TRAITS = {"A": [f"i{item}" for item in range(1, 6)], "B": [f"i{item}" for item in range(5, 10)]}
FITTERS = {
    "complete": lambda: rg.fit(RESPONSES.head(400), "graded"),
    "missing": lambda: rg.fit(RESPONSES, "2pl/graded"),
    "mixed": lambda: rg.fit(RESPONSES, MIXED_MODELS),
    "groups": lambda: rg.fit(RESPONSES, "graded", groups=FRAME["group"]),
    "anchored": lambda: rg.fit(RESPONSES, "graded", anchors=ANCHORS),
    "traits": lambda: rg.fit(pl.read_csv(DIRECTORY / "graded_traits.csv"), "graded", traits=TRAITS),
}
LATENT_NAMES = {"ability_mean": "MEAN_1", "ability_variance": "COV_11", "correlation_A_B": "COV_21"}


@pytest.mark.parametrize("name", FITTERS)
def test_estimates_and_standard_errors_match_mirt(name):
    fit, expected = FITTERS[name](), MIRT_RESULTS[name]
    assert fit.converged
    assert fit.n_parameters == expected["parameters"]
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=0.02)
    slope_columns = {"a1": "a_A", "a2": "a_B"} if name == "traits" else {"a1": "a"}
    for mirt_name, values in expected["items"].items():
        column, errors = slope_columns.get(mirt_name, mirt_name), expected["se"]["items"][mirt_name]
        assert_allclose(fit.items[column].to_numpy(), np.array(values, float), atol=0.005, err_msg=column)
        assert_allclose(
            fit.items[f"se_{column}"].to_numpy(), np.array(errors, float), rtol=0.01, err_msg=column
        )
    free_rows = fit.latent.drop_nulls("se").to_dicts()
    assert len(free_rows) == {"groups": 2, "anchored": 2, "traits": 1}.get(name, 0)
    for row in free_rows:
        mirt_name = LATENT_NAMES[row["parameter"]]
        assert row["estimate"] == pytest.approx(expected["latent"][mirt_name], abs=0.005)
        assert row["se"] == pytest.approx(expected["se"]["latent"][mirt_name], rel=0.01)


@pytest.mark.parametrize("name", ["complete", "mixed", "traits"])
def test_scores_match_mirt(name):
    fit = FITTERS[name]()
    for method, expected in MIRT_RESULTS[name]["scores"].items():
        theta, se = split_scores(fit.scores(method.lower()).head(50))
        expected_theta, expected_se = (
            np.array(expected[key], float).reshape(theta.shape) for key in ("theta", "se")
        )
        # Where the likelihood has no maximum, mirt reports the end of its search range.
        finite_mask = np.abs(expected_theta) < 10
        assert (np.isfinite(theta) == finite_mask).all()
        assert_allclose(theta[finite_mask], expected_theta[finite_mask], atol=0.002, err_msg=method)
        if method != "WLE":  # The two packages define its standard error differently.
            assert_allclose(se[finite_mask], expected_se[finite_mask], atol=0.002, err_msg=method)


def test_information_matches_mirt():
    expected = MIRT_RESULTS["complete"]["information"]
    actual = FITTERS["complete"]().information(expected["theta"])["information"]
    assert_allclose(actual, expected["test"], rtol=0.002)
