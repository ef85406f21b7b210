"""`Fit.refit`: which arguments it keeps, that it matches a cold fit, and that it uses its start."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import rgfast as rg

SETTINGS = {"persons": 800, "items": 12, "disengaged_share": 0.4, "guess_rate": 0.4}
SAMPLE, OTHER_SAMPLE = (rg.simulate(seed=seed, **SETTINGS) for seed in (1, 2))
RATINGS = rg.simulate(seed=3, partial_credit_items=4, **SETTINGS)
GROUPS, WEIGHTS = np.resize(["a", "b"], 800), np.resize([0.5, 1, 3], 800)
ITEM_NAMES = SAMPLE.items["item"].to_list()
TRAITS = {"A": ITEM_NAMES[:6], "B": ITEM_NAMES[6:]}
BASE = {"data": SAMPLE.data, "model": "2pl", "flags": SAMPLE.flags}


def assert_same_fit(actual, expected):
    assert (actual.approach, actual.priors, actual.converged) == (expected.approach, expected.priors, True)
    assert actual.log_likelihood == pytest.approx(expected.log_likelihood, abs=0.01)
    assert_frame_equal(actual.parameters.drop("estimate", "se"), expected.parameters.drop("estimate", "se"))
    errors = (actual.parameters["estimate"] - expected.parameters["estimate"]).abs()
    assert (errors <= 0.001 + 0.01 * expected.parameters["se"].fill_null(0)).all()
    assert_allclose(actual.parameters["se"], expected.parameters["se"], rtol=0.05)


@pytest.mark.parametrize(
    "approach", ["naive", "effort-moderated", "penalized", "holman-glas", "filtered", "mixture"]
)
@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl", "gpcm"])
def test_unchanged_refit_takes_at_most_three_evaluations(model, approach):
    sample = RATINGS if model == "gpcm" else SAMPLE
    fit = rg.fit(sample.data, model, sample.flags, approach)
    refit = fit.refit()
    assert_same_fit(refit, fit)
    assert refit.optimiser.evaluations <= 3 < fit.optimiser.evaluations


@pytest.mark.parametrize(
    "arguments",
    [
        {"model": "3pl", "priors": None},
        {"groups": GROUPS},
        {"weights": WEIGHTS},
        {"traits": TRAITS},
        {"anchors": SAMPLE.items.head(4)},
        {"approach": "holman-glas", "groups": GROUPS, "guessing_variance": 2},
        {"approach": "mixture", "thresholds": 4},
    ],
    ids="-".join,
)
def test_unchanged_refit_starts_every_kind_of_parameter(arguments):
    fit = rg.fit(**BASE | arguments)
    refit = fit.refit()
    assert_same_fit(refit, fit)
    assert refit.optimiser.evaluations <= 3


@pytest.mark.parametrize(
    ("arguments", "changes"),
    [
        ({}, {"model": "3pl"}),
        ({}, {"model": "rasch"}),
        ({"model": "rasch"}, {"model": "2pl"}),
        ({"model": "3pl", "priors": None}, {"priors": "default"}),
        ({}, {"flags": None}),
        ({}, {"approach": "holman-glas"}),
        ({}, {"approach": "mixture"}),
        ({}, {"groups": GROUPS, "weights": WEIGHTS}),
        ({"groups": GROUPS}, {"reference": "b"}),
        ({}, {"traits": TRAITS}),
        ({}, {"anchors": SAMPLE.items.head(4)}),
        ({"model": "3pl", "chance": 0.4}, {"chance": None}),
        ({"groups": GROUPS}, {"data": OTHER_SAMPLE.data, "flags": OTHER_SAMPLE.flags}),
    ],
    ids="-".join,
)
def test_refit_matches_cold_fit_with_updated_arguments(arguments, changes):
    assert_same_fit(rg.fit(**BASE | arguments).refit(**changes), rg.fit(**BASE | arguments | changes))


@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl"])
@pytest.mark.parametrize("seed", range(5))
def test_refit_from_degenerate_estimates_matches_cold_fit(model, seed):
    y = rg.simulate(seed=seed, persons=1500, items=12).effortful.responses
    priors = "default" if model == "3pl" else None
    degenerate = rg.fit(y[:12], model, priors=None)
    assert_same_fit(degenerate.refit(data=y, priors=priors), rg.fit(y, model, priors=priors))


def test_refit_drops_arguments_that_no_longer_apply():
    fit = rg.fit(**BASE, approach="holman-glas", guessing_variance=2, groups=GROUPS, reference="b")
    assert_same_fit(fit.refit(approach="naive", groups=None), rg.fit(SAMPLE.data, "2pl"))
    with pytest.raises(rg.InputError, match="guessing_variance applies only"):
        fit.refit(approach="naive", guessing_variance=2)


def test_refit_keeps_column_names_and_ignores_later_changes_to_inputs():
    y, weights = SAMPLE.data.responses.copy(), WEIGHTS.copy()
    frame = pl.DataFrame(y, ITEM_NAMES).with_columns(school=pl.Series(GROUPS))
    fit = rg.fit(frame, "2pl", groups="school")
    assert_same_fit(fit.refit(groups="school"), fit)
    assert_same_fit(fit.refit(groups=None), rg.fit(frame.drop("school"), "2pl"))
    assert_same_fit(fit.refit().refit(data=frame[:600]), rg.fit(frame[:600], "2pl", groups="school"))

    fit = rg.fit(y, "2pl", weights=weights)
    y[:], weights[:] = 0, 1
    assert_same_fit(fit.refit(), fit)


def test_refit_ignores_later_changes_to_model_traits_and_anchors():
    models, anchors = ["2pl"] * 12, {ITEM_NAMES[0]: {"a": 1.0, "d": 0.0}}
    traits = {"A": ITEM_NAMES[:6], "B": dict.fromkeys(ITEM_NAMES[6:]).keys()}
    fit = rg.fit(SAMPLE.effortful, models, traits=traits, anchors=anchors)
    models[1], anchors[ITEM_NAMES[0]]["d"] = "3pl", 2.0
    traits["A"].append(ITEM_NAMES[6])
    assert_same_fit(pickle.loads(pickle.dumps(fit)).refit(), fit)


def test_start_none_reproduces_cold_fit_after_pickling():
    fit = rg.fit(**BASE)
    scores = fit.scores()
    refit = pickle.loads(pickle.dumps(fit)).refit(start=None)
    assert refit.optimiser == fit.optimiser
    assert_allclose(refit.scores()["theta"], scores["theta"], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"aproach": "naive"}, "no argument aproach.*Did you mean 'approach'"),
        ({"data": SAMPLE.data.responses[:100]}, "flags"),
        ({"approach": "holman-glas", "flags": None}, "needs flags"),
    ],
)
def test_refit_raises_on_invalid_changes(changes, message):
    with pytest.raises(rg.InputError, match=message):
        rg.fit(**BASE).refit(**changes)
