"""Compares the NumPy-style docstring of a function or class with its definition."""

import inspect
import re

from documentation.public_api import collect_attributes, collect_methods, get_annotations

SECTION_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}$", re.MULTILINE)
# An unindented line with names and an optional type, and then an indented description.
SECTION_ENTRY = re.compile(r"^(\S[^:\n]*).*\n +\S", re.MULTILINE)


def parse_sections(docstring):
    _, *parts = SECTION_HEADING.split(inspect.cleandoc(docstring or ""))
    return dict(zip(parts[::2], parts[1::2], strict=True))


def parse_entry_names(section):
    """Returns the names that have a description, without the stars of `*args` and `**kwargs`."""
    return {name.strip(" *\\") for names in SECTION_ENTRY.findall(section) for name in names.split(",")}


def compare_names(kind, actual_names, documented_names):
    yield from (f"{kind} '{name}' is undocumented" for name in sorted(actual_names - documented_names))
    yield from (
        f"documented {kind} '{name}' does not exist" for name in sorted(documented_names - actual_names)
    )


def get_parameter_names(value):
    names = inspect.signature(value).parameters
    return {name for name in names if name not in ("self", "cls") and not name.startswith("_")}


def check_function(function):
    if not function.__doc__:
        yield "no docstring"
    sections = parse_sections(function.__doc__)
    documented_names = parse_entry_names(sections.get("Parameters", ""))
    yield from compare_names("parameter", get_parameter_names(function), documented_names)
    returns_value = get_annotations(function).get("return", object) not in (None, "None")
    if returns_value and not SECTION_ENTRY.search(sections.get("Returns") or sections.get("Yields", "")):
        yield "no Returns section with a description"


def check_class(cls):
    """A class whose docstring says "Returned by" and has no Parameters need not document its constructor."""
    docstring = vars(cls).get("__doc__") or ""
    # Dataclasses and named tuples get their signature as a default docstring.
    if not docstring or docstring.startswith(f"{cls.__name__}("):
        yield "no docstring"
    sections = parse_sections(docstring)
    listed_parameters = parse_entry_names(sections.get("Parameters", ""))
    listed_attributes = parse_entry_names(sections.get("Attributes", ""))
    attributes = collect_attributes(cls)
    parameter_names = set() if issubclass(cls, BaseException) else get_parameter_names(cls)

    described = {name for name, own_docstring in attributes.items() if own_docstring} | listed_attributes
    yield from compare_names("attribute", set(attributes), described | (listed_parameters & set(attributes)))
    if listed_parameters or "Returned by" not in " ".join(docstring.split()):
        field_names = parameter_names & set(attributes)
        yield from compare_names("parameter", parameter_names, listed_parameters | field_names)
    for name, method in collect_methods(cls).items():
        yield from (f"{name}(): {problem}" for problem in check_function(method))


def find_docstring_problems(value):
    """Returns a message for each omission or stale entry. Raises if `inspect.signature` does."""
    return list(check_class(value) if inspect.isclass(value) else check_function(value))
