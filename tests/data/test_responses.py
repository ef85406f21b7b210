import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import rgfast as rg

SCORES = np.array([[1, 0, np.nan], [0, 1, 1]])


@pytest.mark.parametrize(
    "matrix",
    [
        SCORES.tolist(),
        [[1, 0, None], [0, 1, 1]],
        np.asfortranarray(SCORES, dtype=np.float32),
        np.repeat(SCORES, 2, axis=1)[:, ::2],
        SCORES.astype(">f8"),
        np.ma.masked_equal([[1, 0, 9], [0, 1, 1]], 9),
        pl.DataFrame({"a": [True, False], "b": ["0", " 1"], "c": [None, 1]}),
        pl.DataFrame(SCORES, orient="row").lazy(),
        pd.DataFrame(SCORES),
        pd.DataFrame(SCORES).astype("Int8"),
        pd.DataFrame(SCORES).astype("boolean"),
    ],
)
def test_response_data_is_identical_for_all_matrix_types(matrix):
    assert_array_equal(rg.ResponseData(matrix).responses, SCORES)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int16, np.int32, np.int64])
def test_response_data_accepts_integer_dtypes(dtype):
    assert_array_equal(rg.ResponseData(np.eye(5, dtype=dtype)).responses, np.eye(5))


def test_response_data_aligns_times_by_item_name_and_validates_ids():
    responses = pd.DataFrame({"id": ["007", "x"], "a": [1, 0], "b": [0, 1]})
    times = pl.DataFrame({"b": [2.0, None], "id": ["007", "x"], "a": [1.0, 3.0]})
    data = rg.ResponseData(responses, times, persons="id")
    assert (data.persons, data.items) == (["007", "x"], ["a", "b"])
    assert_array_equal(data.times, [[1, 2], [3, np.nan]])
    with pytest.raises(rg.RgfastError, match="in a different order"):
        rg.ResponseData(responses, times.reverse(), persons="id")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"responses": pl.DataFrame({"a": [1, 0, 9]})}, "Row 3 of column 'a' in the responses contains 9"),
        ({"responses": pl.DataFrame({"id": ["ann"], "a": [1]})}, "persons='id'"),
        ({"responses": [[0.5]]}, "contains 0.5"),
        ({"responses": [1, 0, 1]}, "For one person"),
        ({"responses": [[1, 0], [1]]}, "matrix or data frame"),
        ({"responses": [[1]], "times": [[-1]]}, "time -1"),
        ({"responses": [[1]], "persons": [1, 2]}, "2 person labels"),
        ({"responses": np.zeros((1, 100_001))}, "limit is 100,000"),
    ],
)
def test_response_data_error_names_invalid_input(arguments, message):
    with pytest.raises(rg.RgfastError, match=message):
        rg.ResponseData(**arguments)


def test_flags_compute_response_time_effort_and_fidelity():
    flags = rg.Flags(SCORES)
    assert_array_equal(flags.matrix, SCORES == 1)
    assert flags.persons["rte"].to_list() == pytest.approx([1 / 2, 1 / 3])
    assert flags.items["rtf"].to_list() == [0.5, 0.5, 0]


def test_pandas_index_sets_person_ids_and_validates_row_order():
    responses = pd.DataFrame({"a": [1, 0], "sex": ["f", "m"]}, index=["ann", "bob"])
    data = rg.ResponseData(responses, groups="sex")
    assert (data.persons, data.items, data.context.groups.to_list()) == (["ann", "bob"], ["a"], ["f", "m"])
    with pytest.raises(rg.RgfastError, match="times are for different persons"):
        rg.ResponseData(responses[["a"]], responses[["a"]][::-1])
    with pytest.raises(rg.RgfastError, match="flags are for different persons"):
        rg.fit(data, flags=responses[["a"]][::-1])


def test_flags_are_invariant_to_time_unit():
    data = rg.simulate(1, persons=200, items=10).data
    millisecond_data = rg.ResponseData(data.responses, data.times * 1000)
    assert (rg.flag(millisecond_data, "3s").matrix == rg.flag(data, "3s").matrix).all()
    assert rg.flag(millisecond_data, "3s").matrix.any()
    assert "milliseconds" in millisecond_data.notes[0]
    assert rg.ResponseData([[0, 1]], [[1200, 1500]], time_unit="s").times.tolist() == [[1200, 1500]]


def test_fit_error_suggests_read_for_file_name():
    with pytest.raises(rg.RgfastError, match=r"rg\.read"):
        rg.fit("log.csv")


def test_response_data_raises_on_ambiguous_unit_for_single_rapid_guesser():
    with pytest.raises(rg.RgfastError, match="seconds or milliseconds"):
        rg.ResponseData([[1, 0, 0, 1, 0]], [[21_000, 350, 280, 310, 390]])
    assert rg.ResponseData([[1, 0, 0, 1, 0]], [[30, 350, 280, 310, 390]]).times[0, 1] == 350
