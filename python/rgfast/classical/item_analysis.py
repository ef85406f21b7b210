"""Classical item statistics on unflagged responses, and detection of mis-keyed items."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rgfast._core import Responses
from rgfast.base.display import to_nullable_series
from rgfast.base.numeric import Floats
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import drop_flagged_responses
from rgfast.data.flags import to_flag_matrix
from rgfast.data.responses import to_dataset

# The z statistic that the evidence against a key must exceed.
CRITICAL_Z = 2.5
WEAK_CORRELATION = 0.1
# A rest-score SD below this value is rounding error, and the correlation is undefined.
_MIN_REST_SCORE_SD = 1e-6
_MAX_REVERSAL_ITERATIONS = 20


class _ItemMoments(NamedTuple):
    response_counts: Floats
    means: Floats
    rest_score_sds: Floats
    rest_correlations: Floats


def item_statistics(data: Any, flags: Any = None) -> pl.DataFrame:
    """Compute classical item statistics on the unflagged responses, and check each item's key.

    Parameters
    ----------
    data
        A `ResponseData`, array or data frame of scores.
    flags
        The responses to exclude: a `Flags`, or a 0/1 matrix that marks rapid guesses.

    Returns
    -------
    polars.DataFrame
        Columns `item`, `share_right` (the mean proportion of the maximum score), `rest_correlation`,
        `key_check` and `better_key`. `key_check` is `"mis-keyed"` if the correlation is significantly
        negative, or high-ability examinees significantly prefer the option in `better_key`; `"weak"` if
        the correlation is below 0.1; `"unknown"` if it is undefined; and otherwise `"ok"`. This check
        first reverses the negatively keyed items in the rest score, which `rest_correlation` does not.

    Raises
    ------
    InputError
        If the data are invalid or `flags` does not match them.

    Examples
    --------
    >>> rg.item_statistics([[1, 1], [1, 0], [0, 0], [1, 0]])["share_right"].to_list()
    [0.75, 0.25]
    """
    data = to_dataset(data)
    flags = None if flags is None else to_flag_matrix(flags, data)
    effortful, item_count, score_ranges = (
        drop_flagged_responses(data, flags),
        data.shape[1],
        data.score_ranges.tolist(),
    )
    n, mean, sd, correlation = _compute_item_moments(effortful, score_ranges)
    alternative_keys = np.full(item_count, None, object)
    if (options := data.context.options) is not None:
        options = (
            options
            if flags is None
            else options.filter(data.packed_responses.look_up_categories(flags.packed_flags) != 1)
        )
        cells = effortful.to_cells()
        item_indices, scores = cells.item_indices, cells.categories
        response_table = pl.DataFrame(
            {
                "item": item_indices,
                "option": options,
                "score": scores,
                "rest": effortful.compute_rest_scores(score_ranges),
            }
        )
        key_table = _find_alternative_keys(response_table.drop_nans("rest"), sd)
        alternative_keys[key_table["item"].to_numpy()] = key_table["option"].to_list()
    # In an adaptive test every examinee has about 50% correct, so these statistics cannot validate keys.
    is_sparse, finite_correlations = (
        2 * data.response_count < np.prod(data.shape),
        correlation[np.isfinite(correlation)],
    )
    if is_sparse and finite_correlations.size and np.median(finite_correlations) < WEAK_CORRELATION:
        alternative_keys, correlation = np.full(item_count, None), np.full(item_count, np.nan)
    key_correlation = _compute_key_correlations(data, effortful, correlation, n)
    miskeyed_mask = (key_correlation * np.sqrt(n) < -CRITICAL_Z) | np.array(
        [option is not None for option in alternative_keys]
    )
    statuses = np.select(
        [miskeyed_mask, ~np.isfinite(key_correlation), key_correlation < WEAK_CORRELATION],
        ["mis-keyed", "unknown", "weak"],
        "ok",
    )
    return pl.DataFrame(
        [
            pl.Series("item", data.labels.items),
            to_nullable_series("share_right", (mean - data.min_scores) / data.score_ranges),
            to_nullable_series("rest_correlation", correlation),
            pl.Series("key_check", statuses.tolist()),
            pl.Series("better_key", alternative_keys.tolist(), pl.String),
        ]
    )


def _compute_item_moments(responses: Responses, score_ranges: list[float]) -> _ItemMoments:
    rest_scores = responses.sum_rest_scores(score_ranges)
    counts, sums, squares = rest_scores.counts, rest_scores.sums, rest_scores.sums_of_squares
    n, y = counts.sum(axis=1), np.arange(counts.shape[1])
    with np.errstate(invalid="ignore", divide="ignore"):
        mean, sd = counts @ y / n, np.sqrt(squares.sum(axis=1) / n - (sums.sum(axis=1) / n) ** 2)
        sd[sd < _MIN_REST_SCORE_SD] = np.nan
        deviations = y - mean[:, None]
        score_norm = np.sqrt(n * (counts * deviations**2).sum(axis=1))
        return _ItemMoments(n, mean, sd, (sums * deviations).sum(axis=1) / score_norm / sd)


def _compute_key_correlations(
    data: Dataset, responses: Responses, correlations: Floats, response_counts: Floats
) -> Floats:
    """Return each item's correlation with a rest score in which the negatively keyed items are reversed.

    If many items are reversed, they cancel the others in the plain rest score of `correlations`. The sign
    makes most of the significant correlations positive or, in a tie, the first of them.
    """
    if not (correlations < 0).any():
        return correlations
    cells, signs, oriented = responses.to_cells(), np.ones(data.shape[1]), correlations
    score_sums = (data.min_scores + data.max_scores).astype(np.uint8)
    reversed_scores = score_sums[cells.item_indices] - cells.categories
    for _ in range(_MAX_REVERSAL_ITERATIONS):
        if not (negative_count := np.count_nonzero(oriented < 0)):
            break
        # On a balanced scale every correlation can be negative. Reversing an odd number breaks the tie.
        signs[np.argsort(oriented)[: negative_count // 2 | 1]] *= -1
        scores = np.where((signs < 0)[cells.item_indices], reversed_scores, cells.categories)
        moments = _compute_item_moments(responses.with_categories(scores), data.score_ranges.tolist())
        oriented = moments.rest_correlations
    key_correlations: Floats = signs * oriented
    significant_signs = np.sign(key_correlations[np.abs(oriented) * np.sqrt(response_counts) > CRITICAL_Z])
    if not (significant_signs < 0).any():
        return correlations
    return key_correlations if (significant_signs.sum() or significant_signs[0]) > 0 else -key_correlations


def _find_alternative_keys(response_table: pl.DataFrame, sd: Floats) -> pl.DataFrame:
    """Find each item's distractor whose mean rest score exceeds the key's and, significantly, the mean."""
    options = response_table.group_by("item", "option", "score", maintain_order=True).agg(
        pl.len(), pl.mean("rest")
    )
    size, rest = pl.col("len"), pl.col("rest")
    response_count = size.sum().over("item")
    standard_error = pl.lit(pl.Series(sd)).gather(pl.col("item")) * (1 / size - 1 / response_count).sqrt()
    z = ((rest - (size * rest).sum().over("item") / response_count) / standard_error).fill_nan(0)
    exceeds_key = rest > rest.filter(pl.col("score") == 1).first().over("item").fill_null(-1)
    return (
        options.with_columns(z=z)
        .filter(exceeds_key, pl.col("z") > CRITICAL_Z)
        .sort("z")
        .unique("item", keep="last")
    )
