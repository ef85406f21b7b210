"""Output directories written by the first release open, resume and are reproduced."""

import shutil

import pytest
from polars.testing import assert_frame_equal

import rgfast as rg
from rgfast.study.fingerprints import compute_fingerprint
from support import REFERENCE_DIRECTORY
from support.studies import read_chunk_mtimes, run_study

STORED_DIRECTORY = REFERENCE_DIRECTORY / "study"


@pytest.mark.parametrize("name", ["built-in", "plug-in"])
def test_stored_study_resumes_and_reproduces_rows(tmp_path, name):
    output_directory, study = (
        shutil.copytree(STORED_DIRECTORY / name, tmp_path / "old"),
        rg.Study.load(STORED_DIRECTORY / f"{name}.toml"),
    )
    assert rg.Results(output_directory).finished
    before = read_chunk_mtimes(output_directory)
    run_study(study, output_directory)
    assert read_chunk_mtimes(output_directory) == before
    resumed, fresh = (run_study(study, out, replications=3) for out in (output_directory, tmp_path / "fresh"))
    assert resumed.finished
    assert resumed.summary["converged"].min() == 1
    # The tolerances allow for the optimiser's convergence tolerance and the quadrature error.
    old, new = resumed.replications, fresh.replications
    bic_columns = ["bic_distortion"] if name == "built-in" else []
    assert_frame_equal(old.drop(bic_columns), new.drop(bic_columns), rel_tol=1e-5, abs_tol=1e-3)
    if bic_columns:
        # The stored value, computed on a coarser grid, differs from the NumPy reference by 0.0024.
        assert_frame_equal(old.select(bic_columns), new.select(bic_columns), rel_tol=0, abs_tol=0.004)
        assert new["bic_distortion"][0] == pytest.approx(125.72255, abs=1e-3)


def test_stored_study_accepts_new_setting_only_with_default_level(tmp_path):
    output_directory, study = (
        shutil.copytree(STORED_DIRECTORY / "built-in", tmp_path / "old"),
        rg.Study.load(STORED_DIRECTORY / "built-in.toml"),
    )
    before = rg.Results(output_directory).replications
    with pytest.raises(rg.RgfastError, match="use_groups is False, not True"):
        run_study(study.vary(use_groups=True), output_directory)
    after = run_study(study.vary(use_groups=[False, True], approach="effort-moderated"), output_directory)
    assert after.finished
    assert_frame_equal(after.replications.filter(use_groups=False).drop("use_groups"), before)
    assert after.summary.filter("use_groups")["approach"].to_list() == ["effort-moderated"]


def test_fingerprint_mismatch_error_reports_stored_python_version(tmp_path):
    output_directory, study = (
        shutil.copytree(STORED_DIRECTORY, tmp_path / "old") / "plug-in",
        tmp_path / "old" / "plug-in.toml",
    )
    plugins = study.with_name("plugins.py")
    plugins.write_text(plugins.read_text() + "generate = lambda seed, **rest: rg.simulate(seed, **rest)\n")
    with pytest.raises(rg.RgfastError, match=r"different code, or uses a lambda.* Python 3\.11"):
        run_study(rg.Study.load(study), output_directory)
    assert rg.Results(output_directory).finished


def load_global_object_study(directory, old_text="", new_text=""):
    """Loads the stored study from a copy in `directory`, after replacing a text in its plug-in file."""
    plugins = shutil.copytree(STORED_DIRECTORY, directory) / "global_objects.py"
    assert old_text in plugins.read_text()
    plugins.write_text(plugins.read_text().replace(old_text, new_text))
    return rg.Study.load(directory / "global-objects.toml")


def test_stored_study_with_global_rgfast_objects_resumes(tmp_path):
    study, output_directory = (
        load_global_object_study(tmp_path / "copy"),
        tmp_path / "copy" / "global-objects",
    )
    stored_values = rg.Results(output_directory).replications["value"].to_list()
    # The third replication is added after the plug-ins have filled the objects' caches.
    for replication_count in (2, 3):
        results = run_study(study, output_directory, replications=replication_count)
        assert results.replications["value"].to_list() == pytest.approx(stored_values * replication_count)


@pytest.mark.parametrize(
    ("analysis", "old_text", "new_text"),
    [
        ("priors", "d=(0.0, 2.0)", "d=(0.0, 2.5)"),
        ("calibration", "latent_mean=0.25", "latent_mean=0.5"),
        ("guessing_calibrations", "-2.0, -1.0", "-2.0, -1.5"),
        ("guessing_calibrations", "gamma=2.5", "gamma=2.0"),
        ("design", "items=8", "items=11"),
        ("fit", '"rasch"', '"2pl"'),
    ],
)
def test_stored_study_rejects_changed_global_object(tmp_path, analysis, old_text, new_text):
    study = load_global_object_study(tmp_path / "copy", old_text, new_text)
    with pytest.raises(rg.InputError, match=f"study: analysis {analysis} was computed by different code"):
        run_study(study, tmp_path / "copy" / "global-objects")


@pytest.mark.parametrize(
    ("analysis", "old_text", "new_text"),
    [
        ("calibration", "1.0, 1.2, 0.8", "1.0, 1.3, 0.8"),
        ("design", "common=2", "common=5"),
        ("data", "[[1, 0, 1],", "[[1, 1, 1],"),
        ("data", "25.0, 35.0", "25.0, 36.0"),
        ("data", "[[0, 1, 0],", "[[0, 0, 0],"),
        ("fit", "default_rng(1)", "default_rng(2)"),
    ],
)
def test_resumed_study_rejects_change_that_legacy_fingerprint_omits(tmp_path, analysis, old_text, new_text):
    output_directory = tmp_path / "copy" / "global-objects"
    run_study(load_global_object_study(tmp_path / "copy"), output_directory)
    with pytest.raises(rg.InputError, match=f"analysis {analysis} was computed by different code"):
        run_study(load_global_object_study(tmp_path / "changed", old_text, new_text), output_directory)


class ScaledAnalysis:
    scale: int = 3

    def __call__(self, sample):
        return {"scale": self.scale}


def test_fingerprint_of_annotated_class_matches_released_value():
    """The expected hash is that of release 0.3.0, which excludes the `__annotate_func__` of Python 3.14."""
    assert compute_fingerprint(ScaledAnalysis()) == "4427272dc7293dd9"
