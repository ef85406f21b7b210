import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rgfast as rg
from support import REFERENCE_DIRECTORY
from support.cases import THREE_ITEM_TABLE, draw_case
from support.reference import ReferenceModel


@pytest.mark.parametrize("location_columns", [{"b": [1.0]}, {"d": [-2.0]}, {"B": [1.0], "D": [-2.0]}])
def test_from_items_accepts_difficulty_or_intercept(location_columns):
    calibration = rg.Calibration.from_items({"a": [2.0], "c": [0.2]} | location_columns)
    model = ReferenceModel.from_columns(calibration.items)
    assert model.compute_probabilities(np.ones((1, 1)))[0, 1] == pytest.approx(0.6)


def test_from_items_rescales_normal_metric():
    assert rg.Calibration.from_items({"a": [1.0], "b": [2.0]}, scaling=1.7).items.row(0)[
        1:4
    ] == pytest.approx((1.7, -3.4, 2))


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ({"item": ["q"], "a": [2.0], "b": [1.0], "d": [1.0]}, "Item q .* b and d disagree"),
        ({"a": [1.0]}, "need a column d"),
        ({"a": [1.0], "b": [0.0], "c": [1.0]}, "c must be"),
        ({"a": [1.0, None], "b": [0.0, 0.0]}, "Item 2 .* needs both"),
        ({"a1": [1.0], "d": [0.0], "g": [0.0], "u": [0.9]}, "upper asymptote"),
        ({"item": ["q", "q"], "b": [0.0, 1.0]}, "'q' appears more than once"),
        ({"b": [0.0], "flag_d": [0.0]}, "2 x 2 latent_cov"),
        ({"a": [1.0], "d1": [0.0], "d3": [0.0]}, "missing between others"),
        ({"a": [1.0], "d1": [0.0], "d2": [0.0], "c": [0.2]}, "no lower asymptote"),
        ({"a": [1.0], "d": [0.0], "max_score": [1.5]}, "must be integers"),
        ({"a": [np.inf], "d": [0.0]}, "finite"),
    ],
)
def test_from_items_raises_on_invalid_table(items, message):
    with pytest.raises(rg.InputError, match=message):
        rg.Calibration.from_items(items)


def test_score_matches_items_by_name():
    calibration = rg.Calibration.from_items(THREE_ITEM_TABLE)
    assert_frame_equal(
        calibration.score(pl.DataFrame({"z": [0], "x": [1]})),
        calibration.score([[1, np.nan, 0]]),
        abs_tol=1e-5,
    )
    with pytest.raises(rg.InputError, match="no item w"):
        calibration.score(pl.DataFrame({"w": [1]}))
    with pytest.raises(rg.InputError, match="2 unnamed columns"):
        calibration.score([[1, 0]])


@pytest.mark.parametrize("approach", ["effort-moderated", "penalized", "holman-glas"])
@pytest.mark.parametrize("model", ["rasch", "3pl"])
def test_saved_calibration_reproduces_fit_scores(tmp_path, model, approach):
    case = draw_case(1)
    case.y[:, 4] = np.nan
    fit = rg.fit(case.y, model, case.flags, approach)
    fit.calibration.save(tmp_path / "bank.json")
    calibration = rg.Calibration.load(tmp_path / "bank.json")
    assert_frame_equal(calibration.score(case.y, case.flags), fit.scores(), check_exact=True)
    assert calibration.log_likelihood(case.y, case.flags) == pytest.approx(fit.log_likelihood, abs=0.005)


def test_save_requires_overwrite_for_existing_file(tmp_path):
    calibration, path = rg.Calibration.from_items(THREE_ITEM_TABLE), tmp_path / "bank.json"
    path.write_text("existing content")
    with pytest.raises(rg.InputError, match="already exists"):
        calibration.save(path)
    assert path.read_text() == "existing content"
    calibration.save(path, overwrite=True)
    assert rg.Calibration.load(path).names == ("x", "y", "z")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not a calibration"),
        ("[]", "not a calibration"),
        ('{"format": "rgfast-calibration", "version": 99}', "upgrade"),
    ],
)
def test_load_raises_on_malformed_or_newer_file(tmp_path, content, message):
    (tmp_path / "bank.json").write_text(content)
    with pytest.raises(rg.InputError, match=message):
        rg.Calibration.load(tmp_path / "bank.json")


@pytest.mark.parametrize("column_name", [None, "code", "Aufgabe"])
def test_from_items_reads_item_names_from_pandas_index(column_name):
    items = pd.DataFrame({"d": [2.0, 0, -2]}, index=pd.Index(["x", "y", "z"], name=column_name))
    assert rg.Calibration.from_items(items).names == ("x", "y", "z")


def test_version_1_calibration_reproduces_stored_scores():
    directory = REFERENCE_DIRECTORY / "calibrations"
    calibration = rg.Calibration.load(directory / "version_1.json")
    expected = json.loads((directory / "version_1_scores.json").read_text())
    data = rg.ResponseData(expected["responses"], expected["times"])
    assert calibration.approach == "holman-glas"
    assert calibration.flag(data).matrix.sum() > 5
    assert calibration.log_likelihood(data) == pytest.approx(expected["log_likelihood"], abs=1e-4)
    for method, scores in expected["scores"].items():
        assert_frame_equal(calibration.score(data, method=method), pl.DataFrame(scores), abs_tol=1e-5)


@pytest.mark.parametrize("name", ["traits", "mixture"])
def test_version_2_calibration_reproduces_stored_scores(name):
    directory = REFERENCE_DIRECTORY / "calibrations"
    calibration = rg.Calibration.load(directory / f"version_2_{name}.json")
    expected = json.loads((directory / "version_2_scores.json").read_text())
    data = rg.ResponseData(**expected["batch"])
    assert calibration.log_likelihood(data) == pytest.approx(expected[name]["log_likelihood"], abs=1e-4)
    for method, scores in expected[name]["scores"].items():
        assert_frame_equal(calibration.score(data, method=method), pl.DataFrame(scores), abs_tol=1e-5)


def test_version_2_calibration_gets_the_models_that_it_implies():
    calibration = rg.Calibration.load(REFERENCE_DIRECTORY / "calibrations" / "version_2_mixture.json")
    assert calibration.items["model"].to_list() == ["3pl"] * 6 + ["gpcm"] * 2
    assert calibration.notes == ()


def test_version_3_calibration_reproduces_stored_scores():
    directory = REFERENCE_DIRECTORY / "calibrations"
    calibration = rg.Calibration.load(directory / "version_3.json")
    expected = json.loads((directory / "version_3_scores.json").read_text())
    data = rg.ResponseData(**expected["batch"])
    assert calibration.items["model"].to_list() == ["3pl", "2pl", "gpcm", "rasch", "graded", "graded"]
    assert calibration.log_likelihood(data) == pytest.approx(expected["log_likelihood"], abs=1e-4)
    assert_frame_equal(calibration.score(data), pl.DataFrame(expected["scores"]), abs_tol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"groups": [{"group": "a", "size": 1, "mean": [0], "cov": [[1]]}] * 2},
            "'a' appears more than once",
        ),
        ({"groups": [{"group": "a", "size": 1, "mean": [0, 0], "cov": [[1, 0], [0, 1]]}]}, "has 2 traits"),
        ({"groups": [{"group": "a", "size": 0, "mean": [0], "cov": [[1]]}]}, "groups.0.size"),
        ({"version": 4}, "version 4, but this rgfast reads .* up to version 3"),
        ({"items": [{"a": 1, "d1": 1, "d2": 0}]}, "an item has no model"),
        ({"latent_cov": [[-1]]}, "A variance in latent_cov"),
        ({"gamma": 3}, "needs a column time_threshold"),
    ],
)
def test_load_raises_on_inconsistent_fields(tmp_path, change, message):
    path = tmp_path / "bank.json"
    rg.Calibration.from_items(THREE_ITEM_TABLE).save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(rg.InputError, match=message):
        rg.Calibration.load(path)


def test_from_items_converts_step_difficulties_to_intercepts():
    calibration = rg.Calibration.from_items({"a": [2.0, 1.0], "b1": [-1.0, 0.5], "b2": [0.5, None]})
    assert calibration.items.select("d", "d1", "d2", "max_score").rows() == [
        (None, 2, 1, 2),
        (-0.5, None, None, 1),
    ]


def test_name_matching_ignores_surrounding_whitespace():
    scores, groups = rg.simulate(1, persons=400, items=6).data.responses, ["a ", "b "] * 200
    data = rg.ResponseData(scores, items=[f"q{item} " for item in range(6)], groups=groups)
    calibration = rg.fit(data, "2pl", groups=True).calibration
    wide = pl.DataFrame(scores, data.items, orient="row").with_columns(group=pl.Series(groups))
    log = rg.read(
        wide.with_row_index("id").unpivot(index=["id", "group"], variable_name="item", value_name="score")
    )
    assert (log.items[0], log.context.groups[0]) == ("q0", "a")
    actual = rg.score(log, calibration=calibration, by_group=True).scores
    assert actual["theta"].to_list() == pytest.approx(calibration.score(data)["theta"].to_list())
    assert set(rg.score(log, anchors=calibration).fit.items["status"]) == {"anchor"}
