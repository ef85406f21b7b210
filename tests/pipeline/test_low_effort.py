"""Tests of the low-effort status and of withheld scores."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rgfast as rg
from rgfast.cli import main

# The number of rapid guesses, out of 20 items, of the first examinees. The others have none.
GUESS_COUNTS = [6, 7, 19, 20]
EXPECTED_STATUSES = ["ok", "low-effort", "low-effort", "low-effort"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    responses = rng.logistic(size=(200, 20)) < rng.normal(0, 1.3, (200, 1))
    responses[:2] = np.arange(20) % 2
    guess_mask = np.arange(20) < np.pad(GUESS_COUNTS, (0, 196))[:, None]
    return rg.ResponseData(responses, np.where(guess_mask, 1.0, 30.0), groups=["a", "b"] * 100)


@pytest.mark.parametrize("model", ["2pl", "rasch"])
def test_only_imprecise_low_effort_scores_are_withheld(data, model):
    result, unrestricted = (
        rg.score(data, rg.flag(data, "3s"), model=model, min_effort=value) for value in (0.7, 0)
    )
    assert result.scores["status"].to_list() == [*EXPECTED_STATUSES, *["ok"] * 196]
    assert result.scores["theta"].is_null().arg_true().to_list() == [2, 3]
    assert "low-effort" not in unrestricted.scores["status"]
    assert unrestricted.scores["theta"][2] is not None
    assert_frame_equal(result.scores.drop("theta", "status"), unrestricted.scores.drop("theta", "status"))
    assert result.scores["theta"].eq(unrestricted.scores["theta"]).all()
    assert_frame_equal(result.groups, unrestricted.groups, check_exact=True)
    assert any("below 0.7): 3. The score is withheld for 2" in note for note in result.notes)


def test_se_limit_scales_with_population_sd():
    calibration = rg.Calibration.from_items({"a": [0.1] * 20, "d": [0.0] * 20}, latent_cov=[[100.0]])
    result = rg.score([[0, 1] * 10], [[1] * 8 + [0] * 12], calibration=calibration)
    theta, se, status = result.scores.select("theta", "se", "status").row(0)
    assert (theta is not None, se > 1, status) == (True, True, "low-effort")


def test_scores_are_withheld_by_trait():
    items = {"a_A": [2.0] * 10 + [0.0] * 10, "a_B": [0.0] * 10 + [2.0] * 10, "d": [0.0] * 20}
    calibration = rg.Calibration.from_items(items, latent_mean=[0, 0], latent_cov=np.eye(2))
    scores = rg.score([[0, 1] * 10], [[1] * 10 + [0] * 10], calibration=calibration).scores
    assert (scores["theta_A"].null_count(), scores["theta_B"].null_count()) == (1, 0)


def test_omission_flags_do_not_mark_low_effort(data):
    responses = np.where(data.times < 3, np.nan, data.responses)
    assert "low-effort" not in rg.score(responses, "omissions").scores["status"]


@pytest.mark.parametrize("min_effort", [-0.1, 70, float("nan"), "high"])
def test_score_rejects_invalid_min_effort(data, min_effort):
    with pytest.raises(rg.InputError, match="min_effort"):
        rg.score(data, min_effort=min_effort)


def test_score_command_reports_low_effort(tmp_path, data):
    columns = [*data.items, *(f"{item}_time" for item in data.items)]
    pl.DataFrame(np.hstack([data.responses, data.times]), columns).write_csv(log := tmp_path / "log.csv")
    main(["score", str(log), "--out", str(tmp_path), "--method", "3s", "--min-effort", "0.5"])
    scores, html = pl.read_csv(tmp_path / "scores.csv"), (tmp_path / "report.html").read_text()
    assert scores["status"].eq("low-effort").arg_true().to_list() == [2, 3]
    assert scores["theta"].null_count() == 2
    assert html.index("below 0.5): 2. The score is withheld for 2") < html.index(">Notes</h2>")
