"""The gradient of the marginal log-likelihood by Fisher's identity, for any parameterisation."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from support.reference.differences import compute_jacobian
from support.reference.model import MIN_PROBABILITY, Mixture, ReferenceModel
from support.reference.posterior import Posterior


class Group(NamedTuple):
    """The persons that share a latent distribution."""

    model: ReferenceModel
    y: np.ndarray
    mixture: Mixture | None = None
    weights: np.ndarray | float = 1.0


def compute_log_likelihood_and_gradient(build_groups, x, node_counts=None):
    """Evaluate the weighted log-likelihood of `build_groups(x)`, a list of `Group`, and its gradient."""
    log_likelihood, gradients = 0.0, []
    for model, y, mixture, weights in build_groups(x):
        posterior, weights = Posterior(model, y, mixture, node_counts), np.broadcast_to(weights, len(y))
        log_likelihood += weights @ posterior.log_likelihoods
        gradients += _differentiate_items(posterior, weights) + _differentiate_population(posterior, weights)

    def list_parameters(point):
        return _flatten([array for group in build_groups(point) for array in _get_parameters(group)])

    return log_likelihood, compute_jacobian(list_parameters, x, 1e-6) @ _flatten(gradients)


def _flatten(arrays):
    values = np.concatenate([np.ravel(array) for array in arrays])
    return np.where(np.isfinite(values), values, 0)


def _get_parameters(group):
    """The order is that of `_differentiate_items` followed by `_differentiate_population`."""
    model, log_odds = group.model, 0 * group.y if group.mixture is None else group.mixture.log_odds
    return [model.slopes, model.intercepts, model.lower_asymptotes, log_odds, model.mean, model.cov]


def _differentiate_items(posterior, person_weights):
    """Sum the expected counts of engaged responses times the derivatives of the log probabilities."""
    model, y = posterior.model, posterior.y
    slopes, intercepts = np.zeros(model.slopes.shape), np.zeros(model.intercepts.shape)
    lower_asymptotes, log_odds = np.zeros(len(slopes)), np.zeros(y.shape)
    for factor, node_weights in posterior.iter_marginals():
        theta, weights = factor.theta, node_weights * person_weights[:, None]
        for item in factor.item_indices:
            engaged_weights = weights * posterior.compute_engaged_probabilities(item, theta)
            counts = model.build_indicators(item, y).T @ engaged_weights
            ratios = counts / model.compute_item_probabilities(item, theta).clip(MIN_PROBABILITY)
            slopes[item] = (ratios * model.differentiate_item(item, theta, z=1)).sum(axis=0) @ theta
            lower_asymptotes[item] = np.vdot(ratios, model.differentiate_item(item, theta, c=1))
            scores = model.get_possible_scores(item)[1:]
            for score, direction in zip(scores, np.eye(len(scores)), strict=True):
                intercepts[item, score] = np.vdot(ratios, model.differentiate_item(item, theta, d=direction))
            if posterior.mixture is not None:
                prior_weights = person_weights * expit(posterior.mixture.log_odds[:, item])
                log_odds[:, item] = ~np.isnan(y[:, item]) * (engaged_weights.sum(axis=1) - prior_weights)
    return [slopes, intercepts, lower_asymptotes, log_odds]


def _differentiate_population(posterior, person_weights):
    first_moments, second_moments = posterior.sum_moments(person_weights)
    precision = np.linalg.inv(posterior.model.cov)
    residual = second_moments - person_weights.sum() * posterior.model.cov
    return [precision @ first_moments, precision @ residual @ precision / 2]
