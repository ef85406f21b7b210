"""The arguments of a fit, and how a refit changes them."""

from collections.abc import KeysView, Mapping, ValuesView
from dataclasses import replace
from typing import Any, NamedTuple, Self

from rgfast.base.validation import format_names, suggest_name
from rgfast.data.dataset import Dataset
from rgfast.errors import InputError
from rgfast.guessing.approaches.registry import find_approach, list_argument_names
from rgfast.irt.arguments import ModelArgument
from rgfast.irt.priors import Priors
from rgfast.models.person_data import PersonData, resolve_person_data

# The arguments that override the metadata of the same name in the data.
_METADATA_NAMES = ("groups", "weights", "chance")
# The arguments, other than data and flags, that may be mutable containers.
_CONTAINER_NAMES = ("model", "traits", "anchors", "thresholds", *_METADATA_NAMES)


class FitArguments(NamedTuple):
    """The arguments of `fit` other than `start`, as they were passed."""

    data: Any
    """A fit retains it only if it is a `ResponseData`, as other inputs are large and mutable."""
    model: ModelArgument
    flags: Any
    approach: str | None
    priors: Priors | str | None
    se: bool
    threads: int | None
    traits: Mapping[Any, Any] | None
    correlated: bool
    groups: Any
    reference: object
    weights: Any
    anchors: Any
    chance: Any
    fix_chance: bool
    guessing_variance: float | None
    thresholds: Any
    max_iterations: int
    tolerance: float
    verify: bool

    def resolve_data(self) -> PersonData:
        return resolve_person_data(self.data, self.groups, self.weights, self.chance)

    def get_approach_arguments(self) -> dict[str, Any]:
        """Return the arguments that only some approaches accept, by name."""
        return {name: getattr(self, name) for name in list_argument_names()}

    def copy_containers(self) -> Self:
        """Return a copy that later changes to the caller's lists, mappings and arrays do not affect."""
        values = {name: getattr(self, name) for name in _CONTAINER_NAMES}
        copies = {name: _copy_container(value) for name, value in values.items() if value is not None}
        return self._replace(**copies)

    def apply_changes(self, changes: Mapping[str, Any], data: Dataset) -> tuple[Self, PersonData]:
        """Return the changed arguments and their resolved data. `data` is the resolved data of `self`."""
        if unknown_names := [name for name in changes if name not in self._fields]:
            raise InputError(
                f"fit has no argument {format_names(unknown_names)}. "
                + suggest_name(unknown_names[0], [*self._fields, "start"])
            )
        arguments = self._replace(**changes)
        cleared: dict[str, Any] = {name: None for name in arguments._list_unused() if name not in changes}
        arguments = arguments._replace(**cleared)
        if "data" in changes:
            return arguments, arguments.resolve_data()
        return arguments, self._change_metadata(changes, data)

    def _list_unused(self) -> list[str]:
        """Return the arguments that do not apply to this approach, or to a model without groups."""
        accepted_names = () if self.approach is None else find_approach(self.approach).get_argument_names()
        names = [name for name in list_argument_names() if name not in accepted_names]
        return names if _is_used(self.groups) else [*names, "reference"]

    def _change_metadata(self, changes: Mapping[str, Any], data: Dataset) -> PersonData:
        """Resolve the changed metadata against `data`, which already holds the unchanged metadata."""
        inputs: dict[str, Any] = {
            "groups": _is_used(self.groups),
            "weights": _is_used(self.weights),
            "chance": None,
        }
        restored_metadata: dict[str, Any] = {}
        for name in (name for name in _METADATA_NAMES if name in changes):
            previous, value = getattr(self, name), changes[name]
            if isinstance(previous, str) and isinstance(value, str) and previous == value:
                continue
            inputs[name] = value
            if _is_used(previous) and previous is not True:
                restored_metadata[name] = None if self.data is None else getattr(self.data.context, name)
        if restored_metadata:
            context = replace(data.context, **restored_metadata)
            data = Dataset(data.packed_responses, data.labels, context)
        return resolve_person_data(data, **inputs)


def _is_used(argument: Any) -> bool:
    return argument is not None and argument is not False


def _copy_container(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _copy_container(member) for key, member in value.items()}
    if isinstance(value, KeysView | ValuesView):
        return list(value)
    return value.copy() if hasattr(value, "copy") else value
