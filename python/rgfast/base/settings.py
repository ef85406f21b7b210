"""The base class of validated settings, whose errors name every invalid key."""

from collections.abc import Mapping
from typing import Any, Literal, get_origin

import numpy as np
import pydantic

from rgfast.base.validation import suggest_name, validate_count
from rgfast.errors import InputError


class StrictSettings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        strict=True, extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _normalize_choice_case(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        """Lowercases the value of a `Literal` field, so that model = "3PL" is accepted."""
        is_choice = get_origin(cls.model_fields[info.field_name or ""].annotation) is Literal
        return value.lower() if is_choice and isinstance(value, str) else value


def collect_setting_errors(model: type[StrictSettings], values: Mapping[str, Any]) -> list[str]:
    """Returns one message per validation error in `values`."""
    try:
        model.model_validate({name: to_python_scalar(value) for name, value in values.items()})
    except pydantic.ValidationError as error:
        return [_format_error(model, error_details) for error_details in error.errors()]
    return []


def parse_settings[Model: StrictSettings](model: type[Model], values: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate({name: to_python_scalar(value) for name, value in values.items()})
    except pydantic.ValidationError as error:
        raise InputError("\n".join(_format_error(model, details) for details in error.errors())) from None


def _format_error(model: type[StrictSettings], error_details: Mapping[str, Any]) -> str:
    if error_details["type"] == "value_error":
        return str(error_details["ctx"]["error"])
    name = error_details["loc"][0]
    if error_details["type"] == "extra_forbidden":
        return f"Unknown setting '{name}'. {suggest_name(name, model.model_fields)}"
    return f"{name} is {error_details['input']!r}, but {error_details['msg'].removeprefix('Input ')}."


def build_limit_validator(limit: int) -> pydantic.AfterValidator:
    """Returns a validator for a size field, which raises `ResourceLimitError` above `limit`."""
    return pydantic.AfterValidator(lambda count, info: validate_count(info.field_name, count, 0, limit))


def to_python_scalar(value: Any) -> Any:
    """Converts a NumPy scalar to a Python scalar. Other values are returned unchanged."""
    return value.item() if isinstance(value, np.generic) else value
