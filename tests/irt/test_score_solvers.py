"""An estimator means the same whether the unidimensional or the joint solver computes it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

import rgfast as rg
from rgfast.irt.scores import SCORING_METHODS
from support.cases import draw_case
from support.reference import split_scores


@pytest.mark.parametrize("method", SCORING_METHODS)
def test_mixture_without_rapid_responses_has_scores_of_plain_model(method):
    y, a, d, c, *_ = case = draw_case(1, 200, 20, max_asymptote=0.1)
    mixture = rg.Calibration.from_items({"a": a, "d": d, "c": c, "time_threshold": np.ones(20)}, gamma=10)
    actual = mixture.score(rg.ResponseData(y, 0 * y + 30), method=method)
    expected = case.calibration.score(y, method=method)
    assert actual["status"].to_list() == expected["status"].to_list()
    assert_allclose(split_scores(actual), split_scores(expected), atol=1e-5)


@pytest.mark.parametrize("method", SCORING_METHODS)
def test_independent_trait_does_not_change_holman_glas_scores(method):
    y, a, d, _, flags, flag_d = draw_case(2, 40, 16, missing_rate=0)
    flags[:, 12:], flag_d[12:], cov = 0, np.nan, np.array([[1, -1.2], [-1.2, 2.25]])
    one_trait = rg.Calibration.from_items({"a": a[:12], "d": d[:12], "flag_d": flag_d[:12]}, latent_cov=cov)
    is_first = np.arange(16) < 12
    two_traits = rg.Calibration.from_items(
        {"a_A": a * ~is_first, "a_B": a * is_first, "d": d, "flag_d": flag_d}, latent_cov=block_diag(1, cov)
    )
    assert_allclose(
        two_traits.score(y, flags, method).select("theta_B", "se_B"),
        one_trait.score(y[:, :12], flags[:, :12], method).select("theta", "se"),
        atol=1e-4,
    )
