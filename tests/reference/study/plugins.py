"""Plug-ins whose values show the seeds that they were given."""

import rgfast as rg


def generate(seed, **settings):
    return rg.simulate(seed, **settings)


def draw(sample, *, seed):
    return {"drawn": seed % 1000}
