import pytest


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A temporary directory shared by all Hypothesis examples of a module."""
    return tmp_path_factory.mktemp("hardening")
