"""Item and population parameters, and the likelihood of responses given the traits."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.linalg import block_diag
from scipy.special import expit

import rgfast as rg
from support.reference.items import RESPONSE_FUNCTIONS

MIN_PROBABILITY = 1e-290
"""Keeps logarithms and reciprocals of probabilities finite."""
COMPLEX_STEP = 1e-30


class Mixture(NamedTuple):
    """The time mixture: a response is either engaged or a guess."""

    log_odds: np.ndarray
    """Of an engaged response, by person and item."""
    chance: np.ndarray
    """The probability that a guess exceeds the item's lowest score, by item."""

    @classmethod
    def from_times(cls, times, thresholds, gamma, chance):
        """A response without a time or a threshold is engaged."""
        log_odds = gamma * np.log(times / thresholds)
        return cls(np.where(np.isnan(log_odds), np.inf, log_odds), np.broadcast_to(chance, times.shape[1]))

    def select_persons(self, indices):
        return self._replace(log_odds=self.log_odds[indices])


@dataclass
class ReferenceModel:
    slopes: np.ndarray
    """Indexed by item and trait."""
    intercepts: np.ndarray
    """Indexed by item and score from 0. It is 0 at an item's lowest score, and -inf at impossible scores."""
    lower_asymptotes: np.ndarray
    mean: np.ndarray
    cov: np.ndarray
    models: tuple[str, ...] | None = None
    """Each item's key in `RESPONSE_FUNCTIONS`. By default "3pl" if its maximum score is 1, else "gpcm"."""

    def __post_init__(self):
        if self.models is None:
            is_polytomous = np.isfinite(self.intercepts[:, 2:]).any(axis=1)
            self.models = tuple(np.where(is_polytomous, "gpcm", "3pl").tolist())

    @classmethod
    def from_columns(cls, columns, mean=0.0, cov=1.0, models=None):
        """Build a model from a table or dict with the parameter columns of `Fit.items`.

        A `flag_d` column appends each item's flag indicator as a Rasch item on a last trait.
        """
        item_count = len(columns["d" if "d" in columns else "d1"])

        def read_column(name, default):
            values = np.array(columns[name] if name in columns else default, float)
            return np.broadcast_to(np.where(np.isnan(values), default, values), item_count)

        names = list(columns.columns if isinstance(columns, pl.DataFrame) else columns)
        slope_names = [name for name in names if name.startswith("a_")] or ["a"]
        slopes = np.column_stack([read_column(name, 0) for name in slope_names])
        max_score = max((int(name[1:]) for name in names if name[0] == "d" and name[1:].isdigit()), default=1)
        intercepts = np.column_stack([read_column(f"d{k}", -np.inf) for k in range(max_score + 1)])
        intercepts[:, 1] = np.maximum(intercepts[:, 1], read_column("d", -np.inf))
        intercepts[np.arange(item_count), read_column("min_score", 0).astype(int)] = 0
        model = cls(slopes, intercepts, read_column("c", 0), np.atleast_1d(mean), np.atleast_2d(cov), models)
        if "flag_d" in names:
            model = model.append_flag_items(read_column("flag_d", -np.inf))
        return replace(model, mean=model.mean + np.zeros(len(model.cov)))

    @classmethod
    def from_seed(cls, seed, max_scores, loadings=None, correlation=0.4, lower_asymptote=0.0):
        """Build a model with random parameters and the specified `max_scores`."""
        rng, max_scores = np.random.default_rng(seed), np.array(max_scores)
        loadings = np.ones((len(max_scores), 1)) if loadings is None else np.array(loadings)
        intercepts = rng.normal(0, 0.7, (len(max_scores), max_scores.max() + 1))
        intercepts[:, 0], intercepts[np.arange(max_scores.max() + 1) > max_scores[:, None]] = 0, -np.inf
        trait_count = loadings.shape[1]
        slopes = loadings * rng.uniform(0.8, 1.6, loadings.shape) / np.sqrt(max_scores)[:, None]
        cov = correlation + (1 - correlation) * np.eye(trait_count)
        return cls(slopes, intercepts, lower_asymptote * (max_scores == 1), np.zeros(trait_count), cov)

    def append_flag_items(self, flag_intercepts):
        """Return the Holman-Glas model. `mean` and `cov` must already include the guessing propensity."""
        intercepts = np.full_like(self.intercepts, -np.inf)
        intercepts[:, 0], intercepts[:, 1] = 0, flag_intercepts
        return replace(
            self,
            slopes=block_diag(self.slopes, np.ones((len(intercepts), 1))),
            intercepts=np.vstack([self.intercepts, intercepts]),
            lower_asymptotes=np.append(self.lower_asymptotes, np.zeros(len(intercepts))),
            models=(*self.models, *["rasch"] * len(intercepts)),
        )

    @property
    def names(self):
        return [f"i{index}" for index in range(len(self.slopes))]

    @property
    def traits(self):
        """The loading pattern, in the format of the `traits` argument of `rg.fit`."""
        return {
            trait: [name for name, slope in zip(self.names, trait_slopes, strict=True) if slope]
            for trait, trait_slopes in zip("ABCDEFG", self.slopes.T, strict=False)
        }

    @property
    def table(self):
        """The item parameters, in the format of `rg.Calibration.from_items`."""
        slope_names = [f"a_{trait}" for trait in self.traits] if len(self.traits) > 1 else ["a"]
        intercept_columns = np.where(np.isinf(self.intercepts), np.nan, self.intercepts).T[1:]
        columns = dict(zip(slope_names, self.slopes.T, strict=True)) | {"c": self.lower_asymptotes}
        columns |= {f"d{score}": column for score, column in enumerate(intercept_columns, 1)}
        return pl.DataFrame({"item": self.names} | columns, nan_to_null=True)

    @property
    def calibration(self):
        return rg.Calibration.from_items(
            self.table, model=self.models, latent_mean=self.mean, latent_cov=self.cov
        )

    def to_frame(self, y):
        return pl.DataFrame(y, self.names, orient="row", nan_to_null=True)

    def get_possible_scores(self, item):
        return np.flatnonzero(np.isfinite(self.intercepts[item]))

    def compute_item_probabilities(self, item, theta, z_shift=0.0, d_shift=0.0, c_shift=0.0):
        """Return the probabilities by possible score and row of `theta`, at shifted arguments."""
        scores = self.get_possible_scores(item)
        if len(scores) == 1:
            return np.ones((1, len(theta)))
        return RESPONSE_FUNCTIONS[self.models[item]](
            theta @ self.slopes[item] + z_shift,
            scores,
            self.intercepts[item, scores[1:]] + d_shift,
            self.lower_asymptotes[item] + c_shift,
        )

    def differentiate_item(self, item, theta, z=0, d=0, c=0):
        """Return the derivative of `compute_item_probabilities` in the direction (`z`, `d`, `c`)."""
        shifts = (1j * COMPLEX_STEP * component for component in (z, d, c))
        return self.compute_item_probabilities(item, theta, *shifts).imag / COMPLEX_STEP

    def compute_probabilities(self, theta):
        """Return the probabilities by item, score from 0 and row of `theta`."""
        probabilities = np.zeros((*self.intercepts.shape, len(theta)))
        for item, table in enumerate(probabilities):
            table[self.get_possible_scores(item)] = self.compute_item_probabilities(item, theta)
        return probabilities

    def compute_information(self, theta, observed_mask=True):
        """Return the Fisher information matrix of the observed items at the point `theta`."""
        information_by_item = [
            np.sum(
                self.differentiate_item(item, theta[None], z=1) ** 2
                / self.compute_item_probabilities(item, theta[None]).clip(MIN_PROBABILITY)
            )
            for item in range(len(self.slopes))
        ]
        return (self.slopes.T * information_by_item * observed_mask) @ self.slopes

    def compute_log_likelihoods(self, y, theta, mixture=None, item_indices=None):
        """Return log-likelihoods by person and row of `theta`. NaN in `y` is a missing response."""
        item_indices = range(len(self.slopes)) if item_indices is None else item_indices
        if mixture is not None:
            return sum(
                np.log(sum(self.compute_mixture_terms(item, y, theta, mixture))) for item in item_indices
            )
        indicators = np.hstack([self.build_indicators(item, y) for item in item_indices])
        probabilities = np.vstack([self.compute_item_probabilities(item, theta) for item in item_indices])
        return indicators @ np.log(probabilities.clip(MIN_PROBABILITY))

    def build_indicators(self, item, y):
        """Return 0/1 indicators by person and possible score."""
        indicators = y[:, [item]] == self.get_possible_scores(item)
        assert (indicators.any(axis=1) | np.isnan(y[:, item])).all(), f"item {item} has an impossible score"
        return indicators.astype(float)

    def compute_mixture_terms(self, item, y, theta, mixture):
        """Return P(y, engaged | theta) by person and node, and P(y, guess) by person.

        They are 1 and 0 for a missing response. A guess is equally likely on each score above the lowest.
        """
        indicators, chance = self.build_indicators(item, y), mixture.chance[item]
        log_odds, is_missing = mixture.log_odds[:, [item]], np.isnan(y[:, [item]])
        engaged = indicators @ self.compute_item_probabilities(item, theta).clip(MIN_PROBABILITY)
        higher_share = indicators[:, 1:].sum(axis=1, keepdims=True) / max(indicators.shape[1] - 1, 1)
        guessed = (1 - chance) * indicators[:, :1] + chance * higher_share
        engaged = np.where(is_missing, 1, expit(log_odds) * engaged).clip(MIN_PROBABILITY)
        return engaged, expit(-log_odds) * guessed

    def draw_responses(self, seed, person_count, missing_rate=0.0):
        """Return simulated item scores and the true trait values."""
        rng = np.random.default_rng([seed, 1])
        theta = rng.multivariate_normal(self.mean, self.cov, person_count, method="cholesky")
        cumulative_probabilities = self.compute_probabilities(theta).cumsum(axis=1)
        y = (cumulative_probabilities < rng.random((len(self.slopes), 1, person_count))).sum(axis=1).T
        return np.where(rng.random(y.shape) < missing_rate, np.nan, y), theta
