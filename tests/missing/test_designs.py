from collections import Counter
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import rgfast as rg
from rgfast.missing import read_design
from support import get_real_data_path, missing
from support.missing import generate_normal_data, load_table


@pytest.mark.parametrize(
    ("design", "administered_proportion", "expected_sizes"),
    [
        (rg.design(items=100, forms=["A"]), 1, {"AA": 1000}),
        (rg.design("matrix", 100), 0.25, {"AA": 250, "AB": 0}),
        (rg.design("bib", 70), 3 / 7, {"AA": 429, "AB": 143, "CG": 143}),
        (rg.design("three-form", 100, common=25), 0.75, {"XX": 1000, "XA": 667, "AA": 667, "AB": 333}),
        (rg.design("three-form", 99), 2 / 3, {"AA": 667, "BC": 333}),
    ],
)
def test_design_coverage_matches_swain_table_1(design, administered_proportion, expected_sizes):
    sizes_by_block_pair = {first + second: round(n) for first, second, _, n in design.coverage(1000).rows()}
    assert expected_sizes.items() <= sizes_by_block_pair.items()
    assert design.expected_n(1000)[-1, -1] == pytest.approx(expected_sizes["AA"], abs=0.5)
    assert design.forms["length"].mean() / len(design.items) == pytest.approx(administered_proportion)
    assert bool(design.notes) == (0 in expected_sizes.values())


def test_design_layouts_match_swain_forms():
    six_form = rg.design("six-form", items=66)
    assert six_form.forms.select("form", "length").rows() == [
        *zip(["AB", "BC", "CD", "DA", "AC", "DB"], [33, 33, 33, 33, 34, 32], strict=True)
    ]
    assert six_form.get_form_items("DA")[0] == "i51"
    assert list(rg.design("bib", 70).layout) == ["ABD", "BCE", "CDF", "DEG", "EFA", "FGB", "GAC"]
    assert list(rg.design("three-form", 100, common=["i7"]).layout) == ["XAB", "XBC", "XAC"]


@pytest.mark.parametrize(
    ("block_count", "per_form", "form_count"),
    [
        (4, 2, 12),
        (4, 3, 4),
        (5, 2, 10),
        (6, 3, 60),
        (7, 3, 7),
        (10, 4, 30),
        (13, 3, 26),
        (13, 4, 13),
        (31, 6, 31),
    ],
)
def test_bib_design_balances_positions_and_pairs(block_count, per_form, form_count):
    layout = rg.design("bib", 100, blocks=block_count, per_form=per_form).layout.values()
    positions = Counter(position for form in layout for position in enumerate(form))
    pairs = Counter(pair for form in layout for pair in combinations(sorted(form), 2))
    assert (len(layout), len(positions), len(pairs)) == (
        form_count,
        block_count * per_form,
        block_count * (block_count - 1) / 2,
    )
    assert len(set(positions.values())) == len(set(pairs.values())) == 1


def test_assign_cycles_seeded_permutation_of_forms():
    design = rg.design("six-form", 66)
    forms = design.assign(1027, seed=3)["form"].to_list()
    assert forms[6:] == forms[:-6]
    assert set(Counter(forms).values()) == {171, 172}
    assert forms == design.assign(1027, 3)["form"].to_list() != design.assign(1027, 4)["form"].to_list()


def test_design_accepts_custom_blocks_and_forms():
    design = rg.design(
        blocks={"read": ["r1", "r2"], "math": "m1,m2"}, forms={"one": "math-read", "two": ["read"]}
    )
    assert design.forms["items"].to_list() == [["m1", "m2", "r1", "r2"], ["r1", "r2"]]
    assert design.pair_coverage[0].tolist() == [1, 1, 0.5, 0.5]


@given(
    st.sampled_from(["matrix", "bib", "three-form", "six-form"]),
    st.integers(21, 60),
    st.sampled_from([0, 4]),
    st.booleans(),
)
def test_read_design_recovers_design_with_unplanned_missingness(kind, items, common, has_form_column):
    design = rg.design(kind, items, common=common)
    data = design.impose(generate_normal_data(items, 1680, items, 0.02))
    missingness = read_design(data if has_form_column else data.drop("form"))
    assert sorted(missingness.design.blocks.values()) == sorted(design.blocks.values())
    assert missingness.design.pair_coverage == pytest.approx(design.pair_coverage, abs=0.005)
    assert missingness.table["unplanned"].mean() == pytest.approx(0.02, abs=0.008)


def test_missingness_table_matches_swain_table_5_definitions():
    missingness, data = missing.run_comparison().missingness, load_table()
    rows = {row["form"]: row for row in missingness.table.rows(named=True)}
    form_rows = data.filter(form="AB")
    assert [rows["AB"][key] for key in ("n", "items", "planned")] == [172, 33, 0.5]
    assert rows["AB"]["unplanned"] == pytest.approx(np.isnan(form_rows[:, 3:36].to_numpy()).mean())
    assert rows["AB"]["unplanned_effort"] == pytest.approx(
        np.isnan(form_rows.select("^effort.$").to_numpy()).mean()
    )
    assert (rows["ABCD"]["planned"], rows["short (all)"]["n"], rows["short (all)"]["planned"]) == (
        0,
        1027,
        0.5,
    )
    inferred = read_design(data.drop("form"), items="i01:i66")
    assert_array_equal(inferred.forms, data["form"].replace({"DA": "AD", "DB": "BD"}))


def test_read_design_reports_mislabeled_form():
    data = load_table().with_columns(form=pl.when(id=300).then(pl.lit("AB")).otherwise("form"))
    missingness = read_design(data, items="i01:i66")
    assert missingness.table.filter(form="AB")["items"][0] == 33
    assert "not on their form: 1." in missingness.notes[0]


def test_read_design_recovers_timss_booklets():
    missingness = read_design(get_real_data_path("timss2011_austria_math_booklets_wide.csv"))
    assert (len(missingness.design.layout), len(missingness.design.blocks)) == (14, 14)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "sixform", "items": 66}, "Did you mean 'six-form'"),
        ({"kind": "six-form", "items": 3}, "cannot be partitioned into 4 blocks"),
        ({"kind": "six-form", "items": 30, "blocks": 5}, "has 4 blocks"),
        ({"kind": "six-form"}, "items is None"),
        ({"kind": "bib", "items": 100, "blocks": 40, "per_form": 20}, "No design"),
        ({"kind": "matrix", "items": 8, "forms": ["AB"]}, "only to a custom design"),
        ({"items": 8}, "requires forms"),
        ({"items": 8, "blocks": 3, "forms": ["AB"]}, "Block C"),
        ({"items": 8, "blocks": 2, "forms": ["AB", "BZ"]}, "Form 'BZ'"),
        ({"items": 3, "blocks": {"A": "i1:i2", "B": "i2:i3"}, "forms": ["AB"]}, "'i2' is in blocks A and B"),
        ({"items": 3, "blocks": {"A": "i1", "B": "i2"}, "forms": ["AB"]}, "No block contains i3"),
    ],
)
def test_design_raises_on_invalid_arguments(arguments, message):
    with pytest.raises(rg.InputError, match=message):
        rg.design(**arguments)
