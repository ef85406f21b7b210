import pickle

import numpy as np
import polars as pl
import pytest
from scipy import stats

import rgfast as rg
from rgfast.pooling import d2
from support.missing import SCALES, load_reference, load_table, run_comparison

SCALE_NAMES = ["total", "effort", "importance"]
SHORT_CHAIN_OPTIONS = {"m": 2, "burn_in": 8}


def get_row(frame, **column_values):
    return frame.row(
        by_predicate=pl.all_horizontal(pl.col(name) == value for name, value in column_values.items()),
        named=True,
    )


@pytest.mark.parametrize("scale", SCALE_NAMES)
def test_compare_forms_matches_r_on_complete_data(scale):
    comparison, expected = run_comparison("six_form_complete"), load_reference("complete")[scale]
    alphas = get_row(comparison.reliability, scale=scale)
    for group, role in (("long", "reference"), ("short", "focal")):
        actual = get_row(comparison.means, scale=scale, group=group) | {"alpha": alphas[f"alpha_{role}"]}
        assert {key: actual[key] for key in expected[group]} == pytest.approx(expected[group], abs=1e-7)
    student, welch, levene = (expected[key] for key in ("t_pooled", "t_welch", "levene_median"))
    reference = {key: student[key] for key in ("t", "df", "p", "se")} | {"d": expected["cohen_d"]}
    reference |= {"lower": student["ci"][0], "upper": student["ci"][1]}
    reference |= {f"welch_{key}": welch[key] for key in ("t", "df", "p")}
    reference |= {"levene_f": levene["F"], "levene_df": levene["df2"], "levene_p": levene["p"]}
    actual = get_row(comparison.differences, scale=scale)
    assert {key: actual[key] for key in reference} == pytest.approx(reference, abs=1e-7)
    feldt = get_row(run_comparison("six_form_complete", reliability="averaged").reliability, scale=scale)
    assert (feldt["chi2"], feldt["p"]) == pytest.approx(
        (expected["feldt"]["chi2"], expected["feldt"]["p"]), abs=1e-7
    )


def test_regression_matches_r_on_complete_data():
    regression, expected = (
        run_comparison("six_form_complete").regression,
        load_reference("complete")["regression"],
    )
    terms = regression.coefficients
    actual = [*terms.estimate, *terms.se, *terms.p, regression.r_squared, regression.sigma, terms.df[0]]
    reference = [
        *expected["coef"],
        *expected["se"],
        *expected["p"],
        expected["r2"],
        expected["sigma"],
        expected["df"],
    ]
    assert actual == pytest.approx(reference, abs=1e-7)


def assert_within_mc_error(actual, reference):
    for key, name in (("est", "estimate"), ("se", "se"), ("fmi", "fmi"), ("df", "df")):
        assert actual[name] == pytest.approx(reference[key], abs=6 * reference["mc_error"][key]), name


@pytest.mark.parametrize("scale", SCALE_NAMES)
def test_compare_forms_matches_norm_and_mice_within_mc_error(scale):
    comparison, expected = run_comparison(reliability="averaged"), load_reference("mi")[scale]
    difference = get_row(comparison.differences, scale=scale)
    assert_within_mc_error(
        difference | {"estimate": difference["difference"]}, expected["difference_pooled_variance"]
    )
    averages = [(difference["d"], expected["cohen_d"])]
    for group, role in (("long", "reference"), ("short", "focal")):
        mean = get_row(comparison.means, scale=scale, group=group)
        assert_within_mc_error(mean | {"estimate": mean["mean"]}, expected[group]["mean"])
        averages.append((mean["sd"], expected[group]["sd"]))
        averages.append(
            (get_row(comparison.reliability, scale=scale)[f"alpha_{role}"], expected[group]["alpha"])
        )
    for actual, reference in averages:
        assert actual == pytest.approx(reference["est"], abs=6 * reference["mc_error"])


def test_interaction_and_unclipped_imputations_match_norm():
    comparison, expected = run_comparison(), load_reference("mi")
    assert_within_mc_error(
        comparison.regression.coefficients.table.row(3, named=True), expected["effort_by_condition"]
    )
    missing_mask = np.isnan(load_table(condition="short")[:, 3:69].to_numpy())
    imputed_values = np.array(
        [comparison.imputations.to_matrix(index)[216:, :66][missing_mask] for index in range(40)]
    )
    proportions = ((imputed_values < 0) | (imputed_values > 1)).mean(axis=1)
    assert proportions.mean() == pytest.approx(
        expected["share_imputed_items_outside_0_1"], abs=6 * proportions.std() / 40**0.5
    )


def test_reliability_defaults_to_available_case_alpha():
    actual, expected = get_row(run_comparison().reliability, scale="total"), load_reference("pairwise")
    for group, role in (("long", "reference"), ("short", "focal")):
        reference = (expected[group]["alpha"], expected[group]["se_alpha"])
        assert (actual[f"alpha_{role}"], actual[f"se_{role}"]) == pytest.approx(reference, abs=1e-9)


def test_levene_test_is_pooled_by_d2():
    comparison = run_comparison()
    statistics = [
        stats.levene(total[:216], total[216:]).statistic for total in comparison.imputations.totals()
    ]
    assert comparison.differences["levene_p"][0] == pytest.approx(d2(statistics, 1, 1241).p)


def test_compare_forms_reverse_scores_declared_items_and_reports_undeclared_items():
    data = load_table("six_form_complete").with_columns(-pl.col("effort2", "importance3") + 6)
    comparison = rg.compare_forms(data, scales=SCALES, reverse=["effort2", "importance3"])
    assert comparison.reliability.equals(run_comparison("six_form_complete").reliability)
    assert comparison.means.equals(run_comparison("six_form_complete").means)
    assert "may need reverse scoring: effort2." in repr(rg.compare_forms(data, scales=SCALES))
    wide_range_comparison = rg.compare_forms(data, scales=SCALES, reverse="effort2", scale_range=(1, 7))
    assert wide_range_comparison.means["mean"][2] == pytest.approx(comparison.means["mean"][2] + 2)


def test_motivation_filter_excludes_persons_below_min_effort():
    data = load_table("six_form_complete")
    filtering = rg.compare_forms(data, scales=SCALES, min_effort=[5, 15]).filtering
    retained_rows = data.filter(pl.sum_horizontal("^effort.$") >= 15)
    assert filtering["removed_reference"].to_list() == [0, 216 - (retained_rows["condition"] == "long").sum()]
    assert filtering["t"][1] == pytest.approx(rg.compare_forms(retained_rows).differences["t"][0])


def test_compare_forms_excludes_ratings_from_total_and_drops_empty_rows():
    empty_rows = load_table().head(2).with_columns(pl.col("^i\\d+$") * None)
    comparison = rg.compare_forms(
        pl.concat([load_table(), empty_rows], how="vertical_relaxed"), **SHORT_CHAIN_OPTIONS
    )
    assert (comparison.reliability["items"].to_list(), comparison.means["n"].to_list()) == ([66], [216, 1027])
    assert "effort1 to importance5" in repr(comparison)
    assert "no item response: 2" in repr(comparison)


def test_reference_group_defaults_to_long_form_regardless_of_label():
    data = load_table().with_columns(pl.col("condition").replace({"long": "whole", "short": "part"}))
    comparison, swapped = (
        rg.compare_forms(data, reference=label, **SHORT_CHAIN_OPTIONS) for label in (None, "part")
    )
    assert (comparison.reference, swapped.reference) == ("whole", "part")
    assert comparison.differences["difference"][0] > 1
    assert swapped.differences["difference"][0] < -1


def test_compare_forms_infers_forms_when_form_column_is_group_column():
    comparison = rg.compare_forms(
        load_table().drop("form").rename({"condition": "form"}), "form", **SHORT_CHAIN_OPTIONS
    )
    assert len(comparison.missingness.design.layout) == 7


def test_comparison_round_trips_through_pickle():
    assert repr(pickle.loads(pickle.dumps(run_comparison()))) == repr(run_comparison())


def test_compare_forms_is_independent_of_thread_count():
    single_threaded, multithreaded = (
        rg.compare_forms(load_table(), scales=SCALES, m=10, burn_in=8, threads=thread_count)
        for thread_count in (1, 2)
    )
    assert all(frame.equals(multithreaded.tables[name]) for name, frame in single_threaded.tables.items())


@pytest.mark.parametrize(
    ("settings", "error_class", "message"),
    [
        ({"group": "form"}, rg.InputError, "has 7 values"),
        ({"group": "conditon"}, rg.InputError, "Did you mean 'condition'"),
        ({"reference": "medium"}, rg.InputError, "groups are long and short"),
        ({"items": "condition:i66"}, rg.InputError, "'condition' is a group, form or keep column"),
        ({"scales": {"total": "effort*"}}, rg.InputError, "other than 'total'"),
        ({"scales": ["effort1"]}, rg.InputError, "each scale name to its items"),
        ({"scales": {"algebra": "i01:i10"}}, rg.InputError, "ambiguous whether it is part of the total"),
        ({"min_effort": 10}, rg.InputError, "requires a scale named 'effort'"),
        ({"scales": SCALES, "effort": "trying"}, rg.InputError, "not one of the scales"),
        (
            {"scales": SCALES, "min_effort": 26},
            rg.IdentificationError,
            "min_effort=26 retains too few persons",
        ),
        (
            {"scales": SCALES, "reverse": "effort1", "scale_range": (1, 4)},
            rg.InputError,
            "outside the scale_range",
        ),
        ({"reverse": "effort1"}, rg.InputError, "only items and members of scales"),
        ({"reliability": "omega"}, rg.InputError, "available-case, averaged"),
    ],
)
def test_compare_forms_raises_on_invalid_arguments(settings, error_class, message):
    with pytest.raises(error_class, match=message):
        rg.compare_forms(load_table(), **settings, **SHORT_CHAIN_OPTIONS)


@pytest.mark.parametrize(
    ("column", "value", "message"), [("i03", 2, "but not i03"), ("effort1", 9, "missing=9")]
)
def test_compare_forms_raises_on_out_of_range_value(column, value, message):
    data = load_table().with_columns(pl.when(id=5).then(value).otherwise(column).alias(column))
    with pytest.raises(rg.InputError, match=message):
        rg.compare_forms(data, scales=SCALES, **SHORT_CHAIN_OPTIONS)
