"""Generates the version 2 fixtures. Run it only under rgfast 0.2.0."""

import json
from pathlib import Path

import numpy as np

import rgfast as rg

directory = Path(__file__).parent
settings = {"traits": 2, "partial_credit_items": 2, "focal_share": 0.5, "ability_gap": -0.5}
data = rg.simulate(seed=1, persons=600, items=8, disengaged_share=0.4, guess_rate=0.4, **settings).data
traits = {"A": data.items[::2], "B": data.items[1::2]}
fits = {
    "traits": rg.fit(data, "2pl/gpcm", rg.flag(data, "nt30"), traits=traits, groups=True),
    "mixture": rg.fit(data, "3pl/gpcm", approach="mixture"),
}
row_indices = np.argsort(data.times.sum(axis=1))[::50]
batch = {
    "responses": data.responses[row_indices].tolist(),
    "times": data.times[row_indices].round(2).tolist(),
    "groups": data.context.groups.gather(row_indices).to_list(),
    "max_score": data.max_scores.tolist(),
}
batch_data, expected = rg.ResponseData(**batch), {}
for name, fit in fits.items():
    fit.calibration.save(path := directory / f"version_2_{name}.json", overwrite=True)
    calibration = rg.Calibration.load(path)
    expected[name] = {
        "log_likelihood": calibration.log_likelihood(batch_data),
        "scores": {
            method: calibration.score(batch_data, method=method).to_dict(as_series=False)
            for method in ("eap", "map")
        },
    }
(directory / "version_2_scores.json").write_text(json.dumps({"batch": batch} | expected) + "\n")
