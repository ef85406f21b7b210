import signal

import pytest
from hypothesis import HealthCheck, settings

from rgfast import _core
from support.acceptance import AcceptanceCounter

settings.register_profile(
    "seeded",
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Background jobs of a shell ignore SIGINT, so the tests that send it would never terminate.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=_core.get_simd_levels())
def simd_level(request):
    original_level = _core.get_simd_level()
    _core.set_simd_level(request.param)
    yield request.param
    _core.set_simd_level(original_level)


def pytest_configure(config):
    config.addinivalue_line("markers", "acceptance(errors, **min_rates): see support.acceptance")


@pytest.fixture
def acceptance(request):
    """One counter for all of a test's examples, configured by the test's `acceptance` marker."""
    return AcceptanceCounter(**request.node.get_closest_marker("acceptance").kwargs)


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    result = yield
    if pyfuncitem.get_closest_marker("acceptance"):
        pyfuncitem.funcargs["acceptance"].assert_min_rates()
    return result
