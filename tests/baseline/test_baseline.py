"""The current release reproduces the outputs of 0.3.0, opens its files and runs its examples."""

import json
import lzma
import os
import shutil
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import rgfast as rg
from baseline.cases import APPROACHES, CASES, MODELS, flatten_outputs, simulate_sample
from baseline.record import CALIBRATION_MODELS, STUDY_SETTINGS, load_study
from support.examples import run_examples

DIRECTORY = Path(__file__).parent
RECORDED = json.loads(lzma.decompress((DIRECTORY / "outputs.json.xz").read_bytes()))
# 0 requires identical bits, which holds only on the processor type of the recording.
TOLERANCE = float(os.environ.get("RGFAST_BASELINE_TOLERANCE", "1e-6"))
# Patterns of the cases and columns whose definition changed, as the changelog explains. In 0.3.0 the joint
# solver omitted Warm's correction from the standard error, and maximized over the Holman-Glas propensity.
REDEFINED_OUTPUTS = [
    ("fit/*/mixture", "wle.se*"),
    ("fit/cross-loadings/*", "wle.se_*"),
    ("fit/two-traits/holman-glas", "map.*_[AB]"),
    ("fit/cross-loadings/holman-glas", "map.*_[AB]"),
    # The thresholds of "auto" were percentages of the mean time, and the other columns depend on them.
    *(("flag/auto", columns) for columns in ("items.[tfr]*", "persons.[fr]*", "statistics.*")),
]


def assert_columns_match(actual_columns, expected_columns, tolerance):
    for name, expected in expected_columns.items():
        actual = actual_columns[name]
        if any(isinstance(value, str) for value in expected):
            assert actual == expected, name
        else:
            actual, expected = np.array(actual, dtype=float), np.array(expected, dtype=float)
            np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("name", CASES)
def test_outputs_match_recording(name):
    redefined = [columns for cases, columns in REDEFINED_OUTPUTS if fnmatch(name, cases)]
    expected = {
        column: values
        for column, values in RECORDED[name].items()
        if not any(fnmatch(column, pattern) for pattern in redefined)
    }
    assert_columns_match(flatten_outputs(CASES[name]()), expected, TOLERANCE)


@pytest.mark.parametrize("approach", APPROACHES)
@pytest.mark.parametrize("model_name", CALIBRATION_MODELS)
def test_stored_calibration_reproduces_recorded_scores(model_name, approach):
    calibration = rg.Calibration.load(DIRECTORY / "stored" / f"{model_name}_{approach}.json")
    sample = simulate_sample(**MODELS[model_name][0])
    scores = calibration.score(sample.data, None if approach == "mixture" else sample.flags)
    recorded = RECORDED[f"fit/{model_name}/{approach}"]
    expected = {name: values for name, values in recorded.items() if name.startswith("eap.")}
    assert_columns_match(flatten_outputs({"eap": scores}), expected, 1e-6)


@pytest.mark.parametrize("name", STUDY_SETTINGS)
def test_stored_study_resumes_and_matches_new_run(name, tmp_path):
    stored_directory = shutil.copytree(DIRECTORY / "stored" / name, tmp_path / "stored")
    stored_chunks = set((stored_directory / "chunks").iterdir())
    resumed, recomputed = (
        load_study(name).run(directory, replications=2, progress=False)
        for directory in (stored_directory, tmp_path / "new")
    )
    assert resumed.finished
    assert resumed.summary["failed"].sum() == 0
    assert stored_chunks < set((stored_directory / "chunks").iterdir())
    assert_frame_equal(resumed.replications, recomputed.replications, rel_tol=TOLERANCE, abs_tol=TOLERANCE)


@pytest.mark.parametrize("page", sorted((DIRECTORY / "examples").glob("*.md")), ids=lambda page: page.name)
def test_released_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_examples(page) > 0
