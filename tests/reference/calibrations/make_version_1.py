"""Generates the version 1 fixtures. Run it only under the last release that writes format version 1."""

import json
from pathlib import Path

import numpy as np

import rgfast as rg

directory = Path(__file__).parent
sample = rg.simulate(seed=1, persons=600, items=8, disengaged_share=0.4, guess_rate=0.4)
responses, times = sample.data.responses, sample.data.times
responses[:, 0] = 1
data = rg.ResponseData(responses, times)
fit = rg.fit(data, "3pl", rg.flag(data, "nt30"), "holman-glas", guessing_variance=2)
fit.calibration.save(directory / "version_1.json", overwrite=True)

row_indices = np.argsort(times.sum(axis=1))[::50]
batch_data, calibration = (
    rg.ResponseData(responses[row_indices], times[row_indices]),
    rg.Calibration.load(directory / "version_1.json"),
)
expected = {
    "responses": batch_data.responses.tolist(),
    "times": batch_data.times.tolist(),
    "log_likelihood": calibration.log_likelihood(batch_data),
    "scores": {
        method: calibration.score(batch_data, method=method).to_dict(as_series=False)
        for method in ("eap", "map", "ml", "wle")
    },
}
(directory / "version_1_scores.json").write_text(json.dumps(expected) + "\n")
