"""Inputs for malformed and degenerate logs, and the invariants of the data read from them."""

import numpy as np

import rgfast as rg
from rgfast.data.responses import get_dataset

COLUMN_NAMES = (
    *("id", "item", "resp", "rt", "rt_ms", "group", "weight", "position", "score", "essay", "", "^q.*$", "*"),
    *("q1", "q2", "q3", "Q1", "q1_time", "q2_time", "rt_q3", "Y1", "RT1", "RT²", "unnamed", "max_score"),
)
CELL_VALUES = (
    *("0", "1", "0", "1", "2", "3", "9", "31", "-1", "0.5", "1,5", "12.5", "10000", "1e400", "inf", "nan"),
    *("", "", "NA", " ", "a", "b", "q1", "q2", "true", '"', '"1"', "é", "\0", "\N{ARABIC-INDIC DIGIT ONE}"),
)
READ_OPTIONS = (
    *(
        {},
        {},
        {"missing": 9},
        {"omitted": 9, "missing": "-1,a"},
        {"omitted": "blank"},
        {"duplicates": "last"},
    ),
    *({"max_score": 3}, {"max_score": {"q1": 2}}, {"key": {"q1": "a", "q2": "1"}}, {"items": "q*"}),
    *({"time": "*t*"}, {"ignore": "*"}, {"person": "q1"}, {"item_table": {"q1": 0.2}}, {"missing_times": 0}),
)


def assert_data_invariants(data):
    """Asserts the invariants of `ResponseData`."""
    person_indices, item_indices, scores = get_dataset(data).observed
    assert (len(data.persons), len(data.items)) == data.shape
    assert (scores <= data.max_scores[item_indices]).all()
    assert (
        get_dataset(data).observed_times is None
        or not ((get_dataset(data).observed_times < 0) | np.isinf(get_dataset(data).observed_times)).any()
    )
    assert data.context.weights is None or np.isfinite(data.context.weights).all()
    assert not rg.flag(data, "omissions").matrix[person_indices, item_indices].any()
    assert "ResponseData" in repr(data)


def assert_read_valid_or_rejected(acceptance, source, **options):
    if (data := acceptance.call(rg.read, source, **options)) is not None:
        assert_data_invariants(data)
