"""The data sets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import expit

import rgfast as rg

SMALL_SIZES = [(200, 10), (2000, 50), (500, 2000)]
LARGE_SIZES = [(200_000, 3000, 40), (1_000_000, 60)]
GUESSING_SETTINGS = {
    "guess_counts": "rasch",
    "guess_items": "random",
    "disengaged_share": 0.5,
    "guess_rate": 0.1,
}


def build_log(data: rg.ResponseData, time_decimals: int) -> pl.DataFrame:
    """Converts complete data to a row per response, with person and item indices as labels."""
    person, item = np.indices(data.shape, np.uint32)
    scores, times = data.responses.astype(np.uint8), data.times.round(time_decimals)
    columns = {"id": person, "item": item, "resp": scores, "rt": times}
    return pl.DataFrame({name: column.ravel() for name, column in columns.items()})


@dataclass(frozen=True)
class Shape:
    seed: int
    persons: int
    items: int
    length: int | None = None
    """The number of items in an adaptive test."""

    def __str__(self) -> str:
        return f"{self.persons:,} x " + (f"{self.length} of " if self.length else "") + f"{self.items:,}"

    def simulate(self) -> rg.Sample:
        sparse = {"items_per_person": self.length} if self.length else {}
        return rg.simulate(self.seed, persons=self.persons, items=self.items, **GUESSING_SETTINGS, **sparse)

    @cached_property
    def log(self) -> pl.DataFrame:
        """A row per response."""
        if self.length:
            return self._simulate_adaptive_log(self.length)
        return build_log(self.simulate().data, time_decimals=2)

    def _simulate_adaptive_log(self, length: int) -> pl.DataFrame:
        """Items are selected near each examinee's ability; 20% of examinees guess on 25% of their items."""
        rng, shape = np.random.default_rng(self.seed), (self.persons, length)
        a, b = rng.uniform(0.7, 2, self.items), np.sort(rng.normal(0, 1.3, self.items))
        theta = rng.normal(size=(self.persons, 1))
        item = np.searchsorted(b, theta + rng.normal(0, 0.7, shape)).clip(0, self.items - 1)
        is_guess = (rng.random((self.persons, 1)) < 0.2) & (rng.random(shape) < 0.25)
        is_correct = rng.random(shape) < np.where(is_guess, 0.25, expit(a[item] * (theta - b[item])))
        times = rng.lognormal(np.where(is_guess, 0.7, 3.4), 0.5).round(2)
        columns = {"id": np.indices(shape)[0], "item": item, "resp": is_correct.astype(np.int8), "rt": times}
        log = pl.DataFrame({name: column.ravel() for name, column in columns.items()})
        return log.unique(["id", "item"], keep="first", maintain_order=True)

    @cached_property
    def data(self) -> rg.ResponseData:
        return rg.read(self.log)

    @cached_property
    def flags(self) -> rg.Flags:
        return rg.flag(self.data, "nt20")

    @cached_property
    def fit(self) -> rg.Fit:
        return rg.fit(self.data, "2pl", se=False, threads=1)

    @cached_property
    def dense_responses(self) -> np.ndarray:
        """The input format of PyPI mirt: a dense matrix with -1 for a missing response."""
        items = self.log["item"].cast(pl.String).replace_strict(self.data.items, range(len(self.data.items)))
        responses = np.full(self.data.shape, -1, np.int8)
        responses[self.log["id"], items] = self.log["resp"]
        return responses

    @property
    def fit_input(self) -> rg.ResponseData | np.ndarray:
        """The input of `rg.fit`: the peer's dense matrix, unless the test is adaptive."""
        return self.data if self.length else self.dense_responses


def build_shapes(seed: int, is_large: bool = True) -> list[Shape]:
    return [Shape(seed, *size) for size in SMALL_SIZES + LARGE_SIZES * is_large]
