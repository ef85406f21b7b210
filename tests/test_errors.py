"""Each kind of failure raises the error class that the docstrings name."""

import pickle

import numpy as np
import polars as pl
import pytest

import rgfast as rg
from rgfast import errors
from rgfast.study import swain

VALUES = np.random.default_rng(1).normal(size=(40, 3))
INCOMPLETE = np.where(np.arange(120).reshape(40, 3) % 7 == 0, np.nan, VALUES)
# The first two variables are never observed together.
UNCOVERED = np.where(np.arange(40)[:, None] % 2 == [0, 1, 2], np.nan, VALUES)
COLLINEAR = np.column_stack([INCOMPLETE, INCOMPLETE[:, 0]])
# Each sum score is 2.
CONSTANT_SUM = np.tile([[0, 1, 0, 1], [1, 0, 1, 0]], (20, 1))
ONE_SMALL_GROUP = pl.DataFrame(CONSTANT_SUM).with_columns(group=pl.Series(["a"] * 38 + ["b"] * 2))

CALLS = {
    rg.InputError: {
        "score": lambda: rg.ResponseData([[0.5, 1]]),
        "flag": lambda: rg.Flags([[2, 0]]),
        "absent-file": lambda: rg.read("absent.csv"),
        "denominator": lambda: rg.omega(CONSTANT_SUM, denominator="other"),
        "too-few-imputations": lambda: rg.impute(INCOMPLETE, m=1),
        "fractional-imputations": lambda: rg.impute(INCOMPLETE, m=1e9),
        "pooled-estimates": lambda: rg.pool([1.0], [1.0]),
        "design-kind": lambda: rg.design("other", 8),
        "persons": lambda: rg.simulate(persons=0),
        "setting": lambda: rg.Study(generate={"persons": -1}),
        "manifest": lambda: rg.Results("absent"),
    },
    rg.IdentificationError: {
        "alpha-variance": lambda: rg.alpha(CONSTANT_SUM),
        "alpha-coverage": lambda: rg.alpha(np.sign(UNCOVERED).clip(0)),
        "omega-items": lambda: rg.omega(CONSTANT_SUM[:, :2]),
        "available-cases-variance": lambda: rg.missing.available_cases(CONSTANT_SUM),
        "available-cases-coverage": lambda: rg.missing.available_cases(UNCOVERED),
        "fiml-collinear": lambda: rg.fiml(COLLINEAR),
        "fiml-constant": lambda: rg.fiml(INCOMPLETE * [1, 1, 0]),
        "listwise": lambda: rg.missing.moments(UNCOVERED, "listwise"),
        "impute-coverage": lambda: rg.impute(UNCOVERED),
        "impute-collinear": lambda: rg.impute(COLLINEAR, ridge=0),
        "dif-group-size": lambda: rg.dif(ONE_SMALL_GROUP),
        "comparison-group-size": lambda: rg.compare_forms(ONE_SMALL_GROUP),
    },
    rg.ResourceLimitError: {
        "items": lambda: rg.ResponseData(np.zeros((1, 100_001))),
        "flag-columns": lambda: rg.Flags(np.zeros((1, 100_001))),
        "alpha-items": lambda: rg.alpha(np.zeros((2, 5001))),
        "variables": lambda: rg.fiml(np.zeros((2, 1001))),
        "imputations": lambda: rg.impute(INCOMPLETE, m=10_001),
        "steps": lambda: rg.impute(INCOMPLETE, burn_in=10**9),
        "design-items": lambda: rg.design("matrix", 5001),
        "design-blocks": lambda: rg.design("bib", 100, blocks=41),
        "assigned-persons": lambda: rg.design("matrix", 8).assign(10**8 + 1),
        "simulated-persons": lambda: rg.simulate(persons=10**8),
        "simulated-items": lambda: rg.simulate(items=100_001),
        "simulated-responses": lambda: rg.simulate(persons=10**7, items=101),
        "swain-persons": lambda: swain.generate(1, long=10**6 + 1),
        "replications": lambda: rg.Study(replications=10**8 + 1),
        "rows": lambda: rg.Study(replications=10**8, factors={"items": range(5, 11)}),
        "condition-size": lambda: rg.Study(generate={"persons": 10**7, "items": 101}),
    },
}


@pytest.mark.parametrize(
    ("error_class", "call"),
    [
        pytest.param(error_class, call, id=f"{error_class.__name__}-{name}")
        for error_class, calls in CALLS.items()
        for name, call in calls.items()
    ],
)
def test_call_raises_documented_error_class(error_class, call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error_class):
        call()


@pytest.mark.parametrize("error_class", [value for value in vars(errors).values() if isinstance(value, type)])
def test_error_pickles_with_class_and_arguments(error_class):
    """Dask workers and process pools send exceptions by pickling them."""
    error = pickle.loads(pickle.dumps(error_class("message", 2)))
    assert (type(error), error.args) == (error_class, ("message", 2))
