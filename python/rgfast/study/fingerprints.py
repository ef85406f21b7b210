"""Fingerprints of plug-in functions, which detect code changes between runs of a study."""

import ast
import hashlib
import inspect
import sys
import sysconfig
import textwrap
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from rgfast.study.plugins import Function
from rgfast.study.registry import find_registered_name

_HASHED_ATTRIBUTE_TYPES = (str, int, float, tuple, dict, np.ndarray)
_LIBRARY_PATHS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def _is_user_module(module: ModuleType | None) -> bool:
    """Return whether `module` is user code, as opposed to rgfast or an installed package."""
    if module is None or module.__name__ == "__main__":
        return True
    path = getattr(module, "__file__", None)
    return (
        path is not None and not path.startswith(_LIBRARY_PATHS) and module.__name__.split(".")[0] != "rgfast"
    )


def compute_fingerprint(function: Function, *, is_legacy: bool = False) -> str:
    """Hash the code of `function`, and the user-defined functions and constants that it references.

    Comments, formatting and unreferenced definitions are ignored, so a script that defines both a
    plug-in and the replication count can be edited and rerun. If `is_legacy` is true, rgfast objects are
    hashed as in release 0.3.0.
    """
    texts = (text for text, _ in _walk_dependencies(function, {}, is_legacy))
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]


def find_user_modules(function: Function) -> set[ModuleType]:
    """Return the user modules that `function` references, directly or transitively."""
    return {module for _, module in _walk_dependencies(function, {}, False) if module is not None}


def _walk_dependencies(
    value: Any, visited: dict[int, Any], is_legacy: bool
) -> Iterator[tuple[str, ModuleType | None]]:
    """Yield the text to hash for each dependency of `value`, and its user module or None.

    `visited` maps IDs to their objects, which keeps a temporary object's ID from being reused.
    """
    dependencies: list[Any] = []
    if value is None or isinstance(value, str | bytes | int | float | np.generic | Path):
        yield repr(value), None
    elif id(value) in visited:
        return
    elif hasattr(type(value), "__array__"):
        yield hashlib.sha256(repr(np.asarray(value).tolist()).encode()).hexdigest(), None
    elif isinstance(value, list | tuple | dict | set | frozenset):
        ordered = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        dependencies = [*value, *value.values()] if isinstance(value, dict) else list(ordered)
    elif isinstance(value, partial):
        dependencies = [value.func, value.args, value.keywords]
    elif inspect.ismethod(value):
        dependencies = [value.__func__, value.__self__]
    elif isinstance(value, ModuleType):
        yield "module", value if _is_user_module(value) else None
    elif not _is_user_module(
        module := sys.modules.get(getattr(value, "__module__", None) or type(value).__module__)
    ):
        yield (
            f"{type(value).__name__} {find_registered_name(value) or getattr(value, '__qualname__', '')}",
            None,
        )
        dependencies = _list_library_values(value, is_legacy)
    elif isinstance(value, FunctionType):
        yield _normalize_code(value), module
        dependencies = [value.__defaults__, value.__kwdefaults__, *_find_referenced_values(value)]
    elif isinstance(value, type):
        yield value.__qualname__, module
        # Python compiles annotations into a function, which does not affect the class's behaviour.
        members = {name: member for name, member in vars(value).items() if name != "__annotate_func__"}
        dependencies = [
            member for name, member in members.items() if inspect.isfunction(member) or name[0] != "_"
        ]
    else:
        dependencies = [type(value), getattr(value, "__dict__", None), getattr(value, "__wrapped__", None)]
    if dependencies:
        visited[id(value)] = value
    for dependency in dependencies:
        yield from _walk_dependencies(dependency, visited, is_legacy)


def _list_library_values(value: Any, is_legacy: bool) -> list[Any]:
    """Return the values that identify a library object, which by default are its public data attributes."""
    if str(type(value).__module__).startswith("rgfast."):
        # Deferred, so that studies without plug-ins do not import the missing-data package.
        from rgfast.study.hashed_values import list_hashed_values, list_legacy_hashed_values

        if (values := (list_legacy_hashed_values if is_legacy else list_hashed_values)(value)) is not None:
            return values
    attributes = {} if isinstance(value, type) else getattr(value, "__dict__", {})
    return [
        attribute
        for name, attribute in attributes.items()
        if name == "__wrapped__" or (name[0] != "_" and isinstance(attribute, _HASHED_ATTRIBUTE_TYPES))
    ]


def _iter_code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_code_objects(constant)


def _find_referenced_values(function: FunctionType) -> list[Any]:
    """Return the closure values, globals and user-module attributes that `function` references."""
    names = sorted({name for code in _iter_code_objects(function.__code__) for name in code.co_names})
    values = [*inspect.getclosurevars(function).nonlocals.values()]
    values += [
        function.__globals__[name] for name in names if name in function.__globals__ and name[:2] != "__"
    ]
    modules = [value for value in values if isinstance(value, ModuleType) and _is_user_module(value)]
    return values + [vars(module)[name] for module in modules for name in names if name in vars(module)]


def _normalize_code(function: FunctionType) -> str:
    """Return the source without comments or formatting, or the bytecode of a lambda or REPL function."""
    try:
        if function.__code__.co_name != "<lambda>":
            return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function.__code__))))
    except OSError, SyntaxError:
        pass
    return repr(
        [
            (
                code.co_code,
                code.co_names,
                [c for c in code.co_consts if not isinstance(c, CodeType | frozenset)],
            )
            for code in _iter_code_objects(function.__code__)
        ]
    )
