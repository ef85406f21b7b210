import json

import pytest

import rgfast as rg


def run_study(directory, flags, replications=1):
    path = directory / "study.toml"
    factors = f"[factors]\nflags = {json.dumps(flags)}\n"
    path.write_text(
        f'{factors}[generate]\npersons = 100\nitems = 6\n[analyses.effort-moderated]\nmodel = "rasch"\n'
    )
    return rg.Study.load(path).run(directory / "output", replications=replications, progress=False)


def remove_version(directory):
    """Give the manifest the form that 0.3.0 wrote."""
    path = directory / "output" / "manifest.json"
    manifest = json.loads(path.read_text())
    del manifest["auto_flags_version"]
    path.write_text(json.dumps(manifest))


def test_study_with_earlier_auto_flags_opens_but_adds_no_auto_rows(tmp_path):
    rows = run_study(tmp_path, ["auto", "nt10"]).replications
    remove_version(tmp_path)
    assert rg.Results(tmp_path / "output").replications.equals(rows)
    run_study(tmp_path, ["nt10"], 2)
    with pytest.raises(rg.InputError, match=r'flags="auto" from a release.*another output directory'):
        run_study(tmp_path, ["auto"], 2)


def test_earlier_study_without_auto_flags_accepts_them(tmp_path):
    run_study(tmp_path, ["nt10", "given"])
    remove_version(tmp_path)
    assert all(run_study(tmp_path, ["nt10", "auto"], count).finished for count in (1, 2))
