"""Tests of the group results of `rg.score`."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import rgfast as rg
from rgfast.cli import main
from rgfast.data.responses import to_dataset, wrap_dataset
from rgfast.pipeline import default_calibration

ABILITY_GAP = -0.6


def simulate_groups(seed, person_count=1000):
    return rg.simulate(
        seed,
        persons=person_count,
        items=20,
        focal_share=0.4,
        ability_gap=ABILITY_GAP,
        disengaged_share=0.1,
        focal_disengaged_share=0.7,
        guess_rate=0.4,
        guess_items="random",
    )


def replace_metadata(sample, groups=None, weights=None):
    return wrap_dataset(to_dataset(sample.data, groups=groups, weights=weights))


@pytest.fixture(scope="module")
def sample():
    return simulate_groups(1, 600)


def test_group_difference_is_unbiased_under_differential_guessing():
    gaps, covered, eap_gaps = [], [], []
    for seed in range(40):
        sample = simulate_groups(seed)
        result = rg.score(sample.data, rg.flag(sample.data, "nt20"))
        gap, low, high = result.groups.filter(group="focal").select("gap", "gap_lower", "gap_upper").row(0)
        theta = result.scores["theta"].to_numpy()
        gaps.append(gap)
        covered.append(low < ABILITY_GAP < high)
        eap_gaps.append(np.nanmean(theta[sample.focal]) - np.nanmean(theta[~sample.focal]))
    assert abs(np.mean(gaps) - ABILITY_GAP) < 3 * np.std(gaps) / np.sqrt(40)
    assert np.mean(covered) >= 0.85
    assert np.mean(eap_gaps) > ABILITY_GAP + 0.15


def test_sensitivity_means_match_weighted_anchored_fit(sample):
    data = replace_metadata(sample, weights=np.random.default_rng(1).uniform(0.5, 2, 600))
    result, weights = rg.score(data, min_effort=0), data.context.weights
    table, theta, se = result.sensitivity, result.scores["theta"], result.scores["se"].to_numpy()
    applied_rows = table.filter(pl.col("percentage").is_null())
    for row, approach in (
        (applied_rows[0], "effort-moderated"),
        (applied_rows[1], "penalized"),
        (table[0], "naive"),
    ):
        anchored_fit = rg.fit(
            data, "2pl", result.flags, approach, anchors=result.calibration, groups=True, weights=True
        )
        base, focal = anchored_fit.groups["mean"]
        assert row["gap: focal"][0] == pytest.approx(focal - base, abs=0.005)
        mean = np.average(np.where(sample.focal, focal, base), weights=weights)
        assert row["mean"][0] == pytest.approx(mean, abs=0.005)
    variance = np.cov(theta, aweights=weights, ddof=0)
    assert applied_rows["reliability"][0] == pytest.approx(
        variance / (variance + np.average(se**2, weights=weights))
    )


def test_sensitivity_gap_is_null_for_fully_filtered_group(sample):
    data = replace_metadata(
        sample, np.where(sample.truth["guesses"].to_numpy() > 6, "low_effort", "high_effort")
    )
    applied_rows = rg.score(data).sensitivity.filter(pl.col("percentage").is_null())
    assert applied_rows["gap: low_effort"].is_null().to_list() == [False, False, True]


def test_group_means_equal_weighted_plausible_value_means(tmp_path, sample):
    data = replace_metadata(sample, weights=np.exp(sample.theta))
    rg.score(data, sample.flags, reference="focal").save(tmp_path)
    draws, table = (pl.read_csv(tmp_path / name) for name in ("plausible_values.csv", "groups.csv"))
    weighted = (pl.mean_horizontal("^pv.*$") * pl.col("weight")).sum() / pl.col("weight").sum()
    means = dict(draws.group_by("group").agg(mean=weighted).rows())
    assert table["group"].to_list() == ["focal", "reference"]
    assert_allclose(table["mean"], [means["focal"], means["reference"]])
    assert table["gap"].to_list() == [None, pytest.approx(means["reference"] - means["focal"])]
    same, other = (rg.score(data, sample.flags, reference="focal", seed=seed).groups for seed in (1, 2))
    assert_frame_equal(same, table)
    assert other["gap"][1] != table["gap"][1]


def test_scores_depend_on_group_only_with_by_group(sample):
    ungrouped, grouped = (
        rg.score(sample.data, sample.flags, by_group=by_group, min_effort=0) for by_group in (False, True)
    )
    unlabeled = rg.ResponseData(sample.data.responses)
    assert_allclose(
        ungrouped.scores["theta"], rg.score(unlabeled, sample.flags, min_effort=0).scores["theta"]
    )
    assert_allclose(grouped.scores["theta"], grouped.fit.scores()["theta"])
    identical_responses = rg.ResponseData([sample.data.responses[0]] * 2, groups=["reference", "focal"])
    same, different = (
        rg.score(identical_responses, calibration=grouped.calibration, by_group=by_group).scores["theta"]
        for by_group in (False, True)
    )
    assert same[0] == same[1]
    assert different[0] > different[1]
    with pytest.raises(rg.RgfastError, match="has no groups"):
        rg.score(identical_responses, calibration=ungrouped.calibration, by_group=True)


def test_score_links_group_specific_forms_with_pooled_prior():
    sample = rg.simulate(
        1, persons=6000, items=30, focal_share=0.5, ability_gap=-1.0, ability_scale="reference"
    )
    responses = sample.effortful.responses
    responses[sample.focal, :12], responses[~sample.focal, 18:] = np.nan, np.nan
    groups = sample.data.context.groups
    linked = rg.score(rg.ResponseData(responses, groups=groups))
    assert linked.groups["gap_lower"][1] < -1 < linked.groups["gap_upper"][1]
    assert_allclose(linked.scores["theta"], linked.calibration.score(responses)["theta"])
    assert linked.warnings == ()
    assert rg.score(rg.ResponseData(responses, groups=np.arange(6000) % 50)).calibration.group_names == ()
    responses[sample.focal, :18] = np.nan
    assert "share too few" in rg.score(rg.ResponseData(responses, groups=groups)).warnings[0]


def build_two_form_data(sample, labels):
    """Group "b" lacks the first 8 items, and every other group lacks the last 8."""
    responses, is_b = sample.effortful.responses.copy(), np.array(labels) == "b"
    responses[is_b, :8], responses[~is_b, 12:] = np.nan, np.nan
    return rg.ResponseData(responses, groups=labels)


@pytest.mark.parametrize("error_type", [rg.ResourceLimitError, rg.InputError])
def test_linking_propagates_errors_other_than_identification(monkeypatch, sample, error_type):
    def fit_single_group_only(*arguments, groups=None, **options):
        if groups is not None:
            raise error_type("multigroup fit refused")
        return rg.fit(*arguments, **options)

    monkeypatch.setattr(default_calibration, "fit", fit_single_group_only)
    with pytest.raises(error_type, match="multigroup fit refused"):
        rg.score(build_two_form_data(sample, ["a", "b"] * 300))


@pytest.mark.parametrize(
    ("labels", "reference", "message"),
    [
        (["a"] * 580 + ["b"] * 20, "b", "reference group 'b' has fewer than 30"),
        (["a"] * 25 + ["b"] * 25 + [None] * 550, None, "a group of at least 30"),
    ],
    ids=["small-reference", "small-groups"],
)
def test_linking_of_small_groups_warns_by_default_and_raises_with_by_group(
    sample, labels, reference, message
):
    data = build_two_form_data(sample, labels)
    assert "too small" in rg.score(data, reference=reference).warnings[0]
    with pytest.raises(rg.IdentificationError, match=message):
        rg.score(data, reference=reference, by_group=True)


@pytest.mark.parametrize("by_group", [False, True])
def test_small_groups_and_unlabeled_examinees_are_pooled_separately(sample, by_group):
    labels = ["alone", "pair", "pair", *[None] * 7, *["b"] * 390, *["a"] * 200]
    result = rg.score(replace_metadata(sample, labels), sample.flags, by_group=by_group)
    assert dict(result.groups.select("group", "n").rows()) == {"b": 390, "a": 200, "(other)": 3, "(none)": 7}
    assert result.groups["reference"].drop_nulls().to_list() == ["b"] * 3
    assert result.scores["group"].to_list() == labels
    assert result.scores["se"].min() > 0.2
    assert any("2 groups with fewer than 5" in note for note in result.notes)


def test_singleton_groups_produce_note_without_group_results(sample):
    result = rg.score(replace_metadata(sample, range(600)), sample.flags)
    assert result.groups is None
    assert "No group has 5 examinees, so there are no group results." in result.notes


def test_overwrite_deletes_stale_outputs_and_keeps_user_files(tmp_path, sample):
    rg.score(sample.data, approach="mixture").save(tmp_path)
    assert len(list(tmp_path.iterdir())) == 6
    ungrouped = rg.score(sample.data.responses)
    ungrouped.save(tmp_path, overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["calibration.json", "items.csv", "scores.csv"]
    (tmp_path / "groups.csv").write_text("id,group\n")
    ungrouped.save(tmp_path, overwrite=True)
    assert (tmp_path / "groups.csv").read_text() == "id,group\n"


@pytest.mark.parametrize("name", ["groups.csv", "plausible_values.csv", "guesses.csv"])
def test_score_command_does_not_overwrite_optional_outputs_or_inputs(tmp_path, name):
    (tmp_path / name).write_text("existing content")
    arguments = ["score", "log.csv", "--out", str(tmp_path)]
    with pytest.raises(SystemExit, match="--overwrite"):
        main(arguments)
    with pytest.raises(SystemExit, match="itself"):
        main([*arguments, "--overwrite", "--traits", str(tmp_path / name)])
