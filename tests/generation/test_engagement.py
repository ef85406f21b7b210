"""The generator's engagement classes, and the distributions of its effortful times."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import rgfast as rg

CLASS_LOG_ODDS = np.array([-3.5, -1.5, 0, 1.5, 3, 5, 9])

ENGAGEMENT = {"guess_counts": "engagement", "persons": 20_000, "items": 20}


def draw_residuals(**settings):
    sample = rg.simulate(1, items=100, disengaged_share=0, time_item_sd=0, speed_sd=0, **settings)
    return np.log(sample.data.times / 30).ravel()


@pytest.mark.parametrize(("guess_items", "guess_rate"), [("random", 0.05), ("last", 0.3), ("hardest", 0.8)])
def test_engagement_classes_give_guess_rate_and_correlation(guess_items, guess_rate):
    sample = rg.simulate(
        1,
        **ENGAGEMENT,
        disengaged_share=0.6,
        guess_items=guess_items,
        guess_rate=guess_rate,
        correlation=-0.4,
    )
    guesses = sample.guesses.matrix
    assert guesses[sample.disengaged].mean() == pytest.approx(guess_rate, rel=0.05)
    assert not guesses[~sample.disengaged].any()
    assert set(-sample.propensity) == set(CLASS_LOG_ODDS)
    actual = (
        sample.theta.mean(),
        sample.theta.std(),
        np.corrcoef(sample.theta, expit(sample.propensity))[0, 1],
    )
    assert actual == pytest.approx((0, 1, -0.4), abs=0.025)


def test_engagement_class_determines_guess_probability():
    sample = rg.simulate(1, **ENGAGEMENT, disengaged_share=1, guess_items="random", guess_rate=0.4)
    rates = [sample.guesses.matrix[sample.propensity == -log_odds].mean() for log_odds in CLASS_LOG_ODDS]
    assert_allclose(rates, expit(-CLASS_LOG_ODDS), atol=0.006)


def test_engagement_groups_keep_their_moments_and_share_the_ability_shift():
    settings = {
        "focal_share": 0.5,
        "ability_gap": -0.5,
        "ability_sd_ratio": 1.5,
        "ability_scale": "reference",
    }
    sample = rg.simulate(1, **ENGAGEMENT, **settings, focal_disengaged_share=1, focal_guess_rate=0.4)
    shifts = []
    for mask, expected in ((~sample.focal, (0, 1)), (sample.focal, (-0.5, 1.5))):
        theta, disengagement = sample.theta[mask], expit(sample.propensity[mask])
        assert (theta.mean(), theta.std()) == pytest.approx(expected, abs=0.04)
        slope = stats.linregress(disengagement, theta).slope
        shifts.append(slope / (theta - slope * disengagement).std())
    assert shifts[0] == pytest.approx(shifts[1], rel=0.1)


@pytest.mark.parametrize("settings", [{"guess_rate": 0}, {"disengaged_share": 0}])
def test_engagement_abilities_are_standard_normal_with_one_class(settings):
    theta = rg.simulate(1, **ENGAGEMENT | {"disengaged_share": 1} | settings).theta
    assert stats.kstest(theta, "norm").pvalue > 0.001


@pytest.mark.parametrize(("name", "value"), [("traits", 2), ("correlation", -1), ("guess_rate", 0.95)])
def test_engagement_rejects_incompatible_setting(name, value):
    with pytest.raises(rg.InputError, match=f"{name} is {value}"):
        rg.simulate(guess_counts="engagement", **{name: value})


@pytest.mark.parametrize("rho", [-0.8, 0.5])
def test_speed_correlation_is_within_groups(rho):
    settings = {"focal_share": 0.5, "ability_gap": -1, "ability_sd_ratio": 2, "disengaged_share": 0}
    sample = rg.simulate(1, persons=20_000, items=1, time_sd=0, speed_correlation=rho, **settings)
    for mask in (sample.focal, ~sample.focal):
        speeds = -np.log(sample.data.times[mask, 0])
        actual = np.corrcoef(speeds, sample.theta[mask])[0, 1], speeds.std()
        assert actual == pytest.approx((rho, 0.3), abs=0.02)


@pytest.mark.parametrize("skewness", [-2, -0.5, 1])
def test_residual_moments_match_time_skewness(skewness):
    residuals = draw_residuals(time_skewness=skewness)
    assert (residuals.mean(), residuals.std()) == pytest.approx((0, 0.4), abs=0.004)
    assert stats.skew(residuals) == pytest.approx(skewness, abs=0.05)


@pytest.mark.parametrize("df", [3, 7])
def test_residuals_follow_t_distribution_with_sd_time_sd(df):
    expected = stats.t(df, scale=0.4 * np.sqrt((df - 2) / df))
    assert stats.kstest(draw_residuals(time_df=df)[:20_000], expected.cdf).pvalue > 0.001


def test_idle_times_are_added_to_effortful_times_only():
    sample = rg.simulate(1, idle_rate=0.05, time_sd=0, speed_sd=0, time_item_sd=0)
    times, guesses = sample.data.times, sample.guesses.matrix
    idle_times = times[~guesses & (times > 30)] - 30
    assert len(idle_times) / (~guesses).sum() == pytest.approx(0.05, rel=0.05)
    assert stats.kstest(idle_times, stats.loguniform(300, 6000).cdf).pvalue > 0.001
    assert times[guesses].max() < 30


def test_time_limit_censors_times():
    residuals = draw_residuals(time_limit=30)
    assert (residuals.max(), (residuals == 0).mean()) == pytest.approx((0, 0.5), abs=0.005)
