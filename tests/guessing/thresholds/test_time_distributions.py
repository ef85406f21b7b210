import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rgfast as rg


@pytest.mark.parametrize("method", ["antimode", "mixture"])
@pytest.mark.parametrize("whole_seconds", [False, True])
def test_distribution_methods_flag_only_bimodal_times(method, whole_seconds):
    def flag_sample(sample):
        times = sample.data.times
        return rg.flag(
            rg.ResponseData(sample.data.responses, times.round() if whole_seconds else times),
            method,
            fallback="none",
        )

    sample = rg.simulate(1, items=20, guess_items="random", guess_rate=0.3)
    assert (flag_sample(sample).matrix == sample.flags.matrix).mean() > 0.998
    null_flags = flag_sample(rg.simulate(1, items=20, disengaged_share=0))
    assert not null_flags.matrix.any()
    assert null_flags.items["status"].str.ends_with(", so none").all()


def test_mixture_threshold_equals_density_intersection():
    settings = {"persons": 50_000, "items": 2, "time_item_sd": 0, "guess_time_median": 4}
    sample = rg.simulate(1, disengaged_share=1, guess_counts="rasch", guess_items="random", **settings)
    x = np.linspace(4, 30, 2000)
    crossing = x[
        np.argmax(0.2 * stats.lognorm.pdf(x, 0.4, scale=4) < 0.8 * stats.lognorm.pdf(x, 0.5, scale=30))
    ]
    assert_allclose(rg.flag(sample.data, "mixture").items["threshold"], crossing, rtol=0.05)


def test_mixture_method_rejects_accurate_fast_component():
    sample = rg.simulate(
        1, items=10, guess_items="random", guess_rate=0.5, keep_effortful=True, mean_difficulty=-2
    )
    assert set(rg.flag(sample.data, "mixture").items["status"]) == {"fast-but-accurate, so nt10"}


def test_histogram_range_covers_all_items_when_subsampled():
    rng, shape = np.random.default_rng(1), (200_000, 4)
    guessed = rng.random(shape) < 0.1
    times = rng.lognormal(np.where(guessed, 0.7, 3.4), 0.4)
    times[:, 0] = rng.lognormal(4.5, 0.2, shape[0])
    items = rg.flag(rg.ResponseData(~guessed, times), "antimode").items[1:]
    assert (items["status"] == "ok").all()
    assert items["threshold"].is_between(4, 10).all()
