"""The estimator honours every column of the parameter table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rgfast as rg
from rgfast.irt.estimation import EstimationOptions, estimate_parameters
from rgfast.irt.parameter_table import Kind, PriorFamily
from rgfast.models.fit_result import get_fitted_model

Y = rg.simulate(seed=1, persons=600, items=6).effortful
GROUPS = np.resize(["a", "b", "c"], 600)
OPTIONS = EstimationOptions.from_arguments(se=True, threads=1)


def estimate_with_columns(fit, table_index, **columns):
    """Estimate the model of `fit` from default starting values, with `columns` replaced in one table."""
    result = get_fitted_model(fit).result
    spec = result.spec.with_starting_values({})
    tables = spec.tables
    tables[table_index] = tables[table_index]._replace(**columns)
    remaining_tables = iter(tables)
    return estimate_parameters(spec.map_tables(lambda _: next(remaining_tables)), result.data, OPTIONS)


def get_table(fit, table_index):
    return get_fitted_model(fit).result.spec.tables[table_index]


def test_equal_free_slopes_reparameterize_rasch_model():
    fit, rasch = rg.fit(Y, "2pl"), rg.fit(Y, "rasch")
    is_slope = get_table(fit, 0).kind == Kind.SLOPE
    result = estimate_with_columns(fit, 0, equality_class=np.where(is_slope, 0, -1))
    assert result.parameter_count == rasch.n_parameters
    assert result.log_likelihood == pytest.approx(rasch.log_likelihood, abs=1e-3)
    variance, variance_se = rasch.latent.select("estimate", "se").row(0)
    assert_allclose(result.item_estimates.values["a"], np.sqrt(variance), atol=1e-3)
    assert_allclose(
        result.item_estimates.standard_errors["a"], variance_se / 2 / np.sqrt(variance), rtol=1e-2
    )


def test_equal_latent_parameters_merge_groups():
    fit, merged = rg.fit(Y, "2pl", groups=GROUPS), rg.fit(Y, "2pl", groups=np.where(GROUPS == "a", "a", "b"))
    result = estimate_with_columns(fit, 1, equality_class=np.array([-1, -1, 0, 1, 0, 1]))
    assert result.parameter_count == merged.n_parameters
    expected = merged.latent[[2, 3, 2, 3]]
    assert_allclose(result.spec.latent.parameters.value[2:], expected["estimate"], atol=1e-3)
    assert_allclose(result.standard_errors[-4:], expected["se"], rtol=1e-2)


def test_equal_intercepts_maximize_likelihood_over_their_common_value():
    fit = rg.fit(Y, "2pl", groups=GROUPS)
    table = get_table(fit, 0)
    row_mask = (table.kind == Kind.INTERCEPT) & (table.item < 2)
    result = estimate_with_columns(fit, 0, equality_class=np.where(row_mask, 7, -1))
    first, second = result.spec.ability.parameters.value[row_mask]
    assert first == second
    low, middle, high = (
        estimate_with_columns(fit, 0, value=np.where(row_mask, first + step, np.nan), is_free=~row_mask)
        for step in (-0.05, 0, 0.05)
    )
    assert middle.log_likelihood == pytest.approx(result.log_likelihood, abs=1e-3)
    assert max(low.log_likelihood, high.log_likelihood) < result.log_likelihood - 0.01


def test_active_bound_equals_fixed_value():
    fit = rg.fit(Y, "rasch")
    limit = fit.latent_cov[0, 0] / 2
    result = estimate_with_columns(fit, 1, bounds=np.array([[-1, 1], [0.01, limit]]))
    fixed = estimate_with_columns(fit, 1, value=np.array([0, limit]), is_free=np.zeros(2, bool))
    assert result.populations[0].variances[0] == (pytest.approx(limit), None, True, True)
    assert_allclose(result.item_estimates.values["d"], fixed.item_estimates.values["d"], atol=1e-3)


def test_prior_applies_to_its_row_only():
    fit = rg.fit(Y, "2pl", groups=GROUPS)
    prior, hyperparameters = get_table(fit, 1).prior.copy(), np.zeros((6, 2))
    prior[2], hyperparameters[2] = PriorFamily.NORMAL, (0.5, 0.001)
    result = estimate_with_columns(fit, 1, prior=prior, hyperparameters=hyperparameters)
    _, constrained, unconstrained = (population.means[0] for population in result.populations)
    assert (constrained.value, constrained.se) == pytest.approx((0.5, 0.001), rel=0.01)
    assert unconstrained.se > 0.05


@pytest.mark.parametrize(
    ("table_index", "columns", "message"),
    [
        (0, {"group": np.zeros(12, np.int64)}, "only latent parameters have a group"),
        (0, {"is_free": np.zeros(12, bool)}, "a fixed value must be finite"),
        (1, {"prior": np.full(2, PriorFamily.BETA, np.uint8)}, "a beta prior requires a lower asymptote"),
    ],
)
def test_estimator_rejects_constraint_that_it_cannot_impose(table_index, columns, message):
    with pytest.raises(rg.InputError, match=message):
        estimate_with_columns(rg.fit(Y, "2pl"), table_index, **columns)
