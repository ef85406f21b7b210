import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

import rgfast as rg
from support.cases import THREE_ITEM_TABLE, build_simple_loadings, draw_case, draw_flags, draw_two_groups
from support.reference import ReferenceFit, ReferenceModel, compute_jacobian


def test_holman_glas_ignores_flags_of_unadministered_items():
    case = draw_case(1)
    nan_flag_fit, zero_flag_fit = (
        rg.fit(case.y, "2pl", flags, "holman-glas") for flags in (case.flags, case.flags == 1)
    )
    assert zero_flag_fit.log_likelihood == nan_flag_fit.log_likelihood


def test_holman_glas_estimates_and_standard_errors_match_reference():
    case = draw_case(2, 500, 4, max_asymptote=0)
    fit, masked = rg.fit(case.y, "2pl", case.flags, "holman-glas"), np.where(case.flags == 1, np.nan, case.y)
    reference = ReferenceFit(fit, np.c_[masked, case.flags])
    assert len(reference.estimates) == 14
    assert np.abs(compute_jacobian(reference.compute_log_likelihood, reference.estimates)).max() < 0.02
    assert_allclose(reference.standard_errors, np.sqrt(reference.compute_covariance().diagonal()), rtol=0.01)


def test_holman_glas_eap_uses_latent_correlation():
    responses, flags = [[1, np.nan, np.nan]], [[0, 1, 1]]

    def compute_eap(correlation):
        covariance = [[1, correlation], [correlation, 1]]
        calibration = rg.Calibration.from_items(
            THREE_ITEM_TABLE | {"flag_d": [-1.0] * 3}, latent_cov=covariance
        )
        return calibration.score(responses, flags)["theta"][0]

    assert compute_eap(-0.6) < compute_eap(0) - 0.1
    assert compute_eap(0) == pytest.approx(
        rg.Calibration.from_items(THREE_ITEM_TABLE).score(responses, flags)["theta"][0], abs=1e-5
    )


def test_holman_glas_ml_scores_ignore_propensity():
    case = draw_case(3)
    fit = rg.fit(case.y, "2pl", case.flags, "holman-glas")
    expected = rg.Calibration.from_items(fit.items.select("item", "a", "d")).score(case.y, case.flags, "ml")
    assert_frame_equal(fit.scores("ml"), expected)


def test_holman_glas_excludes_constant_flags():
    sample = rg.simulate(1, disengaged_share=0.1, guess_rate=0.1)
    fit = rg.fit(sample.data, "3pl", sample.flags, "holman-glas", guessing_variance=1)
    guessed_mask = sample.flags.matrix.any(axis=0)
    assert fit.converged
    assert 5 < guessed_mask.sum() < 20
    assert fit.n_parameters == 150 + guessed_mask.sum() + 1
    assert_array_equal(fit.items["flag_d"].is_null(), ~guessed_mask)
    assert any("constant flags are excluded" in note for note in fit.notes)


def test_holman_glas_notes_unbounded_variance_on_guttman_flags():
    sample = rg.simulate(1, persons=500, items=20)
    fit = rg.fit(sample.data, "2pl", sample.flags, "holman-glas")
    assert fit.converged
    assert any("unbounded" in note and "Guttman" in note for note in fit.notes)


def test_holman_glas_equals_naive_fit_without_guesses(tmp_path):
    y = draw_case(1).y
    fit = rg.fit(y, "2pl", np.zeros_like(y), "holman-glas")
    assert fit.log_likelihood == rg.fit(y, "2pl").log_likelihood
    assert any("no propensity to model" in note for note in fit.notes)
    fit.calibration.save(tmp_path / "bank.json")
    assert_frame_equal(rg.Calibration.load(tmp_path / "bank.json").score(y, np.zeros_like(y)), fit.scores())


@pytest.mark.parametrize(("has_groups", "has_weights"), [(False, False), (True, False), (False, True)])
def test_holman_glas_matches_reference_with_partial_credit_groups_and_weights(has_groups, has_weights):
    y, groups, theta = draw_two_groups(ReferenceModel.from_seed(1, [1, 1, 2, 2]), 1, 500)
    flags, reference_responses = draw_flags(1, y, theta)
    groups, weights = groups if has_groups else None, np.resize([0.5, 1, 3], 500) if has_weights else None
    reference = ReferenceFit(
        rg.fit(y, "gpcm", flags, "holman-glas", groups=groups, weights=weights),
        reference_responses,
        groups,
        weights,
    )
    reference.assert_fit_matches()
    reference.assert_scores_match()


def test_holman_glas_matches_reference_with_two_traits():
    model = ReferenceModel.from_seed(1, [2] * 4, build_simple_loadings(2, 2))
    y, theta = model.draw_responses(1, 200)
    flags, reference_responses = draw_flags(1, y, theta)
    reference = ReferenceFit(
        rg.fit(model.to_frame(y), "rasch", flags, "holman-glas", traits=model.traits), reference_responses
    )
    reference.assert_fit_matches()
    reference.assert_scores_match()


def test_holman_glas_accepts_omissions_as_flags(tmp_path):
    y, theta = ReferenceModel.from_seed(1, [1, 1, 2, 2]).draw_responses(1, 500)
    omitted, reference_responses = draw_flags(1, y, theta)
    y[omitted == 1] = np.nan
    fit = rg.fit(y, "gpcm", "omissions", "holman-glas")
    ReferenceFit(fit, reference_responses).assert_fit_matches()
    fit.calibration.save(tmp_path / "bank.json")
    assert_frame_equal(rg.Calibration.load(tmp_path / "bank.json").score(y), fit.scores())
