"""Tests of the choice between the 2PL and the 3PL, and of the priors of `rg.score`."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import rgfast as rg
from rgfast.cli import main


def draw_responses(lower_asymptote, seed=1, person_count=1200, item_count=15):
    rng = np.random.default_rng(seed)
    logits = rng.lognormal(0.2, 0.25, item_count) * (
        rng.normal(size=(person_count, 1)) - rng.normal(size=item_count)
    )
    return rng.random(logits.shape) < lower_asymptote + (1 - lower_asymptote) * expit(logits)


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize(("lower_asymptote", "expected_model"), [(0, "2pl"), (0.2, "3pl")])
def test_auto_selects_generating_model(seed, lower_asymptote, expected_model):
    responses = draw_responses(lower_asymptote, seed)
    result, expected = rg.score(responses), rg.fit(responses, expected_model, priors="weak")
    assert result.fit.model == expected_model
    assert result.fit.converged
    columns = ["a", "d", "se_a"]
    assert_allclose(result.items.select(columns), expected.items.select(columns), atol=1e-3)
    assert any(f"model is the {expected_model.upper()}. Its log-likelihood" in note for note in result.notes)


def test_selected_2pl_keeps_groups_weights_and_flags():
    responses, rng = draw_responses(0), np.random.default_rng(1)
    data = rg.ResponseData(responses, groups=["a", "b", "b"] * 400, weights=rng.uniform(0.5, 2, 1200))
    flags = rng.random(responses.shape) < 0.05
    selected, named = (rg.score(data, flags, model=model, by_group=True) for model in ("auto", "2pl"))
    assert selected.calibration.group_names == ("b", "a")
    assert_allclose(selected.scores["theta"], named.scores["theta"], atol=1e-3)


@pytest.mark.parametrize(
    ("lower_asymptote", "person_count", "priors", "expected_model"),
    [(0, 1200, None, "2pl"), (0.2, 1200, rg.Priors(a=(1, 0.1)), "3pl"), (0.2, 300, "none", "2pl")],
)
def test_priors_change_estimates_but_not_selected_model(
    lower_asymptote, person_count, priors, expected_model
):
    responses = draw_responses(lower_asymptote, person_count=person_count)
    fit, expected = rg.score(responses, priors=priors).fit, rg.fit(responses, expected_model, priors=priors)
    assert (fit.model, fit.priors) == (expected_model, expected.priors)
    assert_allclose(fit.items["a"], expected.items["a"], atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"priors": "strong"}, "priors"), ({"priors": None, "calibration": "any.json"}, "--priors")],
)
def test_score_rejects_invalid_priors(options, message):
    with pytest.raises(rg.InputError, match=message):
        rg.score(draw_responses(0), **options)


def test_score_command_selects_2pl_and_accepts_priors(tmp_path):
    responses = draw_responses(0).astype(int)
    pl.DataFrame(responses, [f"q{index}" for index in range(15)]).write_csv(log := tmp_path / "log.csv")
    main(["score", str(log), "--out", str(tmp_path), "--priors", "none"])
    assert_allclose(pl.read_csv(tmp_path / "items.csv")["a"], rg.fit(responses, "2pl").items["a"], atol=1e-3)
    assert "exceeds that of the 3PL" in (tmp_path / "report.html").read_text()
