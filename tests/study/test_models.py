"""Study outcomes for traits, partial credit, groups, weights, anchors, omissions and the mixture."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import rgfast as rg
from rgfast.study.outcomes import OUTCOMES
from support.studies import run_study

TWO_PL = {"min_asymptote": 0, "max_asymptote": 0}
GROUPS = {"focal_share": 0.4, "ability_gap": -1, "ability_sd_ratio": 1.5}


def replay_analysis(generate, approach="effort-moderated", outcomes=tuple(OUTCOMES), **analyse):
    """Return the sample, the fit and the result row of one replication."""
    generate = {"persons": 600, "items": 12} | generate
    replay = rg.Study(generate=generate, analyse=analyse, analyses=[approach], outcomes=outcomes).replay()
    row = replay.rows.row(0, named=True)
    assert row["status"] == "ok"
    return replay.sample, replay.trial(approach).analysis.fit, row


def test_outcomes_match_definitions_for_multidimensional_gpcm():
    generate = TWO_PL | {"traits": 2, "cross_loading_items": 2, "partial_credit_items": 4}
    sample, _, row = replay_analysis(generate, model="2pl")
    fit = rg.fit(sample.data, "2pl/gpcm", sample.flags, traits=sample.traits)
    assert set(fit.items["status"]) == {"ok"}

    def compute_errors(*names):
        true_values, estimates = sample.items.select(names).to_numpy(), fit.items.select(names).to_numpy()
        estimated_mask = np.nan_to_num(true_values) != 0
        return (estimates - true_values)[estimated_mask], fit.items.select(
            f"se_{name}" for name in names
        ).to_numpy()[estimated_mask]

    for name, columns, count in (("a", ["a_A", "a_B"], 14), ("d", ["d"], 8), ("step", ["d1", "d2"], 8)):
        errors, se = compute_errors(*columns)
        assert len(errors) == count
        expected = errors.mean(), np.sqrt((errors**2).mean()), (abs(errors) < 1.959964 * se).mean()
        assert_allclose([row[f"{name}_{statistic}"] for statistic in ("bias", "rmse", "coverage")], expected)
    errors = fit.scores().select("theta_A", "theta_B").to_numpy() - sample.abilities
    assert_allclose(row["rmse"], np.sqrt((errors**2).mean()))
    assert_allclose(row["trait_correlation_bias"], fit.latent_cov[0, 1] - 0.5)
    assert_allclose(
        row["bic_distortion"], fit.bic - rg.fit(sample.effortful, "gpcm", traits=sample.traits).bic
    )
    for name in ("latent_mean_bias", "latent_variance_bias", "pv_gap_bias", "c_coverage", "guess_share"):
        assert row[name] is None


def test_unidimensional_fit_broadcasts_scores_and_has_null_slope_bias():
    sample, fit, row = replay_analysis({"traits": 2}, use_traits=False)
    errors = fit.scores().select("theta").to_numpy() - sample.abilities
    assert_allclose(row["mae"], abs(errors).mean())
    assert row["a_bias"] is row["trait_correlation_bias"] is None


@pytest.mark.parametrize("ability_scale", ["overall", "reference"])
@pytest.mark.parametrize("anchor_items", [0, 10])
def test_outcomes_transform_true_values_to_fit_scale(ability_scale, anchor_items):
    """The origins of the two scales differ by 0.3 SD, and their units by 30%."""
    generate = TWO_PL | GROUPS | {"persons": 30_000, "items": 20, "partial_credit_items": 5}
    names = [
        "bias",
        "gap_bias",
        *(f"{name}_bias" for name in ("a", "d", "b", "step", "latent_mean", "pv_gap")),
    ]
    outcomes = [*names, "latent_variance_bias", "coverage"]
    _, fit, row = replay_analysis(
        generate | {"ability_scale": ability_scale},
        outcomes=outcomes,
        model="2pl",
        use_groups=True,
        anchor_items=anchor_items,
    )
    assert (fit.items["status"] == "anchor").sum() == anchor_items
    assert_allclose([row[name] for name in names], 0, atol=0.05)
    assert abs(row["latent_variance_bias"]) < 0.15
    assert row["coverage"] == pytest.approx(0.95, abs=0.01)


def test_single_group_fit_is_compared_with_pooled_population():
    """The SDs are equal, because otherwise the pooled distribution would violate the normality assumption."""
    generate = TWO_PL | GROUPS | {"persons": 30_000, "ability_scale": "reference", "ability_sd_ratio": 1}
    _, _, row = replay_analysis(generate, outcomes=["bias", "a_bias", "d_bias"], model="2pl")
    assert_allclose([row["bias"], row["a_bias"], row["d_bias"]], 0, atol=0.05)


def test_use_weights_corrects_selection_bias():
    generate = TWO_PL | {"persons": 10_000, "selection_bias": 0.5}
    weighted, unweighted = (
        replay_analysis(generate, outcomes=["b_bias"], model="2pl", use_weights=use_weights)[2]["b_bias"]
        for use_weights in (True, False)
    )
    assert_allclose([weighted, unweighted], [0, -0.5], atol=0.06)


@pytest.mark.parametrize(
    "analyse", [{"use_groups": True}, {"anchor_items": 3}, {"fix_chance": True}, {"model": "rasch"}]
)
def test_bic_distortion_is_zero_without_guessing(analyse):
    generate = GROUPS | {
        "disengaged_share": 0,
        "selection_bias": 0.3,
        "chance": 0.2,
        "partial_credit_items": 2,
    }
    _, fit, row = replay_analysis(generate, outcomes=["bic_distortion"], **analyse)
    assert row["bic_distortion"] == pytest.approx(0, abs=1e-6)
    assert (fit.items["c"][:10] == 0.2).all() == ("fix_chance" in analyse)


def test_multidimensional_plugin_has_aligned_scores_and_own_bic_baseline():
    def fit_sample(sample):
        return rg.fit(sample.data, traits=sample.traits)

    analyses = {"naive": {}, "fit": fit_sample, "frame": lambda sample: fit_sample(sample).scores().reverse()}
    generate = {"persons": 300, "items": 10, "traits": 2}
    rows = (
        rg.Study(generate=generate, analyses=analyses, outcomes=["rmse", "coverage", "bic_distortion"])
        .replay()
        .rows
    )
    assert_allclose(rows.select("rmse", "coverage"), [rows.select("rmse", "coverage").row(0)] * 3)
    assert rows["bic_distortion"].is_null().to_list() == [False, False, True]
    assert rows["bic_distortion"][1] == pytest.approx(rows["bic_distortion"][0], abs=1e-6)


def test_flag_and_heavy_guesser_outcomes_count_administered_items():
    generate = {"items": 24, "items_per_person": 8, "omit": True, "guess_rate": 0.5}
    sample, fit, row = replay_analysis(generate, "holman-glas", flags="omissions", model="2pl")
    assert_frame_equal(fit.flags.persons, sample.flags.persons)
    guesses = sample.truth["guesses"].to_numpy()
    assert_allclose(row["flagged_share"], guesses.sum() / (600 * 8))
    assert_allclose(
        row["bias_heavy"], np.nanmean((fit.scores()["theta"].to_numpy() - sample.theta)[guesses >= 4])
    )
    assert row["propensity_correlation_bias"] is None


def test_mixture_reports_guess_outcomes_and_null_flag_outcomes():
    sample, fit, row = replay_analysis({"guess_rate": 0.5}, "mixture")
    assert row["guessing_found"] == 1
    assert_allclose(row["guess_share"], fit.guess_probabilities.mean())
    assert_allclose(row["guess_share"] - row["guess_share_bias"], sample.guesses.matrix.mean())
    assert row["flagged_share"] is row["omega_distortion"] is None


def test_scalar_parameter_rmse_is_pooled_over_replications(tmp_path):
    outcomes = ["trait_correlation_bias", "trait_correlation_rmse"]
    generate = {"persons": 200, "items": 10, "traits": 2}
    results = run_study(
        rg.Study(replications=8, generate=generate, analyses=["naive"], outcomes=outcomes), tmp_path
    )
    squares = results.replications.filter("converged")["trait_correlation_bias"] ** 2
    rmse = np.sqrt(squares.mean())
    actual = results.summary.select(pl.col("^trait_correlation_rmse.*$")).row(0)
    assert_allclose(actual, [rmse, squares.std() / np.sqrt(len(squares)) / (2 * rmse)])


def test_analysis_raises_when_anchor_items_exceeds_item_count():
    replay = rg.Study(generate={"items": 5}, analyse={"anchor_items": 6}).replay()
    with pytest.raises(rg.RgfastError, match=r"anchor_items is 6, above the number of items \(5\)"):
        replay.trial("naive")
