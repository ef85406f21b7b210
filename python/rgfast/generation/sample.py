"""A simulated sample and its true parameter values."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.base.display import Displayable, View, to_nullable_series
from rgfast.data import Flags, ResponseData
from rgfast.data.responses import get_dataset
from rgfast.errors import InputError
from rgfast.generation.settings import TRAIT_NAMES, Settings
from rgfast.generation.true_items import TrueItems

_PERSON_FIELD_DTYPES = {
    "theta": np.float64,
    "propensity": np.float64,
    "disengaged": np.bool_,
    "focal": np.bool_,
}


@dataclass(frozen=True, eq=False, repr=False)
class Sample(Displayable):
    """A simulated data set: the observed `data` and `flags`, and the true values that generated them.

    `simulate` sets every attribute that applies. A study's plug-in generator may pass plain arrays, and
    may omit the attributes that its outcomes do not use. Every attribute is a constructor parameter.

    Attributes
    ----------
    data
        The observed responses, with response times and any groups and sampling weights.
    theta
        Each examinee's true ability on the first trait.
    flags
        The rapid-guessing flags available to an analysis, including any simulated flag errors.
    propensity
        Each examinee's latent propensity to guess.
    disengaged
        A mask of the examinees who may guess.
    focal
        A mask of the examinees in the focal group.
    guesses
        The true rapid guesses. They differ from `flags` only by the flag errors.
    effortful
        The responses before guessing was added.
    curves
        The true item parameters: a row per item, with the columns a, d and c. The slope a is that on the
        item's primary trait, and d is NaN for a polytomous item.
    abilities
        The true abilities of a multidimensional sample: a row per examinee and a column per trait.
    slopes
        The true slopes of a multidimensional sample: a row per item and a column per trait.
    steps
        The polytomous intercepts d1, d2, ...: a row per item, with NaN for dichotomous items.
    settings
        The settings passed to `simulate`, including defaults. They define the population.
    models
        The model of each item, by its name in `fit`, which defines the meaning of `steps`. By default,
        polytomous items follow the GPCM.

    Raises
    ------
    InputError
        If `theta`, `propensity`, `disengaged` or `focal` does not have one value per examinee.
    """

    data: ResponseData
    theta: NDArray[np.float64]
    flags: Flags | None = None
    propensity: NDArray[np.float64] | None = None
    disengaged: NDArray[np.bool_] | None = None
    focal: NDArray[np.bool_] | None = None
    guesses: Flags | None = None
    effortful: ResponseData | None = None
    curves: NDArray[np.float64] | None = None
    abilities: NDArray[np.float64] | None = None
    slopes: NDArray[np.float64] | None = None
    steps: NDArray[np.float64] | None = None
    settings: Settings | None = None
    models: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        for name, expected_type in (
            ("data", ResponseData),
            ("effortful", ResponseData),
            ("flags", Flags),
            ("guesses", Flags),
        ):
            if (value := getattr(self, name)) is not None and not isinstance(value, expected_type):
                object.__setattr__(self, name, expected_type(value))
        for name, dtype in _PERSON_FIELD_DTYPES.items():
            if (value := getattr(self, name)) is not None:
                column: NDArray[np.generic] = np.array(value, dtype=dtype)
                if column.shape != self.data.shape[:1]:
                    raise InputError(
                        f"{name} has shape {column.shape}, but data has {self.data.shape[0]} examinees. "
                        "Pass one value per examinee."
                    )
                column.setflags(write=False)
                object.__setattr__(self, name, column)

    @property
    def traits(self) -> dict[str, list[str]] | None:
        """The item names that load on each trait, in the format of `fit(traits=...)`.

        None for a unidimensional sample.
        """
        if self.slopes is None:
            return None
        names = np.array(self.data.items)
        return {
            trait: names[slopes != 0].tolist() for trait, slopes in _split_by_trait("", self.slopes).items()
        }

    @property
    def truth(self) -> pl.DataFrame:
        """The true person parameters, with a row per examinee.

        The columns are `person`, `theta`, `propensity`, `disengaged`, `focal` and `guesses` (a count).
        A multidimensional sample adds `theta_A`, `theta_B`, ..., and a weighted sample adds `weight`.
        """
        columns = {
            name: column for name in _PERSON_FIELD_DTYPES if (column := getattr(self, name)) is not None
        }
        if self.guesses is not None:
            columns["guesses"] = self.guesses.persons["flagged"]
        if self.abilities is not None:
            columns |= _split_by_trait("theta_", self.abilities)
        if self.data.context.weights is not None:
            columns["weight"] = self.data.context.weights
        return pl.DataFrame({"person": get_dataset(self.data).labels.persons, **columns})

    @property
    def items(self) -> pl.DataFrame | None:
        """The true item parameters, with a row per item, or None if `curves` is None.

        The columns are `item`, `a`, `d`, `b` and `c`. In a multidimensional sample `a_A`, `a_B`, ...
        replace `a` and `b`. Polytomous items add `d1`, `d2`, ... and `model`.
        """
        if self.curves is None:
            return None
        a, d, c = np.asarray(self.curves).T
        true_items = TrueItems.from_arrays(self.curves, self.slopes, self.steps, self.models)
        columns = {"a": a, "d": d, "b": true_items.compute_binary_difficulties(), "c": c}
        table = pl.DataFrame(
            [
                pl.Series("item", self.data.items),
                *(to_nullable_series(*column_entry) for column_entry in columns.items()),
            ]
        )
        if self.slopes is not None:
            table = table.select("item", *pl.DataFrame(_split_by_trait("a_", self.slopes)), "d", "c")
        if self.steps is not None:
            table = table.with_columns(
                to_nullable_series(f"d{k}", column) for k, column in enumerate(self.steps.T, 1)
            ).with_columns(pl.Series("model", true_items.models))
        return table

    def _build_view(self) -> View:
        return View("Sample of {:,} examinees x {:,} items".format(*self.data.shape), self.truth, ())


def _split_by_trait(prefix: str, table: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    return {prefix + name: column for name, column in zip(TRAIT_NAMES, table.T, strict=False)}
