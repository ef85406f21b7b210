import math
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

import rgfast as rg
from rgfast.pooling import d2, pool_correlations
from support.missing import load_reference, load_table


@pytest.mark.parametrize("case", load_reference("pooling")["rubin"], ids=lambda case: case["label"])
def test_rubins_rules_match_mice(case):
    pooled = rg.pool(case["Q"], case["U"], float(case["dfcom"]))
    names = {"qbar": "estimate", "ubar": "within", "b": "between", "t": "variance", "riv": "riv"}
    for reference_key, attribute in (
        names | {"lambda": "lambda_", "df_mice": "df", "fmi_mice": "fmi"}
    ).items():
        assert getattr(pooled, attribute) == approx(case[reference_key], rel=1e-9), attribute
    large_sample = rg.pool(case["Q"], case["U"])
    assert (large_sample.df, large_sample.fmi) == approx(
        (case["df_rubin_eq6"] or math.inf, case["fmi_sas"]), rel=1e-9
    )


@pytest.mark.parametrize("case", load_reference("pooling")["D2"])
def test_d2_matches_mitml(case):
    test = d2(case["chi2"], case["k"])
    assert (test.statistic, test.df2, test.riv, test.p) == approx(
        [case[key] for key in ("F", "df2", "riv", "p")], rel=1e-9
    )


def test_pool_degrees_of_freedom_match_limiting_cases():
    varying, constant = rg.pool([1, 2, 3], [1, 1, 1]), rg.pool([2, 2, 2], [1, 1, 1], df_complete=20)
    assert (varying.variance, varying.df, constant.variance, constant.df) == approx(
        (2.3333, 6.125, 1, 18.2609), abs=1e-4
    )
    assert varying.mc_error == approx(3**-0.5)
    assert re.search(r"Use about \d+ imputations", repr(varying))
    assert rg.pool([2, 2], [1, 1]).interval() == approx((2 - 1.959964, 2 + 1.959964))
    assert rg.pool([2, 2], [0, 0]).table.select("se", "fmi").row(0) == (0, 0)
    # Zero within-imputation variance gives a one-sample t test of the estimates, regardless of df_complete.
    zero_within = rg.pool([1, 2, 3], [0, 0, 0], df_complete=20)
    assert (zero_within.df, zero_within.p) == approx((2, 1 - (3 / 5) ** 0.5))


def test_d2_equals_complete_data_test_for_equal_statistics():
    assert d2([3.841458821] * 4, 1).p == approx(0.05)
    assert d2([4.351243503] * 4, 1, df_complete=20).p == approx(0.05)


@given(st.integers(0, 10**6), st.floats(0.01, 100), st.floats(-100, 100))
def test_pool_is_equivariant_under_affine_transform_per_term(seed, scale, shift):
    rng = np.random.default_rng(seed)
    q, u = rng.normal(size=(6, 3)), rng.uniform(0.1, 2, (6, 3))
    all_terms, last_term = rg.pool(q, u, 30), rg.pool(q[::-1, 2] * scale + shift, u[::-1, 2] * scale**2, 30)
    expected = (all_terms.estimate[2] * scale + shift, all_terms.se[2] * scale, all_terms.df[2])
    assert (last_term.estimate, last_term.se, last_term.df) == approx(expected, abs=1e-9)
    assert rg.pool(q, [np.diag(row) + 0.01 * (1 - np.eye(3)) for row in u], 30).se == approx(all_terms.se)


def test_pool_correlations_uses_fisher_z_scale():
    pooled, z = pool_correlations([0.2, 0.9], 103), np.arctanh([0.2, 0.9])
    assert (pooled.estimate, pooled.z.variance) == approx((np.tanh(z.mean()), 0.01 + 1.5 * z.var(ddof=1)))
    assert -1 < pooled.interval()[0] < pooled.estimate < pooled.interval()[1] < 1
    assert "fmi" in repr(pooled)


def test_pool_takes_terms_and_df_from_statsmodels_results():
    from statsmodels.formula.api import ols

    def fit_regression(frame):
        return ols("x2 ~ x1 + x3", pd.DataFrame(frame.to_dict(as_series=False))).fit()

    imputations = rg.impute(load_table("small_mvn"), 5)
    pooled, fits = imputations.pool(fit_regression), [fit_regression(frame) for frame in imputations]
    from_arrays = rg.pool(
        [fit.params.to_numpy() for fit in fits], [fit.bse.to_numpy() ** 2 for fit in fits], 197
    )
    assert pooled.terms == ("Intercept", "x1", "x3")
    assert pooled.table.drop("term").equals(from_arrays.table)
    assert rg.pool([fit.params for fit in fits], [fit.cov_params() for fit in fits]).se == approx(pooled.se)
    mean = imputations.pool(lambda frame: (frame["x2"].mean(), frame["x2"].var() / 200), 199)
    assert mean.estimate == approx(np.mean([frame["x2"].mean() for frame in imputations]))


def test_pool_aligns_terms_by_name():
    from_dicts = rg.pool([{"a": 1, "b": 10}, {"b": 10, "a": 1}], [{"b": 4, "a": 1}, {"a": 1, "b": 4}])
    from_frames = rg.pool(
        pl.DataFrame({"a": [1, 1], "b": [10, 10]}), pl.DataFrame({"b": [4, 4], "a": [1, 1]})
    )
    for pooled in (from_dicts, from_frames):
        assert pooled.table.select("term", "estimate", "se").rows() == [("a", 1, 1), ("b", 10, 2)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1], [1]), "two or more"),
        (([1, 2], [1, 1, 1]), "shape"),
        (([1, math.nan], [1, 1]), "Imputation 2"),
        (([1, 2], [-1, 1]), "Imputation 1 has -1"),
        (([1, 2], [1, 1], 0), "df_complete"),
        (([1, 2],), "variances"),
        (([{"a": 1}, {"b": 1}], [[1], [1]]), "different terms"),
        (([{"a": 1}, {"a": 1}], 3), "two or more"),
    ],
)
def test_pool_raises_on_invalid_input(arguments, message):
    with pytest.raises(rg.InputError, match=message):
        rg.pool(*arguments)
