"""ML, MAP and WLE ability estimates with standard errors.

`compute_ml`, `compute_map` and `compute_wle` search a dense unidimensional grid, so they find the global
maximum for every row of `y`. `compute_modal_score` is a local search for one row, on any number of traits.
"""

import numpy as np
from scipy import optimize

from support.reference.differences import compute_hessian
from support.reference.model import MIN_PROBABILITY


def interpolate_maximum(x, objective_values):
    """Return each row's maximiser by parabolic interpolation, and its SE. Both are NaN at a grid boundary."""
    max_indices, step = objective_values.argmax(axis=1), x[1] - x[0]
    interior_indices = np.clip(max_indices, 1, len(x) - 2)
    rows = np.arange(len(max_indices))
    left, middle, right = (objective_values[rows, interior_indices + k] for k in (-1, 0, 1))
    second_difference = np.where(max_indices == interior_indices, left - 2 * middle + right, np.nan)
    estimates = x[interior_indices] + step * (left - right) / (2 * second_difference)
    return estimates, step / np.sqrt(-second_difference)


def compute_ml(model, y):
    x = np.linspace(-6, 6, 12001)
    return interpolate_maximum(x, model.compute_log_likelihoods(y, x[:, None]))


def compute_map(model, y):
    standard_nodes = np.linspace(-10, 10, 40001)
    x = model.mean.item() + np.sqrt(model.cov.item()) * standard_nodes
    return interpolate_maximum(x, model.compute_log_likelihoods(y, x[:, None]) - standard_nodes**2 / 2)


def compute_wle(model, y):
    """Maximise the integral of Warm's (1989) estimating function, score + J / (2 I)."""
    x, step = np.linspace(-20, 20, 40001, retstep=True)
    item_terms = []
    for item, (slope,) in enumerate(model.slopes):
        probabilities = model.compute_item_probabilities(item, x[:, None]).clip(MIN_PROBABILITY)
        first = model.differentiate_item(item, x[:, None], z=slope)
        second = np.gradient(first, step, axis=1)
        item_terms.append((first * [second, first] / probabilities).sum(axis=1))
    j, information = ~np.isnan(y) @ np.swapaxes(item_terms, 0, 1)
    correction = j / (2 * information)
    log_weights = (correction.cumsum(axis=1) - correction / 2) * step
    return interpolate_maximum(x, model.compute_log_likelihoods(y, x[:, None]) + log_weights)


def compute_modal_score(model, row, method, mixture=None):
    """Return one examinee's "ml", "map" or "wle" estimate, with standard errors from the Hessian.

    "wle" uses the Jeffreys prior, which equals Warm's weight function only for the 2PL and the GPCM.
    """

    def compute_objective(theta):
        log_likelihood = model.compute_log_likelihoods(row[None], theta[None], mixture)[0, 0]
        if method == "map":
            return log_likelihood - (theta - model.mean) @ np.linalg.solve(model.cov, theta - model.mean) / 2
        if method == "wle":
            return log_likelihood + np.linalg.slogdet(model.compute_information(theta, ~np.isnan(row)))[1] / 2
        return log_likelihood

    theta = optimize.minimize(lambda theta: -compute_objective(theta), model.mean, jac="3-point", tol=1e-9).x
    return theta, np.sqrt(np.linalg.inv(-compute_hessian(compute_objective, theta)).diagonal())
