"""Planned missingness designs: the allocation of items to forms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from types import MappingProxyType
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rgfast.base.display import Displayable, View
from rgfast.base.forks import require_polars_threads
from rgfast.base.numeric import Floats, make_read_only
from rgfast.base.validation import format_names, validate_count, validate_integer
from rgfast.data.wide_frames import prepend_id_columns, to_wide_frame
from rgfast.errors import InputError
from rgfast.missing.designs.coverage import describe_zero_coverage
from rgfast.tables.column_selection import format_column_ranges

MAX_PERSON_COUNT = 100_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Design(Displayable):
    """A planned missingness design, from `design` or `read_design`.

    Attributes
    ----------
    kind
        The design type, or `"observed"` for a design recovered from data.
    items
        The item names.
    blocks
        The items of each block, by block name.
    layout
        The blocks of each form in order of administration, by form name.
    shares
        The proportion of examinees assigned to each form.
    """

    kind: str
    items: tuple[str, ...]
    blocks: Mapping[str, tuple[str, ...]]
    layout: Mapping[str, Sequence[str]]
    shares: tuple[float, ...]

    def __post_init__(self) -> None:
        for name in ("blocks", "layout"):
            mapping = {key: tuple(members) for key, members in getattr(self, name).items()}
            object.__setattr__(self, name, MappingProxyType(mapping))

    def __reduce__(self) -> tuple[Any, ...]:
        return Design, (self.kind, self.items, dict(self.blocks), dict(self.layout), self.shares)

    def get_form_items(self, form: str) -> list[str]:
        """Return the items of one form.

        Parameters
        ----------
        form
            A form name, which must be a key of `layout`.

        Returns
        -------
        list of str
            The item names in order of administration.
        """
        return [item for block in self.layout[form] for item in self.blocks[block]]

    @property
    def forms(self) -> pl.DataFrame:
        """One row per form: `form`, `blocks`, `length`, and `items` in order of administration."""
        items = [self.get_form_items(form) for form in self.layout]
        blocks = [" ".join(blocks) for blocks in self.layout.values()]
        lengths = [len(form_items) for form_items in items]
        return pl.DataFrame({"form": list(self.layout), "blocks": blocks, "length": lengths, "items": items})

    @property
    def positions(self) -> pl.DataFrame:
        """One row per item of each form: `form`, `position` (1-based), `block` and `item`."""
        rows = [
            (form, position, *entry)
            for form, blocks in self.layout.items()
            for position, entry in enumerate(
                ((name, item) for name in blocks for item in self.blocks[name]), 1
            )
        ]
        return pl.DataFrame(rows, ["form", "position", "block", "item"], orient="row")

    @cached_property
    def administered(self) -> NDArray[np.bool_]:
        """A Boolean matrix of forms by items, true where the form includes the item."""
        forms = (set(self.get_form_items(form)) for form in self.layout)
        matrix = np.array([[item in form_items for item in self.items] for form_items in forms])
        matrix.setflags(write=False)
        return matrix

    @cached_property
    def block_coverage(self) -> Floats:
        """The proportion of examinees administered each pair of blocks."""
        administered_mask = np.array([np.isin(list(self.blocks), form) for form in self.layout.values()])
        return make_read_only((administered_mask.T * self.shares) @ administered_mask)

    @cached_property
    def pair_coverage(self) -> Floats:
        """The proportion of examinees administered each pair of items; single items on the diagonal."""
        block_index_by_item = {
            item: index for index, items in enumerate(self.blocks.values()) for item in items
        }
        block_indices = [block_index_by_item[item] for item in self.items]
        return make_read_only(self.block_coverage[np.ix_(block_indices, block_indices)])

    def expected_n(self, n: int) -> Floats:
        """Compute the expected sample size of each item and each pair of items.

        Parameters
        ----------
        n
            The number of examinees.

        Returns
        -------
        numpy.ndarray
            An item-by-item matrix, with single items on the diagonal.

        Raises
        ------
        InputError
            If `n` is not a positive integer.
        """
        return self.pair_coverage * validate_integer("n", n, 1)

    def coverage(self, n: int) -> pl.DataFrame:
        """Compute the expected sample size of each block and each pair of blocks.

        Parameters
        ----------
        n
            The number of examinees.

        Returns
        -------
        polars.DataFrame
            The columns `block`, `with`, `share` and `n`. The row that pairs a block with itself also
            applies to its single items.

        Raises
        ------
        InputError
            If `n` is not a positive integer.
        """
        block_pairs = combinations_with_replacement(enumerate(self.blocks), 2)
        rows = [(a, b, self.block_coverage[i, j]) for (i, a), (j, b) in block_pairs]
        table = pl.DataFrame(rows, ["block", "with", "share"], orient="row")
        return table.with_columns(n=pl.col("share") * validate_integer("n", n, 1))

    def _assign_form_indices(self, n: int, seed: int) -> NDArray[np.int64]:
        order = np.random.default_rng(validate_integer("seed", seed, 0)).permutation(len(self.layout))
        return order[np.arange(validate_count("n", n, 1, MAX_PERSON_COUNT)) % len(order)]

    def assign(self, n: int, seed: int = 1) -> pl.DataFrame:
        """Assign the forms by spiralling: one random permutation of the forms, repeated.

        Parameters
        ----------
        n
            The number of examinees.
        seed
            The random seed of the permutation.

        Returns
        -------
        polars.DataFrame
            The columns `person` (1-based) and `form`.

        Raises
        ------
        InputError
            If `n` is not a positive integer, or `seed` is not a nonnegative integer.
        ResourceLimitError
            If `n` exceeds 100 million.
        """
        forms = pl.Series(list(self.layout)).gather(self._assign_form_indices(n, seed))
        return pl.DataFrame({"person": np.arange(1, n + 1), "form": forms})

    def impose(self, table: Any, seed: int = 1) -> pl.DataFrame:
        """Delete from complete data the responses that this design would not collect.

        Parameters
        ----------
        table
            Data with one row per examinee and a column for each item of the design.
        seed
            The random seed of the form assignment, as in `assign`.

        Returns
        -------
        polars.DataFrame
            The table with a leading `form` column, and null for the items that were not administered.

        Raises
        ------
        InputError
            If `table` lacks an item's column or already has a column named `form`.
        """
        require_polars_threads("Imposing a design")
        frame = to_wide_frame(table)
        if absent_items := [item for item in self.items if item not in frame.columns]:
            raise InputError(
                f"The table has no column for {format_names(absent_items)}. Pass the table's item names "
                "to design as items."
            )
        if "form" in frame.columns:
            raise InputError("The table already has a column named 'form'. Rename or drop it.")
        administered_mask = self.administered[self._assign_form_indices(frame.height, seed)]
        masked_columns = [
            pl.when(pl.Series(administered_mask[:, index])).then(frame[item])
            for index, item in enumerate(self.items)
        ]
        forms = self.assign(frame.height, seed)["form"]
        return prepend_id_columns(frame.with_columns(masked_columns), table).insert_column(0, forms)

    @property
    def notes(self) -> tuple[str, ...]:
        """A warning if some item pairs share no form; otherwise empty."""
        reason = describe_zero_coverage(self.pair_coverage > 0, self.items)
        return (
            () if reason is None else (f"{reason} The means are identified, but imputation is impossible.",)
        )

    def _build_view(self) -> View:
        missing_proportion = 1 - self.pair_coverage.diagonal().mean()
        size = f"{len(self.items):,} items on {len(self.layout):,} forms"
        heading = f"{self.kind} design: {size}, {missing_proportion:.0%} missing"
        blocks = format_names(
            (f"{name} = {format_column_ranges(items, self.items)}" for name, items in self.blocks.items()), 8
        )
        return View(f"{heading}\nBlocks: {blocks}", self.forms.drop("items"), self.notes, max_row_count=14)
