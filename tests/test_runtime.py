"""Interrupts, concurrency, size limits and lazy imports."""

import multiprocessing
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import matplotlib
import numpy as np
import polars as pl
import pytest

import rgfast as rg
from support.studies import build_small_study, run_study
from support.workload import (
    POLARS_THREAD_POOL_CALLS,
    draw_incomplete_responses,
    run_fork_safe_workload,
    run_full_workload,
)


def run_python(code, *arguments):
    """Runs `code` in a new process that can import `support`, and returns its standard output."""
    preamble = f"import sys; sys.path[:] = {sys.path!r}\n"
    command = [sys.executable, "-c", preamble + textwrap.dedent(code), *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=120).stdout


def assert_interruptible(call):
    """`call` takes minutes unless interrupted. The 4 s bound allows for a loaded machine."""
    timer = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    start_time = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        timer.cancel()
    assert time.monotonic() - start_time < 4


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("function", [rg.impute, rg.dif, rg.compare_forms])
def test_sigint_interrupts_imputation_chains(function, threads):
    assert_interruptible(
        lambda: function(
            draw_incomplete_responses(500, 30), group=[0, 1] * 250, burn_in=10**6, threads=threads
        )
    )


def test_sigint_interrupts_fiml():
    assert_interruptible(lambda: rg.fiml(draw_incomplete_responses(5000, 400), tolerance=0, threads=2))


def test_sigint_interrupts_study_analyses(tmp_path):
    def run_long_imputation(_):
        rg.impute(draw_incomplete_responses(500, 30), burn_in=10**6)

    assert_interruptible(
        lambda: run_study(build_small_study(analyses={"endless": run_long_imputation}), tmp_path, threads=2)
    )
    assert rg.Results(tmp_path).replications.is_empty()


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return run_full_workload(tmp_path_factory.mktemp("alone"))


def test_workload_is_reproducible_in_threads(expected, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run_full_workload, [tmp_path / name for name in "aab"])) == [expected] * 3


def test_workload_is_reproducible_in_spawned_process(expected, tmp_path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(run_full_workload, tmp_path).result(120) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_workload_is_reproducible_in_forked_process(expected, tmp_path):
    """After the parent has started the Polars thread pool, a fork can run only calls that do not use it."""
    code = """
        import multiprocessing
        from support.workload import run_fork_safe_workload, run_full_workload
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(run_full_workload, sys.argv[1:]).get(100))
        run_full_workload(sys.argv[1])
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(run_fork_safe_workload).get(100))
    """
    assert run_python(code, tmp_path).splitlines() == [str(expected), str(run_fork_safe_workload())]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_forked_process_raises_instead_of_deadlocking_in_polars(tmp_path):
    code = """
        import multiprocessing
        import rgfast as rg
        from support.workload import POLARS_THREAD_POOL_CALLS as calls

        def capture_error(index):
            try:
                calls[index](sys.argv[1])
            except rg.RgfastError as error:
                return str(error)

        for call in calls:
            call(sys.argv[1])
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(*pool.map_async(capture_error, range(len(calls))).get(60), sep="\\n")
        assert capture_error(0) is None
    """
    messages = run_python(code, tmp_path).splitlines()
    assert len(messages) == len(POLARS_THREAD_POOL_CALLS)
    assert all('get_context("spawn")' in message for message in messages)


@pytest.mark.parametrize(
    "call",
    [
        lambda: rg.fiml(np.broadcast_to(1.0, (10**9, 900))),
        lambda: rg.fiml(draw_incomplete_responses(50, 1001)),
        lambda: rg.impute(draw_incomplete_responses(10_000, 200), 10_000),
        lambda: rg.impute(draw_incomplete_responses(400, 350), 10_000),
        lambda: rg.dif(draw_incomplete_responses(200_000, 3, missing_rate=0), [0, 1] * 100_000, m=10_000),
        lambda: build_small_study(factors={"persons": range(10**12)}),
    ],
    ids=["cells", "variables", "draws", "covariances", "totals", "levels"],
)
def test_oversized_call_raises_limit_error(call):
    with pytest.raises(rg.ResourceLimitError, match="limit"):
        call()


@pytest.mark.parametrize(
    ("code", "unneeded_modules"),
    [
        ("import rgfast", "numpy polars"),
        ("import rgfast.cli", "numpy polars scipy matplotlib pydantic"),
        ("from rgfast import fit, impute, plot, pool", "scipy matplotlib pydantic rich"),
        ("import rgfast as rg; rg.plot(rg.design('matrix', 8))", "scipy pydantic rich"),
    ],
)
def test_import_skips_unneeded_dependencies(code, unneeded_modules):
    assert not set(unneeded_modules.split()) & set(run_python(f"{code}; print(*sys.modules)").split())


def test_subpackage_loads_on_attribute_access():
    assert run_python("import rgfast as rg; print(rg.pooling.d2.__name__)").strip() == "d2"


def test_concurrent_rendering_preserves_global_settings(tmp_path):
    fit = rg.fit(rg.simulate(1, persons=200, items=4).data, "2pl")
    original_settings = dict(matplotlib.rcParams), pl.Config.state()

    def render_fit(index):
        return rg.report(fit, tmp_path / f"{index}.html").read_bytes(), *(repr(fit) for _ in range(20))

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(render_fit, range(8)))) == 1
    assert (dict(matplotlib.rcParams), pl.Config.state()) == original_settings
