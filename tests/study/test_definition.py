import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import rgfast as rg
from rgfast.study import get_study_design
from rgfast.study.template import render_template
from support.studies import build_small_study, run_study


def test_load_reports_all_errors_with_name_suggestions(tmp_path):
    (tmp_path / "study.toml").write_text(
        'replicatons = 5\noutcomes = ["bais"]\n[factors]\ngues_rate = [0.1]\nchance = [0.2, 2]\n'
        '[generate]\npersns = 5\nmodel = "2pl"\n[analyse]\nscore = "ml"\n[analyses.holman-glass]\n'
    )
    with pytest.raises(rg.RgfastError) as raised:
        rg.Study.load(tmp_path / "study.toml")
    for misspelled, expected in [
        ("replicatons", "replications"),
        ("bais", "bias"),
        ("gues_rate", "guess_rate"),
        ("persns", "persons"),
        ("score", "scores"),
        ("holman-glass", "holman-glas"),
    ]:
        assert f"'{misspelled}'. Did you mean '{expected}'?" in str(raised.value)
    assert "chance is 2" in str(raised.value)
    assert "'model'. It belongs under [analyse]" in str(raised.value)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"factors": {"chance": []}}, "no levels"),
        ({"factors": {"chance": [1, 1.0]}}, "chance has a duplicate level"),
        ({"factors": {"persons": [100, 200]}}, "both a factor and a fixed setting"),
        ({"factors": {"min_slope": [1, 2]}}, "above max_slope"),
        (
            {"factors": dict.fromkeys(("chance", "guess_rate", "time_sd"), np.linspace(0, 1, 99))},
            "the limit is",
        ),
        ({"analyses": []}, "no analyses"),
        ({"analyses": {"mine": {"function": "absent.py:f"}}}, "Cannot read"),
        ({"analyses": {"mine": lambda sample, trim: None}}, "requires a value for 'trim'"),
        ({"replications": 0}, "replications is 0"),
    ],
)
def test_study_raises_on_invalid_definition(overrides, message):
    with pytest.raises(rg.RgfastError, match=message):
        build_small_study(**overrides)


def test_template_loads_with_settings_commented_or_uncommented(tmp_path):
    (tmp_path / "items.csv").write_text("a,b\n1,0\n1,1\n")
    (tmp_path / "plain.toml").write_text(render_template())
    (tmp_path / "full.toml").write_text(re.sub(r"(?m)^# (?!function)(\w+ = )", r"\1", render_template()))
    default_design, uncommented_design = (
        get_study_design(rg.Study.load(tmp_path / name)) for name in ("plain.toml", "full.toml")
    )
    assert default_design.analyses == uncommented_design.analyses
    changed_names = {
        name
        for name, value in uncommented_design.generator.settings.items()
        if default_design.generator.settings[name] != value
    }
    assert changed_names == {
        "item_bank",
        "focal_disengaged_share",
        "focal_guess_rate",
        "time_df",
        "time_limit",
    }


def test_analysis_factor_levels_use_identical_samples(tmp_path):
    def get_first_theta(trial):
        return trial.sample.theta[0]

    study = build_small_study(outcomes=["rmse", get_first_theta]).vary(
        scores=["eap", "wle"], guessing_variance=["free", 1]
    )
    groups = run_study(study, tmp_path).replications.group_by("guess_rate", "replication")
    assert groups.agg(pl.len(), pl.n_unique("get_first_theta", "rmse")).drop(
        "guess_rate", "replication"
    ).unique().rows() == [(8, 1, 4)]


def test_item_bank_factor_is_stored_by_value(tmp_path):
    for name, slope in (("flat.csv", 0.5), ("steep.csv", 2)):
        pl.DataFrame({"a": slope, "b": np.linspace(-1, 1, 10)}).write_csv(tmp_path / name)

    def build_study():
        return build_small_study(
            factors={"item_bank": [tmp_path / "flat.csv", tmp_path / "steep.csv"]},
            analyses=["effort-moderated"],
        )

    rmse = dict(run_study(build_study(), tmp_path / "out").summary.select("item_bank", "rmse").rows())
    assert rmse["steep.csv"] < rmse["flat.csv"] - 0.2
    (tmp_path / "flat.csv").write_text("a,b\n1,0\n1,1\n")
    with pytest.raises(rg.RgfastError, match=r"flat\.csv contained different items"):
        run_study(build_study(), tmp_path / "out")


def test_study_runs_plugin_generator_analysis_and_outcome(tmp_path):
    def generate_sample(seed, *, size=10, shift=0.0):
        return np.random.default_rng(seed).normal(shift, size=size)

    def analyze_sample(sample, *, seed, weight=1.0):
        return {"mean": weight * sample.mean(), "draw": np.random.default_rng(seed).random()}

    def compute_extra_outcomes(trial):
        return {
            "size_seen": len(trial.sample),
            "error": trial.analysis.values["mean"] - trial.settings["shift"],
        }

    study = rg.Study(
        replications=200,
        factors={"shift": [0, 5], "weight": [1, 2]},
        generate={"function": generate_sample, "size": 25},
        analyses={"mine": analyze_sample},
        outcomes=[compute_extra_outcomes],
    )
    summary = run_study(study, tmp_path).summary
    assert summary["mean"].to_list() == pytest.approx([0, 0, 5, 10], abs=0.1)
    assert summary["mean_mcse"][0] == pytest.approx(1 / np.sqrt(25 * 200), rel=0.15)
    assert summary["size_seen"].to_list() == [25] * 4
    assert summary["draw"][0] == summary["draw"][1] != summary["draw"][2]


def test_score_frame_is_aligned_by_person_column():
    study = build_small_study(
        analyses={"truth": lambda sample: sample.truth.sort("theta")}, outcomes=["rmse"]
    )
    assert study.replay(guess_rate=0.2).rows["rmse"][0] == 0


@pytest.mark.parametrize("build_constant", [lambda x: pd.Series([x]), lambda x: np.array([x]), stats.norm])
def test_fingerprint_hashes_library_objects_by_value(build_constant):
    def compute_plugin_fingerprint(constant):
        return (
            get_study_design(build_small_study(analyses={"mine": lambda sample: {"x": constant.mean()}}))
            .analyses["mine"]
            .fingerprint
        )

    assert (
        compute_plugin_fingerprint(build_constant(1))
        == compute_plugin_fingerprint(build_constant(1))
        != compute_plugin_fingerprint(build_constant(5))
    )


def test_analysis_settings_normalize_fit_style_values():
    settings = (
        get_study_design(build_small_study(analyse={"priors": None, "flags": 3, "model": "3PL"}))
        .analyses["naive"]
        .settings
    )
    assert (settings["priors"], settings["flags"], settings["model"]) == ("none", "3", "3pl")
