"""Estimation with anchor items, whose parameters are fixed."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import rgfast as rg
from support.cases import build_simple_loadings, draw_two_groups
from support.reference import ReferenceFit, ReferenceModel

MODEL = ReferenceModel.from_seed(1, [1, 1, 2, 1, 3, 1])
Y = replace(MODEL, mean=np.array([0.5]), cov=np.array([[1.4]])).draw_responses(1, 600, 0.1)[0]
DATA, ANCHOR_TABLE = MODEL.to_frame(Y), MODEL.calibration.items.drop("model")


def test_anchors_identify_latent_mean_and_variance():
    fit = rg.fit(DATA, "gpcm", anchors=ANCHOR_TABLE.head(3))
    ReferenceFit(fit, Y).assert_fit_matches()
    ReferenceFit(fit, Y).assert_scores_match()
    assert_frame_equal(fit.items.select(ANCHOR_TABLE.columns).head(3), ANCHOR_TABLE.head(3))
    assert fit.items["status"].to_list() == ["anchor"] * 3 + ["ok"] * 3
    assert fit.n_parameters == 8 + 2
    assert ((fit.latent["estimate"] - pl.Series([0.5, 1.4])) / fit.latent["se"]).abs().max() < 3


@pytest.mark.parametrize(
    ("anchors", "free_parameters"),
    [
        ({"i0": {"a": 1.2}}, ["ability_variance"]),
        ({"i0": {"d": 0.3}}, ["ability_mean"]),
        ({"i0": {"a": 1.2}, "i2": {"d2": 0.3}}, ["ability_mean", "ability_variance"]),
        ({"i1": {"a": 0.8, "b": -1.0}}, ["ability_mean", "ability_variance"]),
    ],
)
def test_minimal_anchors_preserve_log_likelihood(anchors, free_parameters):
    fit, unanchored = rg.fit(DATA, "gpcm", anchors=anchors), rg.fit(DATA, "gpcm")
    assert fit.latent.drop_nulls()["parameter"].to_list() == free_parameters
    assert fit.n_parameters == unanchored.n_parameters
    assert fit.log_likelihood == pytest.approx(unanchored.log_likelihood, abs=0.005)
    for item, values in anchors.items():
        assert fit.items.filter(item=item).select(*values).row(0) == pytest.approx(tuple(values.values()))


def test_anchors_accept_difficulties_or_intercepts():
    intercept_fit, difficulty_fit = (
        rg.fit(DATA, "gpcm", anchors=ANCHOR_TABLE.head(5).drop(f"^{dropped_prefix}.?$"))
        for dropped_prefix in "bd"
    )
    assert_frame_equal(intercept_fit.items, difficulty_fit.items, abs_tol=1e-6)


@pytest.mark.parametrize("model", ["rasch", "gpcm", "3pl/gpcm"])
def test_fit_estimates_only_population_when_all_items_are_anchored(model):
    previous_fit = rg.fit(DATA, model)
    for anchors in (previous_fit, previous_fit.calibration, previous_fit.items):
        fit = rg.fit(DATA, model, anchors=anchors)
        assert fit.n_parameters == 2
        assert_allclose(fit.items.select("a", "d", "c", "d2"), previous_fit.items.select("a", "d", "c", "d2"))
    ReferenceFit(fit, Y).assert_fit_matches()
    assert fit.log_likelihood >= previous_fit.log_likelihood - 0.005


def test_rasch_anchors_default_to_unit_slope():
    fit = rg.fit(DATA, "rasch", anchors={"item": ["i0", "i1"], "b": [-1.0, 0.0]})
    ReferenceFit(fit, Y).assert_fit_matches()
    assert fit.items["a"].to_list() == [1] * 6
    assert fit.items["d"][:2].to_list() == [1, 0]


def test_anchor_fixes_asymptote_at_zero_without_c_column():
    fit = rg.fit(DATA, "3pl/gpcm", anchors={"i0": {"a": 1.0, "d": 0.0}, "i1": {"a": 1.0}})
    assert (fit.items["c"][0], fit.items["se_c"][0]) == (0, None)
    assert fit.items["se_c"][1] > 0


@pytest.mark.parametrize(("column", "score"), [(0, 1), (0, 0), (2, 2), (4, 1)])
def test_fit_retains_anchor_with_constant_responses(column, score):
    y = Y.copy()
    y[:, column] = np.where(np.arange(600) < 20, score, np.nan)
    fit = rg.fit(
        rg.ResponseData(MODEL.to_frame(y), max_score=[1, 1, 2, 1, 3, 1]), "gpcm", anchors=ANCHOR_TABLE.head(5)
    )
    assert fit.items["status"][column] == "anchor"
    ReferenceFit(fit, y).assert_fit_matches()


def test_anchors_accept_calibration_with_extra_items_and_categories():
    y = np.minimum(Y[:, 2:], 2)
    fit = rg.fit(pl.DataFrame(y, MODEL.names[2:]), "gpcm", anchors=MODEL.calibration)
    assert fit.items["max_score"].to_list() == [2, 1, 3, 1]
    ReferenceFit(fit, y).assert_fit_matches()


def test_anchors_support_min_score_of_one():
    y = MODEL.to_frame(Y + 1)
    previous_fit = rg.fit(y, "gpcm")
    for columns in (previous_fit.items.columns, ["item", "a", "d2", "d3", "d4"]):
        fit = rg.fit(y, "gpcm", anchors=previous_fit.items.select(columns).head(5))
        assert fit.items["status"].to_list() == ["anchor"] * 5 + ["ok"]
        assert fit.log_likelihood == pytest.approx(previous_fit.log_likelihood, abs=0.005)


def test_anchors_free_latent_parameters_of_all_groups():
    y, groups, _ = draw_two_groups(MODEL, 1, 600)
    fit = rg.fit(MODEL.to_frame(y), "gpcm", groups=groups, anchors=ANCHOR_TABLE.head(3))
    assert fit.groups.null_count().sum_horizontal().item() == 0
    ReferenceFit(fit, y, groups).assert_fit_matches()


def test_anchors_identify_only_the_anchored_trait():
    model = ReferenceModel.from_seed(2, [1] * 6, build_simple_loadings(2, 3))
    y = model.draw_responses(2, 400)[0]
    fit, unanchored = (
        rg.fit(model.to_frame(y), "2pl", traits=model.traits, anchors=anchors)
        for anchors in (model.table.head(2), model.calibration.items.select("item", "a", "d").head(2))
    )
    assert fit.latent.drop_nulls()["parameter"].to_list() == ["A_mean", "A_variance", "correlation_A_B"]
    assert_frame_equal(fit.items, unanchored.items)
    ReferenceFit(fit, y).assert_fit_matches()


@pytest.mark.parametrize(
    ("anchors", "message"),
    [
        ({"i9": {"a": 1.0}}, "The anchors name i9"),
        ({"i0": {"a": 1.0}, "I1": {"a": 1.0}}, "The anchors name I1"),
        ({"a": [1.0], "d": [0.0]}, "need a column item"),
        ({"i0": {"b": 1.0}}, "Item i0 .* needs both a slope"),
        ({"i2": {"a": 1.0, "b2": 0.0}}, "needs those of the steps below"),
        ({"i2": {"a": 1.0, "d": 0.0}}, "that of a binary item"),
        ({"i0": {"a_A": 1.0, "a_B": 0.0}}, "on the traits A"),
        ({"i0": {"weight": 1.0}}, "need a column d"),
    ],
)
def test_fit_raises_on_invalid_anchors(anchors, message):
    with pytest.raises(rg.RgfastError, match=message):
        rg.fit(DATA, "gpcm", anchors=anchors)
