"""Small study definitions and a plug-in file."""

import rgfast as rg

SMALL_DEFINITION = {
    "replications": 6,
    "factors": {"guess_rate": [0.2, 0.4]},
    "generate": {"persons": 200, "items": 12},
    "analyse": {"model": "2pl"},
    "analyses": ["naive", "effort-moderated"],
}

# PAUSE (seconds) slows the study so that tests can interrupt it. The plug-in references a constant and a
# helper function, both of which its fingerprint must include.
STUDY_FILE = """
replications = 40
outcomes = ["bias", "rmse"]
[factors]
guess_rate = [0.2, 0.4]
[generate]
persons = 200
items = 12
[analyses.effort-moderated]
[analyses.mine]
function = "mine.py:analyse"
"""
PLUGIN_FILE = """
import os, time
import numpy as np

SCALE = 4

def center_scores(totals):
    return SCALE * (totals - totals.mean())

def analyse(sample):
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return center_scores(sample.data.responses.mean(axis=1))
"""


def build_small_study(**overrides):
    return rg.Study(**(SMALL_DEFINITION | overrides))


def run_study(study, directory, **options):
    return study.run(directory, progress=False, **options)


def write_study(directory):
    (directory / "mine.py").write_text(PLUGIN_FILE)
    (directory / "study.toml").write_text(STUDY_FILE)
    return directory / "study.toml"


def read_chunk_mtimes(directory):
    return {path.name: path.stat().st_mtime_ns for path in (directory / "chunks").glob("*.parquet")}
