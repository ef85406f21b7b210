import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rgfast as rg
from rgfast.missing import available_cases, feldt_test, moments
from rgfast.missing.estimation.traditional import METHODS
from support import missing
from support.missing import generate_normal_data, load_reference, load_table

FELDT = load_reference("pooling")["feldt_woodruff_salih"]


@pytest.mark.parametrize("condition", ["long", "short"])
def test_available_cases_matches_r(condition):
    data, expected = load_table(condition=condition), load_reference("pairwise")[condition]
    estimates, pairwise = available_cases(data, items="i01:i66"), moments(data, "pairwise", items="i01:i66")
    sd = np.sqrt(pairwise.cov.diagonal())
    actual = {
        "mean_total": estimates.mean,
        "se_mean": estimates.se_mean,
        "sd_total": estimates.sd,
        "alpha": estimates.alpha,
    }
    actual |= {"se_alpha": estimates.se_alpha, "min_pair_n": pairwise.n.min()}
    actual["min_eig_cor"] = np.linalg.eigvalsh(pairwise.cov / np.outer(sd, sd))[0]
    assert actual == pytest.approx(expected, abs=1e-9)
    assert estimates.alpha == pytest.approx(rg.alpha(data.select("^i\\d+$")).estimate)


def test_available_case_sd_standard_error_matches_jackknife():
    values = generate_normal_data(1, 400, 6, 0.05, 3)
    jackknife_sds = [available_cases(np.delete(values, row, axis=0)).sd for row in range(400)]
    assert available_cases(values).se_sd == pytest.approx(np.std(jackknife_sds) * 399**0.5, rel=0.03)


@pytest.mark.parametrize("case", [FELDT["rounded"], FELDT["three_groups"], *FELDT["pairs_giving_3.68"]])
def test_feldt_test_matches_r(case):
    test = feldt_test(case["alpha"], case["n"], case["items"])
    assert (*test, test.p) == pytest.approx((case["chi2"], case["df"], case["p"]), abs=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_moments_equal_sample_moments_on_complete_data(method):
    values = generate_normal_data(1, 40, 3)
    estimates = moments(values, method)
    assert_allclose(
        np.vstack([estimates.mean, estimates.cov]), np.vstack([values.mean(axis=0), np.cov(values.T)])
    )


def test_moments_deletion_and_imputation_match_reference():
    values = generate_normal_data(1, 3000, 4, 0.2)
    missing_mask, fit = np.isnan(values), rg.fiml(values)
    assert_array_equal(moments(values, "listwise").data, values[~missing_mask.any(axis=1)])
    assert_allclose(moments(values, "mean").data, np.where(missing_mask, np.nanmean(values, axis=0), values))
    predicted, sampled, sum_of_squares = (
        moments(values, "regression").data,
        moments(values, "stochastic").data,
        0,
    )
    for row_indices, pattern_mask, means, residual_cov in missing.iter_conditional_moments(
        values, fit.mean, fit.cov
    ):
        assert_allclose(predicted[np.ix_(row_indices, pattern_mask)], means, atol=1e-4)
        sum_of_squares += (
            np.linalg.solve(
                np.linalg.cholesky(residual_cov), (sampled[np.ix_(row_indices, pattern_mask)] - means).T
            )
            ** 2
        ).sum()
    assert sum_of_squares / missing_mask.sum() == pytest.approx(1, abs=4 * (2 / missing_mask.sum()) ** 0.5)


def test_listwise_deletion_raises_without_complete_rows():
    with pytest.raises(rg.IdentificationError, match="leaves 0 of 1,027"):
        moments(load_table(condition="short"), "listwise")
