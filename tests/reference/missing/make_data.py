"""Write the reference CSV files. The six-form data come from the generator of the `swain` study."""

from itertools import count

import numpy as np
import polars as pl
from scipy.special import expit

import rgfast as rg
from rgfast.study.swain.population import ITEMS, RATINGS, draw_responses

LONG_FORM_SIZE, SHORT_FORM_SIZE, ITEM_COUNT = 216, 1027, len(ITEMS)


def has_target_statistics(long, short):
    """Return whether Cohen's d and the long form's alpha are within 0.01 of Swain's 0.172 and 0.855."""
    long_totals, short_totals = long[:, :ITEM_COUNT].sum(axis=1), short[:, :ITEM_COUNT].sum(axis=1)
    pooled_variance = (LONG_FORM_SIZE * long_totals.var() + SHORT_FORM_SIZE * short_totals.var()) / (
        LONG_FORM_SIZE + SHORT_FORM_SIZE - 2
    )
    alpha = ITEM_COUNT / (ITEM_COUNT - 1) * (1 - long[:, :ITEM_COUNT].var(axis=0).sum() / long_totals.var())
    return (
        abs((short_totals.mean() - long_totals.mean()) / pooled_variance**0.5 - 0.172) < 0.01
        and abs(alpha - 0.855) < 0.01
    )


def write_six_form_data():
    for seed in count(1):
        rng = np.random.default_rng(seed)
        long, short = draw_responses(rng, LONG_FORM_SIZE, 0), draw_responses(rng, SHORT_FORM_SIZE, 0.19)
        if has_target_statistics(long, short):
            break
    print("Seed", seed)
    design, form_indices = rg.design("six-form", ITEMS), np.arange(SHORT_FORM_SIZE) % 6
    complete = np.vstack([long, short])
    incomplete = complete.copy()
    items, ratings = incomplete[:, :ITEM_COUNT], incomplete[:, ITEM_COUNT:]
    items[LONG_FORM_SIZE:][~design.administered[form_indices]] = np.nan
    items[rng.random(items.shape) < 0.003] = np.nan
    ratings[rng.random(len(incomplete)) < 0.0115] = np.nan
    ratings[rng.random(ratings.shape) < 0.0115] = np.nan
    labels = {
        "id": np.arange(1, len(incomplete) + 1),
        "condition": ["long"] * LONG_FORM_SIZE + ["short"] * SHORT_FORM_SIZE,
        "form": ["ABCD"] * LONG_FORM_SIZE + design.forms["form"].gather(form_indices).to_list(),
    }
    for name, values in (("six_form", incomplete), ("six_form_complete", complete)):
        responses = pl.DataFrame(values, [*ITEMS, *RATINGS], orient="row").fill_nan(None).cast(pl.Int8)
        pl.DataFrame(labels).hstack(responses).write_csv(f"{name}.csv")


def write_small_mvn_data():
    """Write six normal variables, with values missing at random conditional on the first."""
    rng, lags = np.random.default_rng(6), np.abs(np.subtract.outer(range(6), range(6)))
    scores = rng.standard_normal((200, 6)) @ np.linalg.cholesky(0.3 + 0.7 * 0.5**lags).T
    values = np.round(scores * [1, 2, 0.5, 3, 1.5, 10] + [0, 5, -1, 10, 2, 50], 4)
    for column, (intercept, slope) in enumerate(
        [(-1.8, 1), (-1.5, -1), (-1.2, 1.2), (-2, 0.5), (-1.4, 0.8)], 1
    ):
        values[rng.random(200) < expit(intercept + slope * values[:, 0]), column] = np.nan
    names = [f"x{number}" for number in range(1, 7)]
    pl.DataFrame(values, names, orient="row").fill_nan(None).write_csv("small_mvn.csv")


write_six_form_data()
write_small_mvn_data()
