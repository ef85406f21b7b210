import numpy as np
import pandas as pd
import polars as pl
from numpy.testing import assert_allclose
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from rgfast.study.anova import compute_anova


def test_anova_matches_statsmodels_on_unbalanced_cells():
    rng = np.random.default_rng(1)
    cells = {"u": rng.integers(3, size=50), "v": rng.choice(["p", "q"], 50)}
    cells["y"] = 0.4 * cells["u"] + rng.normal(size=50)
    actual, expected = (
        compute_anova(pl.DataFrame(cells), "y", ["u", "v"]),
        anova_lm(ols("y ~ C(u) + C(v)", pd.DataFrame(cells)).fit(), typ=2),
    )
    assert_allclose(actual.select("SS", "df", "F", "p"), expected)
    assert_allclose(actual["eta squared"], expected["sum_sq"] / (50 * cells["y"].var()))
