"""The acceptance marker fails a test whose inputs are rejected too often."""

import subprocess
import sys

import pytest

import rgfast as rg
from support import ROOT
from support.acceptance import AcceptanceCounter

PROPERTY_TEST = """
import pytest
from hypothesis import given, strategies as st
import rgfast as rg

def validate(value):
    if value:
        raise rg.InputError

@pytest.mark.acceptance(validate=0.5)
@pytest.mark.parametrize("max_value", [0, 9])
@given(st.data())
def test_validate(acceptance, max_value, data):
    acceptance.call(validate, data.draw(st.integers(0, max_value)))
"""


def test_marker_fails_property_below_min_rate(tmp_path):
    (tmp_path / "test_property.py").write_text(PROPERTY_TEST)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "conftest",
        "-o",
        f"pythonpath='{ROOT.as_posix()}/tests'",
    ]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert "1 failed, 1 passed" in output
    assert "validate accepted 10% of its inputs" in output


@pytest.mark.parametrize(
    ("error_class", "cause"), [(rg.ResourceLimitError, None), (rg.InputError, KeyError())]
)
def test_counter_propagates_unexpected_error(error_class, cause):
    def raise_error():
        raise error_class from cause

    with pytest.raises(error_class):
        AcceptanceCounter().call(raise_error)
