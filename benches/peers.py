"""Adapters for R and PyPI mirt."""

import subprocess
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import numpy as np
import polars as pl

import rgfast as rg


def load_mirt() -> ModuleType:
    """Imports PyPI mirt on first use, so that the rgfast side of a job runs without it."""
    return import_module("mirt")


def run_r_script(script: Path, files: Mapping[str, pl.DataFrame | str], *arguments: str) -> dict[str, float]:
    """Runs `script` on a directory that contains `files`, and parses its "name value" output lines."""
    with TemporaryDirectory() as directory:
        for name, content in files.items():
            Path(directory, name).write_text(content if isinstance(content, str) else content.write_csv())
        command = ["Rscript", script, directory, *arguments]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {name: float(value) for name, value in map(str.split, output.splitlines())}


def convert_peer_model(model: Any, **latent: Any) -> rg.Calibration:
    """Converts a PyPI mirt model to a calibration, so that one quadrature evaluates both sides."""
    parameters = model.parameters
    if "slopes" in parameters:
        items = {f"a{k}": column for k, column in enumerate(parameters["slopes"].T, 1)} | {
            "d": parameters["intercepts"]
        }
    elif "steps" in parameters or "thresholds" in parameters:
        name, model_name = ("steps", "gpcm") if "steps" in parameters else ("thresholds", "graded")
        items = {f"b{k}": column for k, column in enumerate(parameters[name].T, 1)}
        items |= {"a": parameters["discrimination"], "model": [model_name] * len(parameters[name])}
    else:
        items = {"a": parameters["discrimination"], "b": parameters["difficulty"]}
        items["c"] = parameters.get("guessing", np.zeros_like(items["a"]))
    return rg.Calibration.from_items(items, **latent)
