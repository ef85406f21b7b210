"""Valid calibrations, and malformed values with which to mutate them."""

import json
from copy import deepcopy
from functools import cache

import rgfast as rg
from hardening.invariants import assert_valid_calibration

CALIBRATION_ERRORS = (rg.InputError, rg.ResourceLimitError)
EXTREME_NUMBERS = (
    0,
    1,
    -1,
    2,
    3,
    0.5,
    0.999999,
    -0.0,
    1e-300,
    1e-7,
    30,
    31,
    49,
    -49,
    399,
    499,
    -499,
    1e6,
    1e99,
    1e308,
)
MALFORMED_VALUES = (
    *EXTREME_NUMBERS,
    *(10**30, 10**400, float("nan"), float("inf"), -float("inf"), None, True, False),
    *("", " ", "1", "x", "q1", "nan", "^.*$", "*", "\0", "mixture", "holman-glas", "filtered", "(none)"),
    *([], [[]], [1], [0, 0], [[1]], [[1, 0], [0, 1]], [[1, 1], [1, 1]], [[1], [0, 1]], [None], {}, {"a": 1}),
)
COLUMN_NAMES = (
    *(
        "item",
        "a",
        "b",
        "c",
        "d",
        "d1",
        "d2",
        "d3",
        "d30",
        "b1",
        "b2",
        "a1",
        "a2",
        "a7",
        "a_A",
        "a_B",
        "a_",
        "g",
    ),
    *(
        "u",
        "min_score",
        "max_score",
        "flag_d",
        "time_threshold",
        "chance",
        "status",
        "a_guessing",
        "",
        "^a.*$",
    ),
)
ITEM_NAMES = ["q1", "q2", "q3"]
TWO_PL_ITEMS = {"item": ITEM_NAMES, "a": [1.0, 0.7, 1.6], "d": [0.5, -1.0, 0.0]}
BIVARIATE_COV = [[1, 0.3], [0.3, 1]]
VALID_CALIBRATIONS = (
    (TWO_PL_ITEMS | {"c": [0.2, 0.0, 0.1]}, {}),
    ({"item": ITEM_NAMES, "a": [1.0, 0.7, 1.6], "d1": [0.5, -1.0, 0.0], "d2": [0.1, None, -1.0]}, {}),
    (
        {"item": ITEM_NAMES, "a_A": [1.0, 0.0, 0.5], "a_B": [0.0, 1.2, 0.5], "d": TWO_PL_ITEMS["d"]},
        {"latent_cov": BIVARIATE_COV},
    ),
    (TWO_PL_ITEMS | {"flag_d": [-2.0, None, -1.0]}, {"latent_cov": BIVARIATE_COV}),
    (TWO_PL_ITEMS | {"time_threshold": [2.0, 3.0, 4.0]}, {"gamma": 5}),
)
"""Pairs of an item table and the other arguments of `Calibration.from_items`."""


@cache
def serialize_valid_calibrations(directory):
    """Returns the JSON text of each valid calibration, without and with groups."""
    texts, path = [], directory / "valid.json"
    for items, options in VALID_CALIBRATIONS:
        rg.Calibration.from_items(items, **options).save(path, overwrite=True)
        content = json.loads(path.read_text())
        group = {"size": 10, "mean": content["latent_mean"], "cov": content["latent_cov"]}
        groups = [group | {"group": name} for name in "xy"]
        texts += [json.dumps(content), json.dumps(content | {"groups": groups})]
    return texts


def _iterate_entries(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _iterate_entries(node[key])


def mutate_json(text, choose):
    """Replaces, adds or removes up to 5 JSON fields. `choose` selects an element of a sequence."""
    content = json.loads(text)
    for _ in range(choose((1, 1, 2, 3, 5))):
        node, key = choose(list(_iterate_entries(content)))
        operation, value = (
            choose(("replace", "replace", "add", "remove")),
            choose(choose((EXTREME_NUMBERS, MALFORMED_VALUES))),
        )
        if operation == "remove":
            del node[key]
        else:
            node[choose(COLUMN_NAMES) if operation == "add" and isinstance(node, dict) else key] = deepcopy(
                value
            )
    return json.dumps(content)


def assert_load_valid_or_rejected(acceptance, path):
    if (calibration := acceptance.call(rg.Calibration.load, path)) is not None:
        assert_valid_calibration(acceptance, calibration, path.parent)
