"""Malformed or degenerate input must yield either a valid result or an RgfastError."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rgfast as rg
from rgfast import pooling
from support.acceptance import DATA_ERRORS

EXTENDED_SETTINGS = settings(max_examples=5 * settings().max_examples)
EXTREME_NUMBERS = st.sampled_from([0, 1, 0.5, -1, 2, 1e-300, 1e-20, 1e149, -1e149, 1e300, math.inf, math.nan])
NON_NEGATIVE_NUMBERS = EXTREME_NUMBERS.filter(lambda number: 0 <= number < math.inf)
INVALID_ARGUMENTS = st.sampled_from(
    [None, True, -1, 0, 3, 1.5, math.nan, 10**30, "", "i1", "[", "A", [], [1], [[]], {}, b"a"]
)


@st.composite
def draw_degenerate_matrix(draw):
    """Draw a small matrix whose columns may be collinear, constant, nearly empty or of extreme magnitude."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, column_count = draw(st.sampled_from([60, 25, 9, 3, 1])), draw(st.integers(1, 6))
    matrix = rng.normal(size=(n, column_count)) + rng.normal(size=(n, 1))
    if draw(st.booleans()):
        matrix = (matrix > 0) * 1.0
    for column in draw(st.sets(st.integers(0, column_count - 1), max_size=2)):
        values, row_indices = matrix[:, column], np.arange(n)
        scaled = [values * scale for scale in (0, 1e-200, 1e-49, 1e-12, 1e48)]
        degenerate_columns = [
            matrix[:, 0],
            matrix.sum(axis=1),
            row_indices % 2,
            row_indices == 0,
            np.where(row_indices < 2, values, np.nan),
        ]
        matrix[:, column] = np.clip(
            [*scaled, *degenerate_columns, values + 1e15][draw(st.integers(0, 10))], -1e49, 1e49
        )
    matrix[rng.random(matrix.shape) < draw(st.sampled_from([0.1, 0, 0.5, 0.9]))] = np.nan
    return matrix


def assert_no_nan(table):
    floats = table.select(pl.selectors.float())
    assert all(column.is_finite().all() for column in floats if not column.name.endswith("df")), table
    assert not any(column.is_nan().any() for column in floats), table


@pytest.mark.acceptance(fiml=0.2, errors=DATA_ERRORS)
@EXTENDED_SETTINGS
@given(draw_degenerate_matrix())
def test_fiml_returns_valid_result_or_raises_on_degenerate_data(acceptance, matrix):
    if (fit := acceptance.call(rg.fiml, matrix, missing=[], max_iterations=200)) is not None:
        assert_no_nan(fit.table)
        assert math.isfinite(fit.log_likelihood)
        assert 0 <= fit.little.p <= 1
        assert np.isfinite(fit.cov).all() or "not identified" in repr(fit)
        if not np.isnan(matrix).any():
            assert fit.mean == pytest.approx(matrix.mean(axis=0), abs=1e-9 * np.abs(matrix).max())


@pytest.mark.acceptance(impute=0.3, errors=DATA_ERRORS)
@EXTENDED_SETTINGS
@given(draw_degenerate_matrix(), st.sampled_from(["auto", 0, 1e-9, 5, 1e12]))
def test_impute_returns_valid_result_or_raises_on_degenerate_data(acceptance, matrix, ridge):
    imputations = acceptance.call(rg.impute, matrix, 3, items="i*", missing=[], burn_in=10, ridge=ridge)
    if imputations is not None:
        completed, observed_mask = imputations.to_matrix(2), ~np.isnan(matrix)
        assert np.isfinite(completed).all()
        assert (completed[observed_mask] == matrix[observed_mask]).all()
        assert_no_nan(imputations.diagnostics)


@pytest.mark.acceptance(dif=0.15, compare_forms=0.25, errors=DATA_ERRORS)
@EXTENDED_SETTINGS
@given(draw_degenerate_matrix(), st.sampled_from(["available-case", "averaged"]))
def test_dif_and_compare_forms_return_no_nan_or_raise_on_degenerate_data(acceptance, matrix, reliability):
    options = {"group": np.arange(len(matrix)) % 2, "items": "i*", "missing": [], "m": 3, "burn_in": 5}
    if (dif := acceptance.call(rg.dif, matrix, **options)) is not None:
        assert_no_nan(dif.items)
    comparison = acceptance.call(rg.compare_forms, matrix, effort="i1", reliability=reliability, **options)
    if comparison is not None:
        for table in comparison.tables.values():
            assert_no_nan(table)
        assert "NaN" not in repr(comparison)


@pytest.mark.acceptance(pool=0.13, d2=0.17, errors=DATA_ERRORS)
@EXTENDED_SETTINGS
@given(
    st.lists(st.tuples(EXTREME_NUMBERS, EXTREME_NUMBERS), max_size=4)
    | st.lists(st.tuples(NON_NEGATIVE_NUMBERS, NON_NEGATIVE_NUMBERS), min_size=2, max_size=4),
    st.sampled_from([None, 1e-3, 1, 20, math.inf]),
)
def test_pooling_returns_valid_result_or_raises_on_extreme_values(acceptance, pairs, df):
    estimates, variances = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    if (pooled := acceptance.call(rg.pool, estimates, variances, df)) is not None:
        assert pooled.df > 0
        assert 0 <= pooled.p <= 1
        assert pooled.interval()[0] <= pooled.estimate <= pooled.interval()[1]
        repr(pooled)
    if (result := acceptance.call(pooling.d2, estimates, 2, df or 5)) is not None:
        assert 0 <= result.p <= 1


RESPONSES = np.where(np.eye(40, 4), np.nan, np.random.default_rng(1).integers(0, 2, (40, 4)))
COMMON_ARGUMENTS = {"table": RESPONSES, "items": None, "keep": None, "missing": None, "threads": 1}
IMPUTATION_ARGUMENTS = COMMON_ARGUMENTS | {
    "group": [0, 1] * 20,
    "auxiliary": None,
    "m": 2,
    "burn_in": 1,
    "ridge": 1,
    "seed": 1,
}
COMPARISON_PARAMETERS = ("reference", "form", "scales", "reverse", "scale_range", "effort", "min_effort")
VALID_ARGUMENTS = {
    rg.fiml: COMMON_ARGUMENTS | {"information": "observed", "max_iterations": 9, "tolerance": 0.1},
    rg.impute: IMPUTATION_ARGUMENTS,
    rg.dif: IMPUTATION_ARGUMENTS | {"reference": None, "total": None},
    rg.compare_forms: IMPUTATION_ARGUMENTS | dict.fromkeys(COMPARISON_PARAMETERS),
    rg.pool: {"estimates": [1, 2], "variances": [1, 1], "df_complete": 9},
    rg.design: {
        "kind": "custom",
        "items": 9,
        "blocks": 3,
        "common": None,
        "forms": "AB,BC",
        "per_form": None,
    },
}


@pytest.mark.acceptance(call_with_argument=0.04, errors=(*DATA_ERRORS, rg.ResourceLimitError))
@pytest.mark.parametrize("function", VALID_ARGUMENTS, ids=lambda function: function.__name__)
def test_public_functions_raise_only_rgfast_error_on_invalid_argument_types(acceptance, function):
    def call_with_argument(name, value):
        return repr(function(**VALID_ARGUMENTS[function] | {name: value}))

    function(**VALID_ARGUMENTS[function])
    crashes = []
    for name in VALID_ARGUMENTS[function]:
        for value in (
            *INVALID_ARGUMENTS.elements,
            {"A": 1},
            {"A": None},
            [None] * 40,
            [[1]] * 40,
            [1, "a"] * 20,
        ):
            try:
                acceptance.call(call_with_argument, name, value)
            except Exception as error:
                crashes.append(f"{name}={value!r:.20}: {error!r:.80}")
    assert not crashes, "\n".join(crashes)


@pytest.mark.acceptance(design=0.1, errors=DATA_ERRORS)
@EXTENDED_SETTINGS
@given(
    st.sampled_from(["matrix", "bib", "three-form", "six-form", "custom"]),
    st.integers(0, 60),
    st.none()
    | st.integers(0, 8)
    | st.dictionaries(st.sampled_from("ABX"), st.sampled_from(["i1:i3", "i4*", ""])),
    st.none() | st.integers(0, 4),
    st.none() | st.text("ABCX-, ", max_size=9),
)
def test_design_assigns_every_item_or_raises(acceptance, kind, items, blocks, common, forms):
    options = {"blocks": blocks, "common": common, "forms": forms if kind == "custom" else None}
    if (design := acceptance.call(rg.design, kind, items, **options)) is not None:
        assert set(design.positions["item"]) == set(design.items)
        assert not design.positions.select("form", "item").is_duplicated().any()
        repr(design)
