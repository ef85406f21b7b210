"""The structure of outcome names: a statistic, and an optional subgroup suffix."""

from typing import NamedTuple

_SUBGROUPS = ("engaged", "disengaged", "heavy", "reference", "focal")


class OutcomeName(NamedTuple):
    statistic: str
    subgroup: str | None


def parse_outcome_name(name: str) -> OutcomeName:
    """Split `name` into its statistic and subgroup: ("bias", "engaged") for `bias_engaged`."""
    statistic, _, suffix = name.rpartition("_")
    return OutcomeName(statistic, suffix) if statistic and suffix in _SUBGROUPS else OutcomeName(name, None)
