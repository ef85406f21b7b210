"""All execution modes produce identical rows, and interruptions preserve completed chunks."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rgfast as rg
from rgfast.cli import main
from rgfast.errors import MemoryLimitError
from rgfast.study import get_study_design
from rgfast.study.chunks import Chunk
from support import COMMAND
from support.studies import PLUGIN_FILE, build_small_study, read_chunk_mtimes, run_study, write_study


def assert_frames_identical(left, right):
    assert_frame_equal(left, right, check_exact=True)


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def reference_results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference")
    return run_study(rg.Study.load(write_study(directory)), directory / "out", threads=1)


@pytest.fixture
def computed_row_counts(monkeypatch):
    """The row count of each computed chunk."""
    row_counts, original_compute = [], Chunk.compute_parquet

    def record_row_count(chunk, *arguments):
        row_counts.append(chunk.row_count)
        return original_compute(chunk, *arguments)

    monkeypatch.setattr(Chunk, "compute_parquet", record_row_count)
    return row_counts


def assert_outputs_equal(directory, reference_results):
    assert_frames_identical(
        pl.read_parquet(directory / "replications.parquet"), reference_results.replications
    )
    assert (directory / "summary.csv").read_bytes() == (reference_results.path / "summary.csv").read_bytes()


def test_rows_are_invariant_to_threads_order_and_condition_subset(tmp_path):
    expected = run_study(build_small_study(), tmp_path / "one", threads=1).replications
    assert expected.height == 24
    assert_frames_identical(
        run_study(build_small_study(), tmp_path / "two", threads=2).replications, expected
    )
    reordered_study = build_small_study(
        factors={"guess_rate": [0.4, 0.2]}, analyses=["effort-moderated", "naive"]
    )
    assert_frames_identical(
        run_study(reordered_study, tmp_path / "reverse").replications.sort(pl.all()), expected.sort(pl.all())
    )
    assert_frames_identical(
        run_study(build_small_study().vary(guess_rate=[0.4]), tmp_path / "alone").replications,
        expected.filter(guess_rate=0.4),
    )


def test_replay_reproduces_stored_replication(tmp_path):
    rows = run_study(build_small_study(), tmp_path).replications.filter(guess_rate=0.4, replication=5)
    replay = build_small_study().replay(5, guess_rate=0.4)
    assert_frames_identical(replay.rows, rows)
    sample = rg.simulate(1, replication=5, persons=200, items=12, guess_rate=0.4)
    assert_frames_identical(replay.sample.truth, sample.truth)
    assert_frames_identical(
        replay.trial("naive").analysis.fit.items, rg.fit(sample.data, "2pl", se=False).items
    )


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send these signals to a process")
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGINT"])
def test_run_resumes_after_signal(tmp_path, reference_results, computed_row_counts, signal_name):
    study, output_directory = write_study(tmp_path), tmp_path / "out"
    arguments = [*COMMAND, "run", study, "--out", output_directory, "--threads", "2"]
    with subprocess.Popen(
        arguments, env=os.environ | {"PAUSE": "0.1"}, stderr=subprocess.PIPE, text=True
    ) as process:
        wait_until(lambda: len(read_chunk_mtimes(output_directory)) >= 3)
        process.send_signal(signal.Signals[signal_name])
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    partial_results, before = rg.Results(output_directory), read_chunk_mtimes(output_directory)
    assert not partial_results.finished
    assert "UNFINISHED" in repr(partial_results)
    run_study(rg.Study.load(study), output_directory)
    assert sum(computed_row_counts) == 160 - partial_results.replications.height
    assert before.items() <= read_chunk_mtimes(output_directory).items()
    assert_outputs_equal(output_directory, reference_results)


def test_run_resumes_after_disk_full_error(tmp_path, reference_results, monkeypatch):
    study, original_fsync = rg.Study.load(write_study(tmp_path)), os.fsync

    def fsync_until_disk_full(descriptor):
        if len(read_chunk_mtimes(tmp_path)) == 5:
            raise OSError(errno.ENOSPC, "No space left on device")
        original_fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync_until_disk_full)
        with pytest.raises(rg.RgfastError, match="No space left"):
            run_study(study, tmp_path)
    assert len(list((tmp_path / "chunks").iterdir())) == 5
    run_study(study, tmp_path)
    assert_outputs_equal(tmp_path, reference_results)


class FailingAnalysis:
    """Raises `state._error`, if set, from the fifth call on. Fingerprints exclude the private state."""

    def __init__(self):
        self.state = SimpleNamespace(_call_count=0, _error=None)

    def __call__(self, sample):
        self.state._call_count += 1
        if self.state._error is not None and self.state._call_count >= 5:
            raise self.state._error
        return {"mean_theta": sample.theta.mean()}


@pytest.mark.parametrize("error", [MemoryLimitError("cannot allocate"), MemoryError()], ids=repr)
def test_memory_error_stops_study_with_completed_chunks_saved(tmp_path, error):
    analysis = FailingAnalysis()
    study = build_small_study(analyses={"mine": analysis})
    analysis.state._error = error
    with pytest.raises(rg.ResourceLimitError, match=r"Replication 5 of mine was aborted.*resume"):
        run_study(study, tmp_path / "out", threads=1)
    saved_rows = rg.Results(tmp_path / "out").replications
    assert saved_rows["status"].to_list() == ["ok"] * 4
    analysis.state._error = None
    resumed, fresh = (run_study(study, tmp_path / name) for name in ("out", "fresh"))
    assert resumed.replications.equals(fresh.replications)


def test_size_limit_in_analysis_is_stored_as_failed_row(tmp_path):
    study = build_small_study(analyses={"mine": lambda sample: rg.impute(sample.data, m=10_001)})
    results = run_study(study, tmp_path)
    assert results.finished
    assert results.replications["status"].str.starts_with("error: ResourceLimitError: m is 10,001").all()


@pytest.mark.parametrize("first_shard", [0, 1])
def test_merged_shards_match_single_run(tmp_path, reference_results, computed_row_counts, first_shard):
    study = write_study(tmp_path)
    for shard in range(first_shard, first_shard + 3):
        main(["run", str(study), "--out", str(tmp_path), "--shard", f"{shard}/3"])
    assert sum(computed_row_counts) == 160
    main(["report", str(tmp_path)])
    assert_outputs_equal(tmp_path, reference_results)


def test_dask_run_completes_after_worker_failure(tmp_path, reference_results):
    distributed = pytest.importorskip("distributed")
    (study_directory := tmp_path / "home").mkdir()
    study, output_directory, address_file = (
        rg.Study.load(write_study(study_directory)),
        tmp_path / "out",
        tmp_path / "scheduler.json",
    )
    (study_directory / "mine.py").unlink()  # Workers must not require the user's files.
    loopback_options = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        address_file,
    ]
    with ExitStack() as stack:

        def start_dask_process(*arguments):
            options = {"cwd": tmp_path, "env": os.environ | {"PAUSE": "0.1"}, "stderr": subprocess.DEVNULL}
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-m", "dask", *arguments, *loopback_options], **options)
            )
            stack.callback(process.kill)
            return process

        start_dask_process("scheduler", "--port", "0")
        workers = [start_dask_process("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        wait_until(lambda: address_file.exists() and address_file.read_text().endswith("}"))
        address = json.loads(address_file.read_text())["address"]
        client = stack.enter_context(distributed.Client(address))
        client.wait_for_workers(2, timeout=90)
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(run_study, study, output_directory, client=address)
            wait_until(lambda: len(read_chunk_mtimes(output_directory)) >= 2 or future.done())
            workers[0].kill()
            assert len(read_chunk_mtimes(output_directory)) < 20
            future.result(timeout=90)
        assert_outputs_equal(output_directory, reference_results)
        assert_frames_identical(
            run_study(build_small_study(), tmp_path / "there", client=client).replications,
            run_study(build_small_study(), tmp_path / "here").replications,
        )


def test_extended_design_computes_only_new_rows(tmp_path, computed_row_counts):
    extended_studies = [
        build_small_study(replications=25),
        build_small_study(replications=31),
        build_small_study(replications=31).vary(guess_rate=[0.1, 0.2, 0.4]),
        build_small_study(replications=31).vary(guess_rate=[0.1, 0.2, 0.4], scores=["eap", "wle"]),
        build_small_study(replications=31).vary(
            guess_rate=[0.1, 0.2, 0.4],
            scores=["eap", "wle"],
            approach=["naive", "effort-moderated", "penalized"],
        ),
    ]
    for study in extended_studies:
        results = run_study(study, tmp_path / "grown")
        assert (
            sum(computed_row_counts)
            == results.replications.height
            == len(get_study_design(study).cells) * get_study_design(study).replications
        )
    assert_outputs_equal(tmp_path / "grown", run_study(extended_studies[-1], tmp_path / "fresh"))


def test_reduced_design_preserves_stored_rows(tmp_path):
    expected = run_study(build_small_study(), tmp_path).summary
    assert_frames_identical(
        run_study(build_small_study(replications=2).vary(guess_rate=[0.4]), tmp_path).summary, expected
    )


@pytest.mark.parametrize(
    "corrupt_content", [lambda content: content[:50], lambda content: content[:99] + b"?" + content[100:]]
)
def test_run_recomputes_corrupt_chunk(tmp_path, computed_row_counts, corrupt_content):
    expected = run_study(build_small_study(), tmp_path).replications
    chunk = next((tmp_path / "chunks").iterdir())
    chunk.write_bytes(corrupt_content(chunk.read_bytes()))
    assert not rg.Results(tmp_path).finished
    computed_row_counts.clear()
    assert_frames_identical(run_study(build_small_study(), tmp_path).replications, expected)
    assert computed_row_counts == [2]


def test_concurrent_runs_in_one_directory_match_single_run(tmp_path, reference_results):
    command = [*COMMAND, "run", write_study(tmp_path), "--out", tmp_path / "out", "--replications"]
    processes = [
        subprocess.Popen([*command, count], env=os.environ | {"PAUSE": "0.02"}) for count in ("40", "30")
    ]
    assert [process.wait() for process in processes] == [0, 0]
    assert_outputs_equal(tmp_path / "out", reference_results)


@pytest.mark.parametrize(
    ("build_other_study", "reason"),
    [
        (lambda: build_small_study(seed=2), "the seed is 1, not 2"),
        (lambda: build_small_study().vary(persons=300), "persons is 200, not 300"),
        (lambda: build_small_study().vary(scores="ml"), "scores is eap, not ml"),
        (lambda: build_small_study(outcomes=["bias"]), "the outcomes differ"),
        (
            lambda: build_small_study(analyses={"naive": lambda sample: sample.theta}),
            "analysis naive was computed by different code",
        ),
    ],
)
def test_run_raises_on_incompatible_stored_study(tmp_path, build_other_study, reason):
    run_study(build_small_study(), tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(rg.RgfastError, match=reason):
        run_study(build_other_study(), tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@pytest.mark.parametrize(
    ("key", "reason"), [("stream_version", "random streams are version 9"), ("version", "upgrade")]
)
def test_run_raises_on_unsupported_manifest_version(tmp_path, key, reason):
    run_study(build_small_study(), tmp_path)
    manifest = tmp_path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {key: 9}))
    with pytest.raises(rg.RgfastError, match=reason):
        run_study(build_small_study(), tmp_path)


def test_plugin_fingerprint_depends_only_on_referenced_code(tmp_path):
    study = write_study(tmp_path)
    run_study(rg.Study.load(study), tmp_path, replications=1)
    (tmp_path / "mine.py").write_text(
        PLUGIN_FILE.replace("def analyse", "UNUSED = 1\n# A comment.\ndef analyse")
    )
    assert run_study(rg.Study.load(study), tmp_path, replications=2).finished
    for old, new in (("SCALE = 4", "SCALE = 5"), ("totals.mean()", "np.median(totals)")):
        (tmp_path / "mine.py").write_text(PLUGIN_FILE.replace(old, new))
        with pytest.raises(rg.RgfastError, match="different code"):
            run_study(rg.Study.load(study), tmp_path)


def test_run_raises_on_existing_outputs_without_manifest(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(rg.RgfastError, match="already exists"):
        run_study(build_small_study(), tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "mine"


def test_merged_design_requires_only_requested_cells(tmp_path):
    run_study(build_small_study(), tmp_path)
    run_study(build_small_study(replications=2).vary(guess_rate=[0.4, 0.6]), tmp_path)
    results = run_study(build_small_study().vary(persons=[100, 200]), tmp_path)
    assert results.finished
    assert results.size_description == "5 conditions x up to 6 replications"
    assert rg.report(results, tmp_path / "mine.html").exists()


def test_plugin_factor_reuses_rows_of_other_analyses(tmp_path, computed_row_counts):
    analyses = {"naive": {}, "mine": lambda sample, size=1: {"twice": 2 * size}}
    results = run_study(build_small_study(factors={"size": [1, 2]}, analyses=analyses), tmp_path)
    assert sum(computed_row_counts) == 3 * 6
    assert results.summary["twice"].to_list() == [None, 2, None, 4]
    assert results.summary["rmse"][0] == results.summary["rmse"][2]
    assert results.replications.height == 4 * 6
