"""Argument handling of `rg.plot` and `rg.report`."""

import inspect

import pytest

import rgfast as rg
from support.studies import build_small_study, run_study


def test_signatures_list_each_argument():
    assert list(inspect.signature(rg.plot).parameters) == ["result", "outcome"]
    assert list(inspect.signature(rg.report).parameters) == ["result", "path", "overwrite"]


def test_unsupported_result_raises_input_error_listing_documented_types(tmp_path):
    with pytest.raises(rg.InputError, match="result has type dict"):
        rg.plot({})
    with pytest.raises(rg.InputError, match="supported types are Fit, Calibration") as error:
        rg.report({}, tmp_path / "report.html")
    assert not list(tmp_path.iterdir())
    for type_name in str(error.value).partition("types are ")[2].rstrip(".").split(", "):
        assert f"`{type_name}`" in rg.plot.__doc__
        assert f"`{type_name}`" in rg.report.__doc__


def test_plot_raises_input_error_on_outcome_without_study():
    with pytest.raises(rg.InputError, match=r"outcome is 'rmse'.*type Design"):
        rg.plot(rg.design("three-form", 9), "rmse")


def test_plot_raises_input_error_on_invalid_outcome(tmp_path):
    results = run_study(build_small_study(replications=1, factors={}), tmp_path)
    with pytest.raises(rg.InputError, match=r"no outcome 'rsme'\. Did you mean 'rmse'"):
        rg.plot(results, "rsme")
    with pytest.raises(rg.InputError, match=r"no outcome \['bias', 'rmse'\]"):
        rg.plot(results, outcome=["bias", "rmse"])
