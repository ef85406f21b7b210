"""The commands that run studies and report on them."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from rgfast.cli.options import Assignments, parse_assignments
from rgfast.cli.output import REPORT_FILE_NAME
from rgfast.errors import InputError

if TYPE_CHECKING:
    from rgfast.study import Results


def run_study(
    study: str,
    /,
    *,
    out: Path,
    replications: int | None = None,
    threads: int | None = None,
    seed: int | None = None,
    settings: Assignments = None,
    shard: str | None = None,
    scheduler: str | None = None,
) -> None:
    """Run a Monte Carlo study, or resume an interrupted one.

    Args:
        study: A study file, or the name of a built-in study such as rios-deng.
        out: The output directory for the results.
        replications: Replications per condition.
        threads: The number of threads. Defaults to the number of cores.
        seed: Overrides the study's seed.
        settings: NAME=V1,V2 overrides a setting; multiple values make it a factor. May be repeated.
        shard: I/N computes shard I of N. `rgfast report` merges the shards.
        scheduler: The address of a Dask scheduler.
    """
    from rgfast.study import Study, get_stored_design, get_study_design

    if shard is not None and not re.fullmatch(r"\d{1,9}/\d{1,9}", shard):
        raise InputError(f"--shard is {shard}, but must have the form I/N, such as 3/10.")
    shard_spec = None if shard is None else (int(shard.split("/")[0]), int(shard.split("/")[1]))
    overrides = parse_assignments(settings)
    if reserved_names := overrides.keys() & {"replications", "seed"}:
        raise InputError(f"Use --{min(reserved_names)}, not --set {min(reserved_names)}.")
    if "item_bank" in overrides:
        overrides["item_bank"] = [Path(str(name)).absolute() for name in overrides["item_bank"]]
    loaded_study = Study.load(study).vary(replications=replications, seed=seed, **overrides)
    try:
        results = loaded_study.run(out, threads=threads, shard=shard_spec, client=scheduler)
    except KeyboardInterrupt:
        print(
            f"Interrupted. Completed chunks are saved in {out}; rerun the same command to resume.",
            file=sys.stderr,
        )
        sys.exit(130)
    if shard_spec is not None:
        print(f"Shard {shard} is complete. When all shards are complete, run: rgfast report {out}")
        return
    stored, requested = get_stored_design(results), get_study_design(loaded_study)
    if len(stored.cells) > len(requested.cells) or stored.replications > requested.replications:
        print(f"{out} contains more conditions or replications than requested; the results include them all.")
    _write_report(results)


def create_study_file(file: Path = Path("study.toml"), /) -> None:
    """Write a commented study file template.

    Args:
        file: The path of the new study file.
    """
    from rgfast.base import files
    from rgfast.study.template import render_template

    files.ensure_paths_absent([file], "Choose another name.")
    files.write_file(file, render_template())
    print(f"Wrote {file}. Edit it, then run: rgfast run {file} --out results")


def report_study(output_directory: Path, /) -> None:
    """Merge a study's chunks, and write its summary, report and figures.

    Args:
        output_directory: The study's output directory.
    """
    from rgfast.study import Results

    results = Results(output_directory)
    results.save()
    _write_report(results)


def _write_report(results: Results) -> None:
    from rgfast.reporting.study.document import write_study_report
    from rgfast.reporting.study.layout import FacetLayout
    from rgfast.study.report_data import compute_study_report_data

    layout = FacetLayout.from_results(results)
    report_data = compute_study_report_data(results, layout.averaged)
    write_study_report(report_data, layout, results.path / REPORT_FILE_NAME, results.path / "figures")
    print(results)
    print(f"Wrote summary.csv, replications.parquet, {REPORT_FILE_NAME} and figures/ in {results.path}")
    if report_data.has_only_failures:
        raise InputError("Every analysis failed; see the notes above.")
