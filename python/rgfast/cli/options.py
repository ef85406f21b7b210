"""Option types and parsers shared by several commands."""

import json
from typing import Annotated, Any

from cyclopts import Parameter

from rgfast.errors import InputError

BooleanFlag = Annotated[bool, Parameter(negative=())]
RepeatedOption = Annotated[list[str] | None, Parameter(negative=(), json_list=False)]
NumberList = Annotated[str | None, Parameter(allow_leading_hyphen=True)]
Assignments = Annotated[list[str] | None, Parameter(name="--set", negative=(), json_list=False)]


def parse_assignments(arguments: list[str] | None) -> dict[str, list[Any]]:
    """Parse each `NAME=V1,V2` argument of `--set` into a setting name and its values."""
    settings = {}
    for assignment in arguments or ():
        name, _, values = (part.strip() for part in assignment.partition("="))
        if not name or not values:
            raise InputError(f"--set {assignment} must have the form NAME=VALUE or NAME=VALUE1,VALUE2.")
        if (name := name.replace("-", "_")) in settings:
            raise InputError(f"--set names {name} twice. List its values once, as {name}=VALUE1,VALUE2.")
        settings[name] = [_parse_value(text.strip()) for text in values.split(",")]
    return settings


def _parse_value(text: str) -> Any:
    for parse in (int, float, lambda text: json.loads(text.lower() if text.isalpha() else text)):
        try:
            return parse(text)
        except ValueError, RecursionError:
            continue
    return text


def parse_numbers(option: str, text: str | None, expected_count: int | None = None) -> list[float] | None:
    try:
        values = None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        values = []
    if values is not None and (not values or len(values) != (expected_count or len(values))):
        expected = {1: "a number", 2: "two numbers, such as 1,5"}.get(
            expected_count or 0, "comma-separated numbers"
        )
        raise InputError(f"{option} is '{text}', but must be {expected}.")
    return values


def parse_definitions(option: str, arguments: list[str] | None) -> dict[str, str] | None:
    definitions_by_name: dict[str, str] = {}
    for definition in arguments or ():
        name, _, item_selection = (part.strip() for part in definition.partition("="))
        if not name or not item_selection or name in definitions_by_name:
            raise InputError(
                f"{option} {definition} must have the form NAME=ITEM1,ITEM2, with a unique NAME."
            )
        definitions_by_name[name] = item_selection
    return definitions_by_name or None
