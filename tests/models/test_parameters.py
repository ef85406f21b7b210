"""`Fit.parameters` and `Fit.parameter_covariance`."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rgfast as rg
from support.cases import build_3pl_model, build_simple_loadings, draw_flags, draw_two_groups, inject_guesses
from support.reference import ReferenceFit, ReferenceModel, compute_jacobian


def assert_covariance_matches(reference):
    """Compare with the inverse of the reference's numerical Hessian, in units of the standard errors."""
    fit = reference.fit
    expected = reference.compute_covariance()
    if reference.has_weights:
        scores = compute_jacobian(reference.compute_person_log_likelihoods, reference.estimates)
        expected = expected @ scores @ scores.T @ expected
    free = fit.parameters.filter("is_free")
    assert free.height == fit.n_parameters
    labels = free.select("group", "item", "parameter").rows()
    keys = [(None, fit.items["item"][int(row)], name) for name, row in reference.item_keys]
    keys += [(group, None, name) for group, name in reference.latent_keys]
    rows = [labels.index(key) for key in keys]
    assert sorted(rows) == free["se"].is_not_null().arg_true().to_list()
    assert_array_equal(free["estimate"][rows], reference.estimates)
    assert_array_equal(free["se"][rows], reference.standard_errors)
    scales = np.outer(reference.standard_errors, reference.standard_errors)
    assert_allclose(fit.parameter_covariance[np.ix_(rows, rows)] / scales, expected / scales, atol=0.01)
    assert_allclose(np.sqrt(fit.parameter_covariance.diagonal()), free["se"].to_numpy(), rtol=1e-12)


@pytest.mark.parametrize(
    "approach", ["naive", "effort-moderated", "penalized", "filtered", "holman-glas", "mixture"]
)
def test_covariance_matches_reference_hessian_under_each_approach(approach):
    max_scores = np.array([1, 1, 1, 2])
    model = ReferenceModel.from_seed(1, max_scores)
    model.intercepts[:, 1:] += 1.5 * (approach == "mixture")
    y, theta = model.draw_responses(1, 600)
    flags, extended_responses = draw_flags(1, y, theta)
    if approach == "mixture":
        y, times, _ = inject_guesses(1, y)
        fit = rg.fit(rg.ResponseData(y, times), "gpcm", approach=approach)
        reference = ReferenceFit(fit, y, times=times, chance=np.where(max_scores > 1, 0, 0.25))
    else:
        responses = {
            "naive": y,
            "effort-moderated": np.where(flags == 1, np.nan, y),
            "penalized": np.where(flags == 1, 0, y),
            "filtered": y[~flags.any(axis=1)],
            "holman-glas": extended_responses,
        }
        reference = ReferenceFit(rg.fit(y, "gpcm", flags, approach), responses[approach])
    assert_covariance_matches(reference)


def test_covariance_is_sandwich_with_weights_and_groups():
    y, groups, _ = draw_two_groups(ReferenceModel.from_seed(1, [1, 1, 2, 2]), 1, 400)
    weights = np.resize([0.5, 1, 3], len(y))
    fit = rg.fit(y, "gpcm", groups=groups, weights=weights)
    assert_covariance_matches(ReferenceFit(fit, y, groups, weights))


def test_covariance_transforms_partial_correlations_and_variances():
    model = ReferenceModel.from_seed(1, [2] * 9, build_simple_loadings(3, 3))
    y, _ = model.draw_responses(1, 150)
    fit = rg.fit(model.to_frame(y), "gpcm", traits=model.traits, anchors=model.calibration)
    assert fit.parameters.filter("is_free")["se"].count() == 9
    assert_covariance_matches(ReferenceFit(fit, y, node_count=17))


def test_lower_asymptote_on_bound_has_nan_covariances():
    model = build_3pl_model(np.full(6, 2.0), np.linspace(-1.5, 1, 6), np.array([0.2, 0.2, 0.2, 0, 0, 0]))
    y, _ = model.draw_responses(2, 2000)
    fit = rg.fit(y, "3pl", priors=None)
    free = fit.parameters.filter("is_free")
    bound_mask = ((free["parameter"] == "c") & (free["estimate"] == 0)).to_numpy()
    assert 0 < bound_mask.sum() < 6
    assert_array_equal(np.isnan(fit.parameter_covariance), bound_mask[:, None] | bound_mask)
    assert_covariance_matches(ReferenceFit(fit, y))


def test_parameters_has_rows_only_for_existing_parameters():
    y, _ = ReferenceModel.from_seed(1, [1, 1, 3, 1]).draw_responses(1, 300)
    y[y[:, 2] == 2, 2], y[:, 3] = 1, 0
    fit = rg.fit(
        rg.ResponseData(pl.DataFrame(y, list("wxyz")), max_score=[1, 1, 3, 1]),
        ["3pl", "rasch", "gpcm", "2pl"],
    )
    assert fit.parameters.columns == ["group", "item", "parameter", "estimate", "se", "is_free"]
    assert fit.parameters.select("item", "parameter", "is_free").rows() == [
        *[("w", name, True) for name in "adc"],
        ("x", "a", False),
        ("x", "d", True),
        *[("y", name, True) for name in ("a", "d1", "d3")],
        (None, "ability_mean", False),
        (None, "ability_variance", True),
    ]


def test_covariance_requires_standard_errors_and_is_a_copy():
    fit = rg.fit(rg.simulate(seed=1, persons=200, items=5).effortful, "2pl", se=False)
    assert fit.parameters["se"].count() == 0
    with pytest.raises(rg.InputError, match=r"refit\(se=True\)"):
        _ = fit.parameter_covariance
    fit = fit.refit(se=True)
    fit.parameter_covariance[:] = 0
    assert (np.linalg.eigvalsh(fit.parameter_covariance) > 0).all()


def test_blockwise_model_has_standard_errors_but_no_covariance():
    fit = rg.fit(rg.simulate(seed=1, persons=100, items=760).effortful, "2pl", priors="weak")
    assert fit.parameters["se"].count() == fit.n_parameters
    with pytest.raises(rg.ResourceLimitError, match="more than 1,500 parameters"):
        _ = fit.parameter_covariance
