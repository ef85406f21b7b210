"""Every public function, class, attribute and parameter is documented, and the docstring examples run."""

import doctest
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pytest

import rgfast as rg
from documentation.docstring_rules import find_docstring_problems
from documentation.public_api import (
    collect_methods,
    collect_property_getters,
    discover_public_objects,
    discover_rgfast_api,
)

PUBLIC_OBJECTS = discover_rgfast_api()


def collect_example_docstrings():
    docstrings = {}
    for path, value in PUBLIC_OBJECTS.items():
        docstrings[path] = value.__doc__
        if isinstance(value, type):
            members = collect_methods(value) | collect_property_getters(value)
            docstrings |= {f"{path}.{name}": member.__doc__ for name, member in members.items()}
    return {path: docstring for path, docstring in docstrings.items() if ">>>" in (docstring or "")}


EXAMPLE_DOCSTRINGS = collect_example_docstrings()


class OptionalOutputChecker(doctest.OutputChecker):
    """Compares an example's output only if the docstring shows one."""

    def check_output(self, expected, actual, option_flags):
        return not expected or super().check_output(expected, actual, option_flags)


def run_docstring_examples(docstring, name):
    """Returns doctest's report of the failures, which is empty if there are none."""
    test = doctest.DocTestParser().get_doctest(docstring, {"rg": rg, "np": np, "pl": pl}, name, None, 0)
    option_flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    report = []
    doctest.DocTestRunner(OptionalOutputChecker(), False, option_flags).run(test, out=report.append)
    return "".join(report)


@pytest.mark.parametrize("path", PUBLIC_OBJECTS)
def test_public_object_is_documented(path):
    if problems := find_docstring_problems(PUBLIC_OBJECTS[path]):
        pytest.fail("\n".join(f"{path}: {problem}" for problem in problems), pytrace=False)


@pytest.mark.parametrize("path", EXAMPLE_DOCSTRINGS)
def test_docstring_examples_run(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if report := run_docstring_examples(EXAMPLE_DOCSTRINGS[path], path):
        pytest.fail(report, pytrace=False)


@pytest.mark.parametrize(
    ("docstring", "expected_report"),
    [(">>> rg.no_such_function()", "AttributeError"), (">>> int(np.sum([1, 1]))\n3", "Expected")],
)
def test_example_runner_reports_exception_and_wrong_output(docstring, expected_report):
    assert expected_report in run_docstring_examples(docstring, "example")


@dataclass
class Interval:
    lower: float


class PrivateState:
    pass


class Estimate:
    """A result with gaps in its documentation.

    Attributes
    ----------
    value
        The estimate.
    removed
        An attribute that no longer exists.
    """

    se: float
    df: float
    """The degrees of freedom."""
    _state: PrivateState

    def __init__(self, value, sample):
        self.value = value
        self.count = len(sample)

    @cached_property
    def interval(self) -> tuple[Interval, ...] | None: ...

    def rescale(self, factor) -> None:
        """Multiplies the estimate."""


def estimate_mean(values, weights=None, *, trim=0, **options) -> Estimate:
    """A function with gaps in its documentation.

    Parameters
    ----------
    values, **options
        Described.
    trim
    axis : int
        A parameter that no longer exists.
    """


def test_discovery_follows_return_annotations_but_not_private_attributes():
    discovered = discover_public_objects({"estimate_mean": estimate_mean}, __name__.partition(".")[0])
    assert list(discovered.values()) == [estimate_mean, Estimate, Interval]


def test_discovery_finds_result_classes_of_rgfast():
    names = {path.rpartition(".")[2] for path in PUBLIC_OBJECTS}
    assert names >= {"Checks", "Design", "Imputations", "PlausibleValues", "Pooled", "Scoring"}


@pytest.mark.parametrize(
    ("value", "expected_problems"),
    [
        (
            estimate_mean,
            [
                "parameter 'trim' is undocumented",
                "parameter 'weights' is undocumented",
                "documented parameter 'axis' does not exist",
                "no Returns section with a description",
            ],
        ),
        (
            Estimate,
            [
                "attribute 'count' is undocumented",
                "attribute 'interval' is undocumented",
                "attribute 'se' is undocumented",
                "documented attribute 'removed' does not exist",
                "parameter 'sample' is undocumented",
                "rescale(): parameter 'factor' is undocumented",
            ],
        ),
        (Interval, ["no docstring", "attribute 'lower' is undocumented"]),
    ],
    ids=["function", "class", "dataclass"],
)
def test_check_reports_each_kind_of_problem(value, expected_problems):
    assert find_docstring_problems(value) == expected_problems


def test_check_raises_if_signature_cannot_be_evaluated():
    def draw_figure() -> UnimportedFigure: ...  # noqa: F821

    with pytest.raises(NameError, match="UnimportedFigure"):
        find_docstring_problems(draw_figure)
