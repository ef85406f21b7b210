"""Discovers the public API: the exported names, and every class that their results expose."""

import annotationlib
import ast
import inspect
import itertools
import re
import sys
import textwrap
import typing
from functools import cache, cached_property


def is_in_package(value, package_name):
    return getattr(value, "__module__", "").partition(".")[0] == package_name


def get_package_bases(cls):
    """Returns `cls` and those of its bases that the same package defines, most derived last."""
    package_name = cls.__module__.partition(".")[0]
    return [base for base in reversed(cls.__mro__) if is_in_package(base, package_name)]


def get_annotations(value):
    return annotationlib.get_annotations(value, format=annotationlib.Format.FORWARDREF)


@cache
def parse_class(cls):
    try:
        return ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0]
    except OSError, TypeError:  # An extension type has no source.
        return ast.parse("class Empty: pass").body[0]


def collect_members(cls):
    """Maps each public name that `cls` or a base in its package defines to its function or value."""
    members = {}
    for base in get_package_bases(cls):
        for name, member in vars(base).items():
            if not name.startswith("_"):
                members[name] = getattr(member, "__func__", member)
    return members


def collect_methods(cls):
    return {name: member for name, member in collect_members(cls).items() if inspect.isfunction(member)}


def collect_property_getters(cls):
    return {
        name: member.fget if isinstance(member, property) else member.func
        for name, member in collect_members(cls).items()
        if isinstance(member, property | cached_property)
    }


def collect_attributes(cls):
    """Maps each public field, property and `self.name` target of `cls` to its own docstring, or to None."""
    attributes = {}
    for base in get_package_bases(cls):
        definition = parse_class(base)
        for node in ast.walk(definition):
            match node:
                case ast.Attribute(value=ast.Name("self"), attr=name, ctx=ast.Store()):
                    attributes.setdefault(name, None)
        for statement, following in itertools.pairwise([*definition.body, None]):
            match statement:
                case ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]):
                    match following:
                        case ast.Expr(ast.Constant(str(docstring))):
                            attributes[name] = docstring
                        case _:
                            attributes.setdefault(name, None)
    attributes |= {name: getter.__doc__ for name, getter in collect_property_getters(cls).items()}
    # `model_config` is Pydantic's own setting.
    return {
        name: docstring
        for name, docstring in attributes.items()
        if not name.startswith("_") and name != "model_config"
    }


def collect_exposed_annotations(value):
    """Returns the annotations of everything that a user can get from a function or an instance of a class."""
    if not inspect.isclass(value):
        return [get_annotations(value).get("return")]
    functions = [*collect_methods(value).values(), *collect_property_getters(value).values()]
    fields = [
        annotation
        for base in get_package_bases(value)
        for name, annotation in get_annotations(base).items()
        if not name.startswith("_")
    ]
    return [*fields, *(get_annotations(function).get("return") for function in functions)]


def find_classes(annotation, package_name):
    """Yields the package's classes in `annotation`. An unresolved name is looked up in its loaded modules."""
    match annotation:
        case str(source) | annotationlib.ForwardRef(__forward_arg__=source):
            modules = [module for name, module in sys.modules.items() if name.split(".")[0] == package_name]
            for name, module in itertools.product(re.findall(r"\w+", source), modules):
                if inspect.isclass(candidate := vars(module).get(name)):
                    yield from find_classes(candidate, package_name)
        case typing.TypeAliasType():
            yield from find_classes(annotation.__value__, package_name)
        case type() if is_in_package(annotation, package_name):
            yield annotation
        case _:
            for argument in typing.get_args(annotation):
                yield from find_classes(argument, package_name)


def discover_public_objects(exported, package_name):
    """Maps a name to each exported function and class, and to each class that is reachable from them.

    `exported` maps public paths to objects. An object keeps its first path; a class that is not exported
    is named by the module that defines it.
    """
    paths = {}
    for path, value in exported.items():
        if callable(value):
            paths.setdefault(value, path)
    pending = list(paths)
    while pending:
        for annotation in collect_exposed_annotations(pending.pop()):
            for cls in find_classes(annotation, package_name):
                if cls not in paths:
                    paths[cls] = f"{cls.__module__}.{cls.__qualname__}"
                    pending.append(cls)
    return {path: value for value, path in paths.items()}


@cache
def discover_rgfast_api():
    import rgfast
    import rgfast.study.swain

    exported = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (rgfast, rgfast.missing, rgfast.pooling)
        for name in module.__all__
    }
    exported["rgfast.study.swain.generate"] = rgfast.study.swain.generate
    return discover_public_objects(exported, "rgfast")
