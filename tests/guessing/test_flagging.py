import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import rgfast as rg
from support import get_real_data_path
from support.cases import seeds


def simulate_incomplete_data(seed, person_count=80, item_count=6):
    data, rng = rg.simulate(seed, persons=person_count, items=item_count).data, np.random.default_rng(seed)
    responses, times = (
        np.where(rng.random(data.shape) < 0.2, np.nan, values) for values in (data.responses, data.times)
    )
    return rg.ResponseData(responses, times), np.where(np.isnan(responses), np.nan, times), responses


@given(seeds, st.integers(1, 60), st.none() | st.floats(1, 10))
def test_normative_thresholds_match_reference(seed, percentage, cap):
    data, times, _ = simulate_incomplete_data(seed)
    flags = rg.flag(data, f"NT{percentage}", cap=cap)
    expected = np.minimum(np.nanmean(times, axis=0) * percentage / 100, cap or np.inf)
    assert_allclose(flags.items["threshold"], expected)
    assert_array_equal(flags.matrix, times < expected)
    assert_allclose(flags.items["rtf"], 1 - (times < expected).sum(axis=0) / np.isfinite(times).sum(axis=0))
    assert_array_equal(flags.items["status"] == "capped", expected == cap)


@given(seeds)
def test_cump_thresholds_match_reference(seed):
    data, times, responses = simulate_incomplete_data(seed, 200)
    flags = rg.flag(data, "cump", fallback="none")
    for item, (t, y) in enumerate(zip(times.round().T, responses.T, strict=True)):
        at_chance = [second for second in np.unique(t[t >= 0]) if y[t <= second].mean() <= 0.25]
        has_threshold = at_chance and (t <= at_chance[-1]).sum() <= (t >= 0).sum() / 2
        assert flags.items["threshold"][item] == (at_chance[-1] + 0.5 if has_threshold else 0)
        assert (flags.items["status"][item] == "ok") == bool(has_threshold)


def test_fixed_threshold_is_exclusive():
    data = rg.ResponseData([[1, 1, 1]], [[2.9, 3, np.nan]])
    for method in (3, 3.0, "3", "3s"):
        assert rg.flag(data, method).matrix.tolist() == [[True, False, False]]
    assert rg.flag(data, 3).persons["rte"][0] == 0.5
    assert rg.flag(data, 3).items["status"][2] == "no-times"


def test_flag_accepts_thresholds_as_list_mapping_or_file(tmp_path):
    data = rg.ResponseData([[1, 1]], [[20.0, 30.0]], items=["p", "q"])
    (tmp_path / "thresholds.csv").write_text("Item;Threshold\nQ;4,5\nP;3\n")
    for thresholds in (
        [3, 4.5],
        np.array([3, 4.5]),
        {"q": 4.5, "p": 3},
        tmp_path / "thresholds.csv",
        str(tmp_path / "thresholds.csv"),
    ):
        assert rg.flag(data, thresholds).items["threshold"].to_list() == [3, 4.5]
    assert rg.flag(data, {"p": 3}).items.select("threshold", "status").row(1) == (3, "not-given, so nt10")


def test_flag_notes_thresholds_inflated_by_outliers():
    data = rg.simulate(1, persons=300, items=3).data
    times = data.times
    times[0, 1] = 86_400
    assert any(
        "raise the thresholds of i2" in note
        for note in rg.flag(rg.ResponseData(data.responses, times), "nt10").notes
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "cumb"}, "Did you mean 'cump'"),
        ({"method": [1, 2]}, "2 threshold values for 6"),
        ({"fallback": "cump"}, "fallback is"),
    ],
)
def test_flag_raises_on_invalid_arguments(arguments, message):
    with pytest.raises(rg.InputError, match=message):
        rg.flag(simulate_incomplete_data(1)[0], **arguments)
    with pytest.raises(rg.InputError, match="no response times"):
        rg.flag(np.eye(3))


@pytest.mark.parametrize(
    ("name", "nt10", "nt30", "best"),
    [
        ("mars_calibration", 281, 1282, 25),
        ("spatial_rotation", 149, 1282, 10),
        ("pisa2018_canada_math", 28, 209, 25),
    ],
)
def test_flag_counts_match_expected_on_real_data(name, nt10, nt30, best):
    data = rg.read(get_real_data_path(f"{name}_long.csv"))
    assert [rg.flag(data, method).matrix.sum() for method in ("nt10", "nt30")] == [nt10, nt30]
    assert rg.flag(data).thresholds.method == f"auto ({best}%)"


def test_mars_flag_counts_match_published_values():
    data = rg.read(get_real_data_path("mars_calibration_long.csv"))
    assert (rg.flag(data, 3).persons["flagged"] >= 4).sum() == 70
    assert rg.flag(data, "cump").items.filter(pl.col("status") != "ok").height == 13


def test_fast_chess_responses_are_not_classified_as_guesses():
    data = rg.read(get_real_data_path("amsterdam_chess_wide.csv"), missing=9, missing_times=10000)
    assert rg.flag(data, "nt10").matrix.sum() == 3
    assert rg.flag(data).matrix.sum() <= 3
    checks = rg.check(data, rg.flag(data, 3))
    assert (checks.status, round(checks.flagged_accuracy.estimate, 2)) == ("too-many", 0.89)


@pytest.mark.parametrize(
    ("method", "fallback", "expected_items"),
    [
        ("nt10", "none", "bimodal, unimodal"),
        ("nt0", "nt10", None),
        ("antimode", "none", None),
        ("antimode", "nt10", "unimodal"),
    ],
)
def test_outlier_note_names_only_items_with_normative_thresholds(method, fallback, expected_items):
    rng = np.random.default_rng(1)
    times = rng.lognormal(np.log(30), 0.3, (1000, 2))
    times[:200, 0] /= 15
    times[-1] = 12_345.6
    responses = pl.DataFrame(rng.integers(0, 2, times.shape), ["bimodal", "unimodal"])
    notes = rg.flag(rg.ResponseData(responses, times), method, fallback=fallback).thresholds.notes
    named_items = re.findall(r"raise the thresholds of (.*) by over", "\n".join(notes))
    assert named_items == ([expected_items] if expected_items else [])
