"""Traits, partial credit, groups, weights and designs, against their definitions in NumPy."""

import hashlib
import signal
import time
import tracemalloc

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import rgfast as rg
from rgfast.base.settings import collect_setting_errors
from rgfast.cli import main
from rgfast.data.flags import get_flag_matrix
from rgfast.data.responses import get_dataset
from support.reference import ReferenceModel

MIXED_FORMAT_SETTINGS = {
    "items": 12,
    "traits": 3,
    "cross_loading_items": 2,
    "partial_credit_items": 4,
    "categories": 4,
}


@pytest.mark.parametrize("design", [{}, {"items_per_person": 5}, {"items_per_person": 6, "booklets": 4}])
def test_simulate_scores_match_model_probabilities(design):
    sample = rg.simulate(1, persons=30_001, **MIXED_FORMAT_SETTINGS, **design)
    model = ReferenceModel.from_columns(sample.items)
    theta = sample.truth.select(f"theta_{trait}" for trait in sample.traits).to_numpy()
    z_scores = []
    for item, scores in enumerate(sample.effortful.responses.T):
        for score, probability in enumerate(model.compute_item_probabilities(item, theta)):
            for weight in (1, *sample.abilities.T):
                observed_weights = weight * ~np.isnan(scores)
                z_scores.append(
                    observed_weights
                    @ ((scores == score) - probability)
                    / np.sqrt(observed_weights**2 @ (probability * (1 - probability)))
                )
    assert np.abs(z_scores).max() < 4
    assert np.std(z_scores) == pytest.approx(1, abs=0.3)


def test_simulate_matches_stream_snapshot_with_extended_settings(simd_level):
    sample = rg.simulate(1, persons=100, items_per_person=7, selection_bias=0.3, **MIXED_FORMAT_SETTINGS)
    parts = (
        *get_dataset(sample.data).observed,
        sample.abilities.round(9),
        get_dataset(sample.data).observed_times.round(6),
    )
    assert hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:12] == "6270344daca2"


def test_simulate_assigns_items_to_traits_cyclically():
    sample = rg.simulate(1, items=7, traits=3, cross_loading_items=3)
    assert sample.traits == {"A": ["i1", "i3", "i4", "i7"], "B": ["i1", "i2", "i5"], "C": ["i2", "i3", "i6"]}
    assert sample.items.columns == ["item", "a_A", "a_B", "a_C", "d", "c"]
    assert_array_equal(sample.theta, sample.truth["theta_A"])
    assert rg.simulate(1).traits is None


@pytest.mark.parametrize("correlation", [-1 / 3, 0, 0.7, 1])
def test_simulate_draws_equicorrelated_traits(correlation):
    sample = rg.simulate(1, persons=50_000, items=4, traits=4, trait_correlation=correlation)
    assert_allclose(np.cov(sample.abilities.T), correlation + (1 - correlation) * np.eye(4), atol=0.02)


def test_partial_credit_items_have_centered_steps_and_zero_guess_scores():
    fixed = {"min_slope": 1, "max_slope": 1, "mean_difficulty": 1, "difficulty_sd": 0}
    sample = rg.simulate(1, items=4, partial_credit_items=2, chance=1, guess_items="random", **fixed)
    assert sample.items.select("d", "d1", "d2").rows() == [(-1, None, None)] * 2 + [(None, -0.5, -2)] * 2
    assert sample.items["c"][2:].to_list() == [0, 0]
    assert_array_equal(sample.data.context.chance, [1, 1, 0, 0])
    guessed = sample.guesses.matrix
    assert guessed.any(axis=0).all()
    assert_array_equal(sample.data.responses, np.where(guessed, [1, 1, 0, 0], sample.effortful.responses))


@pytest.mark.parametrize("scale", ["overall", "reference"])
def test_groups_match_mean_difference_and_sd_ratio(scale):
    sample = rg.simulate(
        1,
        persons=100_000,
        items=1,
        focal_share=0.3,
        ability_gap=-0.5,
        ability_sd_ratio=1.4,
        ability_scale=scale,
    )
    labels = sample.data.context.groups.to_numpy()
    reference, focal = sample.theta[labels == "reference"], sample.theta[labels == "focal"]
    standardized = sample.theta if scale == "overall" else reference
    actual = (
        focal.mean() - reference.mean(),
        focal.std() / reference.std(),
        standardized.mean(),
        standardized.std(),
    )
    assert actual == pytest.approx((-0.5, 1.4, 0, 1), abs=0.02)


def test_sampling_weights_correct_selection_bias():
    sample = rg.simulate(1, persons=200_000, items=2, traits=2, selection_bias=0.5)
    weights, values = sample.data.context.weights, np.c_[sample.abilities, sample.propensity]
    assert_allclose(values.mean(axis=0), [0.5, 0.25, -0.25], atol=0.01)
    assert_allclose(weights @ np.c_[values, values**2] / len(weights), [0, 0, 0, 1, 1, 1], atol=0.02)
    assert_array_equal(sample.truth["weight"], weights)


def test_random_item_sampling_has_uniform_pair_coverage():
    observed = ~np.isnan(rg.simulate(1, persons=40_000, items=10, items_per_person=4).data.responses)
    assert set(observed.sum(axis=1)) == {4}
    assert_allclose(observed.T / len(observed) @ observed, np.where(np.eye(10), 0.4, 0.4 * 3 / 9), atol=0.01)


def test_simulate_assigns_booklets_cyclically():
    observed = get_dataset(
        rg.simulate(1, persons=4, items=6, items_per_person=4, booklets=3).data
    ).observed.item_indices
    assert observed.reshape(4, 4).tolist() == [[0, 1, 2, 3], [2, 3, 4, 5], [0, 1, 4, 5], [0, 1, 2, 3]]


def test_sparse_sample_allocates_no_dense_matrix():
    """tracemalloc tracks NumPy allocations, and one dense float64 matrix would require 480 MB."""
    tracemalloc.start()
    try:
        sample = rg.simulate(1, persons=20_000, items=3000, items_per_person=40, guess_counts="rasch")
        assert (len(get_dataset(sample.data).observed_times), sample.truth.height) == (800_000, 20_000)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("counts", ["equal", "propensity", "rasch"])
def test_guesses_occur_only_on_administered_items(counts):
    sample = rg.simulate(
        1, items_per_person=20, disengaged_share=1, guess_rate=0.3, guess_counts=counts, focal_share=0.5
    )
    guess_indicators, b = (
        get_flag_matrix(sample.guesses).packed_flags.to_dense(),
        sample.items["b"].to_numpy(),
    )
    assert_array_equal(np.isnan(guess_indicators), np.isnan(sample.data.responses))
    assert np.nanmean(guess_indicators) == pytest.approx(0.3, abs=0.01)
    assert stats.spearmanr(np.nanmean(guess_indicators, axis=0), -b).statistic > 0.9
    if counts != "rasch":
        assert (
            np.where(guess_indicators == 1, b, -9).max(axis=1)
            < np.where(guess_indicators == 0, b, 9).min(axis=1)
        ).all()
    log_times = np.log(sample.data.times)
    assert (
        log_times[guess_indicators == 1].mean(),
        log_times[guess_indicators == 0].mean(),
    ) == pytest.approx(np.log([2, 30]), abs=0.15)


def test_omit_replaces_guesses_with_missing_responses():
    sample = rg.simulate(1, omit=True, guess_counts="rasch", disengaged_share=1)
    omitted = sample.flags.matrix
    assert_array_equal(sample.data.responses, np.where(omitted, np.nan, sample.effortful.responses))
    assert_array_equal(np.isnan(sample.data.times), omitted)
    assert np.corrcoef(omitted.sum(axis=1), sample.propensity)[0, 1] > 0.8
    assert np.nanmean(np.log(sample.data.times)) == pytest.approx(np.log(30), abs=0.15)


def test_simulate_command_writes_log_for_sparse_sample(tmp_path):
    overrides = {"persons": 60, "items_per_person": 10, "focal_share": 0.5, "selection_bias": 0.5}
    main(
        ["simulate", "--out", str(tmp_path), *(f"--set={name}={value}" for name, value in overrides.items())]
    )
    sample, data = rg.simulate(**overrides), rg.read(tmp_path / "log.csv")
    order = [data.items.index(name) for name in sample.data.items]
    assert_array_equal(data.responses[:, order], sample.data.responses)
    assert_array_equal(data.times[:, order], sample.data.times)
    person_table = pl.read_csv(tmp_path / "log.csv").unique("person", maintain_order=True)
    assert_array_equal(person_table["group"], sample.data.context.groups)
    assert_array_equal(person_table["weight"], sample.data.context.weights)


@pytest.mark.parametrize(("design", "file"), [([], "responses"), (["--set=items_per_person=9"], "log")])
def test_simulate_command_writes_omissions_as_nulls(tmp_path, design, file):
    main(["simulate", "--out", str(tmp_path), "--set=persons=40", "--set=omit=true", *design])
    null_count = (
        pl.read_csv(tmp_path / f"{file}.csv").drop("time", strict=False).null_count().to_numpy().sum()
    )
    assert null_count == pl.read_csv(tmp_path / "truth.csv")["guesses"].sum() > 0


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
def test_simulate_aborts_on_keyboard_interrupt():
    previous_handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        start_time = time.process_time()
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            rg.simulate(persons=20_000, items=10_000, partial_credit_items=10_000, categories=31)
        assert time.process_time() - start_time < 1.2
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous_handler)


@pytest.mark.parametrize(
    ("overrides", "error_class", "message"),
    [
        ({"traits": 3, "items": 2}, rg.InputError, "traits is 3, above the number of items"),
        ({"traits": 3, "trait_correlation": -0.6}, rg.InputError, "cannot all correlate below -1/2"),
        ({"cross_loading_items": 1}, rg.InputError, "requires a second trait"),
        ({"partial_credit_items": 1, "item_bank": {"b": [0.0]}}, rg.InputError, "drawn items only"),
        ({"booklets": 3}, rg.InputError, "requires items_per_person"),
        ({"booklets": 3, "items_per_person": 10}, rg.InputError, "cannot cover all 50"),
        (
            {"omit": True, "keep_effortful": True},
            rg.InputError,
            "omit and keep_effortful are mutually exclusive",
        ),
        (
            {"persons": 10**7, "items_per_person": 40},
            rg.ResourceLimitError,
            "persons x items_per_person is 400,000,000",
        ),
        ({"persons": 10**7, "traits": 10}, rg.ResourceLimitError, "persons x traits is 100,000,000"),
    ],
)
def test_simulate_raises_on_inconsistent_settings(overrides, error_class, message):
    with pytest.raises(error_class, match=message):
        rg.simulate(**overrides)


PROPORTIONS, STANDARD_DEVIATIONS, COUNTS = [0.0, 1e-300, 0.5, 1.0], [0.0, 10.0], [1, 2, 5]
BOUNDARY_VALUES = {
    "mean_difficulty": [-10.0, 10.0],
    "min_slope": [5e-324, 1.5],
    "max_slope": [0.4, 10.0],
    "max_asymptote": [0.1, 1 - 1e-16],
    "categories": [3, 31],
    "focal_share": [0.01, 0.5, 0.999],
    "ability_gap": [-1.999999, 1.999999],
    "ability_sd_ratio": [0.1, 10.0],
    "ability_scale": ["reference"],
    "selection_bias": [-2.0, 2.0],
    "guess_counts": ["propensity", "rasch"],
    "guess_items": ["hardest", "last", "random"],
    "omit": [True],
    **dict.fromkeys(("correlation", "trait_correlation"), (-1.0, -0.25, 1.0)),
    **dict.fromkeys(("traits", "cross_loading_items", "partial_credit_items", "items_per_person"), COUNTS),
    "booklets": [1, 5, 100_000],
    **dict.fromkeys(("disengaged_share", "guess_rate", "chance", "false_flag_rate"), PROPORTIONS),
    **dict.fromkeys(("difficulty_sd", "propensity_sd", "time_sd", "speed_sd"), STANDARD_DEVIATIONS),
}


@pytest.mark.acceptance(simulate=0.25)
@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.fixed_dictionaries(
        {"persons": st.sampled_from([1, 2, 9, 40]), "items": st.sampled_from([1, 5, 9])},
        optional={name: st.sampled_from(values) for name, values in BOUNDARY_VALUES.items()},
    )
)
def test_simulate_satisfies_invariants_or_raises_on_boundary_values(acceptance, overrides):
    sample = acceptance.call(rg.simulate, **overrides)
    assert (sample is None) == bool(collect_setting_errors(rg.generation.Settings, overrides))
    if sample is None:
        return
    scores, effortful, guessed = sample.data.responses, sample.effortful.responses, sample.guesses.matrix
    assert set(np.isfinite(effortful).sum(axis=1)) == {overrides.get("items_per_person", overrides["items"])}
    assert not (
        effortful > np.where(sample.items["d"].is_null(), overrides.get("categories", 3) - 1, 1)
    ).any()
    assert_array_equal(scores[~guessed], effortful[~guessed])
    assert (np.isnan(scores[guessed]) == overrides.get("omit", False)).all()
    assert not guessed[~sample.disengaged].any()
    assert_array_equal(np.isfinite(sample.data.times), np.isfinite(scores))
    assert np.isfinite(sample.truth.to_numpy()).all()


def test_omission_flags_exclude_unadministered_items():
    sample = rg.simulate(1, persons=200, items=12, items_per_person=4, omit=True)
    assert sample.flags.omissions
    assert_array_equal(
        get_flag_matrix(rg.flag(sample.data, "omissions")).packed_flags.to_dense(),
        get_flag_matrix(sample.guesses).packed_flags.to_dense(),
    )
    assert not rg.flag(rg.simulate(1, items=12, items_per_person=4).data, "omissions").matrix.any()


def test_default_sample_metadata_does_not_change_fit():
    data = rg.simulate(1, persons=300, items=8).data
    assert_array_equal(rg.fit(data).items["c"], rg.fit(data.responses).items["c"])
