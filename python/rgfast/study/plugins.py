"""Loading and inspection of plug-ins: user-defined generator, analysis and outcome functions."""

import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from rgfast.base import files
from rgfast.base.validation import suggest_name
from rgfast.errors import InputError, RgfastError
from rgfast.study.registry import find_registered_functions, find_registered_name

Function = Callable[..., Any]


def load_function(reference: object, base_directory: Path) -> Function:
    """Return `reference` if it is callable, or else the function that it names.

    A name is a registered name, "module:name", or "file.py:name" relative to `base_directory`.
    """
    if callable(reference):
        return reference
    source, _, name = str(reference).rpartition(":")
    if not source:
        raise InputError(
            f"function is {reference!r}, but must have the form 'file.py:name' or 'module:name'."
        )
    functions = find_registered_functions(source) or _import_functions(source, base_directory)
    if name not in functions:
        raise InputError(f"{source} has no function '{name}'. {suggest_name(name, functions)}")
    return functions[name]


def _import_functions(source: str, base_directory: Path) -> dict[str, Function]:
    """Import the file or module `source`, and return its callables by name."""
    try:
        module = (
            _import_file(base_directory / source)
            if source.endswith(".py")
            else importlib.import_module(source)
        )
    except RgfastError, MemoryError:
        raise
    except Exception as error:
        raise InputError(f"Cannot load {source}: {type(error).__name__}: {error}") from error
    return {key: value for key, value in vars(module).items() if callable(value)}


def _import_file(path: Path) -> ModuleType:
    source, path = files.read_bytes(path), path.resolve()
    name = f"rgfast_plugin_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        # Like a script, the file can import modules from its own directory.
        sys.path.insert(0, str(path.parent))
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        finally:
            sys.path.remove(str(path.parent))
    return sys.modules[name]


def get_function_name(function: Function) -> str:
    while isinstance(function, partial):
        function = function.func
    if registered_name := find_registered_name(function):
        return registered_name
    return getattr(function, "__name__", type(function).__name__).strip("<>")


def inspect_keywords(function: Function) -> tuple[dict[str, Any], bool]:
    """Return the defaults of the parameters after the first, and whether `function` accepts `**kwargs`."""
    parameters = list(inspect.signature(function).parameters.values())[1:]
    defaults = {
        parameter.name: parameter.default
        for parameter in parameters
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }
    return defaults, any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)
