"""Tests of omitted, rapidly omitted and not-reached items in `rg.score`."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rgfast as rg
from rgfast.cli import main

NAN = np.nan
KINDS = ["omitted", "rapid_omitted", "not_reached"]
CALIBRATION = rg.Calibration.from_items(
    {"item": [f"q{index}" for index in range(7)], "a": [1.0] * 7, "d": np.linspace(-1, 1, 7)}
)
# A response, a rapid guess, an omission, a rapid omission, an undeclared blank, a response, and not reached.
LOG = pl.DataFrame(
    {
        "id": ["x"] * 7,
        "item": CALIBRATION.names,
        "resp": [1, 1, 9, 9, None, 0, 9],
        "rt": [30.0, 1.5, 25.0, 1.5, 20.0, 40.0, None],
    }
)


def score_log(log=LOG, read_options=None, **options):
    data = rg.read(log, **({"omitted": 9} if read_options is None else read_options))
    return rg.score(data, rg.flag(data, "3s"), calibration=CALIBRATION, min_effort=0, **options)


def build_skipping_log(omission_time, guess_rate=0.0):
    """Returns a log whose focal examinees omit half of their incorrect responses, and the omission mask."""
    rng, shape = np.random.default_rng(1), (400, 15)
    theta = np.repeat(rng.normal(size=200), 2)
    responses = rng.logistic(size=shape) < 1.5 * theta[:, None] + np.linspace(-1, 1, 15)
    omission_mask = (np.arange(400) % 2 == 1)[:, None] & ~responses & (rng.random(shape) < 0.5)
    guess_mask = rng.random(shape) < guess_rate
    times = np.select([omission_mask, guess_mask], [omission_time, 1.5], 30) * rng.lognormal(0, 0.3, shape)
    log = {
        "id": np.arange(400).repeat(15),
        "item": [f"q{index}" for index in range(15)] * 400,
        "group": np.tile(["reference", "focal"], 200).repeat(15),
        "resp": np.select([omission_mask, guess_mask], [9, rng.random(shape) < 0.25], responses).ravel(),
        "rt": times.ravel(),
    }
    return pl.DataFrame(log), omission_mask


@pytest.mark.parametrize(
    ("rules", "expected_responses", "expected_effort"),
    [
        ({}, [1, NAN, 0, NAN, NAN, 0, NAN], 3 / 5),
        ({"omitted_as": "missing"}, [1, NAN, NAN, NAN, NAN, 0, NAN], 2 / 4),
        ({"rapid_omitted_as": "incorrect"}, [1, NAN, 0, 0, NAN, 0, NAN], 4 / 5),
        ({"rapid_omitted_as": "missing"}, [1, NAN, 0, NAN, NAN, 0, NAN], 3 / 4),
        ({"not_reached_as": "incorrect"}, [1, NAN, 0, NAN, NAN, 0, 0], 3 / 5),
        ({"approach": "penalized"}, [1, 0, 0, 0, NAN, 0, NAN], 3 / 5),
    ],
)
def test_rules_match_manually_recoded_responses(rules, expected_responses, expected_effort):
    result = score_log(**rules)
    assert_allclose(result.scores["theta"], CALIBRATION.score([expected_responses])["theta"])
    assert result.scores["rte"][0] == pytest.approx(expected_effort)
    assert result.scores.select(KINDS).row(0) == (1, 1, 1)
    assert [result.items[kind].arg_max() for kind in KINDS] == [2, 3, 6]
    assert any("without a response, which are treated as missing: 1." in note for note in result.notes)


@pytest.mark.parametrize(
    ("log", "read_options", "expected_counts"),
    [
        (LOG.with_columns(pl.col("rt") * 1000), {"omitted": 9}, (1, 1, 1)),
        (LOG.with_columns(pl.col("rt").fill_null(0)), {"omitted": 9}, (1, 1, 1)),
        (LOG.with_columns(pl.col("rt").fill_null(20)), {"omitted": 9}, (2, 1, 0)),
        (LOG.with_columns(position=np.arange(7)).reverse(), {"omitted": 9}, (1, 1, 1)),
        (LOG.with_columns(position=np.roll(np.arange(7), -1)), {"omitted": 9}, (2, 1, 0)),
        (LOG, {"omitted": "9,blank"}, (2, 1, 1)),
        (LOG, {"omitted": 9, "not_reached": "blank"}, (2, 1, 1)),
        (LOG, {"not_reached": 9}, (0, 0, 3)),
        (pl.concat([LOG, LOG[2].with_columns(resp=pl.lit(1, pl.Int64))]), {"omitted": 9}, (1, 1, 0)),
    ],
)
def test_kinds_follow_codes_times_and_positions(log, read_options, expected_counts):
    assert score_log(log, read_options).scores.select(KINDS).row(0) == expected_counts


def test_wide_file_counts_only_declared_codes():
    rows = [[1, 9, None, 0, 9, 8, 9], [None, None, 9, 1, 0, None, None]]
    data = rg.read(pl.DataFrame(rows, CALIBRATION.names, orient="row"), omitted=9, missing=8, items="q*")
    result = rg.score(data, calibration=CALIBRATION)
    assert result.scores.select(KINDS).rows() == [(1, 0, 2), (1, 0, 0)]
    assert_array_equal(result.data.responses, [[1, 0, NAN, 0, NAN, NAN, NAN], [NAN, NAN, 0, 1, 0, NAN, NAN]])


def test_undeclared_nonresponses_stay_missing():
    result = score_log(read_options={"missing": 9})
    assert_array_equal(result.data.responses, [[1, 1, NAN, NAN, NAN, 0, NAN]])
    assert not set(KINDS) & {*result.scores.columns, *result.items.columns}
    assert any("treated as missing: 4." in note for note in result.notes)


def test_omissions_are_scored_with_raw_options():
    log = build_skipping_log(30)[0]
    raw_log = log.with_columns(pl.col("resp").replace_strict({0: "b", 1: "a", 9: "9"}))
    raw = rg.score(rg.read(raw_log, omitted=9, key=dict.fromkeys(log["item"], "a")))
    assert set(raw.items["key_check"]) == {"ok"}
    assert_array_equal(raw.data.responses.ravel(), log["resp"] == 1)


def test_incorrect_omissions_remove_advantage_of_skipping():
    log = build_skipping_log(30)[0]
    data, complete_data = rg.read(log, omitted=9), rg.read(log.with_columns(pl.col("resp").replace(9, 0)))
    expected_gap = rg.score(complete_data).groups["gap"][1]
    assert rg.score(data).groups["gap"][1] == pytest.approx(expected_gap)
    assert rg.score(data, omitted_as="missing").groups["gap"][1] > expected_gap + 0.3


@pytest.mark.parametrize(("approach", "guess_rate"), [(None, 0), (None, 0.08), ("mixture", 0.08)])
def test_rapid_omissions_lower_effort_without_failing_checks(approach, guess_rate):
    log, omission_mask = build_skipping_log(1.5, guess_rate)
    result = rg.score(rg.read(log, omitted=9), approach=approach)
    assert_array_equal(result.scores["rapid_omitted"], omission_mask.sum(axis=1))
    assert_allclose(result.scores["rte"], (log["rt"] > 6).to_numpy().reshape(400, 15).mean(axis=1), atol=0.07)
    assert result.checks.status == ("sound" if guess_rate else "none")
    assert result.verdict.endswith(f"treated as disengaged: {omission_mask.sum():,}.")


def test_omission_flags_leave_nonresponses_missing():
    log = build_skipping_log(1.5)[0]
    declared, undeclared = (
        rg.score(rg.read(log, **{option: 9}), "omissions", approach="holman-glas")
        for option in ("omitted", "missing")
    )
    assert_array_equal(declared.scores["theta"], undeclared.scores["theta"])
    assert_array_equal(declared.scores["omitted"], declared.scores["flagged"])


@pytest.mark.parametrize(
    ("read_options", "options", "message"),
    [
        ({"omitted": 9}, {"omitted_as": "disengaged"}, "omitted_as"),
        ({"omitted": 9, "not_reached": 9}, {}, "code 9 is in both"),
        ({"missing": 9}, {"not_reached_as": "incorrect"}, "only to declared codes"),
        ({"omitted": 9}, {"flags": "omissions", "not_reached_as": "incorrect"}, "flags mark omissions"),
        ({"omitted": 9}, {"approach": "mixture", "omitted_as": "missing"}, "which omissions are rapid"),
    ],
)
def test_score_rejects_inapplicable_rules(read_options, options, message):
    with pytest.raises(rg.InputError, match=message):
        rg.score(rg.read(LOG, **read_options), **options)


def test_score_command_reports_nonresponses(tmp_path):
    log, omission_mask = build_skipping_log(1.5)
    log.write_csv(path := tmp_path / "log.csv")
    options = ["--omitted", "9", "--not-reached", "8", "--rapid-omitted-as", "incorrect", "--method", "auto"]
    main(["score", str(path), "--out", str(tmp_path), *options])
    scores, items = (pl.read_csv(tmp_path / name) for name in ("scores.csv", "items.csv"))
    assert_array_equal(items["rapid_omitted"], omission_mask.sum(axis=0))
    assert set(scores["items_used"]) == {15}
    html = (tmp_path / "report.html").read_text()
    assert ">Unanswered items</h2>" in html
    assert (
        f"Rapidly omitted: {omission_mask.sum()} ({omission_mask.mean():.1%}), treated as incorrect" in html
    )
