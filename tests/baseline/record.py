"""Records the baseline: run `python -m baseline.record DIRECTORY` in `tests` under release 0.3.0."""

import json
import lzma
import shutil
import sys
from pathlib import Path

import rgfast as rg
from baseline.cases import APPROACHES, CASES, fit_model, flatten_outputs

# The settings that reduce each shipped study to a few quick conditions.
STUDY_SETTINGS = {
    "swain": {"long": 150, "short": 480, "m": 2, "burn_in": 10},
    "recovery": {"persons": 400, "scenario": ["2 traits", "3pl/gpcm", "groups", "anchors", "mixture 2 s"]},
    "short-forms": {"persons": 500, "final_guess_rate": 0.2},
    "rios-deng": {"persons": 500, "items": 12, "disengaged_share": 0.3, "guess_rate": 0.4},
}
CALIBRATION_MODELS = ("3pl-gpcm", "cross-loadings", "groups")


def load_study(name):
    return rg.Study.load(name).vary(replications=1, **STUDY_SETTINGS[name])


def record_baseline(output_directory):
    outputs = {name: flatten_outputs(compute_outputs()) for name, compute_outputs in CASES.items()}
    (output_directory / "outputs.json.xz").write_bytes(lzma.compress(json.dumps(outputs).encode()))
    stored_directory = output_directory / "stored"
    shutil.rmtree(stored_directory, ignore_errors=True)
    for name in STUDY_SETTINGS:
        load_study(name).run(stored_directory / name, progress=False)
        for derived_file in ("summary.csv", "replications.parquet"):
            (stored_directory / name / derived_file).unlink()
    for model_name in CALIBRATION_MODELS:
        for approach in APPROACHES:
            _, fit = fit_model(model_name, approach)
            fit.calibration.save(stored_directory / f"{model_name}_{approach}.json")


if __name__ == "__main__":
    record_baseline(Path(sys.argv[1]))
