import numpy as np
import pytest
from hypothesis import assume, given
from numpy.testing import assert_allclose, assert_array_equal

import rgfast as rg
from rgfast import _core
from rgfast.classical.coefficient_alpha import compute_alpha
from support import get_real_data_path, missing
from support.missing import generate_normal_data, incomplete_data, load_reference, load_table


def test_fiml_matches_norm_and_lavaan():
    expected, fit = load_reference("small_mvn"), rg.fiml(load_table("small_mvn"))
    expected_information_fit, little = (
        rg.fiml(load_table("small_mvn"), information="expected"),
        expected["little"],
    )
    for actual, reference in [
        (fit.mean, expected["mean"]),
        (fit.cov, expected["cov"]),
        (fit.log_likelihood, expected["loglik"]),
        (fit.se_mean, expected["lavaan"]["se_mean_observed_info"]),
        (expected_information_fit.se_mean, expected["lavaan"]["se_mean_expected_info"]),
        ([*fit.little, fit.little.p, fit.patterns], [little[key] for key in ("chi2", "df", "p", "patterns")]),
    ]:
        assert_allclose(actual, reference, rtol=0, atol=1e-5)
    assert (fit.converged, fit.notes) == (True, ())


def test_ridge_posterior_mode_matches_norm_on_76_variables():
    expected, values = (
        load_reference("short_em")["ridge10"],
        load_table(condition="short")[:, 3:].to_numpy(order="c"),
    )
    mode = _core.missing.IncompleteData(values).run_em(10, 1e-9, 5000, 1)
    assert_allclose(mode.compute_moments().mean, expected["mean"], rtol=0, atol=1e-6)
    assert_allclose(mode.compute_moments().covariance, expected["cov"], rtol=0, atol=1e-6)
    assert mode.compute_fit_statistics().log_likelihood == pytest.approx(expected["loglik"], abs=1e-4)


def test_fiml_reports_singular_drift_on_short_forms():
    expected, fit = load_reference("short_em")["ml"], rg.fiml(load_table(condition="short"))
    item_cov = fit.cov[:66, :66]
    assert fit.mean[:66].sum() == pytest.approx(expected["mean_total"], abs=0.01)
    assert item_cov.sum() ** 0.5 == pytest.approx(expected["sd_total"], abs=0.02)
    assert compute_alpha(item_cov) == pytest.approx(expected["alpha"], abs=0.0005)
    assert (fit.little.df, fit.patterns) == (expected["little"]["df"], 141)
    assert fit.little.p == pytest.approx(expected["little"]["p"], abs=0.001)
    assert not fit.converged
    assert "drifting toward a singular matrix" in repr(fit)


@given(incomplete_data)
def test_fiml_is_fixed_point_of_reference_em_for_any_thread_count(values):
    fit = rg.fiml(values, threads=1)
    assert fit.log_likelihood == pytest.approx(missing.compute_log_likelihood(values, fit.mean, fit.cov))
    assert_array_equal(rg.fiml(values, threads=3).cov, fit.cov)
    # Small, sparse samples can have no interior maximum; `fiml` then reports singular drift.
    assume("drifting toward a singular matrix" not in repr(fit))
    mean, cov = missing.run_em_step(values, fit.mean, fit.cov)
    assert_allclose(fit.mean, mean, atol=1e-6)
    assert_allclose(fit.cov, cov, atol=1e-6)


def test_fiml_standard_errors_match_numerical_hessian():
    from statsmodels.tools.numdiff import approx_hess

    values, lower_indices = generate_normal_data(1, 120, 3, 0.2), np.tril_indices(3)
    fit = rg.fiml(values)

    def compute_log_likelihood(parameters):
        cov = np.zeros((3, 3))
        cov[lower_indices] = cov.T[lower_indices] = parameters[3:]
        return missing.compute_log_likelihood(values, parameters[:3], cov)

    standard_errors = (
        np.linalg.inv(
            -approx_hess(np.r_[fit.mean, fit.cov[lower_indices]], compute_log_likelihood)
        ).diagonal()
        ** 0.5
    )
    assert_allclose(np.r_[fit.se_mean, fit.se_cov[lower_indices]], standard_errors, rtol=1e-3)


def test_fiml_equals_sample_moments_on_complete_data():
    values = generate_normal_data(2, 50, 4)
    fit = rg.fiml(values)
    assert_allclose(fit.cov, np.cov(values.T, bias=True))
    assert_allclose([fit.mean, fit.se_mean], [values.mean(axis=0), values.std(axis=0) / 50**0.5])
    assert (fit.little.df, fit.little.p) == (0, 1)


def test_zero_coverage_pairs_give_nan_in_fiml_and_raise_in_other_methods():
    design = rg.design(items=8, forms=["AB", "BC", "CD"])
    data = design.impose(generate_normal_data(3, 600, 8))
    fit, message = rg.fiml(data), "A-C, A-D and B-D are not identified"
    assert_array_equal(np.isnan(fit.cov), design.pair_coverage == 0)
    assert np.isfinite(fit.se_mean).all()
    assert message in repr(fit)
    for analyze in (
        rg.impute,
        rg.missing.available_cases,
        lambda data: rg.missing.moments(data, "regression"),
    ):
        with pytest.raises(rg.RgfastError, match=message):
            analyze(data)


def test_impute_raises_on_zero_coverage_in_timss_booklets():
    with pytest.raises(rg.RgfastError, match=r"\(79%\) are never observed together"):
        rg.impute(get_real_data_path("timss2011_austria_math_booklets_wide.csv"), keep="female")


def test_fiml_error_names_collinear_or_constant_column():
    values = generate_normal_data(4, 80, 3, 0.1)
    for extra_column, message in (
        (values[:, 0] + values[:, 1], "'i4' is collinear"),
        (np.ones(80), "Zero variance in i4"),
    ):
        with pytest.raises(rg.RgfastError, match=message):
            rg.fiml(np.c_[values, extra_column])
