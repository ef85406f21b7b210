"""Boundary values of the arguments of `fit` and `Calibration`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rgfast as rg

DATA = rg.simulate(1, persons=100, items=6).data


@pytest.mark.parametrize("name", ["se", "correlated", "fix_chance"])
@pytest.mark.parametrize("value", ["no", np.ones(2)])
def test_fit_raises_on_non_boolean_option(name, value):
    with pytest.raises(rg.InputError, match=f"^{name} .* True or False"):
        rg.fit(DATA, **{name: value})


def test_fit_normalizes_weights_whose_sum_overflows():
    assert rg.fit(DATA, weights=[1e308] * 100).log_likelihood == pytest.approx(rg.fit(DATA).log_likelihood)


def test_anchored_fit_raises_when_all_responses_are_flagged():
    with pytest.raises(rg.InputError, match="No responses remain"):
        rg.fit(DATA, "rasch", np.ones(DATA.shape), anchors={"i1": {"d": 0.0}})


def test_calibration_rejects_oversized_arrays_before_copying():
    with pytest.raises(rg.InputError, match="latent_cov is too large"):
        rg.Calibration.from_items({"d": [0]}, latent_cov=np.broadcast_to(1.0, (10**7, 10**7)))
    with pytest.raises(rg.InputError, match="theta must contain 1 to"):
        rg.Calibration.from_items({"d": [0]}).information(np.broadcast_to(0.0, 10**14))


def test_information_matches_closed_form_across_blocks():
    theta = np.linspace(-3, 3, 1001)
    information = rg.Calibration.from_items({"d": np.zeros(2500)}).information(theta)["information"]
    assert_allclose(information, 2500 / (2 + 2 * np.cosh(theta)))
