import hashlib

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import rgfast as rg
from support.reference import ReferenceModel


def hash_sample(sample):
    parts = (sample.data.responses, sample.flags.matrix, sample.theta.round(9), sample.data.times.round(6))
    return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:12]


def test_simulate_matches_stream_snapshots(simd_level):
    """Changing these hashes requires a new STREAM_VERSION, or stored studies would resume with other data."""
    rasch_settings = {
        "guess_counts": "rasch",
        "guess_items": "last",
        "missed_flag_rate": 0.1,
        "focal_share": 0.5,
    }
    propensity_settings = {"guess_counts": "propensity", "guess_items": "random"}
    actual = [
        hash_sample(rg.simulate(1, persons=100, **settings))
        for settings in ({}, rasch_settings, propensity_settings)
    ]
    assert actual == ["225098fde4d6", "c915ba1e95a4", "7b16dc845466"]


def test_stream_key_depends_only_on_setting_values():
    equivalent_settings = [
        {"mean_difficulty": 1},
        {"mean_difficulty": 1.0, "items": 50},
        {"mean_difficulty": np.int64(1)},
    ]
    assert len({hash_sample(rg.simulate(1, persons=20, **settings)) for settings in equivalent_settings}) == 1
    distinct_settings = [{"seed": 1}, {"seed": 2}, {"replication": 2}, {"correlation": 0}]
    assert len({rg.simulate(persons=20, **settings).theta[0] for settings in distinct_settings}) == 4


def test_default_parameters_match_rios_deng_distributions():
    items = rg.simulate(1, persons=1, items=5000, mean_difficulty=-1).items
    truth = rg.simulate(1, persons=20_000, items=1).truth
    for values, distribution in [
        (items["a"], stats.uniform(0.4, 1.1)),
        (items["b"], stats.norm(-1)),
        (items["c"], stats.uniform(0.1, 0.15)),
        (truth["theta"], stats.norm()),
        (truth["propensity"], stats.norm()),
    ]:
        assert stats.kstest(values.to_numpy(), distribution.cdf).pvalue > 0.001
    assert np.corrcoef(truth["theta"], truth["propensity"])[0, 1] == pytest.approx(-0.5, abs=0.02)


def test_responses_match_3pl_and_chance_probabilities():
    sample = rg.simulate(1, persons=20_000, chance=0.4)
    guessed, effortful = sample.flags.matrix, sample.effortful.responses
    p_correct = ReferenceModel.from_columns(sample.items).compute_probabilities(sample.theta[:, None])[:, 1].T
    assert (
        np.abs((effortful - p_correct).sum(axis=0) / np.sqrt((p_correct * (1 - p_correct)).sum(axis=0))).max()
        < 4
    )
    assert_array_equal(sample.data.responses[~guessed], effortful[~guessed])
    assert sample.data.responses[guessed].mean() == pytest.approx(0.4, abs=0.01)


def test_guess_counts_are_multinomial():
    sample = rg.simulate(1, persons=10_000, disengaged_share=0.3, guess_rate=0.4)
    counts = sample.truth["guesses"].to_numpy()
    assert sample.disengaged.sum() == 3000
    assert counts.sum() == 3000 * 20
    assert not counts[~sample.disengaged].any()
    assert counts[sample.disengaged].var() == pytest.approx(20, rel=0.1)


def test_guess_counts_are_clipped_to_test_length():
    assert rg.simulate(1, disengaged_share=1, guess_rate=0.01).truth["guesses"].min() == 1
    assert rg.simulate(1, disengaged_share=1, guess_rate=0.9).truth["guesses"].max() == 50


@pytest.mark.parametrize("target", ["easiest", "hardest", "last", "random"])
@pytest.mark.parametrize("counts", ["equal", "propensity", "rasch"])
def test_guess_pattern_matches_count_and_item_settings(counts, target):
    sample = rg.simulate(1, disengaged_share=1, guess_rate=0.3, guess_counts=counts, guess_items=target)
    guessed, b = sample.flags.matrix, sample.items["b"].to_numpy()
    assert guessed.mean() == pytest.approx(0.3, abs=0.01)
    propensity_correlation = np.corrcoef(guessed.sum(axis=1), sample.propensity)[0, 1]
    assert abs(propensity_correlation) < 0.1 if counts == "equal" else propensity_correlation > 0.8
    if target == "random":
        assert np.ptp(guessed.mean(axis=0)) < 0.07
    else:
        item_effect = {"easiest": -b, "hardest": b, "last": np.arange(50)}[target]
        assert stats.spearmanr(guessed.mean(axis=0), item_effect).statistic > 0.9


def test_holman_glas_recovers_latent_covariance_from_rasch_flags():
    sample = rg.simulate(
        1, persons=8000, disengaged_share=1, guess_counts="rasch", propensity_sd=1.5, correlation=-0.8
    )
    assert_allclose(
        rg.fit(sample.data, "3pl", sample.flags, "holman-glas").latent["estimate"], [1, 2.25, -0.8], rtol=0.05
    )


def test_keep_effortful_preserves_flagged_responses():
    sample = rg.simulate(1, keep_effortful=True)
    assert sample.flags.matrix.any()
    assert_array_equal(sample.data.responses, sample.effortful.responses)


def test_flag_error_rates_match_settings():
    sample = rg.simulate(1, missed_flag_rate=0.2, false_flag_rate=0.05)
    flags, guessed = sample.flags.matrix, sample.guesses.matrix
    assert (flags[guessed].mean(), flags[~guessed].mean()) == pytest.approx((0.8, 0.05), rel=0.06)


def test_log_time_moments_match_settings():
    sample = rg.simulate(1, items=400, guess_time_median=3, guess_time_sd=0.2, speed_sd=0.5)
    log_times = np.log(sample.data.times)
    guesses, effortful = log_times[sample.guesses.matrix], log_times[~sample.disengaged]
    assert (guesses.mean(), guesses.std()) == pytest.approx((np.log(3), 0.2), abs=0.01)
    actual = (effortful.mean(), effortful.mean(axis=1).std(), effortful.mean(axis=0).std())
    assert actual == pytest.approx((np.log(30), 0.5, 0.3), abs=0.05)


def test_group_statistics_match_focal_settings():
    sample = rg.simulate(
        1, persons=40_000, focal_share=0.25, ability_gap=-1, focal_disengaged_share=0.6, focal_guess_rate=0.4
    )
    groups = (
        sample.truth.group_by("focal").agg(pl.len(), pl.mean("theta", "disengaged", "guesses")).sort("focal")
    )
    assert_allclose(groups.drop("focal"), [[30_000, 0.25, 0.3, 3], [10_000, -0.75, 0.6, 12]], atol=0.03)
    assert (sample.theta.mean(), sample.theta.std()) == pytest.approx((0, 1), abs=0.015)


def test_item_bank_stream_depends_only_on_parameter_values(tmp_path):
    (tmp_path / "bank.csv").write_text("My items\n\nItem;A;B\nx;1,5;-1\ny;0,5;2\n")
    from_file = rg.simulate(1, item_bank=tmp_path / "bank.csv")
    assert from_file.items.select("item", "a", "b", "c").rows() == [("x", 1.5, -1, 0), ("y", 0.5, 2, 0)]
    assert hash_sample(from_file) == hash_sample(rg.simulate(1, item_bank={"a": [1.5, 0.5], "d": [1.5, -1]}))


@pytest.mark.parametrize(
    ("settings", "error_class", "message"),
    [
        (
            {"person": 5, "guess_rate": 20},
            rg.InputError,
            "(?s)guess_rate is 20.*Unknown setting 'person'. Did you mean 'persons'",
        ),
        ({"min_slope": 2}, rg.InputError, "above max_slope"),
        ({"persons": 10**7, "items": 10**4}, rg.ResourceLimitError, "the limit is"),
        ({"seed": -1}, rg.InputError, "seed is -1"),
        ({"item_bank": "absent.csv"}, rg.InputError, "Cannot read absent.csv"),
    ],
)
def test_simulate_raises_on_invalid_settings(settings, error_class, message):
    with pytest.raises(error_class, match=message):
        rg.simulate(**settings)
