"""The marginal likelihood and the posterior of the traits, by the trapezoidal rule on a product grid."""

from typing import NamedTuple

import numpy as np

HALF_WIDTHS = {1: 10, 2: 7.5, 3: 6.5, 4: 6}
"""The extent of the grid in prior standard deviations, by trait count."""


def count_nodes(model, half_width=None):
    """Return node counts by trait at which the spacing is below the smallest possible posterior SD."""
    score_ranges = [np.ptp(model.get_possible_scores(item)) for item in range(len(model.slopes))]
    max_precisions = np.linalg.inv(model.cov).diagonal() + np.square(score_ranges) @ model.slopes**2 / 4
    spacings = (0.5 if len(model.cov) == 1 else 0.9) / np.sqrt(max_precisions)
    half_width = half_width or HALF_WIDTHS[len(model.cov)]
    return (2 * half_width * np.sqrt(model.cov.diagonal()) / spacings).astype(int) + 2


def partition_traits(model):
    """Group the traits so that the likelihood is a product over groups. Cross-loaded traits share one."""
    loading_mask = model.slopes != 0
    is_cross_loaded = loading_mask[loading_mask.sum(axis=1) > 1].any(axis=0)
    shared = [np.flatnonzero(is_cross_loaded).tolist()] if is_cross_loaded.any() else []
    return shared + [[trait] for trait in np.flatnonzero(~is_cross_loaded).tolist()]


class Factor(NamedTuple):
    """The likelihood of the items that load on one group of traits."""

    traits: list[int]
    item_indices: np.ndarray
    theta: np.ndarray
    """The nodes, by node and trait. Traits outside the group are 0."""
    likelihoods: np.ndarray
    """By person and node, divided by each person's maximum."""
    log_maxima: np.ndarray


class Posterior:
    """The posterior of every row of `y` under `model`.

    `node_counts` (one count, or one for each trait) must be fixed if results are differenced.
    `half_width`, in prior SDs, must exceed its default in `HALF_WIDTHS` if a posterior lies that far out.
    """

    def __init__(self, model, y, mixture=None, node_counts=None, half_width=None):
        self.model, self.y, self.mixture = model, np.asarray(y, float), mixture
        half_width = half_width or HALF_WIDTHS[len(model.cov)]
        counts = count_nodes(model, half_width) if node_counts is None else node_counts
        counts = np.broadcast_to(counts, len(model.cov))
        half_widths = half_width * np.sqrt(model.cov.diagonal())
        offsets = [
            np.linspace(-width, width, count) for width, count in zip(half_widths, counts, strict=True)
        ]
        self.factors = [self._build_factor(traits, offsets) for traits in partition_traits(model)]

        # The grid's axes follow the order of the factors.
        order = [trait for factor in self.factors for trait in factor.traits]
        mesh = dict(zip(order, np.ix_(*(offsets[trait] for trait in order)), strict=True))
        self._offsets = [mesh[trait] for trait in range(len(order))]
        precision = np.linalg.inv(model.cov)
        prior = np.exp(-sum(precision[s, t] / 2 * mesh[s] * mesh[t] for s, t in np.ndindex(precision.shape)))
        self._prior = prior / prior.sum()

        self._scaled_marginals = self._marginalize(0).sum(axis=1)
        self.log_likelihoods = np.log(self._scaled_marginals) + sum(f.log_maxima for f in self.factors)
        """The marginal log-likelihood of each person."""

    def _build_factor(self, traits, offsets):
        mesh = np.meshgrid(*(self.model.mean[trait] + offsets[trait] for trait in traits), indexing="ij")
        theta = np.zeros((mesh[0].size, len(offsets)))
        theta[:, traits] = np.column_stack([axis.ravel() for axis in mesh])
        item_indices = np.flatnonzero(np.isin(np.abs(self.model.slopes).argmax(axis=1), traits))
        logs = self.model.compute_log_likelihoods(self.y, theta, self.mixture, item_indices)
        log_maxima = logs.max(axis=1)
        return Factor(traits, item_indices, theta, np.exp(logs - log_maxima[:, None]), log_maxima)

    def _marginalize(self, index):
        """Return prior * likelihood by person and node of factor `index`, summed over the other factors."""
        joint = np.moveaxis(self._prior.reshape([len(factor.theta) for factor in self.factors]), index, -1)
        others = [factor.likelihoods for factor in self.factors[:index] + self.factors[index + 1 :]]
        if others:
            joint = np.tensordot(others[0], joint, 1)
        for likelihoods in others[1:]:
            joint = np.einsum("pn,pn...->p...", likelihoods, joint)
        return self.factors[index].likelihoods * joint

    @property
    def log_likelihood(self):
        return self.log_likelihoods.sum()

    def iter_marginals(self):
        """Yield each factor with the posterior probabilities of its nodes, by person and node."""
        for index, factor in enumerate(self.factors):
            yield factor, self._marginalize(index) / self._scaled_marginals[:, None]

    def compute_eap(self):
        """Return the posterior means and standard deviations, by person and trait."""
        marginals = list(self.iter_marginals())
        means, squares = (sum(weights @ factor.theta**k for factor, weights in marginals) for k in (1, 2))
        return means, np.sqrt(squares - means**2)

    def compute_engaged_probabilities(self, item, theta):
        """Return P(engaged | y, theta) for the responses to `item`, by person and node."""
        if self.mixture is None:
            return 1.0
        engaged, guessed = self.model.compute_mixture_terms(item, self.y, theta, self.mixture)
        return engaged / (engaged + guessed)

    def compute_guess_probabilities(self):
        """Return P(guess | y) by person and item, with NaN for a missing response."""
        probabilities = 0 * self.y
        for factor, weights in self.iter_marginals():
            for item in factor.item_indices:
                guessed = 1 - self.compute_engaged_probabilities(item, factor.theta)
                probabilities[:, item] += (weights * guessed).sum(axis=1)
        return probabilities

    def sum_moments(self, person_weights):
        """Return the weighted sums over persons of E(theta - mean) and E(theta - mean)(theta - mean)'."""
        rest = (person_weights / self._scaled_marginals)[:, None]
        for factor in self.factors[1:]:
            rest = (rest[:, :, None] * factor.likelihoods[:, None]).reshape(len(rest), -1)
        counts = (self.factors[0].likelihoods.T @ rest).reshape(self._prior.shape) * self._prior
        first = [(counts * offset).sum() for offset in self._offsets]
        second = [[(counts * (s * t)).sum() for s in self._offsets] for t in self._offsets]
        return np.array(first), np.array(second)
