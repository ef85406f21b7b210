"""Plausible values, compared with the true trait values of the simulated sample."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rgfast as rg
from rgfast.inference.group_estimates import PlausibleValues
from rgfast.inference.scale_error import ScaleIdentification
from rgfast.irt.populations import Grouping
from support import get_real_data_path
from support.cases import build_simple_loadings, draw_two_groups
from support.reference import Posterior, ReferenceModel

MODEL = ReferenceModel.from_seed(1, [1, 1, 2, 1, 2])


def test_group_means_and_sds_are_free_of_shrinkage_bias():
    y, groups, theta = draw_two_groups(MODEL, 1, 20_000)
    values, focal_mask = MODEL.calibration.plausible_values(y, groups=groups), groups == "b"
    gap = theta[focal_mask].mean() - theta[~focal_mask].mean()
    assert_allclose(values.means["mean"], [theta[~focal_mask].mean(), theta[focal_mask].mean()], atol=0.03)
    assert_allclose(values.means["sd"], [theta[~focal_mask].std(), theta[focal_mask].std()], atol=0.03)
    assert values.gaps["gap"].item() == pytest.approx(gap, abs=0.04)
    eap = MODEL.calibration.score(y)["theta"].to_numpy()
    assert eap[focal_mask].mean() - eap[~focal_mask].mean() > gap + 0.15


def test_plausible_values_recover_trait_covariance():
    model = ReferenceModel.from_seed(1, [2] * 8, build_simple_loadings(2, 4), 0.6)
    y, theta = model.draw_responses(1, 5000, 0.1)
    # The calibration's correlation is only the sampler's initial value.
    values = replace(model, cov=np.array([[1, 0.3], [0.3, 1]])).calibration.plausible_values(y, m=5)
    covariance = np.mean(
        [np.cov(frame.select("theta_A", "theta_B"), rowvar=False) for frame in values], axis=0
    )
    assert_allclose(covariance, np.cov(theta.T), atol=0.08)


def test_draws_follow_posterior_distribution():
    y = MODEL.draw_responses(1, 20_000)[0]
    draws, (mean, sd) = MODEL.calibration.plausible_values(y, m=2).draws[0], Posterior(MODEL, y).compute_eap()
    z_scores = (draws - mean) / sd
    assert (z_scores.mean(), z_scores.std()) == pytest.approx((0, 1), abs=0.04)
    assert len(np.unique(draws)) == len(y)


def test_gap_intervals_have_nominal_coverage():
    calibration, samples = MODEL.calibration, (draw_two_groups(MODEL, 2 * seed, 400) for seed in range(100))
    gaps = pl.concat(
        calibration.plausible_values(y, m=5, groups=groups, seed=seed, threads=1).gaps
        for seed, (y, groups, _) in enumerate(samples)
    )
    assert ((gaps["lower"] < -0.5) & (gaps["upper"] > -0.5)).sum() >= 89
    assert gaps["se"].mean() == pytest.approx(gaps["gap"].std(), rel=0.2)


def test_weighted_mean_recovers_population_mean():
    y, theta = MODEL.draw_responses(1, 20_000)
    weights = np.where(y[:, 0] == 1, 4.0, 1.0)
    retained_mask = np.random.default_rng(1).random(len(y)) < 1 / weights
    data = rg.ResponseData(y[retained_mask], weights=weights[retained_mask])
    assert MODEL.calibration.plausible_values(data).means["mean"].item() == pytest.approx(
        theta.mean(), abs=0.04
    )
    assert MODEL.calibration.plausible_values(data, weights=False).means["mean"].item() < theta.mean() - 0.2


def test_group_means_match_pooled_frame_estimates():
    y, groups, _ = draw_two_groups(MODEL, 1, 400)
    values = rg.fit(y, "gpcm", groups=groups, reference="b").plausible_values(m=7)
    columns = [frame.filter(group="b")["theta"] for frame in values]
    pooled = rg.pool([column.mean() for column in columns], [column.var() / 200 for column in columns], 199)
    assert values.means.select("mean", "se", "df").row(0) == pytest.approx(
        (pooled.estimate, pooled.se, pooled.df)
    )
    assert values.gaps.select("group", "reference").rows() == [("a", "b")]
    assert values.table.columns == ["person", "group", *(f"pv{draw_number}" for draw_number in range(1, 8))]
    assert "Gaps" in str(values)


def test_gap_standard_error_includes_scale_error():
    """The expected value is the jackknife SE of gap / SD, with identical values in every draw."""
    rng = np.random.default_rng(1)
    theta, focal_mask = rng.normal(0.5, 1, 1000), np.arange(1000) >= 500
    weights, theta = np.exp(-theta / 2), theta - focal_mask

    def compute_standardized_gap(weights):
        means = [np.average(theta, weights=weights * group_mask) for group_mask in (~focal_mask, focal_mask)]
        sd = np.average((theta - means[0]) ** 2, weights=weights * ~focal_mask) ** 0.5
        return (means[1] - means[0]) / sd, sd

    jackknife_se = (
        np.std([compute_standardized_gap(weights * retained_mask)[0] for retained_mask in 1 - np.eye(1000)])
        * 999**0.5
    )
    draws = np.tile(theta[:, None] / compute_standardized_gap(weights)[1], (2, 1, 1))
    fixed_scale = PlausibleValues(
        draws, ("ability",), pl.Series(range(1000)), weights, Grouping(("a", "b"), focal_mask * 1)
    )
    estimated_scale = replace(
        fixed_scale, _scale_identification=ScaleIdentification(weights * ~focal_mask, np.array([True]))
    )
    assert estimated_scale.gaps["se"].item() == pytest.approx(jackknife_se, rel=0.03)
    assert fixed_scale.gaps["se"].item() < 0.9 * jackknife_se


@pytest.mark.parametrize(("model", "is_scale_estimated"), [("gpcm", True), ("rasch", False)])
def test_scale_error_applies_only_when_sample_sd_identifies_scale(model, is_scale_estimated):
    y, groups, _ = draw_two_groups(MODEL, 1, 400)
    values = rg.fit(y, model, groups=groups).plausible_values()
    fixed_scale = replace(values, _scale_identification=None).gaps
    assert values.gaps["gap"].item() == pytest.approx(fixed_scale["gap"].item())
    assert (values.gaps["se"].item() != fixed_scale["se"].item()) == is_scale_estimated


def test_draws_are_determined_by_seed():
    y = MODEL.draw_responses(1, 100)[0]
    first, repeated, other = (MODEL.calibration.plausible_values(y, seed=seed).draws for seed in (5, 5, 6))
    assert_array_equal(first, repeated)
    assert (first != other).all()


def test_means_omit_group_without_responses():
    y, groups, _ = draw_two_groups(MODEL, 1, 200)
    y[groups == "b"] = y[0] = np.nan
    values = MODEL.calibration.plausible_values(y, groups=groups)
    assert values.means["group"].to_list() == ["a"]
    assert values[0]["theta"].is_null().to_list() == (groups == "b").tolist()


@pytest.mark.parametrize(("options", "message"), [({"m": 1}, "^m "), ({"reference": "a"}, "needs groups=")])
def test_plausible_values_raise_on_invalid_arguments(options, message):
    with pytest.raises(rg.InputError, match=message):
        MODEL.calibration.plausible_values([[1, 0, 1, 0, 1]], **options)


def test_plausible_values_recover_standardized_scale_on_timss():
    data = rg.read(get_real_data_path("timss2011_austria_math_booklets_wide.csv"))
    fit = rg.fit(data, "2pl", weights=True, se=False)
    # The fitted scale has a weighted mean of 0 and an SD of 1. EAP scores have a smaller SD.
    assert fit.plausible_values(groups=False).means.select("mean", "sd").row(0) == pytest.approx(
        (0, 1), abs=0.025
    )
    assert fit.scores()["theta"].std() < 0.95


def test_notes_report_group_with_one_examinee():
    fit = rg.fit(rg.simulate(1, persons=100, items=8).data, "2pl")
    assert "singleton" in fit.plausible_values(2, groups=["majority"] * 99 + ["singleton"]).notes[0]
    assert fit.plausible_values(2).notes == ()
