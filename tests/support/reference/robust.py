"""The estimating equations of Huber and bisquare scores, and their sandwich standard errors."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from support.reference.model import MIN_PROBABILITY

WEIGHT_FUNCTIONS = {
    "huber": lambda r: 1 / np.maximum(np.abs(r), 1),
    "bisquare": lambda r: np.where(np.abs(r) < 4, (1 - (r / 4) ** 2) ** 2, 0),
}


class RobustTerms(NamedTuple):
    """Indexed by row of `y` and item. Derivatives are in the linear predictor; missing responses are 0."""

    slopes: np.ndarray
    weights: np.ndarray
    scores: np.ndarray
    information: np.ndarray

    @property
    def estimating_function(self):
        return (self.weights * self.scores) @ self.slopes

    @property
    def standard_errors(self):
        bread, meat = (
            np.einsum("pj,js,jt->pst", self.weights**power * self.information, self.slopes, self.slopes)
            for power in (1, 2)
        )
        inverse = np.linalg.inv(bread)
        return np.sqrt((inverse @ meat @ inverse).diagonal(axis1=1, axis2=2))


def compute_mean_step_intercept(model, item):
    """Return -a times the mean of the item's difficulties."""
    intercepts = model.intercepts[item, model.get_possible_scores(item)]
    return np.mean(intercepts[1:] if model.models[item] == "graded" else np.diff(intercepts))


def compute_robust_terms(model, y, theta, method, mixture=None):
    """Evaluate each row of `y` at the same row of `theta`."""
    item_terms = []
    for item, slopes in enumerate(model.slopes):
        probabilities = model.compute_item_probabilities(item, theta).T
        derivatives = model.differentiate_item(item, theta, z=1).T
        if mixture is not None:
            engaged, chance = expit(mixture.log_odds[:, [item]]), mixture.chance[item]
            step_count = probabilities.shape[1] - 1
            guess_probabilities = np.r_[1 - chance, np.full(step_count, chance / step_count)]
            probabilities = engaged * probabilities + (1 - engaged) * guess_probabilities
            derivatives = engaged * derivatives
        scores = derivatives / probabilities.clip(MIN_PROBABILITY)
        weights = WEIGHT_FUNCTIONS[method](theta @ slopes + compute_mean_step_intercept(model, item))
        observed_scores = (model.build_indicators(item, y) * scores).sum(axis=1)
        terms = weights, observed_scores, (derivatives * scores).sum(axis=1)
        item_terms.append(np.where(np.isnan(y[:, item]), 0, terms))
    return RobustTerms(model.slopes, *np.stack(item_terms, axis=-1))
