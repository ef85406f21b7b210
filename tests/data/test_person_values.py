"""Alignment of groups and weights with persons, for every supported container type."""

import numpy as np
import pandas as pd
import pytest

import rgfast as rg
from rgfast.data.responses import to_dataset, wrap_dataset

FRAME = pd.DataFrame({"a": [1, 0, 1, 0], "b": [1, 1, 0, 0]}, ["s3", "s1", "s4", "s2"])
WEIGHTS = pd.Series([1, 2, 3, 4], ["s1", "s2", "s3", "s4"])


def test_series_argument_is_aligned_by_index():
    arguments = {"groups": WEIGHTS, "weights": WEIGHTS.iloc[[1, 3, 0, 2]]}
    for data in (
        rg.ResponseData(FRAME, **arguments),
        rg.ResponseData(FRAME.reset_index(), persons="index", **arguments),
        wrap_dataset(to_dataset(rg.ResponseData(FRAME), **arguments)),
    ):
        assert data.context.groups.to_list() == ["3", "1", "4", "2"]
        assert data.context.weights.tolist() == [3, 1, 4, 2]


def test_weights_are_aligned_by_position_without_shared_labels():
    for responses, weights in ((FRAME.to_numpy(), WEIGHTS), (FRAME, WEIGHTS.reset_index(drop=True))):
        assert rg.ResponseData(responses, weights=weights).context.weights.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("responses", "groups", "message"),
    [
        (FRAME, WEIGHTS.rename({"s4": "s5"}), "different persons.*s4.*s5"),
        (FRAME.rename({"s4": "s1"}), WEIGHTS.rename({"s4": "s1"}), "ids are duplicated"),
        (FRAME.reset_index(drop=True).sort_values("a"), pd.Series(list("wxyz")), "were reordered"),
        (FRAME.reset_index(drop=True), pd.Series(list("zwxy")).sort_values(), "groups were reordered"),
    ],
)
def test_response_data_rejects_unalignable_series(responses, groups, message):
    with pytest.raises(rg.RgfastError, match=message):
        rg.ResponseData(responses, groups=groups)


def test_arguments_sorted_independently_of_responses_are_rejected():
    frame = FRAME.reset_index(drop=True)
    sorted_frame = frame.sort_values("a")
    for input_name, call in {
        "times": lambda: rg.ResponseData(frame, sorted_frame + 10),
        "flags": lambda: rg.fit(frame, flags=sorted_frame),
        "weights": lambda: rg.fit(rg.ResponseData(frame), weights=sorted_frame["a"] + 1),
    }.items():
        with pytest.raises(rg.RgfastError, match=f"{input_name} were reordered"):
            call()
    assert rg.ResponseData(
        sorted_frame.to_numpy(), weights=sorted_frame["a"] + 1
    ).context.weights.tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        (pd.Series(["f", np.nan, "m", "f"]), ["f", None, "m", "f"]),
        (pd.Series([1, None, 2, 1], dtype="Int64"), ["1", None, "2", "1"]),
        (pd.cut(pd.Series([1, np.nan, 3, 1]), [0.5, 2.5]), ["(0.5, 2.5]", None, None, "(0.5, 2.5]"]),
    ],
)
def test_missing_group_label_becomes_null(column, labels):
    frame = FRAME.reset_index(drop=True)
    for responses, groups in ((frame, column), (frame, column.array), (frame.assign(g=column), "g")):
        assert rg.ResponseData(responses, groups=groups).context.groups.to_list() == labels


def test_nan_in_string_group_list_becomes_null():
    assert rg.ResponseData(FRAME, groups=["f", np.nan, "m", "f"]).context.groups.null_count() == 1


def test_responses_sorted_independently_of_arguments_are_rejected():
    frame = FRAME.reset_index(drop=True)
    sorted_frame, flags = frame.sort_values("a"), rg.flag(rg.ResponseData(frame, frame + 10), "3s")
    input_with_ids = rg.ResponseData(sorted_frame.assign(id=list("wxyz")), persons="id")
    for call in (
        lambda: rg.ResponseData(sorted_frame, frame + 10),
        lambda: rg.read(sorted_frame, times=frame + 10),
        lambda: rg.fit(sorted_frame, flags=frame),
        lambda: rg.fit(sorted_frame, flags=flags),
        lambda: rg.fit(rg.read(sorted_frame), flags=frame),
        lambda: rg.fit(input_with_ids, flags=frame),
        lambda: rg.fit(input_with_ids, weights=frame["a"] + 1),
    ):
        with pytest.raises(rg.RgfastError, match="responses were reordered"):
            call()
    assert (rg.ResponseData(sorted_frame, sorted_frame + 10).times == sorted_frame + 10).all(axis=None)


def test_read_aligns_separate_time_frame_or_raises():
    frame = FRAME.reset_index(drop=True)
    times, input_with_ids = frame + 10, frame.assign(id=list("wxyz"))
    with pytest.raises(rg.RgfastError, match="times were reordered"):
        rg.read(frame, times=times.sort_values("a"))
    with pytest.raises(rg.RgfastError, match="in a different order"):
        rg.read(input_with_ids.sort_values("b"), times=times.sort_values("a"))
    for data in (
        rg.read(frame.sort_values("b"), times=times.sort_values("a")),
        rg.read(input_with_ids.sort_values("b"), times=times.assign(id=input_with_ids["id"])),
    ):
        assert (data.times == data.responses + 10).all()
