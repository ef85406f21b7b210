"""Checks of an `rg.Fit` against the reference likelihood."""

from itertools import combinations

import numpy as np
import polars.selectors as cs
import pytest
from numpy.testing import assert_allclose

from support.reference.differences import compute_hessian, compute_jacobian
from support.reference.gradient import Group
from support.reference.model import Mixture, ReferenceModel
from support.reference.posterior import Posterior, count_nodes


def split_scores(scores):
    """Return the ability estimates and standard errors, by person and trait."""
    return scores.select("^theta.*$").to_numpy(), scores.select("^se.*$").to_numpy()


def read_item_columns(fit):
    """Return the numeric columns of `fit.items` as float arrays, with NaN for null."""
    return {column.name: column.cast(float).to_numpy() for column in fit.items.select(cs.numeric())}


def read_latent_values(fit, column="estimate"):
    """Return a column of `fit.latent` by (group, parameter). The group is None if none applies."""
    return {(row.get("group"), row["parameter"]): row[column] for row in fit.latent.to_dicts()}


def build_population(fit, latent, group):
    """Return a group's latent mean and covariance, from values in the layout of `read_latent_values`."""
    traits = [*fit.traits, *["guessing"] * ("flag_d" in fit.items)]
    mean = np.array([latent.get((group, f"{trait}_mean"), 0.0) for trait in traits])
    sds = np.sqrt([latent[group, f"{trait}_variance"] for trait in traits])
    correlations = np.eye(len(traits))
    for (s, first), (t, second) in combinations(enumerate(traits), 2):
        name = f"correlation_{first}_{second}" if len(fit.traits) > 1 else "correlation"
        correlations[s, t] = correlations[t, s] = latent[group, name]
    return mean, correlations * np.outer(sds, sds)


class ReferenceFit:
    """The likelihood of a fit's data, as a function of the estimates that have standard errors.

    `y` holds the item scores, followed by any flag indicators. `times` selects the mixture model.
    """

    def __init__(self, fit, y, groups=None, weights=None, times=None, chance=0.25, node_count=None):
        self.fit, self.y, self.times, self.chance = fit, y, times, chance
        self.has_weights = weights is not None
        self.weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        self.person_masks = (
            {None: np.ones(len(y), bool)}
            if groups is None
            else {label: groups == label for label in np.unique(groups).tolist()}
        )
        self.items, self.latent = read_item_columns(fit), read_latent_values(fit)
        derived_columns = ("se_b", "se_a") if len(fit.traits) > 1 else ("se_b",)
        self.item_keys = [
            (name.removeprefix("se_"), row)
            for name, standard_errors in self.items.items()
            if name.startswith("se_") and name.rstrip("0123456789") not in derived_columns
            for row in np.flatnonzero(np.isfinite(standard_errors))
        ]
        latent_errors = {key: se for key, se in read_latent_values(fit, "se").items() if se is not None}
        self.latent_keys = list(latent_errors)
        self.estimates, self.standard_errors = np.transpose(
            [(self.items[name][row], self.items[f"se_{name}"][row]) for name, row in self.item_keys]
            + [(self.latent[key], se) for key, se in latent_errors.items()]
        )
        self.groups = self.build_groups(self.estimates)
        """The reference model and data of each group at the estimates, in the order of the sorted labels."""
        self.node_counts = node_count or np.max([count_nodes(group.model) for group in self.groups], axis=0)

    def build_groups(self, x):
        items = {name: column.copy() for name, column in self.items.items()}
        for (name, row), value in zip(self.item_keys, x, strict=False):
            items[name][row] = value
        latent = self.latent | dict(zip(self.latent_keys, x[len(self.item_keys) :], strict=True))
        groups = []
        for label, mask in self.person_masks.items():
            mean, cov = build_population(self.fit, latent, label)
            model, mixture = ReferenceModel.from_columns(items, mean, cov, self.fit.models), None
            if self.times is not None:
                thresholds = np.nanmean(self.times, axis=0) * np.exp(latent[None, "offset"])
                mixture = Mixture.from_times(self.times[mask], thresholds, latent[None, "gamma"], self.chance)
            groups.append(Group(model, self.y[mask], mixture, self.weights[mask]))
        return groups

    def iter_posteriors(self):
        """Yield each group's person mask and posterior at the estimates."""
        for mask, group in zip(self.person_masks.values(), self.groups, strict=True):
            yield mask, Posterior(group.model, group.y, group.mixture)

    def compute_person_log_likelihoods(self, x):
        """Return the weighted terms of the log-likelihood, ordered by group."""
        return np.concatenate(
            [
                weights * Posterior(model, y, mixture, self.node_counts).log_likelihoods
                for model, y, mixture, weights in self.build_groups(x)
            ]
        )

    def compute_log_likelihood(self, x):
        return self.compute_person_log_likelihoods(x).sum()

    def compute_covariance(self):
        """Return the inverse of the observed information at the estimates."""
        return np.linalg.inv(-compute_hessian(self.compute_log_likelihood, self.estimates))

    def assert_fit_matches(self):
        """Assert that the fit has the reference maximum and standard errors (sandwich, if weighted)."""
        assert self.fit.converged
        assert self.fit.log_likelihood == pytest.approx(self.compute_log_likelihood(self.estimates), abs=0.01)
        scores = compute_jacobian(self.compute_person_log_likelihoods, self.estimates)
        covariance = self.compute_covariance()
        assert np.abs(covariance @ scores.sum(axis=1) / self.standard_errors).max() < 0.01
        if self.has_weights:
            covariance = covariance @ scores @ scores.T @ covariance
        assert_allclose(self.standard_errors, np.sqrt(covariance.diagonal()), rtol=0.01)

    def assert_scores_match(self):
        """Assert that the EAP scores and their standard errors are the reference's."""
        scores, trait_count = self.fit.scores(), len(self.fit.traits)
        for person_mask, posterior in self.iter_posteriors():
            group_scores = scores.filter(person_mask)
            scored_mask = group_scores["status"].to_numpy() == "ok"
            assert scored_mask.mean() > 0.9
            for actual, expected in zip(split_scores(group_scores), posterior.compute_eap(), strict=True):
                assert_allclose(actual[scored_mask], expected[scored_mask, :trait_count], atol=0.001)
