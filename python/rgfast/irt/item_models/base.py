"""The contract of an item model."""

from typing import Protocol


class ItemModel(Protocol):
    """A named choice of a response function and of constraints on its parameters.

    The formulas belong to a *family*, which is an implementation of the core's `ItemModel` trait. With two
    categories, every model reduces to the dichotomous family.
    """

    @property
    def name(self) -> str:
        """The lowercase name in `model` arguments, item tables and calibration files."""

    @property
    def polytomous_family(self) -> str | None:
        """The family of an item with more than two categories, or None if scores must be 0 or 1."""

    @property
    def has_unit_slopes(self) -> bool:
        """Whether the slopes are fixed at 1, so that the latent variance is estimated instead."""

    @property
    def has_lower_asymptote(self) -> bool:
        """Whether an item has the parameter c."""
