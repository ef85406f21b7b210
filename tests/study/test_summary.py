import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import rgfast as rg
from rgfast.study import results
from support.studies import build_small_study, run_study


def test_summary_averages_converged_rows_across_batches(tmp_path, monkeypatch):
    def analyze_sample(sample):
        return rg.Analysis(values={"x": sample.theta[0]}, converged=sample.theta[1] > -0.5)

    monkeypatch.setattr(results, "BATCH_ROW_COUNT", 7)
    study_results = run_study(
        build_small_study(replications=30, analyses={"mine": analyze_sample}, outcomes=[]), tmp_path
    )
    converged_values = pl.col("x").filter("converged")
    expected = study_results.replications.group_by("guess_rate", maintain_order=True).agg(
        pl.mean("converged"),
        x=converged_values.mean(),
        x_mcse=converged_values.std() / converged_values.len().sqrt(),
    )
    assert 0 < expected["converged"].min() <= expected["converged"].max() < 1
    assert_frame_equal(study_results.summary.select(expected.columns), expected)
    assert_frame_equal(pl.read_csv(tmp_path / "summary.csv"), study_results.summary)


def test_analysis_failures_are_recorded_independently(tmp_path):
    def raise_value_error(sample):
        raise ValueError("invalid sample")

    analyses = {
        "early-stop": {"approach": "naive", "max_iterations": 1},
        "broken": raise_value_error,
        "naive": {},
    }
    forward = run_study(build_small_study(analyses=analyses), tmp_path / "forward")
    backward = run_study(build_small_study(analyses=dict(reversed(analyses.items()))), tmp_path / "backward")
    statuses = forward.replications.group_by("approach", "status").len().sort("approach").rows()
    assert statuses == [
        ("broken", "error: ValueError: invalid sample", 12),
        ("early-stop", "not converged", 12),
        ("naive", "ok", 12),
    ]
    assert_frame_equal(forward.summary, backward.summary, check_row_order=False, check_exact=True)
    assert_frame_equal(
        forward.summary.filter(approach="naive"),
        run_study(build_small_study(analyses=["naive"]), tmp_path / "alone").summary,
    )
    assert forward.summary.filter(approach="early-stop").select("converged", "bias").unique().rows() == [
        (0, None)
    ]
    assert "12 of 36 fits did not converge" in forward.notes[0]
    assert "broken failed 12 times" in forward.notes[1]


def test_item_outcome_adds_extreme_item_count(tmp_path):
    bank = {"a": [0.02] + [1.3] * 9, "d": [1.0, *np.linspace(-1, 1, 9)]}
    generate = {"persons": 150, "item_bank": bank, "disengaged_share": 0}
    study = build_small_study(
        replications=20, factors={}, generate=generate, analyses=["naive"], outcomes=["b_rmse"]
    )
    study_results = run_study(study, tmp_path)
    extreme_counts = [
        (study.replay(replication).trial("naive").analysis.fit.items["b"].abs() > 6).sum()
        for replication in range(1, 21)
    ]
    assert study_results.summary["extreme_items"][0] >= np.mean(extreme_counts) > 0.2
    assert "extreme_items" in repr(study_results)


def test_summary_csv_escapes_formulas(tmp_path):
    run_study(build_small_study(analyses={"=1+1": {"approach": "naive"}}), tmp_path)
    assert pl.read_csv(tmp_path / "summary.csv")["approach"][0] == "'=1+1"
