"""Test data: samples simulated with NumPy, and reference results from R."""

import json
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
from hypothesis import strategies as st
from scipy.special import expit

import rgfast as rg
from support import REFERENCE_DIRECTORY
from support.reference import ReferenceModel, compute_correct_probability

seeds = st.integers(0, 2**32)
THREE_ITEM_TABLE = {"item": ["x", "y", "z"], "a": [1.0, 1.0, 1.0], "b": [-1.0, 0.0, 1.0]}


class Case(NamedTuple):
    y: np.ndarray
    a: np.ndarray
    d: np.ndarray
    c: np.ndarray
    flags: np.ndarray
    flag_d: np.ndarray

    @property
    def calibration(self):
        return rg.Calibration.from_items({"a": self.a, "d": self.d, "c": self.c})

    @property
    def model(self):
        return build_3pl_model(self.a, self.d, self.c)

    def build_holman_glas_model(self, cov):
        """Return the reference model and its data: the unflagged scores, followed by the flags."""
        model = ReferenceModel.from_columns(self._asdict(), cov=cov)
        return model, np.c_[np.where(self.flags == 1, np.nan, self.y), self.flags]


def build_3pl_model(a, d, c=0.0, variance=1.0):
    return ReferenceModel.from_columns({"a": a, "d": d, "c": c}, cov=variance)


def draw_case(
    seed, person_count=300, item_count=9, missing_rate=0.15, max_asymptote=0.25, slope_range=(0.6, 2.0)
):
    rng = np.random.default_rng(seed)
    a = rng.uniform(*slope_range, item_count)
    d = rng.normal(size=item_count)
    c = rng.uniform(0.2, 1, item_count) * max_asymptote
    theta, propensity = rng.multivariate_normal([0, 0], [[1, -0.5], [-0.5, 1]], person_count).T[:, :, None]
    y = (rng.random((person_count, item_count)) < compute_correct_probability(a * theta + d, c)).astype(float)
    flag_d = rng.normal(-2, 0.5, item_count)
    flags = (rng.random(y.shape) < compute_correct_probability(1.5 * propensity + flag_d)).astype(float)
    missing_mask = rng.random(y.shape) < missing_rate
    y[missing_mask] = flags[missing_mask] = np.nan
    return Case(y, a, d, c, flags, flag_d)


@cache
def simulate_adaptive_test(person_count, item_count, test_length):
    """Simulate a test that selects items near the provisional ability estimate (about 50% correct)."""
    rng = np.random.default_rng(1)
    a = rng.uniform(0.8, 2, item_count)
    b = np.sort(rng.normal(0, 1.2, item_count))
    theta = rng.normal(size=person_count)
    y = np.full((person_count, item_count), np.nan)
    estimate = np.zeros(person_count)
    person_indices = np.arange(person_count)
    for step in range(test_length):
        item_indices = np.searchsorted(b, estimate + rng.normal(0, 0.2, person_count)).clip(0, item_count - 1)
        while (is_administered := ~np.isnan(y[person_indices, item_indices])).any():
            item_indices = (item_indices + is_administered) % item_count
        y[person_indices, item_indices] = rng.random(person_count) < compute_correct_probability(
            a[item_indices] * (theta - b[item_indices])
        )
        estimate += (
            1.4
            * (
                y[person_indices, item_indices]
                - compute_correct_probability(1.4 * (estimate - b[item_indices]))
            )
            / (1.5 + 0.45 * step)
        )
    return y, theta, rg.Calibration.from_items({"a": a, "b": b})


@cache
def load_reference_results():
    return json.loads((REFERENCE_DIRECTORY / "irt" / "reference.json").read_text())


def load_reference_data(name):
    return [
        pl.read_csv(REFERENCE_DIRECTORY / "irt" / f"{name}_{part}.csv") for part in ("responses", "flags")
    ]


def load_reference_calibration(name, label):
    """Return mirt's stored estimates as a `Calibration`."""
    mirt_fit, (responses, flags) = load_reference_results()[name][label], load_reference_data(name)
    items = pl.DataFrame(
        {key: mirt_fit["items"][key][: responses.width] for key in ("a1", "d", "g")}, strict=False
    )
    items = items.with_columns(item=pl.Series(responses.columns))
    if label.startswith("holman"):
        flag_d = np.full(responses.width, np.nan)
        flag_d[flags.to_numpy().any(axis=0)] = mirt_fit["items"]["d"][responses.width :]
        items = items.with_columns(flag_d=flag_d)
    return rg.Calibration.from_items(items, latent_cov=mirt_fit["latent_cov"])


def draw_ordinal_scores(seed, person_count, max_scores, missing_rate=0.0):
    """Draw scores from 0 to `max_scores` by thresholding normal variables with one common factor."""
    rng = np.random.default_rng(seed)
    loadings = rng.uniform(0.5, 0.8, len(max_scores))
    latent = loadings * rng.normal(size=(person_count, 1)) + np.sqrt(1 - loadings**2) * rng.normal(
        size=(person_count, len(max_scores))
    )
    thresholds = [
        np.linspace(-1.5, 1.5, max_score + 2)[1:-1] + rng.uniform(-0.5, 0.5) for max_score in max_scores
    ]
    y = np.column_stack(
        [
            np.searchsorted(item_thresholds, column)
            for item_thresholds, column in zip(thresholds, latent.T, strict=True)
        ]
    )
    return np.where(rng.random(y.shape) < missing_rate, np.nan, y)


def draw_two_groups(model, seed, person_count, missing_rate=0.1):
    """Return scores, labels and traits for a reference group and a focal group (lower mean, larger SD)."""
    focal = replace(model, mean=model.mean - 0.5, cov=1.4 * model.cov)
    samples = (
        model.draw_responses(seed, person_count // 2, missing_rate),
        focal.draw_responses(seed + 1, person_count // 2, missing_rate),
    )
    y, theta = (np.concatenate(arrays) for arrays in zip(*samples, strict=True))
    return y, np.repeat(["a", "b"], person_count // 2), theta


def draw_flags(seed, y, theta):
    """Return flags whose propensity decreases with the first trait, and the Holman-Glas data matrix."""
    rng = np.random.default_rng([seed, 2])
    propensity = -0.6 * theta[:, :1] + rng.normal(size=(len(y), 1))
    flags = np.where(np.isnan(y), np.nan, rng.random(y.shape) < compute_correct_probability(propensity - 1.5))
    return flags, np.c_[np.where(flags == 1, np.nan, y), flags]


def inject_guesses(seed, y, gamma=3.0, threshold=6.0):
    """Return scores, times and the guess mask under the time mixture. Polytomous guesses score 0."""
    rng = np.random.default_rng([seed, 3])
    times = np.where(np.isnan(y), np.nan, np.exp(rng.normal(2.7, 1.0, y.shape)))
    guess_mask = rng.random(y.shape) > expit(gamma * np.log(times / threshold))
    correct_guess_mask = rng.random(y.shape) < np.where(np.nanmax(y, axis=0) > 1, 0, 0.25)
    return np.where(guess_mask, correct_guess_mask, y), times, guess_mask


def build_simple_loadings(trait_count, items_per_trait):
    """Return simple-structure loadings with `items_per_trait` items on each trait."""
    return np.repeat(np.eye(trait_count), items_per_trait, axis=0)
