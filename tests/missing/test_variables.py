import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import rgfast as rg
from rgfast.data.responses import get_dataset
from rgfast.data.variables import select_variables
from rgfast.missing import read_design
from rgfast.tables.column_selection import select_columns
from support.missing import load_table

DATA = load_table(condition="long")
ITEMS = tuple(DATA.columns[3:])


def test_select_columns_resolves_names_patterns_and_ranges():
    columns = ["a,b", "q1", "q2", "q3", "r1"]
    assert select_columns("items", "q2:r1, q*", columns) == ["q2", "q3", "r1", "q1"]
    assert select_columns("items", "a,b", columns) == ["a,b"]
    with pytest.raises(rg.InputError, match="Did you mean 'q1'"):
        select_columns("items", ["q11"], columns)
    assert select_columns("items", "R*", columns) == ["r1"]


@pytest.mark.parametrize(
    "column",
    [
        pl.Series("StudentID", [1, 0] * 108),
        pl.Series("Booklet", [1, 2] * 108),
        pl.Series("female", [1, 0] * 108),
        pl.Series("matric", np.arange(216) * 7 + 1000),
        pl.Series("nr", np.random.default_rng(1).permutation(216)),
        pl.Series("major", ["art", "law"] * 108),
    ],
    ids=lambda column: column.name,
)
def test_select_variables_excludes_identifier_and_label_columns(column):
    variables = select_variables(DATA.with_columns(column), None)
    assert variables.items == ITEMS
    assert column.name in variables.notes[0]


def test_impute_parses_numeric_strings_and_preserves_string_ids():
    text = DATA.cast(pl.String).with_columns(id="00" + pl.col("id").cast(pl.String))
    actual, expected = (rg.impute(data, 2, burn_in=2)[0] for data in (text, DATA))
    assert actual.drop("id").equals(expected.drop("id"))
    assert actual["id"][6] == "007"


@pytest.mark.parametrize("items", [None, "i01:i66"])
@pytest.mark.parametrize("code", [9, -1, -99, 999])
def test_select_variables_raises_unless_missing_code_is_declared(code, items):
    coded = load_table().with_columns(pl.col("^i\\d+$").fill_null(code))
    with pytest.raises(rg.InputError, match=rf"Row \d+ of column 'i01' contains {code}.*missing={code}"):
        select_variables(coded, items)
    assert_array_equal(
        select_variables(coded, items, missing=code).values, select_variables(load_table(), items).values
    )


@pytest.mark.parametrize(
    ("replaced_columns", "message"),
    [
        ({"i05": pl.Series(["1", "0", "x", *"1" * 213])}, "Row 3 of column 'i05' contains 'x'"),
        ({"i05": pl.Series([1.0, np.inf] * 108)}, "Row 2 of column 'i05' contains inf"),
        ({"weight": pl.Series([70.5, None] * 108)}, "'weight' has missing values"),
        ({"condition": pl.Series(["a", None] * 108)}, "Row 2 has no value in column 'condition'"),
    ],
)
def test_impute_raises_on_invalid_or_ambiguous_column(replaced_columns, message):
    with pytest.raises(rg.InputError, match=message):
        rg.impute(DATA.with_columns(**replaced_columns))


def generate_likert_data(row_count=300, column_count=4):
    return np.random.default_rng(1).integers(1, 6, (row_count, column_count)).astype(float)


def test_undeclared_code_error_lists_both_codes_when_codes_are_majority():
    values = np.random.default_rng(1).choice([0.0, 1, 8, 9], (300, 6), p=[0.2, 0.25, 0.5, 0.05])
    with pytest.raises(rg.InputError, match="missing=8,9"):
        rg.fiml(values)


@pytest.mark.parametrize("code", [-99, -1, 999])
def test_fiml_raises_on_code_in_continuous_column_unless_missing_is_empty(code):
    values = np.random.default_rng(1).normal(50, 10, (200, 2))
    values[:20, 1] = code
    with pytest.raises(rg.InputError, match=f"column 'i2' contains {code}"):
        rg.fiml(values)
    assert rg.fiml(values, missing=[]).mean == pytest.approx(values.mean(axis=0))


def test_non_ordinal_column_is_accepted_by_fiml_and_rejected_from_sum_score():
    values = np.column_stack(
        [generate_likert_data(), np.random.default_rng(2).normal(50, 10, 300), 7 + np.arange(300) % 3]
    )
    assert rg.fiml(values).mean == pytest.approx(values.mean(axis=0))
    with pytest.raises(rg.InputError, match="'i5' is not on the scale"):
        rg.missing.available_cases(values)


def test_increasing_continuous_variable_is_not_classified_as_identifier():
    x = np.arange(1.0, 31)
    y = np.where(x > 25, np.nan, 2 * x + np.random.default_rng(1).normal(0, 0.1, 30))
    assert rg.impute(pl.DataFrame({"x": x, "y": y}), 2)[0]["y"].tail(5).to_list() == pytest.approx(
        2 * x[25:], abs=1
    )


def test_impute_uses_sex_as_predictor_and_preserves_large_integer_ids():
    rng = np.random.default_rng(1)
    female = rng.integers(2, size=2000)
    y = 2 * female + rng.normal(size=2000)
    frame = pl.DataFrame(
        {
            "ResponseId": 2**60 + rng.permutation(2000) * 7,
            "female": female,
            "x": rng.normal(size=2000),
            "note": ["a", None] * 1000,
        }
    )
    frame = frame.with_columns(y=np.where(rng.random(2000) < 0.7 * female, np.nan, y))
    imputations = rg.impute(frame, 8)
    assert np.mean([table["y"].mean() for table in imputations]) == pytest.approx(y.mean(), abs=0.05)
    assert imputations[0]["ResponseId"].equals(frame["ResponseId"])


def test_declared_code_preserves_in_range_auxiliary_values():
    frame = pl.DataFrame(generate_likert_data(), orient="row").with_columns(age=8 + np.arange(300) % 4)
    assert rg.impute(frame, 2, missing=9, auxiliary="age")[0]["age"].to_list() == frame["age"].to_list()


def test_fiml_accepts_long_format_log_and_response_data():
    data = rg.simulate(1, persons=200, items=5).data
    log = pl.DataFrame(
        {
            "id": get_dataset(data).observed.person_indices,
            "item": get_dataset(data).observed.item_indices,
            "resp": get_dataset(data).observed.scores,
        }
    )
    for source in (data, log):
        assert rg.fiml(source).mean == pytest.approx(data.responses.mean(axis=0))


def test_read_design_infers_single_form_under_mcar():
    values = np.where(np.random.default_rng(2).random((500, 10)) < 0.3, np.nan, generate_likert_data(500, 10))
    assert rg.missing.read_design(values).table.select("planned", "unplanned").rows() == [
        pytest.approx((0, 0.3), abs=0.02)
    ]


def test_dif_is_invariant_to_scale_of_matching_score():
    sample = rg.simulate(
        1,
        persons=4000,
        items=30,
        disengaged_share=0,
        focal_share=0.5,
        ability_gap=-1,
        max_asymptote=0,
        min_asymptote=0,
    )
    y = sample.data.responses
    sums, proportions = (
        rg.dif(y, sample.focal, total=total).items for total in (y.sum(axis=1), y.mean(axis=1))
    )
    assert proportions["mh_delta"].to_list() == pytest.approx(sums["mh_delta"].to_list())


def test_fiml_raises_on_csv_without_header(tmp_path):
    np.savetxt(tmp_path / "bare.csv", np.random.default_rng(1).normal(size=(20, 3)), "%.4f", ",")
    with pytest.raises(rg.InputError, match="has no header row"):
        rg.fiml(tmp_path / "bare.csv")


@pytest.mark.parametrize(("missing", "missing_count"), [("99", 1), ("9, 99", 2), ("-1,99", 1)])
def test_missing_code_string_is_parsed_as_comma_separated_numbers(missing, missing_count):
    ages = pl.DataFrame({"age": [99, *range(5, 25)]})
    assert np.isnan(select_variables(ages, "age", missing=missing).values).sum() == missing_count


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_impute_raises_on_null_pandas_group_label(dtype):
    labels = pd.Series(["a", "b", np.nan] * 72, dtype=dtype)
    with pytest.raises(rg.InputError, match="Row 3 has no value in column 'group'"):
        rg.impute(DATA, 2, group=labels)


def test_pandas_group_labels_are_aligned_by_index():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.integers(0, 2, (80, 4)), [f"p{row}" for row in range(80)], list("abcd"))
    labels = pd.Series(["x"] * 40 + ["y"] * 40, frame.index)
    assert rg.dif(frame, labels[::-1]).items.equals(rg.dif(frame, labels.tolist()).items)


def test_analyses_raise_when_only_labels_or_only_table_is_reordered():
    frame = pd.DataFrame(np.random.default_rng(1).integers(0, 2, (80, 4)), columns=list("abcd"))
    labels = pd.Series(["x", "y"] * 40)
    for function in (rg.dif, rg.compare_forms, rg.impute):
        with pytest.raises(rg.InputError, match="group were reordered"):
            function(frame, group=labels.sort_values())
        with pytest.raises(rg.InputError, match="responses were reordered"):
            function(frame.sort_values("a"), group=labels)
    with pytest.raises(rg.InputError, match="total were reordered"):
        rg.dif(frame, labels, total=frame.sum(axis=1).sort_values())


def test_pandas_group_labels_are_aligned_with_id_column_for_each_table_type():
    frame = pd.DataFrame(np.random.default_rng(1).integers(0, 2, (80, 4)), columns=list("abcd"))
    frame["id"] = [f"p{row}" for row in range(80)]
    labels = pd.Series(["x", "y"] * 40, frame["id"])
    expected = rg.dif(frame, labels.tolist()).items
    long = frame.melt("id", var_name="item", value_name="resp")
    for source in (frame, rg.ResponseData(frame, persons="id"), long, long.set_index(["id", "item"])):
        assert rg.dif(source, labels.sort_index()).items.equals(expected)


@pytest.mark.parametrize(("name", "column"), [("id", "id"), ("intake", "intake_id"), ("form", "form_id")])
def test_named_index_is_preserved_and_excluded_from_variables(name, column):
    rng, items = np.random.default_rng(1), ["i1", "i2", "i3"]
    frame = pd.DataFrame(rng.normal(size=(90, 3)), pd.Index(rng.permutation(90), name=name), items)
    imposed = rg.design("three-form", items).impose(frame)
    assert imposed.columns == ["form", column, *items]
    assert rg.impute(imposed, 2).variables == tuple(items)
    imputations = rg.impute(frame.mask(frame > 1), 2, items="i*")
    assert imputations.variables == tuple(items)
    assert imputations[0][column].to_list() == imposed[column].to_list() == frame.index.tolist()
    assert rg.impute(frame.rename_axis(None), 2)[0].columns == items


def test_save_writes_period_index_as_strings(tmp_path):
    days = pd.period_range("2020", periods=30, freq="D", name="id")
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(30, 2)), days, ["a", "b"])
    assert ",2020-01-30," in rg.impute(frame, 2).save(tmp_path / "long.csv").read_text()


def test_read_design_raises_when_scales_is_not_mapping():
    with pytest.raises(rg.InputError, match="each scale name to its items"):
        read_design(DATA, scales=["i01"])
