"""Every kind of fit gives the same results in other threads and processes, and after pickling."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from hardening.workload import GROUPS, KINDS, collect_results, fit_and_collect, fit_model, simulate_sample


@pytest.fixture(scope="module")
def expected():
    return [fit_and_collect(kind) for kind in KINDS]


def test_fit_is_reproducible_in_concurrent_threads(expected):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fit_and_collect, KINDS * 2)) == expected * 2


def test_fit_methods_are_thread_safe(expected):
    with ThreadPoolExecutor(4) as pool:
        for kind, expected_results in zip(KINDS, expected, strict=True):
            assert list(pool.map(collect_results, [fit_model(kind)] * 4)) == [expected_results] * 4


def test_fit_is_reproducible_in_spawned_process(expected):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert list(map(collect_results, pool.map(fit_model, KINDS, timeout=120))) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_pickle_preserves_fit_and_calibration(kind):
    original = fit_model(kind)
    expected_results = collect_results(original)
    restored_fit, calibration = (
        pickle.loads(pickle.dumps(value)) for value in (original, original.calibration)
    )
    assert (collect_results(restored_fit), repr(restored_fit)) == (expected_results, repr(original))
    groups = GROUPS if kind == "groups" else None
    assert calibration.score(simulate_sample(kind).data, original.flags, groups=groups).equals(
        original.scores()
    )
