"""One fit of each kind, in a module that child processes can import."""

import numpy as np

import rgfast as rg

KINDS = ("gpcm", "traits", "groups", "anchors", "holman-glas", "mixture")


GROUPS = np.arange(600) % 3


def simulate_sample(kind):
    settings = {
        "gpcm": {"partial_credit_items": 4},
        "traits": {"traits": 2, "cross_loading_items": 1},
    }.get(kind, {})
    return rg.simulate(seed=1, persons=600, items=12, disengaged_share=0.4, guess_rate=0.5, **settings)


def fit_model(kind):
    sample = simulate_sample(kind)
    options = {
        "gpcm": {},
        "traits": {"traits": sample.traits},
        "groups": {"groups": GROUPS, "weights": 1 + np.arange(600) % 7},
        "anchors": {"anchors": {sample.data.items[0]: {"a": 1.0, "d": 0.5}}},
        "holman-glas": {"flags": sample.flags, "approach": kind},
        "mixture": {"approach": kind},
    }[kind]
    return rg.fit(sample.data, "2pl/gpcm", threads=2, **options)


def collect_results(fit):
    tables = (
        fit.items,
        fit.latent,
        fit.scores(),
        fit.plausible_values(2).table,
        fit.item_fit(),
        fit.person_fit(),
    )
    return [table.rows() for table in tables]


def fit_and_collect(kind):
    return collect_results(fit_model(kind))
