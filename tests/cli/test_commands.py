import polars as pl
import pytest
from numpy.testing import assert_array_equal

import rgfast as rg
from rgfast.cli import main
from support import run_command


def test_run_applies_set_overrides_to_generated_study_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(["new"])
    overrides = [
        "persons=100",
        "items=8",
        "guess_rate=0.3",
        "scores=eap,wle",
        "keep-effortful=TRUE",
        "approach=naive",
    ]
    main(
        ["run", "study.toml", "--out", "out", "--replications", "2", *(f"--set={text}" for text in overrides)]
    )
    summary = pl.read_csv("out/summary.csv")
    assert summary.columns[:5] == ["disengaged_share", "guess_rate", "scores", "approach", "replications"]
    assert summary.height == 4
    assert "4 conditions x 2 replications" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="already exists"):
        main(["new"])


def test_simulate_writes_sample_tables(tmp_path):
    arguments = ["simulate", "--out", str(tmp_path), "--seed", "3", "--set", "persons=50"]
    main(arguments)
    sample = rg.simulate(3, persons=50)
    for name, expected in (
        ("responses", sample.data.responses),
        ("times", sample.data.times),
        ("flags", sample.flags.matrix),
    ):
        assert_array_equal(pl.read_csv(tmp_path / f"{name}.csv").drop("person"), expected)
    assert pl.read_csv(tmp_path / "truth.csv").equals(sample.truth)
    with pytest.raises(SystemExit, match="--overwrite"):
        main(arguments)


@pytest.mark.parametrize("extra_settings", [{}, {"items_per_person": 5}])
def test_simulate_output_round_trips_groups_and_weights(tmp_path, extra_settings):
    settings = {"persons": 50, "items": 8, "focal_share": 0.5, "selection_bias": 0.5} | extra_settings
    main(["simulate", "--out", str(tmp_path), *(f"--set={name}={value}" for name, value in settings.items())])
    data = rg.simulate(1, **settings).data
    loaded = (
        rg.read(tmp_path / "log.csv")
        if extra_settings
        else rg.read(tmp_path / "responses.csv", times=tmp_path / "times.csv")
    )
    assert loaded.shape == data.shape
    assert_array_equal(loaded.context.groups, data.context.groups)
    assert_array_equal(loaded.context.weights, data.context.weights)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "rios"], "rios-deng"),
        (["run", "rios-deng", "--set", "gues_rate=1"], "Did you mean 'guess_rate'"),
        (["run", "rios-deng", "--set", "guess_rate"], "NAME=VALUE"),
        (["run", "rios-deng", "--shard", "4/3"], "The shard is 4"),
        (["run", "rios-deng", "--threads", "many"], "threads"),
    ],
)
def test_run_reports_error_without_output_on_invalid_arguments(tmp_path, arguments, message):
    process = run_command(*arguments, "--out", tmp_path / "out")
    assert process.returncode != 0
    assert message in process.stderr
    assert "Traceback" not in process.stderr
    assert not (tmp_path / "out").exists()
