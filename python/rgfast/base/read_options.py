"""The options of `read`, shared by the Python API and the command line."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Options for reading a response log.

    Args:
        person: The column of person ids.
        item: In a long file, the column of item names.
        response: In a long file, the column of responses.
        time: The column of response times; in a wide file, a pattern such as "RT*".
        group: The column of group labels.
        weight: The column of sampling weights.
        position: In a long file, the column of the items' positions in the test.
        items: The items to use, by name or by a pattern such as "M*".
        ignore: Columns or items to exclude, by name or pattern.
        times: A second wide file that contains the response times.
        key: A table with columns item and key, to score raw options.
        options: With a key, the list of valid response options.
        item_table: A table with the column item, and chance or max_score or both.
        max_score: The maximum score of any item, or a table with columns item and max_score.
        missing: Codes for a missing response.
        omitted: Codes for an item that was presented but not answered; "blank" is an empty cell.
        not_reached: Codes for an item that was not reached. By default these are the trailing omissions.
        missing_times: Codes for a missing response time.
        time_unit: "s" or "ms". By default it is inferred from the column name, or else the median time.
        duplicates: Which row to keep for a duplicated person and item: "first" or "last".
        sheet: The sheet of a spreadsheet.
    """

    person: str | None = None
    item: str | None = None
    response: str | None = None
    time: str | None = None
    group: str | None = None
    weight: str | None = None
    position: str | None = None
    items: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    times: Any = None
    key: Any = None
    options: Sequence[str] | None = None
    item_table: Any = None
    max_score: Any = None
    missing: Sequence[str] = ()
    omitted: Sequence[str] = ()
    not_reached: Sequence[str] = ()
    missing_times: Sequence[str] = ()
    time_unit: str | None = None
    duplicates: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        # Normalise a scalar or an iterable of any type to a tuple of strings, splitting "8,9" at the comma.
        for name in ("items", "ignore", "options", "missing", "omitted", "not_reached", "missing_times"):
            if (option_value := getattr(self, name)) is not None:
                values = (
                    option_value
                    if isinstance(option_value, Iterable) and not isinstance(option_value, str)
                    else [option_value]
                )
                object.__setattr__(
                    self, name, tuple(part.strip() for value in values for part in str(value).split(","))
                )
        # The command line passes a numeric `max_score` as a string.
        if isinstance(self.max_score, str) and re.fullmatch(r"-?[0-9]{1,9}", self.max_score):
            object.__setattr__(self, "max_score", int(self.max_score))

    @property
    def nonresponse_codes(self) -> tuple[str, ...]:
        """The codes declared in `missing`, `omitted` and `not_reached`."""
        return (*self.missing, *self.omitted, *self.not_reached)
