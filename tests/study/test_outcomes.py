import numpy as np
import polars as pl
import pytest

import rgfast as rg
from rgfast.study.outcomes import OUTCOMES
from support import REFERENCE_DIRECTORY
from support.studies import run_study


def test_outcomes_match_reference_formulas():
    generate = {"persons": 600, "items": 15, "guess_rate": 0.5, "focal_share": 0.4, "ability_gap": -0.5}
    analyse = {"scores": "ml", "cut_score": 0.5, "guessing_variance": 1}
    replay = rg.Study(
        generate=generate, analyse=analyse, analyses=["holman-glas"], outcomes=list(OUTCOMES)
    ).replay()
    sample = replay.sample
    fit = rg.fit(sample.data, "3pl", sample.flags, "holman-glas", guessing_variance=1)
    person_table = sample.truth.with_columns(estimate=fit.scores("ml")["theta"], se=fit.scores("ml")["se"])
    error, masked = (
        pl.col("estimate") - pl.col("theta"),
        np.where(sample.flags.matrix, np.nan, sample.data.responses),
    )
    ok_mask = fit.items["status"] == "ok"
    expected = person_table.select(
        bias=error.mean(),
        mae_engaged=error.filter(~pl.col("disengaged")).abs().mean(),
        rmse_heavy=(error.filter(pl.col("guesses") >= 7.5) ** 2).mean().sqrt(),
        coverage=(error.abs() < 1.959964 * pl.col("se")).mean(),
        unscored_disengaged=error.filter("disengaged").is_null().mean(),
        misclassified=((pl.col("estimate") >= 0.5) != (pl.col("theta") >= 0.5)).mean(),
        gap_bias=error.filter("focal").mean() - error.filter(~pl.col("focal")).mean(),
    ).row(0, named=True) | {
        "bic_distortion": fit.bic - rg.fit(sample.effortful).bic,
        "omega_distortion": rg.omega(masked).estimate - rg.omega(sample.effortful).estimate,
        "alpha_distortion": rg.alpha(masked).estimate - rg.alpha(sample.effortful).estimate,
        "a_bias": (fit.items["a"] - sample.items["a"]).filter(ok_mask).mean(),
        "b_rmse": np.sqrt(((fit.items["b"] - sample.items["b"]) ** 2).filter(ok_mask).mean()),
        "estimated_correlation": fit.latent_cov[0, 1],
    }
    assert expected["unscored_disengaged"] > 0
    assert replay.rows.select(list(expected)).row(0, named=True) == pytest.approx(expected)


def test_rios_deng_study_matches_r_reference(tmp_path):
    levels = {"correlation": [-0.5], "disengaged_share": [0.1, 0.5], "guess_rate": [0.1, 0.8]}
    summary = run_study(rg.Study.load("rios-deng").vary(**levels), tmp_path, replications=25).summary
    expected = pl.read_csv(
        REFERENCE_DIRECTORY / "irt" / "study_expected.csv", schema_overrides={"mean_difficulty": pl.Float64}
    )
    joined = summary.join(expected, on=expected.columns[:4], suffix="_r")
    moderated, naive = joined.filter(approach="effort-moderated"), joined.filter(approach="naive")
    assert moderated.height == 8
    assert summary["converged"].min() == 1
    for name in expected.columns[4::2]:
        error = (moderated[f"{name}_mcse"] ** 2 + moderated[f"{name}_mcse_r"] ** 2).sqrt()
        assert ((moderated[name] - moderated[f"{name}_r"]).abs() < 4 * error).all(), name
    assert (naive["bias_disengaged"] / naive["bias_disengaged_r"]).is_between(0.5, 2).all()
    recovery = pl.col("^(bias|mae)_(dis)?engaged$")
    holman_glas_values, moderated_values = (
        summary.filter(approach=name).select(recovery).to_numpy()
        for name in ("holman-glas", "effort-moderated")
    )
    assert np.abs(holman_glas_values - moderated_values).max() < 0.02


def test_holman_glas_reduces_eap_rmse_under_nonignorable_guessing(tmp_path):
    study = rg.Study.load("nonignorable").vary(correlation=[-0.8], guess_rate=[0.4], scores=["eap"])
    rmse = dict(run_study(study, tmp_path, replications=4).summary.select("approach", "rmse_heavy").rows())
    assert rmse["holman-glas"] < 0.85 * rmse["effort-moderated"]
