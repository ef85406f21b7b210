"""The command that scores a response log."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rgfast.base.read_options import ReadOptions
from rgfast.cli.options import BooleanFlag
from rgfast.cli.output import REPORT_FILE_NAME, validate_output_paths

ReadOptionGroup = Annotated[ReadOptions, Parameter(name="*", group="Reading", negative=(), json_list=False)]


def score_log(
    file: Path,
    /,
    *,
    out: Path,
    method: str | None = None,
    cap: float | None = None,
    chance: float | None = None,
    fallback: str = "nt10",
    model: str = "auto",
    priors: str = "weak",
    fix_chance: BooleanFlag = False,
    traits: Path | None = None,
    correlated: Annotated[bool, Parameter(negative="--uncorrelated")] = True,
    anchors: Path | None = None,
    by_group: BooleanFlag = False,
    reference: str | None = None,
    approach: str | None = None,
    scores: str = "eap",
    min_effort: float = 0.7,
    omitted_as: str = "incorrect",
    rapid_omitted_as: str = "disengaged",
    not_reached_as: str = "missing",
    calibration: Path | None = None,
    scaling: float = 1.0,
    seed: int = 1,
    threads: int | None = None,
    overwrite: BooleanFlag = False,
    read_options: ReadOptionGroup | None = None,
) -> None:
    """Flag the rapid guesses in a response log, check the flags, and write scores and a report.

    Args:
        file: The response log: CSV, TSV, xlsx, Parquet, SPSS, Stata or SAS, in long or wide format.
        out: The output directory for scores.csv, the other tables, calibration.json and report.html.
        method: auto (the default), nt10, nt30, 3s, cump, antimode, mixture, omissions, none, or a file of
            thresholds.
        cap: The maximum threshold, in seconds.
        chance: The probability that a guess is correct. The default is 0.25. If specified, it also centres
            the prior on c.
        fallback: The threshold rule for items on which the method finds no threshold.
        model: auto, rasch, 2pl, 3pl, gpcm, graded, or a pair such as 3pl/graded for binary and polytomous
            items. Under 2pl and 3pl, polytomous items get the GPCM.
        priors: The priors on the item parameters: weak, default (weak for the 3PL only) or none.
        fix_chance: Fit the 3PL with c fixed at the chance level.
        traits: A table with columns item and trait, for a multidimensional model.
        correlated: Whether to estimate the trait correlations. The traits of a bifactor model are orthogonal.
        anchors: A calibration.json or an item table of anchor items, whose parameters are fixed.
        by_group: Use a multigroup calibration and group-specific priors.
        reference: The reference group for mean differences. Defaults to the largest group.
        approach: effort-moderated (the default), naive, penalized, holman-glas, filtered or mixture.
        scores: eap, map, ml, wle, huber or bisquare.
        min_effort: The response-time effort below which the status is low-effort, and an imprecise score is
            withheld. 0 disables both.
        omitted_as: incorrect or missing: the rule for an omission that is declared with --omitted.
        rapid_omitted_as: disengaged (like a flagged response), incorrect or missing.
        not_reached_as: missing or incorrect.
        calibration: A calibration.json, or a table of calibrated items, to score with.
        scaling: 1.7 if a table of calibrated items or anchors is in the normal metric.
        seed: The random seed of the plausible values.
        threads: The number of threads. Defaults to the number of cores.
        overwrite: Replace existing files.
    """
    from rgfast.base import files
    from rgfast.pipeline import score
    from rgfast.pipeline.inputs import load_scoring_inputs
    from rgfast.pipeline.report_data.scoring import compute_scoring_report_data
    from rgfast.pipeline.scoring_result import OUTPUT_FILE_NAMES
    from rgfast.reporting.scoring.document import build_scoring_page

    read_options = read_options or ReadOptions()
    table_arguments = (
        traits,
        anchors,
        method,
        read_options.times,
        read_options.key,
        read_options.item_table,
        read_options.max_score,
    )
    # A calibration.json is rewritten unchanged, so only an item table needs protection from overwriting.
    item_table_path = None if calibration is None or calibration.suffix.lower() == ".json" else calibration
    for source in (file, item_table_path, *table_arguments):
        if isinstance(source, str | Path):
            validate_output_paths(
                [out / name for name in (*OUTPUT_FILE_NAMES, REPORT_FILE_NAME)], overwrite, Path(source)
            )
    inputs = load_scoring_inputs(
        file,
        read_options,
        calibration_path=calibration,
        anchor_path=anchors,
        scaling=scaling,
        method=method,
        cap=cap,
        chance=chance,
        fallback=fallback,
        threads=threads,
    )
    result = score(
        inputs.data,
        inputs.flags,
        model=model,
        priors=priors,
        approach=approach,
        method=scores,
        calibration=inputs.calibration,
        chance=chance,
        fix_chance=fix_chance,
        traits=traits,
        correlated=correlated,
        anchors=inputs.anchors,
        by_group=by_group,
        reference=reference,
        min_effort=min_effort,
        omitted_as=omitted_as,
        rapid_omitted_as=rapid_omitted_as,
        not_reached_as=not_reached_as,
        seed=seed,
        threads=threads,
    )
    report_data = compute_scoring_report_data(result)
    files.write_file(report_path := out / REPORT_FILE_NAME, build_scoring_page(report_data).render_html())
    written_paths = [*result.save(out, overwrite=True), report_path]
    print(result)
    print(f"Wrote {', '.join(path.name for path in written_paths)} in {out}")
