import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rgfast as rg


@pytest.fixture(scope="module")
def sample():
    return rg.simulate(
        1, items=20, guess_counts="rasch", guess_items="last", focal_share=0.3, focal_disengaged_share=0.8
    )


@pytest.mark.parametrize(
    ("method", "status"), [("none", "none"), (0.65, "few"), (1.5, "too-few"), (6, "sound"), (20, "too-many")]
)
def test_check_status_depends_on_threshold(sample, method, status):
    assert rg.check(sample.data, rg.flag(sample.data, method)).status == status


def test_check_detects_ability_correlation_at_chance_accuracy():
    difficult_sample = rg.simulate(
        1, mean_difficulty=1.5, difficulty_sd=0.1, min_asymptote=0, max_asymptote=0, keep_effortful=True
    )
    assert "still correlate with ability" in rg.check(difficult_sample.data, difficult_sample.flags).verdict


def test_check_statistics_match_reference(sample):
    y, times, flags = sample.data.responses, sample.data.times, rg.flag(sample.data, 6)
    checks, flagged = rg.check(sample.data, flags), flags.matrix
    wilson = stats.binomtest(int(y[flagged].sum()), int(flagged.sum())).proportion_ci(method="wilson")
    assert checks.flagged_accuracy == pytest.approx((y[flagged].mean(), *wilson, flagged.sum()))
    assert checks.accuracy_above.estimate == pytest.approx(y[(times >= 6) & (times < 9)].mean())
    assert_allclose(checks.by_position["flagged_share"], flagged.mean(axis=0))
    assert_allclose(
        checks.by_group["flagged_share"], [flagged[~sample.focal].mean(), flagged[sample.focal].mean()]
    )

    residuals = pd.DataFrame(np.where(flagged, np.nan, y)).pipe(lambda values: values - values.mean())
    rest = np.column_stack([residuals.drop(columns=item).mean(axis=1) for item in range(20)])
    pairs = pd.DataFrame({"item": np.nonzero(flagged)[1], "y": y[flagged], "rest": rest[flagged]}).dropna()
    centered = pairs[["y", "rest"]] - pairs.groupby("item").transform("mean")
    assert checks.flagged_correlation.estimate == pytest.approx(centered.corr().iloc[0, 1])
    expected_correlations = residuals.corrwith(pd.DataFrame(rest))
    assert_allclose(rg.item_statistics(sample.data, flags)["rest_correlation"], expected_correlations)


def test_item_statistics_detects_reversed_item(sample):
    y = sample.effortful.responses
    y[:, 3] = 1 - y[:, 3]
    assert rg.item_statistics(y).filter(key_check="mis-keyed")["item"].to_list() == ["i4"]


def test_item_statistics_suggests_correct_key(sample):
    y = sample.effortful.responses
    options = np.where(y == 1, "A", np.random.default_rng(1).choice(list("BCD"), y.shape))
    key = dict.fromkeys(sample.data.items, "A") | {"i7": "C"}
    statistics = rg.item_statistics(rg.read(dict(zip(sample.data.items, options.T, strict=True)), key=key))
    assert statistics.filter(key_check="mis-keyed").select("item", "better_key").rows() == [("i7", "a")]


def test_key_check_is_unknown_for_constant_rest_scores():
    data = rg.ResponseData([[3, 2, 2, 1], [1, 3, 3, 3]], max_score=3)
    assert rg.item_statistics(data)["key_check"][3] == "unknown"


def test_check_matches_reference_with_partial_credit_positions_and_missing_times():
    rng = np.random.default_rng(1)
    person, item = np.divmod(np.arange(1800), 6)
    log = pd.DataFrame({"id": person, "item": item, "group": person % 2, "position": (item + person) % 6})
    log["resp"] = rng.binomial(1 + item % 3, rng.random(300)[person])
    log["rt"] = np.where(rng.random(1800) < 0.1, np.nan, rng.lognormal(2, 1, 1800))
    log = log.sample(frac=0.8, random_state=1).reset_index(drop=True)
    data = rg.read(log)
    checks = rg.check(data, rg.flag(data, 3))

    normalized_scores, flagged = log.resp / (1 + log["item"] % 3), log.rt < 3
    assert checks.effortful_accuracy.estimate == pytest.approx(normalized_scores[~flagged].mean())
    assert checks.accuracy_above.estimate == pytest.approx(normalized_scores[log.rt.between(3, 4.5)].mean())
    assert_allclose(checks.by_position["flagged_share"], flagged[log.rt.notna()].groupby(log.position).mean())
    by_group = normalized_scores[flagged].groupby(log.group).mean()
    assert_allclose(checks.by_group.sort("group")["flagged_accuracy"], by_group)

    unflagged_scores = normalized_scores[~flagged]
    residuals = unflagged_scores - unflagged_scores.groupby(log["item"]).transform("mean")
    person_residuals = residuals.groupby(log.id)
    rest = (person_residuals.transform("sum") - residuals) / (person_residuals.transform("size") - 1)
    pairs = pd.DataFrame({"credit": unflagged_scores, "rest": rest}).dropna()
    centered = pairs - pairs.groupby(log["item"]).transform("mean")
    assert checks.effortful_correlation.estimate == pytest.approx(centered.corr().iloc[0, 1])


def test_check_reports_unflagged_guesses_on_speeded_items():
    data, rng = rg.simulate(1, persons=1000, items=20, disengaged_share=0).data, np.random.default_rng(1)
    scores, times = data.responses, data.times
    scores[50:, -3:], times[50:, -3:] = rng.random((950, 3)) < 0.25, rng.lognormal(0.7, 0.3, (950, 3))
    speeded = rg.ResponseData(scores, times)
    checks = rg.check(speeded, rg.flag(speeded, "nt10"))
    assert checks.status == "too-few"
    assert "i18, i19" in checks.verdict
    assert [rg.check(speeded, rg.flag(speeded, method)).status for method in ("5s", "auto")] == ["sound"] * 2


def test_check_reports_no_guessing_for_short_difficult_items_or_idle_times():
    rng = np.random.default_rng(1)
    logits = 1.3 * (rng.normal(size=(1500, 1)) - np.r_[rng.normal(size=20), np.linspace(-1, 2, 10)])
    scores, relative_times = rng.logistic(size=logits.shape) < logits, rng.lognormal(0, 0.5, logits.shape)
    idle_times = np.where(
        rng.random(relative_times.shape) < 0.005, 50_000 * relative_times, 20 * relative_times
    )
    for times in (np.repeat([120, 10], [20, 10]) * relative_times, idle_times):
        data = rg.ResponseData(scores, times)
        assert rg.check(data, rg.flag(data, "1s")).status == "none"
