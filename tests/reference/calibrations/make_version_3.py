"""Generates the version 3 fixture. Run it only under a release that writes version 3."""

import json
from pathlib import Path

import rgfast as rg

directory = Path(__file__).parent
data = rg.simulate(
    seed=1, persons=600, items=6, partial_credit_items=4, categories=4, polytomous_model="graded"
).effortful
responses = data.responses.copy()
responses[responses[:, 5] == 2, 5] = 1  # The last item has a score that nobody had.
models = ["3pl", "2pl", "gpcm", "rasch", "graded", "graded"]
fit = rg.fit(rg.ResponseData(responses, max_score=data.max_scores), models)
fit.calibration.save(path := directory / "version_3.json", overwrite=True)

batch = {"responses": data.responses[:12].tolist(), "max_score": data.max_scores.tolist()}
calibration, batch_data = rg.Calibration.load(path), rg.ResponseData(**batch)
expected = {
    "log_likelihood": calibration.log_likelihood(batch_data),
    "scores": calibration.score(batch_data).to_dict(as_series=False),
}
(directory / "version_3_scores.json").write_text(json.dumps({"batch": batch} | expected) + "\n")
