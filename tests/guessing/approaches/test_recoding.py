import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal

import rgfast as rg
from support.cases import draw_case


@pytest.mark.parametrize(
    ("approach", "value"), [(None, np.nan), ("effort-moderated", np.nan), ("penalized", 0)]
)
def test_approach_recodes_flagged_responses(approach, value):
    case = draw_case(1, missing_rate=0.5)
    recoded = np.where(case.flags == 1, value, case.y)
    fit = rg.fit(case.y, "2pl", case.flags, approach)
    assert_array_equal(fit.data.responses, recoded)
    assert_frame_equal(fit.items, rg.fit(recoded, "2pl").items)


def test_naive_approach_ignores_flags():
    case = draw_case(1)
    assert_frame_equal(rg.fit(case.y, "2pl", case.flags, "naive").scores(), rg.fit(case.y, "2pl").scores())


def test_fit_matches_flag_columns_by_name():
    case = draw_case(1)
    y, flags = (pl.DataFrame(values, list("abcdefghi")) for values in (case.y, case.flags))
    assert (
        rg.fit(y, "2pl", flags.select(flags.columns[::-1])).log_likelihood
        == rg.fit(y, "2pl", flags).log_likelihood
    )
    with pytest.raises(rg.InputError, match="no column for a"):
        rg.fit(y, "2pl", flags.rename({"a": "z"}))
