"""Paths and helpers shared by the test modules."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
REFERENCE_DIRECTORY = ROOT / "tests" / "reference"
COMMAND = [sys.executable, "-m", "rgfast.cli"]


def get_real_data_path(name):
    """Return the path of a public data set, which is stored outside the repository for licensing reasons."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} was not found in {path.parent}")
    return path


def run_command(*arguments, **options):
    """Run the rgfast CLI in a subprocess."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
