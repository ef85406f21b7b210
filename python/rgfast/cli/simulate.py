"""The command that writes one simulated sample."""

from pathlib import Path

from rgfast.cli.options import Assignments, BooleanFlag, parse_assignments
from rgfast.cli.output import validate_output_paths
from rgfast.errors import InputError


def simulate_sample(
    *,
    out: Path,
    seed: int = 1,
    replication: int = 1,
    settings: Assignments = None,
    overwrite: BooleanFlag = False,
) -> None:
    """Write one simulated sample: responses, response times, flags and true parameters.

    Args:
        out: The output directory for the CSV files.
        seed: The random seed.
        replication: The replication number. With a study's seed and settings, reproduces that sample.
        settings: NAME=VALUE overrides a generator setting. May be repeated.
        overwrite: Replace existing files.
    """
    from rgfast.base import files
    from rgfast.generation import simulate
    from rgfast.generation.tables import build_sample_tables

    overrides = parse_assignments(settings)
    if invalid_names := [
        name for name, values in overrides.items() if len(values) > 1 or name in ("seed", "replication")
    ]:
        raise InputError(
            f"--set {invalid_names[0]} is invalid: expected a generator setting with one value. "
            "Use --seed and --replication to select the sample."
        )
    sample = simulate(
        seed, replication=replication, **{name: values[0] for name, values in overrides.items()}
    )
    tables_by_path = {out / f"{name}.csv": table for name, table in build_sample_tables(sample).items()}
    validate_output_paths(tables_by_path, overwrite, None)
    for path, table in tables_by_path.items():
        files.write_csv(path, table)
    print(f"Wrote {', '.join(path.name for path in tables_by_path)} in {out}")
