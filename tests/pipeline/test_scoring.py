import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

import rgfast as rg
from rgfast.cli import main
from rgfast.data.responses import get_dataset
from support import get_real_data_path


def build_log(sample):
    (person, item, scores), data = get_dataset(sample.data).observed, sample.data
    log = pl.DataFrame(
        {
            "id": person,
            "item": np.array(data.items)[item],
            "resp": scores,
            "rt": get_dataset(data).observed_times,
        }
    )
    return log.with_columns(
        pl.format("p{}", "id").alias("id"), group=np.where(sample.focal, "focal", "base")[person]
    )


@pytest.fixture(scope="module")
def sample():
    return rg.simulate(
        1,
        persons=600,
        items=20,
        guess_rate=0.4,
        guess_items="random",
        focal_share=0.4,
        focal_disengaged_share=0.7,
    )


@pytest.fixture(scope="module")
def result(sample):
    return rg.score(rg.read(build_log(sample)), min_effort=0)


def run_score_command(directory, log, *options):
    directory.mkdir(exist_ok=True)
    log.write_csv(directory / "log.csv")
    main(["score", str(directory / "log.csv"), "--out", str(directory), *map(str, options)])
    return pl.read_csv(directory / "scores.csv", schema_overrides={"person": pl.String})


def test_moderated_and_naive_scores_share_item_parameters(sample, result):
    scores, calibration = result.scores, rg.Calibration.from_items(result.items.select("item", "a", "d", "c"))
    assert_allclose(scores["theta"], calibration.score(sample.data.responses, result.flags.matrix)["theta"])
    assert_allclose(scores["theta_naive"], calibration.score(sample.data.responses)["theta"])
    assert_array_equal(scores["items_used"], 20 - result.flags.matrix.sum(axis=1))
    moderated, naive = (
        np.abs(scores[name].to_numpy() - sample.theta)[sample.disengaged].mean()
        for name in ("theta", "theta_naive")
    )
    assert moderated < naive


@pytest.mark.parametrize(("person_count", "model"), [(40, "rasch"), (200, "2pl"), (1500, "3pl")])
def test_default_model_depends_on_sample_size(person_count, model):
    assert rg.score(rg.simulate(1, persons=person_count, items=10).data).fit.model == model


def test_filtered_approach_excludes_low_effort_examinees_from_calibration():
    sample = rg.simulate(1, items=20, guess_rate=0.12)
    guesses, fit = sample.truth["guesses"].to_numpy(), rg.fit(sample.data, "2pl", sample.flags, "filtered")
    assert (guesses == 2).any()
    assert_frame_equal(fit.items, rg.fit(sample.data.responses[guesses <= 2], "2pl").items)
    assert fit.scores()["theta"].count() == 2000
    assert f"{(guesses > 2).sum()} examinees with response-time effort below 0.9" in fit.notes[-1]


def test_saved_calibration_reproduces_scores_for_subsets(tmp_path, sample):
    log = build_log(sample)
    batch_scores, calibration_path = (
        run_score_command(tmp_path / "all", log),
        tmp_path / "all" / "calibration.json",
    )
    assert batch_scores["flagged"][0] > 0
    assert json.loads(calibration_path.read_text())["version"] == 3
    single_scores = run_score_command(
        tmp_path / "one", log.filter(id="p0"), "--calibration", calibration_path
    )
    assert_frame_equal(single_scores, batch_scores.head(1))
    shuffled = run_score_command(
        tmp_path / "some",
        log.head(400).drop("group").sample(fraction=1, shuffle=True, seed=1),
        "--calibration",
        calibration_path,
    )
    assert_frame_equal(shuffled, batch_scores.head(20).drop("group"), check_row_order=False)
    theta = rg.Calibration.load(calibration_path).score(rg.read(log))["theta"]
    reported_mask = batch_scores["theta"].is_not_null()
    assert_allclose(theta.filter(reported_mask), batch_scores["theta"].drop_nulls())


@pytest.mark.parametrize(
    ("table_text", "scaling"),
    [
        ('"","a1","d","g","u"\n"p",1.7,-1.7,0.2,1\n"q",0.85,0,0,1\n', 1),
        ("Item;Slope;Difficulty;c\nq;0,5;0;0\np;1;1;0,2\n", 1.7),
    ],
)
def test_score_command_reads_mirt_and_spreadsheet_item_tables(tmp_path, table_text, scaling):
    (tmp_path / "bank.csv").write_text(table_text)
    scores = run_score_command(
        tmp_path,
        pl.DataFrame({"id": ["x"], "p": [1], "q": [0]}),
        "--calibration",
        tmp_path / "bank.csv",
        "--scaling",
        scaling,
    )
    expected = rg.Calibration.from_items({"a": [1.7, 0.85], "b": [1.0, 0], "c": [0.2, 0]}).score([[1, 0]])
    assert scores["theta"][0] == pytest.approx(expected["theta"][0])


def test_outputs_escape_names_and_report_starts_with_verdict(tmp_path, sample):
    renamed = {
        "id": {"p0": "=1+1", "p1": "007", "p2": "-5"},
        "item": {"i1": "<script>", "i2": "@x$^$"},
        "group": {"focal": "<script>"},
    }
    scores = run_score_command(
        tmp_path,
        build_log(sample).with_columns(pl.col(name).replace(names) for name, names in renamed.items()),
    )
    html = (tmp_path / "report.html").read_text()
    assert scores["person"].head(3).to_list() == ["'=1+1", "007", "-5"]
    assert pl.read_csv(tmp_path / "items.csv")["item"].head(2).to_list() == ["<script>", "'@x$^$"]
    assert "<script>" not in html
    assert "&lt;script&gt;" in html
    assert html.index("look like guesses") < html.index("<h2")
    assert html.count("<svg") == 7


def test_existing_outputs_require_overwrite(tmp_path, sample, result):
    (tmp_path / "items.csv").write_text("existing content")
    with pytest.raises(SystemExit, match="--overwrite"):
        run_score_command(tmp_path, build_log(sample))
    with pytest.raises(rg.InputError, match="already exists"):
        result.save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["items.csv", "log.csv"]


def test_score_requires_calibration_below_min_person_count(sample):
    with pytest.raises(rg.IdentificationError, match="--calibration"):
        rg.score(rg.read(build_log(sample).head(60)))


def test_score_command_reads_simulate_output(tmp_path):
    main(["simulate", "--out", str(tmp_path), "--set", "persons=300", "--set", "items=8"])
    options = [
        "--times",
        tmp_path / "times.csv",
        "--method",
        "nt20",
        "--approach",
        "holman-glas",
        "--scores",
        "wle",
    ]
    main(["score", str(tmp_path / "responses.csv"), "--out", str(tmp_path / "out"), *map(str, options)])
    assert pl.read_csv(tmp_path / "out" / "items.csv")["flag_d"].count() > 0


@pytest.mark.parametrize(
    ("name", "options", "person_count"),
    [
        ("mars_calibration_long.csv", [], 1584),
        ("spatial_rotation_long.csv", [], 350),
        ("pisa2018_canada_math_long.csv", [], 500),
        ("amsterdam_chess_wide.csv", ["--missing", "9,-1", "--missing-times", "10000"], 259),
    ],
)
def test_score_command_scores_all_examinees_in_real_data(tmp_path, name, options, person_count):
    main(["score", str(get_real_data_path(name)), "--out", str(tmp_path), *options])
    assert pl.read_csv(tmp_path / "scores.csv").height == person_count


def test_saved_calibration_preserves_approach_and_thresholds(tmp_path, sample):
    log, directory = build_log(sample), tmp_path / "first"
    naive = run_score_command(directory, log, "--approach", "naive")
    assert_frame_equal(
        run_score_command(tmp_path / "later", log, "--calibration", directory / "calibration.json"), naive
    )
    with pytest.raises(SystemExit, match="--cap needs a --method"):
        run_score_command(tmp_path, log, "--calibration", directory / "calibration.json", "--cap", 5)
    with pytest.raises(SystemExit, match=r"Use the calibration\.json"):
        run_score_command(tmp_path, log, "--calibration", directory / "items.csv")
