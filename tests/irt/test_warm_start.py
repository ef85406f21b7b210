"""The cost of a fit that starts from earlier estimates."""

import pytest
from baseline.cases import MODELS, simulate_sample

import rgfast as rg


def fit_twice(model_name, approach):
    settings, arguments = MODELS[model_name]
    sample = simulate_sample(**settings)
    arguments = arguments | {
        "flags": None if approach == "mixture" else sample.flags,
        "approach": approach,
        "traits": sample.traits if "traits" in settings else None,
    }
    cold = rg.fit(sample.data, **arguments)
    warm = rg.fit(sample.data, start=cold, **arguments)
    assert warm.converged
    assert warm.log_likelihood == pytest.approx(cold.log_likelihood, abs=0.005)
    return cold.optimiser.evaluations, warm.optimiser.evaluations


@pytest.mark.parametrize("approach", ["naive", "holman-glas", "mixture"])
@pytest.mark.parametrize("model_name", ["rasch", "3pl-gpcm", "groups", "anchors", "two-traits"])
def test_fit_started_at_its_maximum_takes_at_most_three_evaluations(model_name, approach):
    assert fit_twice(model_name, approach)[1] <= 3


@pytest.mark.parametrize("model", ["2pl", "3pl"])
def test_nearby_start_takes_fewer_evaluations_than_cold_start(model):
    y = rg.simulate(seed=1, persons=2000, items=50).data.responses
    cold, warm = (rg.fit(y, model, start=start) for start in (None, rg.fit(y[:1950], model)))
    assert warm.converged
    assert warm.optimiser.evaluations < cold.optimiser.evaluations
