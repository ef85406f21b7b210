"""Reduced runs of the studies in docs/recovery.md, with tolerances based on their Monte Carlo errors."""

import pytest

import rgfast as rg
from rgfast.study.recovery import SCENARIOS
from support.studies import run_study

# The parameters that each scenario estimates in addition to slopes and intercepts.
ADDITIONAL_PARAMETERS = {
    "2 traits": ["trait_correlation"],
    "2 crossed": ["trait_correlation"],
    "3 traits": ["trait_correlation"],
    "3 crossed": ["trait_correlation"],
    "2pl/gpcm": ["step"],
    "3pl/gpcm": ["step"],
    "groups": ["latent_mean", "latent_variance", "pv_gap"],
    "weights": ["latent_mean", "latent_variance", "pv_gap"],
    "anchors": ["latent_mean", "latent_variance", "pv_gap"],
    "holman-glas": ["propensity_correlation"],
    "omissions": ["propensity_correlation"],
    "mixture 2 s": [],
    "mixture 8 s": [],
}


def test_recovery_study_includes_all_scenarios():
    assert rg.Study.load("recovery").factors["scenario"] == list(SCENARIOS) == list(ADDITIONAL_PARAMETERS)


@pytest.mark.parametrize("scenario", ADDITIONAL_PARAMETERS)
def test_recovery_study_has_low_bias_and_nominal_coverage(tmp_path, scenario):
    study = rg.Study.load("recovery").vary(scenario=[scenario])
    summary = run_study(study, tmp_path, replications=6).summary.row(0, named=True)
    assert summary["converged"] == 1
    for name in ("a", "d", *ADDITIONAL_PARAMETERS[scenario]):
        assert abs(summary[f"{name}_bias"]) < 0.02 + 4 * summary[f"{name}_bias_mcse"], name
    # The bounds are wide because there are only about 300 intervals, which are correlated within a sample.
    assert 0.89 < (summary["a_coverage"] + summary["d_coverage"]) / 2 < 0.995


def test_plausible_values_recover_mean_difference_without_eap_shrinkage(tmp_path):
    summary = run_study(rg.Study.load("group-gap"), tmp_path, replications=12).summary
    naive, moderated = (summary.row(row_index, named=True) for row_index in range(2))
    assert naive["pv_gap_bias"] < -4 * naive["pv_gap_bias_mcse"]
    assert moderated["gap_bias"] > 0.1
    assert abs(moderated["pv_gap_bias"]) < 3 * moderated["pv_gap_bias_mcse"] < 0.1


def test_mixture_converges_on_small_samples_with_low_guess_rate(tmp_path):
    study = rg.Study.load("mixture").vary(persons=300, guess_time_median=2, guess_rate=[0, 0.02])
    summary = run_study(study, tmp_path, replications=10).summary
    mixture, flagged = summary.filter(approach="mixture"), summary.filter(approach="effort-moderated")
    assert mixture["converged"].min() == 1
    assert mixture["guess_share"][0] == 0
    assert (mixture["rmse"] < 1.02 * flagged["rmse"]).all()


def test_mixture_has_lower_rmse_than_flags_when_times_overlap(tmp_path):
    study = rg.Study.load("mixture").vary(persons=2000, guess_time_median=8, guess_rate=0.4)
    mixture, flagged = run_study(study, tmp_path, replications=3).summary["rmse"]
    assert mixture < flagged
