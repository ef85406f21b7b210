"""Item fit, person fit and information."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rgfast as rg
from rgfast.irt.diagnostics import compute_item_curves, compute_residual_bins
from rgfast.models.calibration import get_calibrated_model
from rgfast.models.fit_result import get_fitted_model
from support.cases import build_simple_loadings
from support.reference import Posterior, ReferenceModel, compute_correct_probability

BINARY_MODEL = ReferenceModel.from_seed(1, [1] * 20)


def test_residual_bins_use_leave_one_out_posterior():
    model = ReferenceModel.from_seed(1, [1, 2, 1, 3, 1])
    y = model.draw_responses(1, 400, 0.2)[0]
    fit = rg.fit(model.to_frame(y), "gpcm", anchors=model.table)
    model.mean, model.cov = fit.latent_mean, fit.latent_cov
    for item, totals in enumerate(compute_residual_bins(get_fitted_model(fit).scorer).sum(axis=1)):
        rows = y[~np.isnan(y[:, item])]
        ((factor, posterior),) = Posterior(
            model, np.where(np.arange(5) == item, np.nan, rows)
        ).iter_marginals()
        theta, scores = factor.theta, np.arange(4)
        probabilities = posterior @ model.compute_probabilities(theta)[item].T
        mean, second_moment = probabilities @ scores, probabilities @ scores**2
        expected = (
            len(rows),
            (posterior @ theta).sum(),
            rows[:, item].sum(),
            mean.sum(),
            (second_moment - mean**2).sum(),
        )
        assert_allclose(totals, expected, atol=0.01)


@pytest.mark.parametrize(
    ("max_scores", "missing_rate"), [([1] * 20, 0), ([1] * 20, 0.5), ([1, 2, 4, 1] * 5, 0.2)]
)
def test_item_fit_has_nominal_type_1_error_rate(max_scores, missing_rate):
    model = ReferenceModel.from_seed(1, max_scores)
    samples = (model.draw_responses(seed, 800, missing_rate)[0] for seed in range(40))
    p = np.concatenate([rg.fit(y, "gpcm", se=False).item_fit()["p"] for y in samples])
    assert stats.binomtest((p < 0.05).sum(), len(p), 0.05).pvalue > 0.01
    assert stats.kstest(p, "uniform").pvalue > 0.01


@pytest.mark.parametrize("missing_rate", [0, 0.3])
def test_item_fit_detects_misspecified_response_function(missing_rate):
    y, theta = BINARY_MODEL.draw_responses(1, 4000, missing_rate)
    y[:, 0] = 0 * y[:, 0] + (
        np.random.default_rng(1).random(4000) < compute_correct_probability(3 * theta[:, 0] - 3, 0.35)
    )
    item_fit = rg.fit(y, "2pl").item_fit()
    assert item_fit["p"][0] < 1e-4
    assert item_fit["rmsd"].arg_max() == 0


def test_item_fit_detects_parameter_drift():
    drifted = ReferenceModel.from_seed(1, [1] * 20)
    drifted.intercepts[3, 1] += 0.6
    item_fit = BINARY_MODEL.calibration.item_fit(drifted.draw_responses(1, 2000, 0.2)[0])
    assert item_fit["p"].arg_min() == 3
    assert item_fit["df"].to_list() == [10] * 20


def test_item_fit_is_null_for_sparse_or_constant_items():
    y = BINARY_MODEL.draw_responses(1, 500)[0]
    y[20:, 0], y[:, 1] = np.nan, 1
    assert rg.fit(y, "2pl").item_fit()["p"].is_null().to_list() == [True] * 2 + [False] * 18


@pytest.mark.parametrize(
    "model",
    [
        ReferenceModel.from_seed(1, [1] * 40, lower_asymptote=0.2),
        ReferenceModel.from_seed(1, [1, 3] * 20),
        ReferenceModel.from_seed(1, [2] * 40, build_simple_loadings(2, 20)),
    ],
    ids=["3pl", "gpcm", "two traits"],
)
def test_lz_star_is_standard_normal_while_lz_is_underdispersed(model):
    person_fit = model.calibration.person_fit(model.draw_responses(1, 5000, 0.2)[0])
    assert (person_fit["lz_star"].mean(), person_fit["lz_star"].std()) == pytest.approx((0, 1), abs=0.08)
    assert (person_fit["p"] < 0.05).mean() == pytest.approx(0.05, abs=0.015)
    assert person_fit["lz"].std() < person_fit["lz_star"].std() - 0.03


def test_person_fit_detects_reversed_guttman_pattern():
    difficult_mask = BINARY_MODEL.intercepts[:, 1] < np.median(BINARY_MODEL.intercepts[:, 1])
    aberrant, typical, nonrespondent = BINARY_MODEL.calibration.person_fit(
        np.array([difficult_mask, ~difficult_mask, np.full(20, np.nan)])
    ).to_dicts()
    assert aberrant["p"] < 0.001 < 0.5 < typical["p"]
    assert aberrant["outfit"] > 1 > typical["outfit"]
    assert nonrespondent["lz_star"] is None


def test_information_conditions_on_means_of_other_traits():
    model = ReferenceModel.from_seed(1, [1, 2, 3, 1, 2], np.r_[build_simple_loadings(2, 2), [[1, 1]]])
    model.mean, model.cov = np.array([0.5, -1]), np.array([[2, 0.5], [0.5, 1]])
    calibration = model.calibration
    for trait, theta, information, se, reliability in calibration.information([-2, 1]).rows():
        trait_index = "AB".index(trait)
        point = np.where(np.arange(2) == trait_index, theta, model.mean)
        assert information == pytest.approx(model.compute_information(point)[trait_index, trait_index])
        assert (se, reliability) == pytest.approx(
            (information**-0.5, 1 - 1 / (1 + information * (2 - trait_index)))
        )
        scores = compute_item_curves(
            get_calibrated_model(calibration).spec.ability,
            get_calibrated_model(calibration).pooled_population,
            trait_index,
            np.array([theta]),
        )[0]
        assert_allclose(scores[:, 0], model.compute_probabilities(point[None])[:, :, 0] @ np.arange(4))


def test_information_is_additive_over_items():
    information_values = [
        BINARY_MODEL.calibration.information([0], items)["information"].item()
        for items in ("i0", BINARY_MODEL.names[1:], None)
    ]
    assert information_values[0] + information_values[1] == pytest.approx(information_values[2])
    with pytest.raises(rg.InputError, match="theta must contain"):
        BINARY_MODEL.calibration.information([np.nan])
