from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rgfast as rg
from rgfast.data.flags import get_flag_matrix

GUESSING_SETTINGS = {"disengaged_share": 0.5, "guess_counts": "rasch", "guess_items": "last"}


def compute_reference_anchor(times):
    anchor = np.quantile(times, 0.98)
    for _ in range(20):
        anchor = np.quantile(times[times > anchor / 5], 0.75)
    return anchor


@pytest.mark.parametrize(("chance", "max_rate"), [(None, 0.55), (0.2, 0.2)])
def test_auto_maximizes_documented_likelihood(chance, max_rate):
    data = rg.simulate(1, persons=600, items=15, guess_time_median=5, **GUESSING_SETTINGS).data
    flags = rg.flag(data, chance=chance)
    y, times, gate, search = data.responses, data.times, get_flag_matrix(flags).gate, flags.thresholds.search
    assert_allclose(gate.anchors, [compute_reference_anchor(column) for column in times.T], rtol=0.02)
    log_likelihoods, rates = [], []
    for percentage in search["percentage"]:
        flagged = times < gate.anchors * percentage / 100
        rates.append(min(y[flagged].mean(), max_rate) if flagged.any() else 0.25)
        log_likelihoods.append(
            rg.fit(y, "3pl", flagged).log_likelihood + stats.bernoulli.logpmf(y[flagged], rates[-1]).sum()
        )
    assert_allclose(search["gain"], np.subtract(log_likelihoods, log_likelihoods[0]), atol=0.3)
    best = np.argmax(log_likelihoods)
    assert (flags.thresholds.method, gate.found_guessing) == (f"auto ({5 * best}%)", True)
    assert_allclose(gate.guess_rates, rates[best])


def test_auto_flags_nothing_on_items_without_positive_times():
    data = rg.simulate(1, persons=300, items=8).data
    times = data.times
    times[:, 0], times[:, 1] = 0, np.nan
    flags = rg.flag(rg.ResponseData(data.responses, times))
    assert flags.items["flagged"].sign().to_list() == [0, 0, 1, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("seed", range(4))
def test_auto_flags_nothing_without_guessing(seed):
    assert not rg.flag(rg.simulate(seed, disengaged_share=0).data).matrix.any()


@pytest.mark.parametrize(
    ("rate", "median", "max_ratio"),
    [
        *product([0.02, 0.1], [2, 5, 8], [1.02]),
        *product([0.4], [2, 5], [1.02]),
        # A known limit: frequent guesses this slow overlap the engaged times (docs/results/thresholds.md).
        # The measured ratio is 1.047.
        (0.4, 8, 1.05),
    ],
)
def test_auto_rmse_is_near_that_of_best_threshold(rate, median, max_ratio):
    sample = rg.simulate(5, guess_rate=rate, guess_time_median=median, **GUESSING_SETTINGS)

    def compute_rmse(method):
        theta = rg.fit(sample.data, flags=rg.flag(sample.data, method), se=False).scores()["theta"].to_numpy()
        return np.sqrt(np.nanmean((theta - sample.theta) ** 2))

    assert compute_rmse("auto") < max_ratio * min(
        compute_rmse(f"nt{percentage}") for percentage in range(0, 51, 5)
    )


def test_auto_subsamples_large_data():
    sample = rg.simulate(1, persons=60_000, items=20, **GUESSING_SETTINGS)
    flags = rg.flag(sample.data)
    assert any("chosen on a random" in note for note in flags.notes)
    assert (flags.matrix == sample.flags.matrix).mean() > 0.995


def test_auto_early_stopping_selects_same_percentage(monkeypatch):
    data = rg.simulate(1, persons=1000, items=30).data
    early_stopped = rg.flag(data).thresholds
    monkeypatch.setattr("rgfast.guessing.thresholds.auto._is_past_maximum", lambda *_: False)
    full_search = rg.flag(data).thresholds
    assert early_stopped.method == full_search.method
    assert early_stopped.search.height < full_search.search.height
