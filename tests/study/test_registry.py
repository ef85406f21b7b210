"""Built-in functions keep the names and fingerprints that release 0.3.0 stored in manifests."""

from pathlib import Path

import pytest

import rgfast as rg
from rgfast.study import swain
from rgfast.study.fingerprints import compute_fingerprint
from rgfast.study.plugins import get_function_name, load_function
from rgfast.study.registry import load_registry
from rgfast.study.swain import fiml

# Computed by release 0.3.0.
RELEASED_FINGERPRINTS = {
    "rgfast.study.recovery:generate": "69d270702af3afb6",
    "rgfast.study.recovery:analyse": "e615629ed2952ca1",
    "rgfast.study.short_forms:generate": "69d270702af3afb6",
    "rgfast.study.short_forms:analyse": "e615629ed2952ca1",
    "rgfast.study.swain:generate": "69d270702af3afb6",
    "rgfast.study.swain:default": "05bb0901e1fcfa2a",
    "rgfast.study.swain:multiple_imputation": "49f27dadb0f341b9",
    "rgfast.study.swain:fiml": "80038bc5302796fa",
    "rgfast.study.swain:traditional": "2c48e3d7f1a8b09e",
}


@pytest.mark.parametrize(("reference", "expected"), RELEASED_FINGERPRINTS.items())
def test_registered_function_keeps_name_and_fingerprint_after_move(monkeypatch, reference, expected):
    function = load_function(reference, Path())
    for attribute in ("__name__", "__qualname__"):
        monkeypatch.setattr(function, attribute, "renamed")
    monkeypatch.setattr(function, "__module__", "rgfast.study")
    assert get_function_name(function) == reference.partition(":")[2]
    assert compute_fingerprint(function) == expected


def test_plugin_keeps_fingerprint_when_calling_registered_function():
    def analyze_with_fiml(sample):
        return fiml(sample)

    assert compute_fingerprint(analyze_with_fiml) == "74c4517f87963de6"


@pytest.mark.parametrize("name", swain.__all__)
def test_swain_exports_match_registry(name):
    assert getattr(swain, name) is load_registry()[f"rgfast.study.swain:{name}"]


def test_load_function_suggests_registered_name_on_typo():
    with pytest.raises(rg.RgfastError, match=r"no function 'analyze'\. Did you mean 'analyse'"):
        load_function("rgfast.study.recovery:analyze", Path())
