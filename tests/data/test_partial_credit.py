"""Partial-credit scores are accepted by default, and missing codes that resemble them are rejected."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import rgfast as rg
from rgfast.data.flags import get_flag_matrix, to_flag_matrix, wrap_flag_matrix
from rgfast.data.responses import get_dataset, to_dataset, wrap_dataset
from rgfast.tables.matrix import to_matrix
from support import REFERENCE_DIRECTORY, get_real_data_path
from support.cases import draw_ordinal_scores

BOOKLETS_PATH = REFERENCE_DIRECTORY / "irt" / "booklets.csv"


def build_wide_frame(y):
    return pl.DataFrame(np.asarray(y, float), orient="row", nan_to_null=True).rename(
        lambda name: f"q{name[7:]}"
    )


def test_booklets_load_identically_from_frame_wide_and_long_files(tmp_path):
    table = pl.read_csv(BOOKLETS_PATH)
    long_table = table.with_row_index("id").unpivot(
        index=["id", "group"], variable_name="item", value_name="resp"
    )
    long_table.write_csv(tmp_path / "long.csv")
    y = table.drop("group").to_numpy()
    for data in (
        rg.ResponseData(table, groups="group"),
        rg.read(BOOKLETS_PATH),
        rg.read(tmp_path / "long.csv"),
    ):
        assert_array_equal(data.responses, y)
        assert_array_equal(data.max_scores, np.nanmax(y, axis=0))
        assert data.context.groups.equals(table["group"])
        assert data.notes[-1].startswith("Items with partial credit: i11 (up to")


@pytest.mark.parametrize("y", [[[2, 0, 3]], [[1, 0, 1, 2]], [[0, 4]], [[2, 0, 3], [1, 1, 0], [0, 2, 1]]])
def test_loaders_accept_partial_credit_in_small_samples(y):
    assert rg.ResponseData(y).responses.tolist() == rg.read(build_wide_frame(y)).responses.tolist() == y


@pytest.mark.parametrize("person_count", [20, 100, 2000])
def test_response_data_accepts_simulated_partial_credit(person_count):
    for seed in range(20):
        y = draw_ordinal_scores(seed, person_count, [1, 1, 2, 3, 1, 2, 4], 0.2)
        assert_array_equal(rg.ResponseData(y).responses, y)


@pytest.mark.parametrize(
    ("person_count", "max_scores", "code"),
    [
        (4, [1], 9),
        (6, [1, 1, 1], 2),
        (500, [1, 1, 1], 2),
        (500, [1, 3, 3], 2),
        (20, [1, 3, 3], 4),
        (200, [1, 3, 3], 3),
        (30, [5, 5, 5], 7),
    ],
)
def test_loaders_reject_outlier_score_unless_declared(person_count, max_scores, code):
    y = draw_ordinal_scores(1, person_count, max_scores)
    y[2, 0] = code
    with pytest.raises(
        rg.RgfastError, match=rf"Row 3 of column 1 in the responses contains {code}.*max_score="
    ):
        rg.ResponseData(y)
    with pytest.raises(rg.RgfastError, match=rf"Person 3, item q0 has the response {code}.*--missing={code}"):
        rg.read(build_wide_frame(y))
    assert rg.ResponseData(y, max_score=max(code, *max_scores)).max_scores[0] == code
    assert rg.read(build_wide_frame(y), max_score={"q0": code}).max_scores[0] == code


@pytest.mark.parametrize("max_score", [1, 3, 5])
def test_one_based_scores_require_max_score_only_in_read(max_score):
    y = draw_ordinal_scores(1, 40, [max_score] * 4) + 1
    assert_array_equal(rg.ResponseData(y).responses, y)
    with pytest.raises(rg.RgfastError, match=r"no person has a 0.*--key.*--max-score"):
        rg.read(build_wide_frame(y))
    assert_array_equal(rg.read(build_wide_frame(y), max_score=str(max_score + 1)).responses, y)


def test_read_rejects_undeclared_codes_and_raw_options_in_real_data():
    with pytest.raises(rg.RgfastError, match="has the response 9"):
        rg.read(get_real_data_path("amsterdam_chess_wide.csv"))
    for options in ({}, {"missing": 8}):
        with pytest.raises(rg.RgfastError, match="--key"):
            rg.read(get_real_data_path("sat12_raw.csv"), **options)


def test_read_raises_on_ambiguous_partial_credit_column():
    table = build_wide_frame(draw_ordinal_scores(1, 50, [1, 1, 1, 4])).rename({"q3": "essay"})
    with pytest.raises(rg.RgfastError, match="Column 'essay' may be an item"):
        rg.read(table)
    assert rg.read(table, items="*").max_scores.tolist() == [1, 1, 1, 4]


def test_max_score_is_limit_if_scalar_and_full_credit_if_per_item():
    y = [[1, 0, 2], [0, 1, 1]]
    assert rg.ResponseData(y, max_score=4).max_scores.tolist() == [1, 1, 2]
    assert rg.ResponseData(y, max_score=[1, None, 4]).max_scores.tolist() == [1, 1, 4]
    data = rg.read(
        build_wide_frame(y), item_table={"item": ["q1", "q2"], "Max score": [2, 4], "chance": [0.1, None]}
    )
    assert data.max_scores.tolist() == get_dataset(data).subsample_persons(5).max_scores.tolist() == [1, 2, 4]
    assert_array_equal(data.context.chance, [np.nan, 0.1, np.nan])
    for source in (y, rg.ResponseData(y)):
        with pytest.raises(rg.RgfastError, match=r"Row 1 of column 3 .* maximum score is 1"):
            to_dataset(source, max_score=1)


def test_coerce_sets_groups_weights_and_chance():
    table = pl.DataFrame({"a": [1, 0], "b": [2, 1], "w": [0.5, 2], "sex": ["f", "m"]})
    data_without_metadata = rg.ResponseData(table["a", "b"])
    for data in (
        wrap_dataset(to_dataset(table, groups="sex", weights="w", chance=0.2)),
        wrap_dataset(
            to_dataset(
                data_without_metadata, groups=["f", "m"], weights=np.array([0.5, 2]), chance={"a": 0.2}
            )
        ),
    ):
        assert (data.items, data.context.groups.to_list()) == (["a", "b"], ["f", "m"])
        assert_array_equal([data.context.weights, data.context.chance], [[0.5, 2], [0.2, np.nan]])
    assert data_without_metadata.context.weights is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": [1, -1]}, "Row 2 has the weight -1"),
        ({"weights": [1]}, "1 weights for 2 rows"),
        ({"chance": [0.2, 1]}, "Item i2 has the chance level 1"),
        ({"chance": [0.2]}, "1 chance levels for 2 items"),
        ({"max_score": 31}, "from 1 to 30"),
        ({"max_score": {"i2": 2.5}}, "Item i2 has the maximum score 2.5"),
    ],
)
def test_response_data_error_names_invalid_metadata(arguments, message):
    with pytest.raises(rg.RgfastError, match=message):
        rg.ResponseData([[1, 0], [0, 1]], **arguments)


def test_flags_reject_non_binary_values():
    for matrix in ([[2, 0, 3]], pl.DataFrame({"a": [2, None]})):
        with pytest.raises(rg.RgfastError, match="contains 2, but values must be 0, 1 or missing"):
            rg.Flags(matrix)


def test_response_data_rejects_score_equal_to_missing_sentinel():
    for matrix in (np.array([[1, 255]], np.uint8), pl.DataFrame({"a": [1, None, 255]}, {"a": pl.UInt8})):
        with pytest.raises(rg.RgfastError, match="contains 255"):
            rg.ResponseData(matrix)


def test_to_matrix_byte_encodes_large_integer_frames():
    y = draw_ordinal_scores(1, 25_000, [1, 2, 3], 0.3)
    for table in (build_wide_frame(y).cast(pl.Int8), pd.DataFrame(y).astype("Int8")):
        assert to_matrix(table, "responses", has_scores=True).values.itemsize == 1
        assert_array_equal(rg.ResponseData(table).responses, y)


def test_sparse_flagging_and_pickling_avoid_dense_allocation():
    rows = np.arange(40_000)
    log = pl.DataFrame({"id": rows // 2, "item": rows % 4999, "resp": rows % 4}).with_columns(
        pl.col("resp").replace(3, None)
    )
    data, reordered_data = rg.read(log, max_score=2), rg.read(log.sort("id", -pl.col("item")), max_score=2)
    assert data.items != reordered_data.items
    tracemalloc.start()
    flags = wrap_flag_matrix(to_flag_matrix(rg.flag(reordered_data, "omissions"), get_dataset(data)))
    pickled = pickle.dumps(data)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < np.prod(data.shape) / 10
    assert flags.omissions
    assert get_flag_matrix(flags).packed_flags == get_flag_matrix(rg.flag(data, "omissions")).packed_flags
    assert get_dataset(pickle.loads(pickled)).packed_responses == get_dataset(data).packed_responses


@pytest.mark.parametrize(
    ("name", "compute_column", "reason"),
    [
        ("x", lambda y: y.sum(axis=1), "sum of the other columns"),
        ("x", lambda y: y[:, 1:].sum(axis=1), "sum of the 0/1 columns exceeds 0.95"),
        ("x", lambda y: np.arange(len(y)) % 5, "unrelated to the other columns"),
        ("Grade", lambda y: y[:, 0] + y[:, 1], "name denotes a total or a covariate"),
    ],
)
def test_response_data_rejects_total_or_covariate_unless_declared(name, compute_column, reason):
    y = draw_ordinal_scores(1, 600, [1] * 15)
    table = build_wide_frame(y).with_columns(pl.Series(name, compute_column(y)))
    with pytest.raises(rg.RgfastError, match=f"Column '{name}' .*{reason}.*max_score="):
        rg.ResponseData(table)
    assert rg.ResponseData(table, max_score={name: 15}).max_scores[-1] == 15


def test_response_data_rejects_binary_sum_score_column():
    y = draw_ordinal_scores(1, 40, [1] * 6 + [3], 0.1)
    with pytest.raises(rg.RgfastError, match=r"Column 'i8' .*sum of the 0/1 columns"):
        rg.ResponseData(np.column_stack([y, np.nansum(y[:, :6], axis=1)]))


@pytest.mark.parametrize(("person_count", "max_score"), [(300, 1), (30_000, 1), (600, 3)])
def test_loaders_reject_omission_code_adjacent_to_max_score(person_count, max_score):
    y = np.nan_to_num(draw_ordinal_scores(1, person_count, [max_score] * 15, 0.05), nan=max_score + 1)
    for load_data in (rg.ResponseData, rg.read):
        with pytest.raises(rg.RgfastError, match=f"persons with a {max_score + 1} score lower"):
            load_data(build_wide_frame(y))
    assert rg.read(build_wide_frame(y), missing=max_score + 1).max_scores.max() == max_score
    assert rg.ResponseData(y, max_score=max_score + 1).max_scores.max() == max_score + 1


@pytest.mark.parametrize("person_count", [30, 200, 3000])
def test_response_data_accepts_essay_item_and_reversed_or_random_ratings(person_count):
    for seed in range(10):
        rng, ratings = np.random.default_rng(seed), draw_ordinal_scores(seed, person_count, [4] * 10)
        for y in (
            draw_ordinal_scores(seed, person_count, [1] * 12 + [4], 0.1),
            np.where(np.arange(10) < seed, 4 - ratings, ratings),
            np.where(rng.random((person_count, 1)) < 0.3, rng.integers(0, 5, ratings.shape), ratings),
        ):
            assert_array_equal(rg.ResponseData(y).responses, y)
