"""The objective that a fit should maximise, derived from the arguments of its `Case`.

The free parameters, bounds and priors follow the documentation. Only the estimates come from the fit.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

import rgfast as rg
from support.reference import Group, Mixture, ReferenceModel, compute_log_likelihood_and_gradient, count_nodes
from support.reference.fits import build_population, read_item_columns, read_latent_values
from support.reference.posterior import partition_traits

MAX_GRID_SIZE = 12_000_000


class GridTooLargeError(Exception):
    """The reference's uniform grid would exceed `MAX_GRID_SIZE`."""


class Parameter(NamedTuple):
    value: float
    bounds: tuple[float, float]
    prior: tuple[float, float] | None = None
    """The shapes of a beta prior for c, and the mean and SD of a normal prior otherwise."""


def recode_responses(case, has_flag_items):
    """Return the scores after the case's approach, the flags, and weights that are 0 for excluded rows."""
    scores, approach = case.scores.copy(), case.options.get("approach")
    observed_mask, flags = ~np.isnan(scores), case.options.get("flags")
    included_mask = observed_mask.any(axis=1)
    if approach == "filtered":
        included_mask &= 10 * flags.sum(axis=1) <= observed_mask.sum(axis=1)
    elif flags is not None:
        scores[flags] = 0 if approach == "penalized" else np.nan
        included_mask = included_mask if has_flag_items else ~np.isnan(scores).all(axis=1)
    weights = case.options.get("weights", 1.0) * included_mask
    flags = None if flags is None else np.where(observed_mask, flags, np.nan)
    return scores, flags, weights / weights[included_mask].mean()


def build_covariance(sds, partials):
    """`partials[s, t]` is the correlation of traits s < t given the traits before s."""
    factor = np.eye(len(sds))
    for s, t in combinations(range(len(sds)), 2):
        factor[t, s], factor[t, t] = (
            factor[t, t] * partials[s, t],
            factor[t, t] * np.sqrt(1 - partials[s, t] ** 2),
        )
    return np.outer(sds, sds) * (factor @ factor.T)


class CaseObjective:
    """The log posterior of a case, as a function of the parameters that should be free."""

    def __init__(self, case, fit):
        self.case, self.models, self.priors = case, fit.models, fit.priors or rg.Priors(None, None, None)
        self.items, latent = read_item_columns(fit), read_latent_values(fit)
        self.y, flags, self.weights = recode_responses(case, "flag_d" in self.items)
        self.traits = list(case.options.get("traits", ["ability"]))
        self.parameters, self.fixed_values = {}, {}
        self.scaled_traits, self.located_traits = set(), set()
        for item, status in enumerate(fit.items["status"]):
            if status in ("constant", "unobserved"):
                self.y[:, item] = np.nan
            else:
                self._add_item(item)
        if "flag_d" in self.items:
            self._add_flag_items(flags)
        if (None, "gamma") in latent:
            self._add("gamma", latent[None, "gamma"], (1, 50))
            self._add("offset", latent[None, "offset"], (-6, 0), is_free="thresholds" not in case.options)
            thresholds = self.items["time_threshold"].clip(1e-300)
            self.unshifted_thresholds = thresholds / np.exp(latent[None, "offset"])
        labels = np.array(case.options.get("groups", [None] * len(self.y)))
        self.person_masks = {
            label: (labels == label) & (self.weights > 0) for label in sorted(set(labels.tolist()))
        }
        for index, label in enumerate(self.person_masks):
            self._add_population(label, *build_population(fit, latent, label), is_reference=index == 0)
        self.keys = list(self.parameters)
        self.estimates = np.array([parameter.value for parameter in self.parameters.values()], float)
        self.bounds = np.reshape([parameter.bounds for parameter in self.parameters.values()], (-1, 2))

    def _add(self, key, value, bounds, prior=None, is_free=True):
        if is_free:
            self.parameters[key] = Parameter(value, bounds, prior)
        else:
            self.fixed_values[key] = value

    def _add_item_parameter(self, column, item, bounds, prior):
        self._add((column, item), self.items[column][item], bounds, prior)

    def _add_item(self, item):
        options, name, max_score = self.case.options, self.case.item_names[item], self.case.max_scores[item]
        anchor = options.get("anchors", {}).get(name, {})
        fixed_columns = {column for column, value in anchor.items() if value is not None}
        traits = [
            trait for trait, names in options.get("traits", {"ability": [name]}).items() if name in names
        ]
        if options["model"] == "rasch" or "a" in fixed_columns:
            self.scaled_traits.update(traits)
        else:
            for trait in traits:
                column = f"a_{trait}" if len(self.traits) > 1 else "a"
                self._add_item_parameter(column, item, (-10, 10), self.priors.a)
        min_score = int(self.items["min_score"][item]) if "min_score" in self.items else 0
        for k in range(1, max_score - min_score + 1):
            column = f"d{k + min_score}" if max_score > 1 else "d"
            if not np.isfinite(self.items[column][item]):
                continue
            if column in fixed_columns:
                self.located_traits.update(traits)
            else:
                multiplier = 1 if self.models[item] == "graded" else k
                prior = self.priors.d and tuple(multiplier * value for value in self.priors.d)
                self._add_item_parameter(column, item, (-60 * multiplier, 60 * multiplier), prior)
        if options["model"].startswith("3pl") and max_score == 1 and "c" not in fixed_columns:
            self._add_item_parameter("c", item, (0, 0.999), self.priors.c)

    def _add_flag_items(self, flags):
        self.traits.append("guessing")
        self.scaled_traits.add("guessing")
        is_modeled = np.isfinite(self.items["flag_d"])
        self.y = np.hstack([self.y, np.where(is_modeled, flags, np.nan)])
        for item in np.flatnonzero(is_modeled):
            self._add_item_parameter("flag_d", item, (-60, 60), self.priors.d)

    def _add_population(self, label, mean, cov, is_reference):
        for t, trait in enumerate(self.traits):
            is_mean_free = not is_reference or trait in self.located_traits
            is_sd_free = not is_reference or trait in self.scaled_traits
            self._add(("mean", label, t), mean[t], (-20, 20), is_free=is_mean_free)
            self._add(("sd", label, t), np.sqrt(cov[t, t]), (0.01, 10), is_free=is_sd_free)
        factor = np.linalg.cholesky(cov)
        for s, t in combinations(range(len(cov)), 2):
            value, limit = factor[t, s] / np.linalg.norm(factor[t, s:]), 0.95 if s else 0.99
            is_free = self.case.options.get("correlated", True) or self.traits[t] == "guessing"
            self._add(("correlation", label, s, t), value, (-limit, limit), is_free=is_free)

    def build_groups(self, x):
        values = self.fixed_values | dict(zip(self.keys, x, strict=True))
        items = {name: column.copy() for name, column in self.items.items()}
        for key, value in values.items():
            if isinstance(key, tuple) and key[0] in items:
                # The reference reads the loading pattern from the nonzero slopes.
                items[key[0]][key[1]] = value or 1e-300
        traits, groups = range(len(self.traits)), []
        for label, mask in self.person_masks.items():
            mean, sds = (np.array([values[name, label, t] for t in traits]) for name in ("mean", "sd"))
            partials = {pair: values["correlation", label, *pair] for pair in combinations(traits, 2)}
            model = ReferenceModel.from_columns(items, mean, build_covariance(sds, partials), self.models)
            mixture = None
            if "gamma" in values:
                times, chance = self.case.times[mask].clip(0.01), 0.25 * (self.case.max_scores == 1)
                thresholds = self.unshifted_thresholds * np.exp(values["offset"])
                mixture = Mixture.from_times(times, thresholds, values["gamma"], chance)
            groups.append(Group(model, self.y[mask], mixture, self.weights[mask]))
        return groups

    def has_ordered_intercepts(self, x):
        """Whether the intercepts of every graded item decrease, as its probabilities require."""
        model = self.build_groups(x)[0].model
        return all(
            (np.diff(row[np.isfinite(row)][1:]) <= 0).all()
            for row, name in zip(model.intercepts, model.models, strict=True)
            if name == "graded"
        )

    def compute_log_likelihood(self, x):
        """Return the value and the gradient."""
        for group in self.build_groups(x):
            node_counts = count_nodes(group.model)
            factor_size = max(node_counts[traits].prod() for traits in partition_traits(group.model))
            if max(node_counts.prod(), len(group.y) * factor_size) > MAX_GRID_SIZE:
                raise GridTooLargeError
        return compute_log_likelihood_and_gradient(self.build_groups, x)

    def compute_log_prior(self, x):
        """Return the value, up to a constant, and the gradient."""
        total, gradient = 0.0, np.zeros(len(x))
        for index, (key, parameter) in enumerate(self.parameters.items()):
            if parameter.prior and key[0] == "c":
                (alpha, beta), c = parameter.prior, max(x[index], 1e-100)
                total += xlogy(alpha - 1, c) + xlogy(beta - 1, 1 - c)
                gradient[index] = (alpha - 1) / c - (beta - 1) / (1 - c)
            elif parameter.prior:
                mean, sd = parameter.prior
                total -= ((x[index] - mean) / sd) ** 2 / 2
                gradient[index] = (mean - x[index]) / sd**2
        return total, gradient

    def compute_log_posterior(self, x):
        """Return the value and the gradient."""
        log_likelihood, gradient = self.compute_log_likelihood(x)
        log_prior, prior_gradient = self.compute_log_prior(x)
        return log_likelihood + log_prior, gradient + prior_gradient
