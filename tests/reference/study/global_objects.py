"""Plug-ins that each reference a global rgfast object, whose values are part of their fingerprints."""

from pathlib import Path

import numpy as np

import rgfast as rg

ITEMS = {"item": ["i1", "i2", "i3"], "a": [1.0, 1.2, 0.8], "d": [0.0, 0.5, -0.5]}
SCORES = (np.random.default_rng(1).normal(size=(60, 4)) + np.linspace(-2, 2, 60)[:, None] > 0).astype(int)

PRIORS = rg.Priors(d=(0.0, 2.0))
CALIBRATION = rg.Calibration.from_items(ITEMS, latent_mean=0.25)
HOLMAN_GLAS = rg.Calibration.from_items(ITEMS | {"flag_d": [-2.0, -1.0, -3.0]}, latent_cov=np.eye(2))
MIXTURE = rg.Calibration.from_items(ITEMS | {"time_threshold": [3.0, 4.0, 5.0]}, gamma=2.5)
GROUPS = rg.Calibration.load(Path(__file__).with_name("groups.json"))
DESIGN = rg.design("three-form", items=8, common=2)
DATA = rg.ResponseData([[1, 0, 1], [0, 0, 1]], [[20.0, 2.0, 30.0], [25.0, 35.0, 1.0]])
FLAGS = rg.Flags([[0, 1, 0], [0, 0, 1]])
FITTED_DATA = rg.ResponseData(SCORES)
FIT = rg.fit(FITTED_DATA, "rasch")


def use_priors(sample):
    return {"value": PRIORS.d[1]}


def use_calibration(sample):
    return {"value": CALIBRATION.items["a"].sum()}


def use_guessing_calibrations(sample):
    return {"value": HOLMAN_GLAS.items["flag_d"].sum() + MIXTURE.items["time_threshold"].sum()}


def use_groups(sample):
    return {"value": GROUPS.items["a"].sum()}


def use_design(sample):
    return {"value": DESIGN.pair_coverage.mean()}


def use_data(sample):
    return {"value": DATA.times.sum() + DATA.max_scores.sum() + FLAGS.matrix.sum()}


def use_fit(sample):
    return {"value": FIT.n_parameters + FITTED_DATA.shape[0]}
