"""Coefficients alpha and omega."""

import json

import numpy as np
import pytest
from hypothesis import given, settings

import rgfast as rg
from support import REFERENCE_DIRECTORY
from support.cases import draw_case, draw_ordinal_scores, seeds
from support.reference import compute_alpha, compute_three_item_omega

LAVAAN_RESULTS = json.loads((REFERENCE_DIRECTORY / "irt" / "reliability.json").read_text())["sets"]


@given(seeds)
def test_alpha_matches_reference(simd_level, seed):
    y = draw_case(seed, 150, 7, 0.3).y
    assert rg.alpha(y).estimate == pytest.approx(compute_alpha(y), abs=1e-12)


@settings(max_examples=3)
@given(seeds)
def test_omega_matches_reference(simd_level, seed):
    y = draw_case(seed, 4000, 3, 0, 0, (1, 2)).y
    assert rg.omega(y).estimate == pytest.approx(compute_three_item_omega(y), abs=1e-6)


def test_omega_matches_population_value_for_parallel_items():
    rng = np.random.default_rng(1)
    y = 0.7 * rng.normal(size=(500_000, 1)) + np.sqrt(0.51) * rng.normal(size=(500_000, 4)) > 0
    assert rg.omega(y).estimate == pytest.approx(0.6593, abs=0.003)


@given(seeds)
def test_coefficients_are_invariant_to_order_thread_count_and_empty_rows(seed):
    y, rng = draw_case(seed, 400).y, np.random.default_rng(seed)
    permuted = np.pad(y, 1, constant_values=np.nan)[rng.permutation(402)][:, rng.permutation(11)]
    for coefficient in (rg.omega, rg.alpha):
        assert coefficient(permuted, threads=3).estimate == pytest.approx(
            coefficient(y, threads=1).estimate, abs=1e-6
        )


def test_coefficients_raise_on_zero_coverage_pairs_except_with_model_denominator():
    complete = draw_case(1, 6000, 9, 0).y
    y = complete.copy()
    y[:3000, :3] = y[3000:, 6:] = np.nan
    for coefficient in (rg.omega, rg.alpha):
        with pytest.raises(rg.IdentificationError, match="9 pairs of items, such as i1 and i7"):
            coefficient(y)
    assert rg.omega(y, denominator="model").estimate == pytest.approx(rg.omega(complete).estimate, abs=0.02)


def test_omega_reports_constant_and_reversed_items():
    y = draw_case(1, 500, 6, 0).y
    reliability = rg.omega(np.column_stack([y, y[:, 0], 1 - y[:, 1], np.ones(500)]))
    assert np.isfinite(reliability.estimate)
    assert reliability.items == tuple(f"i{k}" for k in range(1, 9))
    assert "i9" in reliability.notes[0]
    assert any("wrong key: i8" in note for note in reliability.notes)


def test_coefficients_raise_on_too_few_items_or_zero_variance():
    with pytest.raises(rg.IdentificationError, match="needs 3 items"):
        rg.omega([[0, 1], [1, 1], [0, 0]])
    with pytest.raises(rg.IdentificationError, match="no variance"):
        rg.alpha([[0, 1], [1, 0]])


@pytest.mark.parametrize("name", LAVAAN_RESULTS)
def test_ordinal_coefficients_match_lavaan_and_semtools(simd_level, name):
    expected = LAVAAN_RESULTS[name]
    y = np.array([[np.nan if cell == "." else int(cell) for cell in row] for row in expected["rows"]])
    for denominator in ("sample", "model"):
        reliability = rg.omega(y, denominator=denominator)
        assert reliability.estimate == pytest.approx(expected[denominator], abs=0.001)
        assert reliability.loadings == pytest.approx(expected["loadings"], abs=0.001)
    assert rg.alpha(y).estimate == pytest.approx(expected["alpha"], abs=0.001)


@settings(max_examples=4)
@given(seeds)
def test_ordinal_coefficients_match_reference_with_unobserved_categories(seed):
    for score_multipliers in ([1, 1, 1], [2, 3, 1]):
        y = draw_ordinal_scores(seed, 3000, [1, 1 + seed % 3, 4], 0.2) * score_multipliers
        data = rg.ResponseData(y, max_score=9)
        assert rg.omega(data).estimate == pytest.approx(compute_three_item_omega(y), abs=1e-6)
        assert rg.alpha(data).estimate == pytest.approx(compute_alpha(y), abs=1e-12)


def test_coefficients_are_equal_for_sparse_and_dense_data():
    y = draw_ordinal_scores(1, 300, [1, 3, 1, 2, 4], 0.2)
    sparse = np.pad(y, ((6000, 0), (1, 0)), constant_values=np.nan)
    for coefficient in (rg.omega, rg.alpha):
        assert coefficient(sparse).estimate == coefficient(y).estimate
