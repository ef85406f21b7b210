import _thread
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import rgfast as rg
from rgfast import _core
from support import get_real_data_path, missing
from support.missing import generate_normal_data, incomplete_data, load_table


def stack_matrices(imputations):
    return np.array([imputations.to_matrix(index) for index in range(len(imputations))])


@given(incomplete_data, st.integers(2, 20))
def test_impute_preserves_observed_values_and_is_independent_of_thread_count(values, m):
    original, observed_mask = values.copy(), ~np.isnan(values)
    single_threaded, multithreaded = (
        stack_matrices(rg.impute(values, m, burn_in=5, threads=threads)) for threads in (1, 3)
    )
    assert_array_equal(single_threaded, multithreaded)
    assert (single_threaded[:, observed_mask] == values[observed_mask]).all()
    assert np.isfinite(single_threaded).all()
    assert (single_threaded[0, ~observed_mask] != single_threaded[1, ~observed_mask]).all()
    assert_array_equal(values, original)


def test_chain_depends_on_seed_but_not_on_imputation_count():
    values = generate_normal_data(1, 200, 6, 0.05, 3)
    first_three = stack_matrices(rg.impute(values, 3, burn_in=10))
    assert_array_equal(first_three, stack_matrices(rg.impute(values, 11, burn_in=10))[:3])
    assert not np.array_equal(first_three, stack_matrices(rg.impute(values, 3, burn_in=10, seed=2)))


def test_impute_agrees_across_simd_levels():
    values, original_level, matrices_by_level = (
        generate_normal_data(1, 200, 9, 0.05, 3),
        _core.get_simd_level(),
        [],
    )
    try:
        for level in _core.get_simd_levels():
            _core.set_simd_level(level)
            matrices_by_level.append(stack_matrices(rg.impute(values, 3, burn_in=10)))
    finally:
        _core.set_simd_level(original_level)
    for matrices in matrices_by_level:
        assert_allclose(matrices, matrices_by_level[-1], atol=1e-7)


@pytest.mark.parametrize(
    ("row_count", "column_count", "mcar_rate", "form_count", "ridge"),
    [(30, 3, 0.25, 0, 0), (90, 6, 0.02, 3, 2), (24, 9, 0, 3, 8)],
    ids=["mcar", "forms with unplanned missingness", "forms with too few rows for a nonsingular Wishart"],
)
def test_posterior_matches_reference_sampler(row_count, column_count, mcar_rate, form_count, ridge):
    """The samples are small so that an error in the degrees of freedom is detectable."""
    values = generate_normal_data(5, row_count, column_count, mcar_rate, form_count)

    def compute_statistics(matrices):
        centered = matrices - matrices.mean(axis=1, keepdims=True)
        products = np.einsum("mni,mnj->mij", centered, centered)
        mean_shifts = (matrices.mean(axis=1) - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)
        summaries = [
            np.linalg.slogdet(products)[1],
            np.log(products.sum(axis=(1, 2))),
            (mean_shifts**2).sum(axis=1),
        ]
        return np.c_[mean_shifts, np.log(np.einsum("mii->mi", products)), *summaries]

    actual = compute_statistics(stack_matrices(rg.impute(values, 4000, burn_in=40, ridge=ridge)))
    batch_means = (
        compute_statistics(np.array(list(missing.run_data_augmentation(values, 2100, ridge, 1)))[100:])
        .reshape(20, 100, -1)
        .mean(axis=1)
    )
    error = np.sqrt(actual.var(axis=0) / len(actual) + batch_means.var(axis=0, ddof=1) / len(batch_means))
    assert (np.abs(actual.mean(axis=0) - batch_means.mean(axis=0)) < 4 * error).all()


def test_impute_returns_complete_data_unchanged():
    values = generate_normal_data(1, 10, 30)
    imputations = rg.impute(values, 3)
    assert_array_equal(stack_matrices(imputations), [values] * 3)
    assert imputations.notes == ()


def test_impute_requires_ridge_for_collinear_variables():
    data = {"x": [1, 2, 3, 4, 5, 6], "y": [2, 4, None, 8, 10, 12]}
    imputations = rg.impute(data)
    assert np.mean([frame["y"][2] for frame in imputations]) == pytest.approx(6, abs=0.3)
    assert "ridge of 0.06" in imputations.notes[0]
    with pytest.raises(rg.IdentificationError, match=r"y is collinear.*ridge='auto'"):
        rg.impute(data, ridge=0)


def test_auto_ridge_applies_only_to_group_with_singular_drift():
    imputations = missing.run_comparison().imputations
    assert imputations.diagnostics.select("group", "ridge", "settled").rows() == [
        ("long", 0, True),
        ("short", 10.27, True),
    ]
    assert any("short: EM drifted toward a singular matrix" in note for note in imputations.notes)
    with pytest.raises(rg.IdentificationError, match="chain reached a singular"):
        rg.impute(load_table(condition="short"), 2, ridge=0, burn_in=5000)


def test_auto_ridge_applies_when_chain_becomes_singular_after_em_converges():
    imputations = rg.impute(generate_normal_data(5, 90, 6, 0.02, 3), 8, burn_in=5000)
    assert imputations.chains[0].ridge == 0.9
    assert imputations.notes[0].startswith("A chain reached a singular")


def test_diagnostics_detect_short_burn_in_and_slow_mixing():
    assert "Increase burn_in" in rg.impute(load_table(condition="short"), 16, burn_in=20).notes[-1]
    fast_mixing, slow_mixing = missing.run_comparison().imputations.chains
    assert fast_mixing.r_hat < 1.05 < slow_mixing.r_hat
    assert (
        abs(fast_mixing.autocorrelation[5])
        < 0.1
        < slow_mixing.autocorrelation[5]
        < slow_mixing.autocorrelation[0]
        == 1
    )


def test_auxiliary_variable_removes_bias_under_mar():
    rng = np.random.default_rng(1)
    cause = rng.normal(size=4000)
    y = cause + rng.normal(size=4000)
    data = pl.DataFrame({"y": np.where(cause > 0.5, np.nan, y), "cause": cause})
    assert rg.impute(data, items="y").totals().mean() < y.mean() - 0.4
    assert rg.impute(data, items="y", auxiliary="cause").totals().mean() == pytest.approx(y.mean(), abs=0.05)


def test_impute_fits_separate_model_per_group():
    rng, sign = np.random.default_rng(1), np.tile([1, -1], 500)
    x = rng.normal(size=1000)
    y = np.where(rng.random(1000) < 0.5, np.nan, sign * x + 0.1 * rng.normal(size=1000))
    data = pd.DataFrame({"group": np.where(sign > 0, "a", "b"), "x": x, "y": y})
    assert_allclose(rg.impute(data, 2)[0]["y"], sign * x, atol=0.6)
    assert len(rg.impute(data, 2, keep="group").chains) == 1


def test_impute_fills_constant_column_with_observed_value():
    values = np.c_[[np.nan, *[1] * 59], generate_normal_data(1, 60, 2, 0.1)]
    imputations = rg.impute(values, 2)
    assert imputations[1]["i1"].to_list() == [1] * 60
    assert np.isfinite(stack_matrices(imputations)).all()
    assert "imputed with their observed value: i1" in imputations.notes[-1]


def test_long_and_save_export_mice_and_sas_layouts(tmp_path):
    data = load_table("small_mvn").with_columns(id=pl.format("=00{}", pl.int_range(200)))
    imputations = rg.impute(data, 3)
    mice, sas = imputations.long(), imputations.long("sas")
    assert mice.filter(pl.col(".imp") == 0).drop(".imp", ".id").equals(data)
    assert mice[".id"].to_list() == [*range(1, 201)] * 4
    assert sas.filter(_Imputation_=3).drop("_Imputation_").equals(imputations[-1])
    assert pl.read_csv(imputations.save(tmp_path / "long.csv")).equals(
        mice.with_columns(id="'" + pl.col("id"))
    )
    with pytest.raises(rg.InputError, match="already exists"):
        imputations.save(tmp_path / "long.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["long.csv"]


def test_three_form_design_recovers_big_five_means_and_alphas():
    complete = pl.read_csv(get_real_data_path("sapa_bfi25_wide.csv"))
    complete = complete.with_columns(-pl.col("A1", "C4", "C5", "E1", "E2", "O2", "O5") + 7)
    # Sorting by item number distributes each scale's items across the blocks.
    items = sorted(complete.columns[1:], key=lambda item: item[1])
    incomplete = rg.design("three-form", items).impose(complete)
    imputations = rg.impute(incomplete)
    for scale in ("A*", "C*", "E*", "N*", "O*"):
        expected, actual = (rg.missing.available_cases(data, items=scale) for data in (complete, incomplete))
        totals = imputations.totals(scale)
        mean = rg.pool(totals.mean(axis=1), totals.var(axis=1, ddof=1) / complete.height)
        assert abs(mean.estimate - expected.mean) < 3 * mean.se
        assert abs(actual.alpha - expected.alpha) < 3 * actual.se_alpha


def test_impute_stops_on_keyboard_interrupt():
    values = generate_normal_data(1, 2000, 30, 0.1)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        rg.impute(values, burn_in=2_000_000)


@pytest.mark.parametrize(
    ("values", "settings", "error_class", "message"),
    [
        (generate_normal_data(1, 50, 3, 0.1), {"m": 1}, rg.InputError, "m is 1"),
        (generate_normal_data(1, 50, 3, 0.1), {"ridge": "big"}, rg.InputError, "'auto' or a number"),
        (generate_normal_data(1, 50, 3, 0.1), {"ridge": -1}, rg.InputError, "ridge is -1"),
        (generate_normal_data(1, 50, 3, 0.1), {"burn_in": 0}, rg.InputError, "burn_in"),
        (
            generate_normal_data(1, 20, 30, 0.05),
            {},
            rg.IdentificationError,
            "20 persons for 30 variables.*ridge=15",
        ),
        (
            np.c_[generate_normal_data(1, 50, 2), np.full(50, np.nan)],
            {},
            rg.IdentificationError,
            "Fewer than 2 values in i3",
        ),
        (np.zeros((2, 1001)), {}, rg.ResourceLimitError, "limits are 1,000 variables"),
        (
            generate_normal_data(1, 30_000, 10, 0.5),
            {"m": 10_000},
            rg.ResourceLimitError,
            "limit of 1,000,000,000 values",
        ),
    ],
)
def test_impute_raises_on_invalid_arguments_or_data(values, settings, error_class, message):
    with pytest.raises(error_class, match=message):
        rg.impute(values, **settings)


@pytest.mark.parametrize("person_count", [30, 300])
def test_impute_reports_overdispersion_in_small_samples(person_count):
    rng = np.random.default_rng(1)
    values = np.where(rng.random((person_count, 20)) < 0.2, np.nan, rng.normal(50, 10, (person_count, 20)))
    imputations = rg.impute(values, 2, ridge=0.1)
    scores = (imputations.to_matrix(0) - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)
    sd_ratio = np.sqrt(np.mean(scores[np.isnan(values)] ** 2))
    dispersion_notes = [note for note in imputations.notes if "values are overdispersed" in note]
    assert [f"{sd_ratio:.1f} times" in note for note in dispersion_notes] == (
        [True] if person_count == 30 else []
    )
