"""Tests of the key check on scales with many reversed items."""

import numpy as np
import polars as pl
import pytest

import rgfast as rg
from rgfast.cli import main


def draw_scores(item_count, reversed_indices, max_score, seed=1):
    rng = np.random.default_rng(seed)
    responses = rng.normal(size=(400, 1)) * rng.uniform(0.9, 1.1, item_count) + rng.normal(
        size=(400, item_count)
    )
    scores = np.digitize(responses, np.linspace(-2, 2, max_score + 2)[1:-1])
    scores[:, reversed_indices] = max_score - scores[:, reversed_indices]
    return scores


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize(("min_score", "max_score"), [(0, 1), (1, 5)])
@pytest.mark.parametrize(
    ("item_count", "reversed_indices"),
    [(4, [2, 3]), (6, [1, 3, 5]), (30, list(range(1, 30, 2))), (7, [0, 1, 2]), (8, [0]), (8, [])],
)
def test_key_check_names_reversed_items(item_count, reversed_indices, min_score, max_score, seed):
    scores = min_score + draw_scores(item_count, reversed_indices, max_score - min_score, seed)
    expected = ["mis-keyed" if index in reversed_indices else "ok" for index in range(item_count)]
    assert rg.item_statistics(scores)["key_check"].to_list() == expected


def test_key_check_accepts_negatively_correlated_traits():
    rng = np.random.default_rng(1)
    theta = rng.multivariate_normal([0, 0], [[1, -0.3], [-0.3, 1]], 1000)
    scores = 2 * theta.repeat(6, axis=1) > rng.logistic(size=(1000, 12))
    assert "mis-keyed" not in rg.item_statistics(scores)["key_check"]


def test_score_command_warns_about_one_half_of_balanced_scale(tmp_path):
    scores = draw_scores(6, [1, 3, 5], 4)
    pl.DataFrame(scores, [f"q{index}" for index in range(6)]).write_csv(log := tmp_path / "log.csv")
    main(["score", str(log), "--out", str(tmp_path)])
    assert pl.read_csv(tmp_path / "items.csv")["key_check"].to_list() == ["ok", "mis-keyed"] * 3
    assert "Check the key of q1, q3" in (tmp_path / "report.html").read_text()
