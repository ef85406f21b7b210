"""`read` returns the same data for every file format, and its errors name the cause of ambiguous input."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rgfast as rg
from rgfast.data.responses import get_dataset
from support import get_real_data_path

LONG_CSV = (
    "id,item,resp,rt\n007,q1,1,20.5\n007,q2,0,31.25\nZoë,q1,0,1.5\nZoë,q2,,\nb9,q1,1,12\nb9,q2,1,40.75\n"
)
WIDE_CSV = "id,q1,q2,rt_q1,rt_q2\n007,1,0,20.5,31.25\nZoë,0,,1.5,\nb9,1,1,12,40.75\n"
EXPECTED_RESPONSES, EXPECTED_TIMES = (
    [[1, 0], [0, np.nan], [1, 1]],
    [[20.5, 31.25], [1.5, np.nan], [12, 40.75]],
)


@pytest.fixture
def csv_reader(tmp_path):
    def read_csv_content(content, **options):
        (tmp_path / "log.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return rg.read(tmp_path / "log.csv", **options)

    return read_csv_content


def parse_frame(text):
    return pl.read_csv(io.StringIO(text), schema_overrides={"id": pl.String})


def assert_expected_data(data):
    assert data.persons == ["007", "Zoë", "b9"]
    assert_array_equal(data.responses, EXPECTED_RESPONSES)
    assert_allclose(data.times, EXPECTED_TIMES)


TEXT_VARIANTS = {
    "clean": lambda text: text,
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,,\n"),
    "title": lambda text: "Spring test, grade 4\nExported 2 May,,,\n\n" + text,
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "NA": lambda text: text.replace(",,", ",NA,").replace(",\n", ",NA\n"),
    "capitals": lambda text: text.replace("id", "ID").replace("rt", "RT").replace("resp", "Resp"),
}


@pytest.mark.parametrize("layout", [LONG_CSV, WIDE_CSV])
@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_read_parses_text_file_variants(csv_reader, layout, variant):
    data = csv_reader(TEXT_VARIANTS[variant](layout))
    assert_expected_data(data)
    assert data.items == ["q1", "q2"]


@pytest.mark.parametrize("layout", [LONG_CSV, WIDE_CSV])
@pytest.mark.parametrize(
    ("suffix", "write_table"),
    [
        ("parquet", pl.DataFrame.write_parquet),
        ("xlsx", lambda table, path: table.write_excel(path, position="B3")),
        ("sav", pyreadstat.write_sav),
        ("dta", pyreadstat.write_dta),
        ("xpt", pyreadstat.write_xport),
    ],
)
def test_read_parses_binary_formats(tmp_path, layout, suffix, write_table):
    path = str(tmp_path / f"log.{suffix}")
    write_table(parse_frame(layout).with_columns(pl.exclude("id", "item").cast(pl.Float64)), path)
    assert_expected_data(rg.read(path))


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "sav", "dta", "sas7bdat"])
def test_read_raises_on_corrupt_file(tmp_path, suffix):
    (tmp_path / f"log.{suffix}").write_text(LONG_CSV)
    with pytest.raises(rg.RgfastError, match="Cannot read"):
        rg.read(tmp_path / f"log.{suffix}")


@pytest.mark.parametrize("name", ["\N{MINUS SIGN}0.5", "Müller"])
def test_read_detects_encoding_of_mostly_numeric_text(csv_reader, name):
    assert csv_reader(f"id,q1,q2\n{name},1,\n").persons == [name]
    assert csv_reader(
        ("id," + ",".join(f"q{k}" for k in range(60)) + "\nJosé,1" + "," * 59).encode("cp1252")
    ).persons == ["José"]


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("Student ID,Question,Correct,Response Time", {}),
        ("subject,item_id,score,Latency (s)", {}),
        ("who,what,how,long", {"person": "who", "item": "What", "response": "how", "time": "long"}),
    ],
)
def test_read_detects_long_format_column_names(csv_reader, header, options):
    assert_expected_data(csv_reader(LONG_CSV.replace("id,item,resp,rt", header), **options))


@pytest.mark.parametrize(
    "header", ["Y1,Y2,RT1,RT2", "a,b,a_time,b_time", "resp.a,resp.b,rt.a,rt.b", "M01S,M02S,M01T,M02T"]
)
def test_read_detects_wide_format_column_names(csv_reader, header):
    assert_expected_data(csv_reader(WIDE_CSV.replace("q1,q2,rt_q1,rt_q2", header)))


def test_read_aligns_separate_times_by_id_and_item_name():
    wide = parse_frame(WIDE_CSV)
    times = wide.select("id", q2="rt_q2", q1="rt_q1").reverse()
    assert_expected_data(rg.read(wide.select("id", "q1", "q2"), times=times))
    with pytest.raises(rg.RgfastError, match="no row for person b9"):
        rg.read(wide.select("id", "q1", "q2"), times=times.tail(2))


def test_read_converts_milliseconds_and_raises_on_ambiguous_unit():
    long = parse_frame(LONG_CSV)
    assert_expected_data(rg.read(long.with_columns(pl.col("rt") * 1000)))
    ambiguous_log = long.with_columns(pl.col("rt") * 30)
    with pytest.raises(rg.RgfastError, match="seconds or milliseconds"):
        rg.read(ambiguous_log)
    for data in (rg.read(ambiguous_log, time_unit="ms"), rg.read(ambiguous_log.rename({"rt": "RT_ms"}))):
        assert_allclose(data.times, np.multiply(EXPECTED_TIMES, 0.03))


def test_read_rejects_missing_code_unless_declared(csv_reader):
    log = "id,item,resp,rt\na,q,1,20\nb,q,0,25\nc,q,9,10000\nd,q,1,15\n"
    with pytest.raises(rg.RgfastError, match=r"Person c, item q has the response 9.*--missing=9"):
        csv_reader(log)
    flags = rg.flag(csv_reader(log, missing=9, missing_times=[10000]), "nt10")
    assert flags.items["threshold"].to_list() == pytest.approx([2.0])
    assert not flags.matrix.any()


@pytest.mark.parametrize(("placeholder", "scale"), [(0, 1), (10000, 1), (9999, 1), (0, 1000), (10000, 1000)])
def test_placeholder_times_do_not_affect_thresholds(placeholder, scale):
    times = np.random.default_rng(1).lognormal(3, 0.5, 300) * scale
    log = pl.DataFrame({"id": range(310), "item": "q", "resp": 1, "rt": [*times, *[float(placeholder)] * 10]})
    data = rg.read(log)
    assert rg.flag(data, "nt10").items["threshold"][0] == pytest.approx(times.mean() / scale / 10)
    assert f"10 placeholder times ({placeholder}) count as missing." in data.notes


def test_read_preserves_times_at_time_limit():
    times = np.random.default_rng(1).lognormal(8.8, 0.5, 300).clip(max=10000)
    assert_allclose(
        rg.read({"id": range(300), "item": ["q"] * 300, "resp": [1] * 300, "rt": times}).times[:, 0],
        times / 1000,
    )


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (LONG_CSV + "b9,q1,0,5\n", r"Person b9, item q1 has more than one response.*--duplicates=first"),
        (WIDE_CSV + "b9,1,1,3,4\n", "Person b9, item q1 has more than one"),
        (LONG_CSV + "c,q1,0,-5\n", r"Person c, item q1 has the time -5.*--missing-times=-5"),
        (LONG_CSV + "c,q1,0,slow\n", "Person c, item q1 has the time 'slow'"),
        (LONG_CSV + "c,Q1,0,5\n", "item names 'q1' and 'Q1' differ only in letter case"),
        (LONG_CSV + ",q1,0,5\n", "Row 7 below the header has no id"),
        (LONG_CSV + "c,q1,0,5,6\n", "more cells than the header"),
        (LONG_CSV.replace("id,", "who,"), r"identify the person column.*--person"),
        (LONG_CSV.replace("item,", "what,"), r"identify the item column.*--item"),
        ("student,pupil,item,resp\n1,1,q,1\n", "student, pupil all match the role 'person'"),
        ("id,item,resp,group\n1,a,1,x\n1,b,1,y\n", "Person 1 has x and y"),
        ("id,item,resp,weight\n1,a,1,-2\n", "the weight -2"),
        ("id;item;resp;rt\n1;a;1;12.500\n1;b;1;950\n", "decimal or a thousands separator"),
        ("id,q1,q2,q3,tutored\n1,1,0,1,1\n2,0,1,1,0\n", r"Column 'tutored' may be an item.*--ignore=tutored"),
        ("id,q1,q2\na,1,0\nb,1,1\nc,0,1\nTotal,2,2\n", "last row has the id 'Total'"),
        ("id,q1,^q.*$\na,1,0\n", "Rename the column"),
        ("1,0,1\n0,1,1\n", "no header row"),
        ("id,item,resp\n", "no rows"),
        ("", "no table"),
    ],
)
def test_read_error_names_invalid_value_and_remedy(csv_reader, log, message):
    with pytest.raises(rg.RgfastError, match=message):
        csv_reader(log)


def test_read_options_resolve_duplicates_codes_and_extra_items(csv_reader):
    assert_expected_data(csv_reader(LONG_CSV + "b9,q1,0,5\n", duplicates="first"))
    keep_last_data = csv_reader(LONG_CSV + "b9,q1,0,5\n", duplicates="last")
    assert (keep_last_data.responses[2, 0], keep_last_data.times[2, 0]) == (0, 5)
    assert_expected_data(csv_reader(LONG_CSV.replace("q2,,", "q2,omit,-1"), missing="OMIT", missing_times=-1))
    assert_expected_data(csv_reader(LONG_CSV + "b9,practice1,7,5\n", ignore="practice*"))


def test_read_excludes_covariate_columns_from_items(csv_reader):
    data = csv_reader(
        "id,booklet,female,rating,group,weight,q1,q2\n1,1,0,1500,a,2,1,0\n0,0,1,1610,b,1.5,0,1\n"
    )
    assert data.items == ["q1", "q2"]
    assert (data.context.groups.to_list(), data.context.weights.tolist()) == (["a", "b"], [2, 1.5])
    assert any("booklet, female, rating" in note for note in data.notes)


def test_read_scores_raw_options_with_key_and_chance_levels(csv_reader):
    log, key = "id,Q1,Q2\n1,a,C\n2,B,c\n3,X,b\n", {"q1": "A", "q2": "C"}
    with pytest.raises(rg.RgfastError, match="Person 3, item Q1 has the response X"):
        csv_reader(log, key=key)
    data = csv_reader(log, key=key, missing="x", item_table={"item": ["Q2"], "chance": [0.5]})
    assert_array_equal(data.responses, [[1, 1], [0, 1], [np.nan, 0]])
    assert_array_equal(data.context.chance, [np.nan, 0.5])
    with pytest.raises(rg.RgfastError, match="no answer for Q2"):
        csv_reader(log, key={"q1": "A"}, options="a,b,c,x")


def test_read_loads_sparse_log_without_dense_matrix():
    rng = np.random.default_rng(1)
    log = {
        "id": np.arange(400_000) // 2,
        "item": np.arange(400_000) % 90_000,
        "resp": rng.integers(2, size=400_000),
    }
    assert get_dataset(rg.read(log)).packed_responses.count_by_item().sum() == 400_000


def test_read_parses_real_wide_files():
    assert rg.read(get_real_data_path("timss2011_austria_math_booklets_wide.csv")).shape == (4668, 174)
    with pytest.raises(rg.RgfastError, match="has the response 8"):
        rg.read(get_real_data_path("sat12_raw.csv"), key=get_real_data_path("sat12_key.csv"))
    sat12 = rg.read(get_real_data_path("sat12_raw.csv"), key=get_real_data_path("sat12_key.csv"), missing=8)
    assert rg.item_statistics(sat12).filter(key_check="mis-keyed").select("item", "better_key").rows() == [
        ("Item.32", "3")
    ]


def build_numbered_frame(*patterns, **columns):
    """Builds two persons by three items. `patterns` name the score, time and auxiliary 0/1 columns."""
    values = [[1, 0], [20.5, 3.5], [0, 1]]
    return pl.DataFrame(
        columns
        | {
            pattern.format(k): cells
            for pattern, cells in zip(patterns, values, strict=False)
            for k in (1, 2, 3)
        }
    )


@pytest.mark.parametrize(
    ("patterns", "options"),
    [
        (("M{}", "RT{}"), {}),
        (("Question{}", "Time{:02}"), {}),
        (("q{}", "q{}_sec"), {}),
        (("CM0{}Q01S", "CM0{}Q01TT"), {}),
        (("q{}", "q{}_time", "q{}_rapid"), {}),
        (("q{}_correct", "q{}_time", "q{}_flag"), {}),
        (("q{}", "rt_q{}", "flag_q{}"), {}),
        (("short{}", "short{}_rt"), {}),
        (("q{}", "secs{}"), {"time": "secs*"}),
    ],
)
def test_read_pairs_time_columns_and_excludes_auxiliary_columns(patterns, options):
    data = rg.read(build_numbered_frame(*patterns, booklet1=[0, 1], wave2=[1, 0]), **options)
    assert (data.responses.tolist(), data.times.tolist()) == ([[1] * 3, [0] * 3], [[20.5] * 3, [3.5] * 3])


def test_read_raises_on_unpaired_time_columns():
    with pytest.raises(rg.RgfastError, match="Cannot match the time columns"):
        rg.read(build_numbered_frame("q{}", "rt_z{}"))


def test_read_detects_time_column_with_single_value_one(csv_reader):
    assert csv_reader("id,q1,q2,q1_time,q2_time\n007,1,0,1,20\n").times.tolist() == [[1, 20]]


@pytest.mark.parametrize("name", ["stu_id", "ResponseId", "StudentNum", "name"])
def test_read_detects_id_column_aliases(csv_reader, name):
    assert_expected_data(csv_reader(WIDE_CSV.replace("id,", f"{name},")))


@pytest.mark.parametrize(
    "name", ["item_time", "time_on_item", "item_rt", "seconds", "ItemDuration", "ResponseLatency"]
)
def test_read_detects_time_aliases_and_ignores_subject_column(name):
    assert_expected_data(
        rg.read(parse_frame(LONG_CSV).rename({"rt": name}).with_columns(subject=pl.lit("Maths")))
    )


def test_read_handles_full_width_title_and_r_row_names(csv_reader):
    assert_expected_data(csv_reader("Export of test 4, spring, grade 8, school A\n" + LONG_CSV))
    assert_expected_data(csv_reader(WIDE_CSV.replace("id,", "").replace(",", "\t")))


def test_read_uses_pandas_index_as_person_ids():
    assert_expected_data(rg.read(pd.read_csv(io.StringIO(WIDE_CSV), dtype={"id": str}).set_index("id")))


def test_read_rejects_thousands_separators_in_milliseconds(csv_reader):
    with pytest.raises(rg.RgfastError, match="decimal or a thousands separator"):
        csv_reader('id,item,resp,rt_ms\n1,a,1,"4,050"\n1,b,1,"3,160"\n')


def test_read_treats_point_mass_above_max_time_as_placeholder():
    times = np.r_[np.linspace(20, 540, 100), [999] * 15]
    assert (
        np.nanmax(rg.read({"id": range(115), "item": ["q"] * 115, "resp": [1] * 115, "rt": times}).times)
        == 540
    )


def test_read_infers_option_set_from_item_key(csv_reader):
    key = pd.Series({"q1": "T", "q2": "12", "q3": "B"})
    assert csv_reader("id,q1,q2,q3\n1,T,12,A\n2,F,9,B\n", key=key).responses.tolist() == [
        [1, 1, 0],
        [0, 0, 1],
    ]
    for row, item in (("9,12,A", "q1"), ("T,12,9", "q3")):
        with pytest.raises(rg.RgfastError, match=f"item {item} has the response 9"):
            csv_reader(f"id,q1,q2,q3\n1,T,12,A\n2,{row}\n", key=key)


def test_read_accepts_categorical_columns_in_any_role(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text('id;task;item_no;score;value\n007; "a";2;1,0;2,5\n7;a;1;NA;3\n7;b;2;0,0;4\n')
    data = rg.read(path, item="task", position="item_no", time="value")
    assert (data.persons, data.items) == (["007", "7"], ["a", "b"])
    assert get_dataset(data).observed.scores.tolist() == [1, 0]
    assert (get_dataset(data).observed_times.tolist(), get_dataset(data).context.positions.tolist()) == (
        [2.5, 4],
        [2, 2],
    )


def test_read_preserves_large_integer_labels():
    large_id = 2**60
    log = {
        "id": [large_id, large_id, large_id + 1],
        "item": [1, 2, 1],
        "resp": [1, 0, 1],
        "group": [None, large_id, large_id + 1],
    }
    data = rg.read(log)
    assert data.persons == data.context.groups.to_list() == [str(large_id), str(large_id + 1)]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_read_strips_label_whitespace_in_long_frame(dtype):
    padded_labels = {
        "id": [" 007", "007 ", "Zoë", "Zoë\xa0", "b9", "b9"],
        "item": ["q1", "q2 ", " q1", "q2", "q1", "q2"],
        "group": ["a", "a ", " ", "b", "", None],
    }
    log = parse_frame(LONG_CSV).with_columns(
        pl.Series(name, labels, dtype) for name, labels in padded_labels.items()
    )
    assert_expected_data(data := rg.read(log, item_table={"q2 ": 0.25}))
    assert data.items == ["q1", "q2"]
    assert data.context.groups.to_list() == ["a", "b", None]
    assert data.context.chance[1] == 0.25
    assert rg.read(log, ignore="q2").response_count == 3


def test_read_strips_label_whitespace_in_wide_frame():
    wide = parse_frame(WIDE_CSV).rename({"q1": " q1"})
    responses = wide.select(" q1", "q2", id=pl.col("id") + " ")
    assert_expected_data(data := rg.read(responses, times=wide.select("id", "rt_q1", "rt_q2").reverse()))
    assert data.items == ["q1", "q2"]


def test_read_rejects_mixed_time_units():
    wide, q1_times, q2_times = (
        parse_frame(WIDE_CSV).drop("rt_q1", "rt_q2"),
        *parse_frame(WIDE_CSV).select("rt_q1", "rt_q2"),
    )
    for times in (
        {"q1_time_ms": q1_times * 1000, "q2_time": q2_times},
        {"q1_time_ms": q1_times * 1000, "q2_time_s": q2_times},
        {"q1_time_s": q1_times, "q2_time": q2_times * 1000},
    ):
        with pytest.raises(rg.RgfastError, match="another unit"):
            rg.read(wide.with_columns(**times))
    assert_expected_data(rg.read(wide.with_columns(q1_time_ms=q1_times * 1000, q2_time=q2_times * 1000)))
    assert_expected_data(rg.read(wide.with_columns(q1_time_s=q1_times, q2_time=q2_times)))
    assert_expected_data(rg.read(wide.with_columns(q1_time_ms=q1_times, q2_time=q2_times), time_unit="s"))


@pytest.mark.parametrize("index", [["id", "item"], ["item", "id"], ["id"], ["id", "rt"]])
def test_read_uses_index_levels_as_columns_in_long_frame(index):
    assert_expected_data(rg.read(pd.read_csv(io.StringIO(LONG_CSV), dtype={"id": str}).set_index(index)))


def test_read_notes_count_of_persons_without_group(csv_reader):
    assert "without a group: 2. " in csv_reader("id,group,q1,q2\na,NA,1,0\nb,EU,0,1\nc,NA,1,1\n").notes[-1]
