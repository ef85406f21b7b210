"""Omission flags: 1 for an item presented but not answered, 0 for a response, and NaN otherwise."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rgfast as rg
from rgfast.data.flags import get_flag_matrix, to_flag_matrix, wrap_flag_matrix
from rgfast.data.responses import get_dataset

NAN = np.nan
LONG_LOG = {"id": [1, 1, 1, 2, 2, 3], "item": list("abcabc"), "resp": [1, None, 9, 8, 0, 1]}
WIDE_LOG = {"q1": [1, None, 9], "q2": [None, 0, 8], "q3": [1, 1, 0]}
TIMES = {"q1_time": [20, 14.5, 31], "q2_time": [None, 25, 99999], "q3_time": [22, 18, 12]}


@pytest.mark.parametrize(
    ("log", "options", "expected"),
    [
        (LONG_LOG, {"missing": "8,9"}, [[0, 1, 1], [1, 0, NAN], [NAN, NAN, 0]]),
        (LONG_LOG, {"missing": 8, "omitted": 9}, [[0, 1, 1], [NAN, 0, NAN], [NAN, NAN, 0]]),
        (WIDE_LOG, {"missing": "8,9"}, [[0, NAN, 0], [NAN, 0, 0], [NAN, NAN, 0]]),
        (WIDE_LOG, {"missing": 8, "omitted": 9}, [[0, NAN, 0], [NAN, 0, 0], [1, NAN, 0]]),
        (WIDE_LOG, {"missing": "8,9", "omitted": "blank"}, [[0, 1, 0], [1, 0, 0], [NAN, NAN, 0]]),
        (WIDE_LOG | TIMES, {"missing": "8,9"}, [[0, NAN, 0], [1, 0, 0], [1, NAN, 0]]),
    ],
)
def test_omission_flags_follow_declared_codes_and_times(log, options, expected):
    data = rg.read(log, **options)
    for flags in (
        rg.flag(data, "omissions"),
        wrap_flag_matrix(to_flag_matrix("omissions", get_dataset(data))),
    ):
        assert flags.omissions
        assert_array_equal(get_flag_matrix(flags).packed_flags.to_dense(), expected)
        assert bool(flags.notes) == (np.nansum(expected) == 0)


def test_read_prefers_response_to_blank_duplicate_row():
    data = rg.read({"id": [1, 1], "item": ["a", "a"], "resp": [None, 1]})
    assert get_flag_matrix(rg.flag(data, "omissions")).packed_flags.to_dense().tolist() == [[0]]


def test_holman_glas_treats_missing_matrix_values_as_omissions():
    sample = rg.simulate(1, persons=500, items=10, guess_counts="rasch")
    missing_mask = sample.flags.matrix
    y = np.where(missing_mask, NAN, sample.data.responses)
    assert_array_equal(get_flag_matrix(rg.flag(y, "omissions")).packed_flags.to_dense(), missing_mask)
    by_name, by_matrix = (rg.fit(y, "2pl", flags, "holman-glas") for flags in ("omissions", missing_mask))
    assert by_name.log_likelihood == by_matrix.log_likelihood
    assert (by_name.flags.omissions, by_matrix.flags.omissions) == (True, False)


def test_check_reports_omission_rates_without_accuracy():
    check_result = rg.check(rg.read(LONG_LOG | {"group": list("xxxyyy")}, missing="8,9"), "omissions")
    assert (check_result.status, check_result.flagged_accuracy) == ("omissions", None)
    assert check_result.verdict.startswith("3 of 6 presented items (50.0%) were omitted")
    assert check_result.by_position["flagged_share"].to_list() == [0.5, 0.5, 0.5]
    assert check_result.by_group.sort("group").select("flagged_share", "flagged_accuracy").rows() == [
        (pytest.approx(2 / 3), None),
        (pytest.approx(1 / 3), None),
    ]


def test_check_rejects_method_name_as_flags():
    with pytest.raises(rg.RgfastError, match=r"rg\.flag"):
        rg.check([[1, 0]], "nt10")
