"""Malformed arguments and calibration files give a valid result or raise an `RgfastError`.

RGFAST_EXAMPLES sets the number of examples of each property.
"""

import os

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rgfast as rg
from hardening.calibrations import (
    CALIBRATION_ERRORS,
    COLUMN_NAMES,
    EXTREME_NUMBERS,
    MALFORMED_VALUES,
    VALID_CALIBRATIONS,
    assert_load_valid_or_rejected,
    mutate_json,
    serialize_valid_calibrations,
)
from hardening.invariants import assert_valid_calibration, assert_valid_fit
from support.acceptance import DATA_ERRORS, AcceptanceCounter

pytestmark = pytest.mark.filterwarnings("error")
example_settings = settings(max_examples=int(os.environ.get("RGFAST_EXAMPLES", "40")))

PERSON_COUNT, ITEM_NAMES = 30, [f"q{item}" for item in range(1, 7)]
malformed_values, extreme_numbers = st.sampled_from(MALFORMED_VALUES), st.sampled_from(EXTREME_NUMBERS)
keys = st.sampled_from([*ITEM_NAMES, "A", "B", "guessing", "", "^.*$", 1, None])


prior_pairs = st.none() | st.tuples(*[st.sampled_from([1, 2, 30, 1e6])] * 2)


def simulate_data():
    sample = rg.simulate(
        seed=1, persons=PERSON_COUNT, items=len(ITEM_NAMES), disengaged_share=0.5, guess_rate=0.6
    )
    return rg.ResponseData(sample.data.responses, sample.data.times, items=ITEM_NAMES)


@st.composite
def draw_corrupted_sequence(draw, valid):
    """Draws `valid` with up to 2 entries replaced or its length changed, in one of four container types."""
    values = list(valid)
    for index in draw(st.lists(st.integers(0, len(values) - 1), max_size=2)):
        values[index] = draw(extreme_numbers | malformed_values)
    values = draw(st.sampled_from([values] * 5 + [values[1:], values * 2, values[:1] * len(values)]))
    containers = (list, list, tuple, iter, lambda entries: np.fromiter(entries, object))
    return draw(st.sampled_from(containers))(values)


def build_per_item_strategy(value):
    valid = dict.fromkeys(ITEM_NAMES, value)
    return draw_corrupted_sequence(valid.values()) | st.dictionaries(keys, malformed_values, max_size=2).map(
        lambda entries: valid | entries
    )


@st.composite
def draw_corrupted_table(draw, valid):
    table, row_count = {name: list(column) for name, column in valid.items()}, len(valid["item"])
    for name in draw(st.lists(st.sampled_from(list(valid)) | st.sampled_from(COLUMN_NAMES), max_size=3)):
        column = table.pop(name, [draw(extreme_numbers)] * row_count)
        if draw(st.integers(0, 5)):
            column[draw(st.integers(0, row_count - 1))] = draw(extreme_numbers | malformed_values)
            table[name] = column
    return table


ARGUMENT_STRATEGIES = {
    "model": build_per_item_strategy("2pl")
    | st.lists(st.sampled_from(["rasch", "2pl", "3pl", "gpcm"]), min_size=6, max_size=6)
    | st.sampled_from(["3pl/gpcm", "gpcm/3pl", "/", "3PL", b"2pl", len]),
    "traits": st.dictionaries(keys, st.lists(keys) | malformed_values, max_size=9)
    | st.fixed_dictionaries(
        {"A": draw_corrupted_sequence(ITEM_NAMES[:4]), "B": draw_corrupted_sequence(ITEM_NAMES[3:])}
    )
    | st.tuples(keys, keys).map(lambda names: {names[0]: ITEM_NAMES[:3], names[1]: ITEM_NAMES[3:]}),
    "groups": draw_corrupted_sequence([0, 1] * (PERSON_COUNT // 2))
    | draw_corrupted_sequence(["x", "y"] * (PERSON_COUNT // 2))
    | draw_corrupted_sequence(range(PERSON_COUNT)),
    "weights": draw_corrupted_sequence([1.0] * PERSON_COUNT)
    | draw_corrupted_sequence([0] * PERSON_COUNT)
    | draw_corrupted_sequence([1e308] * PERSON_COUNT),
    "anchors": st.sampled_from([items for items, _ in VALID_CALIBRATIONS]).flatmap(draw_corrupted_table)
    | st.dictionaries(
        st.sampled_from(ITEM_NAMES),
        st.fixed_dictionaries({"a": st.just(1), "d": extreme_numbers}),
        min_size=1,
        max_size=2,
    )
    | st.dictionaries(
        keys,
        st.dictionaries(st.sampled_from(COLUMN_NAMES[:8]), extreme_numbers | malformed_values, max_size=3),
        max_size=3,
    ),
    "priors": extreme_numbers
    | st.sampled_from([None, "default"])
    | st.builds(rg.Priors, a=prior_pairs, d=prior_pairs, c=prior_pairs),
    "chance": build_per_item_strategy(0.25),
    "thresholds": build_per_item_strategy(3.0),
    **dict.fromkeys(
        ("reference", "correlated", "fix_chance", "max_iterations", "tolerance"), extreme_numbers
    ),
}
REQUIRED_OPTIONS = {
    "thresholds": {"approach": "mixture"},
    "reference": {"groups": [0, 1] * (PERSON_COUNT // 2)},
    "correlated": {"traits": {"A": ITEM_NAMES[:3], "B": ITEM_NAMES[3:]}},
}


@pytest.mark.acceptance(fit=0.1, errors=DATA_ERRORS)
@pytest.mark.parametrize("name", ARGUMENT_STRATEGIES)
@example_settings
@given(st.data())
def test_fit_validates_malformed_argument(acceptance, directory, name, data):
    contexts = [{}, {"model": "2pl"}, {"model": "rasch"}, {"approach": "mixture"}, {"fix_chance": True}]
    options = data.draw(st.sampled_from(contexts)) | REQUIRED_OPTIONS.get(name, {})
    options[name] = data.draw(ARGUMENT_STRATEGIES[name] if data.draw(st.integers(0, 3)) else malformed_values)
    if (fit := acceptance.call(rg.fit, simulate_data(), threads=1, **options)) is not None:
        assert_valid_fit(fit, simulate_data(), directory)


@pytest.mark.acceptance(from_items=0.12, score=0.8, log_likelihood=0.8, errors=CALIBRATION_ERRORS)
@pytest.mark.parametrize("valid", VALID_CALIBRATIONS, ids=["3pl", "gpcm", "traits", "holman-glas", "mixture"])
@example_settings
@given(st.data())
def test_from_items_validates_malformed_table(acceptance, directory, valid, data):
    names = st.sampled_from(["latent_cov", "latent_mean", "approach", "gamma", "scaling"])
    items = data.draw(draw_corrupted_table(valid[0]) if data.draw(st.integers(0, 9)) else malformed_values)
    options = valid[1] | data.draw(st.dictionaries(names, extreme_numbers | malformed_values, max_size=1))
    if (calibration := acceptance.call(rg.Calibration.from_items, items, **options)) is not None:
        assert_valid_calibration(acceptance, calibration, directory)


@pytest.mark.acceptance(load=0.09, score=0.8, log_likelihood=0.8, errors=CALIBRATION_ERRORS)
@settings(max_examples=5 * example_settings.max_examples)
@given(st.data())
def test_load_validates_mutated_file(acceptance, directory, data):
    def choose_value(values):
        return values[data.draw(st.integers(0, len(values) - 1))]

    (path := directory / "changed.json").write_text(
        mutate_json(choose_value(serialize_valid_calibrations(directory)), choose_value)
    )
    assert_load_valid_or_rejected(acceptance, path)


@pytest.mark.acceptance(score=1, log_likelihood=1)
def test_load_accepts_valid_files(acceptance, directory):
    for text in serialize_valid_calibrations(directory):
        (path := directory / "whole.json").write_text(text)
        assert_valid_calibration(acceptance, rg.Calibration.load(path), directory)


def test_load_raises_on_truncated_file(directory):
    text, path = serialize_valid_calibrations(directory)[-1], directory / "cut.json"
    for length in range(0, len(text), 7):
        path.write_text(text[:length])
        with pytest.raises(rg.InputError, match=r"cut\.json"):
            rg.Calibration.load(path)


@pytest.mark.parametrize("field", ["latent_cov", "items", "unknown"])
@pytest.mark.parametrize(
    "value",
    ["[" * 10**5 + "]" * 10**5, '{"a":' * 10**5 + "1" + "}" * 10**5, "9" * 10**5],
    ids=["lists", "objects", "digits"],
)
def test_load_raises_on_deeply_nested_or_long_value(directory, field, value):
    (path := directory / "deep.json").write_text(
        f'{serialize_valid_calibrations(directory)[0][:-1]}, "{field}": {value}}}'
    )
    with pytest.raises(rg.InputError, match=r"deep\.json"):
        rg.Calibration.load(path)


def test_from_items_raises_on_empty_table():
    with pytest.raises(rg.InputError):
        rg.Calibration.from_items(pl.DataFrame(VALID_CALIBRATIONS[0][0]).clear())


@pytest.mark.parametrize(
    "options",
    [
        {"weights": [1e308] * PERSON_COUNT},
        {"chance": 10**400},
        REQUIRED_OPTIONS["correlated"] | {"correlated": "no"},
        REQUIRED_OPTIONS["correlated"] | {"correlated": 1e308},
    ],
    ids=["overflowing weights", "overflowing chance", "string for a bool", "number for a bool"],
)
def test_fit_validates_overflowing_and_mistyped_arguments(directory, options):
    if (fit := AcceptanceCounter().call(rg.fit, simulate_data(), **options)) is not None:
        assert_valid_fit(fit, simulate_data(), directory)


@pytest.mark.parametrize(
    ("items", "score"),
    [({"d": [30] * 4, "max_score": [30] * 4}, 30), ({"a": [5] * 40, "d": [-140] * 40}, 1)],
    ids=["unobserved categories", "extreme difficulties"],
)
def test_score_locates_or_flags_posterior_outside_grid(items, score):
    data = rg.ResponseData([[score] * len(items["d"])], max_score=score)
    estimates = rg.Calibration.from_items(items).score(data).row(0, named=True)
    assert estimates["status"] == "above-range" or (estimates["theta"] > 20 and estimates["se"] > 0)


@pytest.mark.parametrize("b", [40, -40])
def test_from_items_requires_difficulties_near_latent_mean(b):
    items = {"a": [10] * 40, "b": [b] * 40}
    with pytest.raises(rg.InputError, match="exceeds 130"):
        rg.Calibration.from_items(items)
    estimates = rg.Calibration.from_items(items, latent_mean=b).score([[0, 1] * 20])
    assert estimates["theta"][0] == pytest.approx(b, abs=0.01)


@pytest.mark.parametrize("mean", [-20, 0, 20])
@pytest.mark.parametrize("variance", [1e-4, 100])
def test_from_items_accepts_parameters_at_estimation_bounds(mean, variance):
    items = {"a": [10, 10, -10, 0], "d1": [60, -60, 60, -60], "d2": [120, -120, None, None]}
    assert rg.Calibration.from_items(items, latent_mean=mean, latent_cov=variance).items.height == 4


@pytest.mark.parametrize("options", [{}, {"fix_chance": True}])
def test_polytomous_anchor_has_no_asymptote_on_binary_data(directory, options):
    fit = rg.fit(simulate_data(), "3pl", anchors={"q1": {"d1": 0.5, "d2": 0.0}}, **options)
    assert (fit.models[0], fit.items["c"][0]) == ("gpcm", 0)
    assert_valid_fit(fit, simulate_data(), directory)
