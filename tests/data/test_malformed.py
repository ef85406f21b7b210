"""Arbitrary input yields valid data or `RgfastError`: never another exception, a panic or a NaN."""

import datetime
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import rgfast as rg
from support.acceptance import DATA_ERRORS
from support.logs import (
    CELL_VALUES,
    COLUMN_NAMES,
    READ_OPTIONS,
    assert_data_invariants,
    assert_read_valid_or_rejected,
)

option_strategy = st.builds(dict.__or__, st.sampled_from(READ_OPTIONS), st.sampled_from(READ_OPTIONS))
number_strategy = st.sampled_from([0, 1, 0, 1, 2, 3, 9, 30, 31, 255, -1, 0.5, math.nan, math.inf, None])
any_value_strategy = number_strategy | st.sampled_from(
    ["", "x", "i1", True, 10**30, b"1", 1j, [], [1], {}, {"i1": 2}, {"i1": "x"}]
)
VALID_LOGS = (
    "id,item,resp,rt a,q1,1,5 a,q2,0,7 b,q1,0,12.5 b,q2,1,3",
    "id,q1,q2,q1_time,q2_time a,1,0,5,7 b,0,1,12.5,3 c,1,1,4,8",
)
UNUSUAL_DTYPE_COLUMNS = [
    [None, None],
    [[1], [0]],
    [{"a": 1}, {"a": 0}],
    [b"\xff", b"1"],
    [True, None],
    [math.nan, math.inf],
    [2**62, -1],
    [datetime.date(2020, 1, 1)] * 2,
    [datetime.timedelta(seconds=3)] * 2,
    pl.Series(["1", "0"], dtype=pl.Categorical),
    pl.Series([1, 0], dtype=pl.Decimal(5, 1)),
]


def build_rows_strategy(cell_strategy, column_count, max_row_count=6):
    return st.lists(
        st.lists(cell_strategy, min_size=column_count, max_size=column_count), max_size=max_row_count
    )


@st.composite
def generate_log(draw):
    leading_columns = draw(
        st.sampled_from([[], ["id", "item", "resp"], ["q1", "q2"], ["id", "q1", "q1_time"]])
    )
    header = leading_columns + draw(st.lists(st.sampled_from(COLUMN_NAMES), max_size=3))
    rows = draw(build_rows_strategy(st.sampled_from("0112") | st.sampled_from(CELL_VALUES), len(header)))
    return "\n".join(map(draw(st.sampled_from(",;\t")).join, [header, *rows])).encode()


@st.composite
def generate_corrupted_log(draw):
    """Draw a valid long or wide log with up to one extra column and up to two replaced cells."""
    header, *rows = (line.split(",") for line in draw(st.sampled_from(VALID_LOGS)).split())
    for name in draw(st.lists(st.sampled_from(COLUMN_NAMES), max_size=1)):
        header, rows = [*header, name], [[*row, draw(st.sampled_from("0112"))] for row in rows]
    for row in draw(st.lists(st.sampled_from(rows), max_size=2)):
        row[draw(st.integers(0, len(row) - 1))] = draw(st.sampled_from(CELL_VALUES))
    return "\n".join(map(draw(st.sampled_from(",;\t")).join, [header, *rows])).encode()


@pytest.mark.acceptance(read=0.13)
@settings(max_examples=150)
@given(generate_corrupted_log() | generate_log() | st.binary(max_size=30), st.just({}) | option_strategy)
def test_read_returns_valid_data_or_raises_on_arbitrary_file(acceptance, tmp_path, content, read_options):
    (tmp_path / "log.csv").write_bytes(content)
    assert_read_valid_or_rejected(acceptance, tmp_path / "log.csv", **read_options)


@pytest.mark.acceptance(read=0.25, ResponseData=0.3)
def test_loaders_return_valid_data_or_raise_on_any_column_dtype(acceptance):
    wide = {"id": ["a", "b"], "group": ["x", "y"], "weight": [1, 2], "q1": [1, None], "q1_time": [5, 7]}
    long = wide | {"item": ["p", "q"], "resp": [1, 0], "rt": [5, 7], "position": [1, 2]}
    for column in UNUSUAL_DTYPE_COLUMNS:
        for table in (wide, long):
            for name in table:
                assert_read_valid_or_rejected(acceptance, pl.DataFrame(table | {name: column}))
        for options in ({"persons": "x"}, {"groups": "x"}, {"weights": "x"}, {}):
            frame = pl.DataFrame({"q": [1, 0], "x": column})
            if (data := acceptance.call(rg.ResponseData, frame, **options)) is not None:
                assert_data_invariants(data)


@pytest.mark.acceptance(ResponseData=0.3)
@settings(max_examples=150)
@given(
    st.integers(0, 4).flatmap(
        lambda column_count: (
            build_rows_strategy(st.sampled_from([0, 1, None]), column_count)
            | build_rows_strategy(number_strategy, column_count)
        )
    ),
    st.booleans(),
)
def test_response_data_preserves_or_rejects_arbitrary_matrix(acceptance, rows, as_frame):
    columns = {f"q{index}": list(column) for index, column in enumerate(zip(*rows, strict=True))}
    data = acceptance.call(rg.ResponseData, pl.DataFrame(columns, strict=False) if as_frame else rows)
    if data is not None:
        assert_array_equal(data.responses, np.array(rows, float))
        assert_data_invariants(data)


@pytest.mark.acceptance(ResponseData=0.15)
@settings(max_examples=250)
@given(
    st.sampled_from(["persons", "items", "groups", "weights", "chance", "max_score", "times"]),
    any_value_strategy | st.lists(any_value_strategy, min_size=2, max_size=2),
)
def test_response_data_is_valid_or_raises_on_arbitrary_argument(acceptance, name, value):
    if (data := acceptance.call(rg.ResponseData, [[0, 2], [1, 1]], **{name: value})) is not None:
        assert_data_invariants(data)


@pytest.mark.acceptance(ResponseData=0.5, omega=0.25, alpha=0.25, errors=DATA_ERRORS)
@settings(max_examples=100)
@given(build_rows_strategy(st.sampled_from([0, 1, 2, 5, math.nan]), 4, 9))
def test_statistics_are_finite_or_raise_on_degenerate_scores(acceptance, rows):
    if (data := acceptance.call(rg.ResponseData, rows, max_score=5)) is None:
        return
    for coefficient in (rg.omega, rg.alpha):
        if (result := acceptance.call(coefficient, data)) is not None:
            assert math.isfinite(result.estimate)
    assert "nan" not in repr(rg.check(data, "omissions")).lower()
    assert not (rg.item_statistics(data)["rest_correlation"].abs() > 1 + 1e-9).any()


def test_loaders_reject_durations_with_valid_remedy():
    times, scores = np.array([[1500, 2500], [3500, 4000]], "m8[ms]"), [[0, 1], [1, 0]]
    for durations in (times, pl.DataFrame(times)):
        with pytest.raises(rg.RgfastError, match=r"Divide them by datetime.timedelta\(seconds=1\)"):
            rg.ResponseData(scores, durations)
        seconds = durations / datetime.timedelta(seconds=1)
        assert_array_equal(rg.ResponseData(scores, seconds).times, [[1.5, 2.5], [3.5, 4]])
    with pytest.raises(rg.RgfastError, match="'time' contains durations"):
        rg.read(pl.DataFrame({"person": [1, 2], "item": "a", "score": [0, 1], "time": times[0]}))
