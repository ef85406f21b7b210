"""The likelihood kernel, compared with the NumPy reference and with finite differences."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rgfast as rg
from rgfast import _core
from support.cases import build_3pl_model, draw_case, draw_flags, seeds
from support.reference import Posterior, ReferenceFit, ReferenceModel, compute_jacobian


@given(seeds, st.integers(1, 60), st.sampled_from([0, 0.2, 0.9]), st.sampled_from([2, 8]))
def test_likelihood_and_eap_match_reference_at_each_simd_level(
    simd_level, seed, item_count, missing_rate, max_slope
):
    case = draw_case(seed, 120, item_count, missing_rate, slope_range=(-0.5, max_slope))
    assert _core.get_simd_level() == simd_level
    posterior = Posterior(case.model, case.y)
    assert case.calibration.log_likelihood(case.y) == pytest.approx(posterior.log_likelihood, abs=0.002)
    has_response = ~np.isnan(case.y).all(axis=1)
    expected = np.hstack(posterior.compute_eap())[has_response]
    assert_allclose(
        case.calibration.score(case.y).filter(has_response).select("theta", "se"), expected, atol=2e-4
    )


def test_estimates_maximize_reference_likelihood_at_each_simd_level(simd_level):
    case = draw_case(3, 500, 12, max_asymptote=0)
    fit = rg.fit(case.y, "2pl")
    estimates = fit.items.select("a", "d").to_numpy().ravel()

    def compute_objective(x):
        return Posterior(build_3pl_model(x[0::2], x[1::2]), case.y, node_counts=101).log_likelihood

    assert fit.log_likelihood == pytest.approx(compute_objective(estimates), abs=0.002)
    assert np.abs(compute_jacobian(compute_objective, estimates)).max() < 0.02


@pytest.mark.parametrize("copy_count", [1, 23], ids=["one chunk", "several chunks"])
@pytest.mark.parametrize("approach", ["naive", "holman-glas"])
def test_standard_errors_match_reference_at_each_simd_level(simd_level, approach, copy_count):
    y, flags, reference_fit, expected_errors = _build_reference_fit(approach)
    fit = rg.fit(
        np.tile(y, (copy_count, 1)),
        reference_fit.fit.models,
        np.tile(flags, (copy_count, 1)),
        approach,
        priors=None,
    )
    assert_allclose(
        ReferenceFit(fit, reference_fit.y).standard_errors * np.sqrt(copy_count), expected_errors, rtol=0.01
    )


@cache
def _build_reference_fit(approach):
    y, theta = ReferenceModel.from_seed(4, [1, 1, 1, 2], lower_asymptote=0).draw_responses(
        4, 400, missing_rate=0.1
    )
    flags, holman_glas_matrix = draw_flags(4, y, theta)
    reference_fit = ReferenceFit(
        rg.fit(y, "gpcm", flags, approach), y if approach == "naive" else holman_glas_matrix
    )
    return y, flags, reference_fit, np.sqrt(reference_fit.compute_covariance().diagonal())


@given(seeds, st.floats(-0.95, 0.95), st.floats(0.2, 4))
def test_holman_glas_likelihood_and_eap_match_reference(simd_level, seed, correlation, sd):
    y, a, d, c, flags, flag_d = case = draw_case(seed, 80, 10)
    covariance = [[1, correlation * sd], [correlation * sd, sd**2]]
    calibration = rg.Calibration.from_items({"a": a, "d": d, "c": c, "flag_d": flag_d}, latent_cov=covariance)
    posterior, has_response = Posterior(*case.build_holman_glas_model(covariance)), (flags == 0).any(axis=1)
    assert calibration.log_likelihood(y, flags) == pytest.approx(posterior.log_likelihood, abs=0.002)
    scores = calibration.score(y, flags).filter(has_response).select("theta", "se")
    assert_allclose(scores, np.transpose(posterior.compute_eap())[0][has_response], atol=2e-4)


def test_eap_does_not_underflow_on_long_test():
    calibration = rg.Calibration.from_items({"a": np.ones(2000), "b": np.zeros(2000)})
    _, theta, se, _ = calibration.score([np.arange(2000) % 2]).row(0)
    assert (theta, se) == pytest.approx((0, 0.0447), abs=5e-5)


def test_eap_is_invariant_to_response_order_on_long_test():
    calibration = rg.Calibration.from_items({"a": np.ones(6000), "b": np.zeros(6000)})
    scores = calibration.score([np.arange(6000) % 2, np.arange(6000) < 3000])
    assert scores.row(1)[1:3] == pytest.approx(scores.row(0)[1:3], abs=1e-9)


@pytest.mark.parametrize("item_count", [700, 1100, 1500])
def test_holman_glas_likelihood_does_not_underflow_on_long_test(item_count):
    y, a, d, c, flags, flag_d = draw_case(1, 30, item_count, missing_rate=0)
    calibration = rg.Calibration.from_items(
        {"a": a, "d": d, "c": c, "flag_d": flag_d}, latent_cov=np.diag([1, 2.25])
    )
    # With uncorrelated traits, the log-likelihood is the sum of the two unidimensional log-likelihoods.
    ability_term = Posterior(build_3pl_model(a, d, c), np.where(flags == 1, np.nan, y)).log_likelihood
    propensity_term = Posterior(build_3pl_model(1, flag_d, variance=2.25), flags).log_likelihood
    assert calibration.log_likelihood(y, flags) == pytest.approx(ability_term + propensity_term, abs=0.01)
