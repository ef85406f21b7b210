"""Simulation of graded items, and their recovery in studies."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import rgfast as rg

GRADED_SETTINGS = {"items": 8, "partial_credit_items": 6, "categories": 4, "polytomous_model": "graded"}
BANK = {
    "a": [1.2, 1.5, -0.8],
    "d": [0.3, None, None],
    "d1": [None, 1.0, 0.5],
    "d2": [None, -0.5, 1.0],
    "model": ["2pl", "graded", "gpcm"],
}


@pytest.mark.parametrize("settings", [GRADED_SETTINGS, {"item_bank": BANK}], ids=["drawn", "bank"])
def test_graded_responses_follow_the_true_cumulative_curves(settings):
    sample = rg.simulate(persons=40_000, disengaged_share=0, **settings)
    row_indices = np.flatnonzero(sample.items["model"] == "graded")
    assert len(row_indices) == settings.get("partial_credit_items", 1)
    for row in row_indices:
        for score, intercept in enumerate(sample.steps[row], 1):
            probabilities = expit(sample.curves[row, 0] * sample.theta + intercept)
            residuals = (sample.data.responses[:, row] >= score) - probabilities
            assert_allclose([residuals.mean(), (residuals * sample.theta).mean()], 0, atol=0.01)


def test_drawn_difficulties_are_equally_spaced_under_both_models():
    for model in ("graded", "gpcm"):
        items = rg.simulate(persons=10, **GRADED_SETTINGS | {"polytomous_model": model}).items
        difficulties = rg.Calibration.from_items(items).items.select(r"^b\d+$").to_numpy()[2:]
        assert_allclose(np.diff(difficulties), 2 / 3)


def test_item_bank_rejects_a_score_without_an_intercept():
    with pytest.raises(rg.InputError, match="every score from 1"):
        rg.simulate(item_bank={"a": [1], "d2": [1], "d3": [0], "min_score": [1], "model": ["graded"]})


def test_study_compares_graded_intercepts_on_the_scale_of_the_fit(tmp_path):
    groups = {"focal_share": 0.5, "ability_gap": -1.5, "disengaged_share": 0}
    analysis = {"approach": "naive", "use_groups": True}
    study = rg.Study(
        generate=GRADED_SETTINGS | groups | {"persons": 3000},
        analyses={
            "graded": analysis | {"model": "2pl/graded"},
            "anchored": analysis | {"model": "graded", "anchor_items": 4},
            "gpcm": analysis | {"model": "gpcm"},
        },
        outcomes=["step_rmse"],
        replications=3,
    )
    outcomes = (
        study.run(tmp_path, progress=False).replications.group_by("approach").agg(pl.col("step_rmse").mean())
    )
    errors = {row["approach"]: row["step_rmse"] for row in outcomes.to_dicts()}
    assert errors["graded"] < 0.1
    assert errors["anchored"] < 0.1
    assert errors["gpcm"] is None
