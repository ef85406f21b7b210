"""Tests of every model through `rg.score` and `rgfast score`."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

import rgfast as rg
from rgfast.cli import main
from rgfast.generation.tables import build_sample_tables
from support import ROOT

BOOKLETS_PATH = ROOT / "tests/reference/irt/booklets.csv"


def write_log_file(directory, **settings):
    sample = rg.simulate(1, persons=400, items=12, items_per_person=11, guess_items="random", **settings)
    build_sample_tables(sample)["log"].write_csv(directory / "log.csv")
    return sample, directory / "log.csv"


def run_score_command(file, output_directory, *options):
    main(["score", str(file), "--out", str(output_directory), *map(str, options)])
    return pl.read_csv(output_directory / "scores.csv")


@pytest.fixture(scope="module")
def binary_sample():
    return rg.simulate(1, persons=400, items=12, guess_rate=0.4)


@pytest.mark.parametrize(
    ("model", "expected_model"),
    [
        ("rasch", "rasch"),
        ("2pl", "2pl/gpcm"),
        ("3pl", "3pl/gpcm"),
        ("gpcm", "gpcm"),
        ("graded", "graded"),
        ("3pl/graded", "3pl/graded"),
    ],
)
def test_score_assigns_polytomous_model_to_partial_credit_items(model, expected_model):
    result = rg.score(BOOKLETS_PATH, model=model)
    assert result.fit.model == expected_model
    assert_array_equal(result.items["d2"].is_not_null(), result.data.max_scores > 1)
    assert result.items["a"].eq(1).all() == (model == "rasch")


def test_single_examinee_score_matches_batch_with_partial_credit(tmp_path):
    batch_scores, table = (
        run_score_command(BOOKLETS_PATH, tmp_path / "all"),
        pl.read_csv(BOOKLETS_PATH).with_row_index(),
    )
    # Select a row with no 0, which `read` would reject as raw options without the calibration.
    row = table.filter(pl.min_horizontal("^i\\d+$") > 0, pl.max_horizontal("^i\\d+$") > 1).head(1)
    row.drop("index").write_csv(tmp_path / "one.csv")
    single_scores = run_score_command(
        tmp_path / "one.csv", tmp_path / "one", "--calibration", tmp_path / "all/calibration.json"
    )
    assert single_scores["theta"][0] == pytest.approx(batch_scores["theta"][row["index"][0]], abs=1e-4)


def test_score_command_calibrates_reports_and_links_graded_items(tmp_path):
    _, log = write_log_file(tmp_path, partial_credit_items=8, categories=4, polytomous_model="graded")
    scores = run_score_command(log, tmp_path / "first", "--model", "graded")
    assert "GRADED model" in (tmp_path / "first/report.html").read_text()
    anchored_scores = run_score_command(
        log, tmp_path / "second", "--anchors", tmp_path / "first/calibration.json"
    )
    assert pl.read_csv(tmp_path / "second/items.csv")["model"].tail(8).to_list() == ["graded"] * 8
    assert_allclose(anchored_scores["theta"], scores["theta"], atol=0.05)


def test_chance_centers_prior_or_fixes_lower_asymptote(binary_sample):
    data = rg.ResponseData(binary_sample.effortful.responses, chance={"i1": 0.5, "i2": 0})
    fixed = rg.score(data, chance=0.1, fix_chance=True).items["c"]
    assert fixed.to_list() == pytest.approx([0.5, 0, *[0.1] * 10])
    low, high = (rg.score(data, model="3pl", chance=level).items["c"][2:] for level in (0.1, 0.3))
    assert (high - low).min() > 0.05


def test_calibration_uses_sampling_weights(binary_sample):
    responses, weights = binary_sample.effortful.responses, np.arange(400) % 2
    weighted = rg.score(rg.ResponseData(responses, weights=weights), model="rasch")
    assert_allclose(weighted.items["d"], rg.fit(responses[1::2], "rasch").items["d"], atol=1e-3)


def test_traits_table_is_read_and_saved_in_calibration(tmp_path):
    sample, log = write_log_file(
        tmp_path, traits=2, cross_loading_items=2, partial_credit_items=3, focal_share=0.4
    )
    rows = [f"I{item};{'AB'[1 - item % 2]}" for item in range(2, 13)]
    (tmp_path / "traits.csv").write_text("\n".join(["Item;Scale", "i1;A, B", *rows, "i2;a", "other;C"]))
    scores = run_score_command(
        log, tmp_path / "first", "--traits", tmp_path / "traits.csv", "--method", "nt20"
    )
    data = rg.read(log)
    expected = rg.score(data, rg.flag(data, "nt20"), traits=sample.traits)
    columns = ["theta_A", "se_A", "theta_B", "se_B", "theta_naive_A", "se_naive_B"]
    assert_allclose(scores.select(columns), expected.scores.select(columns))
    assert pl.read_csv(tmp_path / "first/groups.csv")["trait"].to_list() == ["A", "A", "B", "B"]
    assert_frame_equal(
        rg.score(data, calibration=tmp_path / "first/calibration.json").scores, expected.scores
    )


@pytest.mark.parametrize("file", ["calibration.json", "items.csv"])
def test_anchors_fix_common_items(tmp_path, binary_sample, file):
    frame = pl.DataFrame(binary_sample.effortful.responses, binary_sample.data.items, orient="row")
    earlier = rg.score(frame[:, :6])
    earlier.save(tmp_path)
    later = rg.score(frame[:80, 3:], anchors=tmp_path / file)
    assert_allclose(later.items.select("a", "d")[:3], earlier.items.select("a", "d")[3:])
    assert later.items["status"].eq("anchor").to_list() == [True] * 3 + [False] * 6
    assert later.fit.model == "2pl"


def test_mixture_outputs_guess_probabilities_and_flags(tmp_path):
    _, log = write_log_file(tmp_path, guess_rate=0.4)
    scores, fit = (
        run_score_command(log, tmp_path, "--approach", "mixture"),
        rg.score(log, approach="mixture").fit,
    )
    guesses, items = (pl.read_csv(tmp_path / name) for name in ("guesses.csv", "items.csv"))
    assert_allclose(guesses["probability"], fit.guesses["probability"])
    assert_allclose(scores["expected_guesses"], np.nansum(fit.guess_probabilities, axis=1))
    assert_allclose(items["threshold"], fit.calibration.thresholds)
    assert_array_equal(scores["flagged"], (rg.read(log).times < fit.calibration.thresholds).sum(axis=1))
    later = rg.score(log, calibration=tmp_path / "calibration.json")
    assert_allclose(later.scores["expected_guesses"], scores["expected_guesses"])


def test_report_omits_guessing_sections_for_omission_flags(tmp_path):
    _, log = write_log_file(tmp_path, omit=True, focal_share=0.4)
    scores = run_score_command(log, tmp_path, "--method", "omissions", "--approach", "holman-glas")
    html = (tmp_path / "report.html").read_text()
    assert ">Omissions</h2>" in html
    assert not [word for word in ("Sensitivity", "Guesses", "Response-time effort") if word in html]
    later = rg.score(log, calibration=tmp_path / "calibration.json")
    assert later.approach == "holman-glas"
    assert_allclose(later.scores["theta"], scores["theta"])


def test_score_diagnostics_match_fit_diagnostics(binary_sample):
    result = rg.score(binary_sample.data, binary_sample.flags)
    assert_allclose(result.items["fit_p"], result.fit.item_fit()["p"])
    assert_allclose(result.scores["lz_star"], result.fit.person_fit()["lz_star"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "2pl", "fix_chance": True}, "--fix-chance"),
        ({"by_group": True}, "--group"),
        ({"reference": "girls"}, "The reference is 'girls'"),
        ({"approach": "mixture", "flags": "omissions"}, "its own thresholds"),
        ({"traits": pl.DataFrame({"item": ["q"], "trait": ["A"]})}, "names none of the items"),
        ({"traits": pl.DataFrame({"item": ["i1"], "trait": ["A"]})}, "No trait lists i2"),
        ({"traits": pl.DataFrame({"item": ["i1"], "key": ["A"]})}, "columns item and trait"),
        ({"anchors": "x" * 5000 + ".csv"}, "Cannot read"),
        ({"chance": 10**400}, "chance is"),
        ({"calibration": "any.json", "traits": {"A": ["i1"]}}, "--traits"),
    ],
)
def test_score_raises_on_invalid_options(binary_sample, options, message):
    with pytest.raises(rg.InputError, match=message):
        rg.score(binary_sample.data, **{"flags": binary_sample.flags} | options)
