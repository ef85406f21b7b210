import numpy as np
import pytest
from scipy import stats

import rgfast as rg
from support.cases import build_simple_loadings, draw_two_groups, inject_guesses
from support.reference import ReferenceModel

MODEL = ReferenceModel.from_seed(1, [1] * 8, build_simple_loadings(2, 4), 0.7)
RESPONSES, GROUPS, _ = draw_two_groups(MODEL, 1, 800)
TRAITS = MODEL.traits
CROSS_LOADED_TRAITS = TRAITS | {"A": [*TRAITS["A"], "i4"]}


def fit_model(model="2pl", **options):
    return rg.fit(MODEL.to_frame(RESPONSES), model, priors=None, se=False, **options)


@pytest.mark.parametrize(
    ("restricted", "general", "df", "is_on_boundary"),
    [
        ({"model": "rasch"}, {}, 7, False),
        ({}, {"model": "3pl"}, 8, True),
        ({}, {"groups": GROUPS}, 2, False),
        ({}, {"traits": TRAITS}, 1, True),
        ({"traits": TRAITS, "correlated": False}, {"traits": TRAITS}, 1, False),
        ({"traits": TRAITS}, {"traits": CROSS_LOADED_TRAITS}, 1, False),
        ({"anchors": {"i0": {"a": 1.0, "d": 0.0}, "i1": {"a": 1.0, "d": 0.0}}}, {}, 2, False),
    ],
)
def test_likelihood_ratio_is_independent_of_argument_order(restricted, general, df, is_on_boundary):
    restricted, general = fit_model(**restricted), fit_model(**general)
    for result in (rg.likelihood_ratio(restricted, general), rg.likelihood_ratio(general, restricted)):
        assert result.df == df
        assert result.statistic == pytest.approx(2 * (general.log_likelihood - restricted.log_likelihood))
        assert result.p == pytest.approx(stats.chi2.sf(result.statistic, df))
        assert ("on a boundary" in str(result)) == is_on_boundary


def test_null_distribution_is_chi_square():
    model = ReferenceModel.from_seed(1, [1] * 6)
    model.slopes[:] = 1
    samples = (model.draw_responses(seed, 400, 0.1)[0] for seed in range(150))
    p = [rg.likelihood_ratio(*(rg.fit(y, name, se=False) for name in ("rasch", "2pl"))).p for y in samples]
    assert stats.kstest(p, "uniform").pvalue > 0.01


def test_naive_model_is_nested_in_mixture():
    y, times, _ = inject_guesses(1, RESPONSES)
    data = rg.ResponseData(y, times)
    result = rg.likelihood_ratio(rg.fit(data, "2pl"), rg.fit(data, "2pl", approach="mixture"))
    assert (result.df, result.p < 0.001) == (2, True)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({}, {"flags": np.eye(800, 8)}, "different data"),
        ({}, {"flags": np.eye(800, 8), "approach": "holman-glas"}, "different data"),
        ({}, {"weights": np.resize([1, 2], 800)}, "sampling weights"),
        ({}, {"model": "3pl", "max_iterations": 1}, "not converged"),
        ({}, {}, "Neither model"),
        ({"model": "rasch", "traits": TRAITS}, {}, "Neither model"),
        ({"model": "rasch", "groups": GROUPS}, {}, "Neither model"),
        ({"model": "rasch"}, {"traits": TRAITS, "correlated": False}, "Neither model"),
        ({"groups": GROUPS}, {"groups": np.arange(800) % 3}, "Neither model"),
    ],
)
def test_likelihood_ratio_raises_on_incomparable_fits(first, second, message):
    with pytest.raises(rg.InputError, match=message):
        rg.likelihood_ratio(fit_model(**first), fit_model(**second))
