import numpy as np
import polars as pl
import pytest
from scipy import stats

import rgfast as rg
from rgfast.missing.comparison.differential import classify_ets_delta
from support.missing import load_reference, load_table, run_comparison


def test_dif_matches_r_glm_and_mantelhaen_on_complete_data():
    dif = rg.dif(load_table("six_form_complete"))
    for actual, reference in zip(dif.items.rows(named=True), load_reference("complete")["dif"], strict=True):
        for model in ("uniform", "nonuniform"):
            terms, fit = dif.coefficients.filter(item=reference["item"], model=model), reference[model]
            values = [*terms["estimate"], *terms["se"], actual[f"{model}_p"], actual[f"{model}_lr"]]
            assert values == pytest.approx(
                [*fit["coef"], *fit["se"], fit["p_wald"], fit["lr_chi2"]], abs=1e-7
            )
        expected = {f"mh_{key}": reference["mh"][key] for key in ("odds_ratio", "chi2", "p", "delta", "ets")}
        expected |= {f"uniform_{key}": reference["uniform"][key] for key in ("delta", "ets")}
        expected["mh_se"] = 2.35 * reference["mh"]["se_log_or"]
        assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-7)
    assert dif.items["mh_q"].to_numpy() == pytest.approx(stats.false_discovery_control(dif.items["mh_p"]))


def test_dif_matches_observed_responses_on_each_imputed_total():
    import statsmodels.api as sm

    comparison, y = run_comparison(), load_table()["i20"].to_numpy()
    observed_mask, focal = ~np.isnan(y), np.arange(1243) >= 216
    fits, log_odds_ratios = [], []
    for total in comparison.imputations.totals():
        fits.append(sm.Logit(y[observed_mask], np.c_[np.ones(1243), total, focal][observed_mask]).fit(disp=0))
        strata = [
            observed_mask & (total.round() == level) for level in np.unique(total[observed_mask].round())
        ]
        tables = [
            [[(mask & (focal == g) & (y == score)).sum() for score in (1, 0)] for g in (0, 1)]
            for mask in strata
        ]
        pooled = sm.stats.StratifiedTable(np.array(tables, float).transpose(1, 2, 0))
        log_odds_ratios.append((pooled.logodds_pooled, pooled.logodds_pooled_se**2))
    logistic, mh, actual = rg.pool(fits), rg.pool(log_odds_ratios), comparison.dif.items.row(19, named=True)
    assert (actual["uniform_delta"], actual["uniform_p"]) == pytest.approx(
        (2.35 * logistic.estimate[2], logistic.p[2])
    )
    assert (actual["mh_delta"], actual["mh_p"]) == pytest.approx((-2.35 * mh.estimate, mh.p))
    assert actual["n_reference"] + actual["n_focal"] == observed_mask.sum()


def test_dif_detects_simulated_uniform_and_nonuniform_effects():
    rng, focal = np.random.default_rng(1), np.arange(4000) % 2
    theta = rng.normal(size=4000) - 0.5 * focal
    logits = theta[:, None] + np.linspace(-1, 1, 30)
    logits[:, 3] -= focal
    logits[:, 15] += 1.5 * focal * (theta + 0.25)
    responses = np.where(rng.random(logits.shape) < 0.1, np.nan, rng.logistic(size=logits.shape) < logits)
    items = rg.dif(responses, focal, m=8, burn_in=30).items
    assert items.filter(mh_ets="C", uniform_ets="C")["item"].to_list() == ["i4"]
    assert items["uniform_delta"][3] == pytest.approx(-2.35, abs=0.5)
    assert items.filter(pl.col("nonuniform_q") < 0.01)["item"].to_list() == ["i16"]


def test_dif_uses_user_supplied_matching_score():
    data = load_table("six_form_complete").with_columns(score=pl.sum_horizontal("^i\\d+$"))
    item_table = rg.dif(data, items="i01:i05", total="score").items
    assert item_table["mh_delta"].to_numpy() == pytest.approx(
        rg.dif(data, keep="score").items["mh_delta"][:5].to_numpy()
    )


def test_dif_returns_null_delta_when_group_has_only_correct_responses():
    data = load_table("six_form_complete").with_columns(
        i01=pl.when(condition="long").then(1).otherwise("i01"), i02=1
    )
    dif = rg.dif(data)
    assert dif.items.select("uniform_delta", "mh_delta", "uniform_ets").head(2).null_count().row(0) == (
        2,
        2,
        2,
    )
    assert dif.items["uniform_q"].count() == 64
    assert "i01, i02" in dif.notes[-1]


@pytest.mark.parametrize(
    ("delta", "se", "p", "expected_class"),
    [
        (0.9, 0.1, 0.001, "A"),
        (2, 1.5, 0.18, "A"),
        (1.2, 0.1, 0.001, "B"),
        (-1.6, 0.5, 0.001, "B"),
        (-1.6, 0.3, 0.001, "C"),
    ],
)
def test_classify_ets_delta_requires_effect_size_and_significance(delta, se, p, expected_class):
    assert classify_ets_delta(delta, se, p) == expected_class
