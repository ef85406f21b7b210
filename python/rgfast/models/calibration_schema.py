"""The Pydantic schema of a calibration file."""

from typing import Annotated

import polars as pl
from pydantic import BaseModel, Field

from rgfast.base.validation import validate_unique
from rgfast.errors import InputError
from rgfast.irt.populations import Population
from rgfast.irt.specification import LatentSpec


class Header(BaseModel):
    format: str
    version: int


class SavedGroup(BaseModel):
    group: str
    size: Annotated[float, Field(gt=0, lt=1e18)]
    mean: list[float]
    cov: list[list[float]]


class SavedCalibration(Header, extra="allow"):
    """The extra fields are the parameters of an approach, which validates them."""

    approach: str | None
    omissions: bool = False
    latent_mean: list[float] | float = 0.0
    latent_cov: list[list[float]] | float
    groups: list[SavedGroup] = []
    items: Annotated[list[dict[str, float | str | None]], Field(min_length=1)]

    def build_latent_spec(self, trait_count: int) -> LatentSpec:
        names = tuple(saved_group.group for saved_group in self.groups)
        validate_unique("group", names)
        for saved_group in self.groups:
            if len(saved_group.cov) != trait_count:
                raise InputError(
                    f"Group {saved_group.group} has {len(saved_group.cov)} traits, "
                    f"but latent_cov has {trait_count}."
                )
        populations = [Population.from_moments(group.mean, group.cov) for group in self.groups]
        return LatentSpec.from_populations(populations, names)

    def build_item_table(self) -> pl.DataFrame:
        names = dict.fromkeys(name for item in self.items for name in item)
        return pl.DataFrame({name: [item.get(name) for item in self.items] for name in names}, strict=False)
