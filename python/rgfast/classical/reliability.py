"""Reliability of the sum score."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rgfast import _core
from rgfast.base.display import Displayable, View
from rgfast.base.threads import resolve_thread_count
from rgfast.base.validation import format_names, validate_choice
from rgfast.classical.coefficient_alpha import compute_alpha_from_variances
from rgfast.classical.item_selection import is_selection_adaptive
from rgfast.data.dataset import Dataset
from rgfast.data.responses import to_dataset
from rgfast.data.score_validation import find_nonconstant_items
from rgfast.errors import IdentificationError

_MAX_LOADING = 0.999
# Data in which every item pair is covered are tested for adaptive selection only below this density.
_MAX_ADAPTIVE_DENSITY = 0.6


@dataclass(frozen=True, repr=False)
class Reliability(Displayable):
    """A reliability coefficient, as returned by `rg.alpha` and `rg.omega`.

    Attributes
    ----------
    coefficient
        `"alpha"` or `"omega"`.
    estimate
        The value of the coefficient.
    items
        The names of the items included in the sum score.
    loadings
        The standardised factor loadings of `items` for omega; `None` for alpha.
    notes
        Messages about excluded items and estimation problems.
    """

    coefficient: str
    estimate: float
    items: tuple[str, ...]
    loadings: tuple[float, ...] | None
    notes: tuple[str, ...]

    def _build_view(self) -> View:
        return View(f"{self.coefficient} = {self.estimate:.3f} ({len(self.items)} items)", None, self.notes)


def omega(data: Any, *, denominator: str = "sample", threads: int | None = None) -> Reliability:
    """Estimate Green and Yang's omega from a one-factor model of the pairwise polychoric correlations.

    Constant items are excluded, with a note.

    Parameters
    ----------
    data
        A `ResponseData`, or a matrix or data frame of item scores with one row per examinee.
    denominator
        The source of the sum score's variance: the `"sample"` correlations, or those implied by the
        factor `"model"`.
    threads
        The number of threads, or `None` for the default.

    Returns
    -------
    Reliability
        The estimate, the included items, their standardised loadings and notes.

    Raises
    ------
    InputError
        If `data`, `denominator` or `threads` is invalid.
    IdentificationError
        If fewer than 3 items vary, the sum score has no variance, the test is adaptive, or
        `denominator` is `"sample"` and a pair of items has too few examinees in common.

    Examples
    --------
    >>> data = rg.simulate(1, persons=500, items=10).data
    >>> len(rg.omega(data).loadings)
    10
    """
    data = to_dataset(data)
    uses_sample_variance = validate_choice("denominator", denominator, ("sample", "model")) == "sample"
    item_indices, items, notes = _select_usable_items(
        data, find_nonconstant_items(data.packed_responses), "two or more different scores", 3
    )
    components = _core.compute_omega(data.packed_responses, item_indices, resolve_thread_count(threads))
    _ensure_not_adaptive(data, components.uncovered_pairs, "omega")
    if coverage_message := _describe_low_coverage_pairs(data, components.uncovered_pairs):
        if uses_sample_variance:
            raise IdentificationError(
                f"{coverage_message} denominator='model' takes their covariances from the factor model, "
                "which is valid only if item selection did not depend on ability, as in a booklet design."
            )
        notes.append(f"{coverage_message} The factor model supplies their covariances.")
    variance = components.sample_variance if uses_sample_variance else components.model_variance
    if variance <= 1e-9:
        raise IdentificationError(
            "The sum score has no variance, so omega is not defined. Check the items' keys."
        )
    estimate, loadings = components.true_variance / variance, components.loadings
    if degenerate_pair_count := components.degenerate_pair_count:
        notes.append(
            f"In {degenerate_pair_count} pairs one item does not vary; "
            "the factor model supplies their covariances."
        )
    if not components.converged:
        notes.append("The factor model did not converge, so omega is approximate.")
    if heywood_items := [
        item for item, loading in zip(items, loadings, strict=True) if abs(loading) >= _MAX_LOADING
    ]:
        notes.append(f"Loading on its bound of {_MAX_LOADING}: {format_names(heywood_items)}.")
    if negative_items := [item for item, loading in zip(items, loadings, strict=True) if loading < 0]:
        notes.append(f"Negative loading, which suggests a wrong key: {format_names(negative_items)}.")
    if estimate > 1:
        notes.append(
            "Omega exceeds 1 because one factor does not fit. With denominator='model' it is at most 1."
        )
    return Reliability("omega", estimate, items, tuple(loadings), tuple(notes))


def alpha(data: Any, *, threads: int | None = None) -> Reliability:
    """Estimate coefficient alpha from the pairwise-complete item covariances.

    Items with fewer than 2 responses are excluded, with a note.

    Parameters
    ----------
    data
        A `ResponseData`, or a matrix or data frame of item scores with one row per examinee.
    threads
        The number of threads, or `None` for the default.

    Returns
    -------
    Reliability
        The estimate, the included items and notes.

    Raises
    ------
    InputError
        If `data` or `threads` is invalid.
    IdentificationError
        If fewer than 2 items are usable, the sum score has no variance, the test is adaptive, or a pair of
        items has too few examinees in common.

    Examples
    --------
    >>> round(rg.alpha([[1, 1, 1], [1, 1, 0], [1, 0, 0], [0, 0, 0]]).estimate, 2)
    0.75
    """
    data = to_dataset(data)
    usable_mask = (data.packed_responses.count_by_item().sum(axis=1) >= 2).tolist()
    item_indices, items, notes = _select_usable_items(data, usable_mask, "two or more responses", 2)
    variance = _core.compute_sum_score_variance(
        data.packed_responses, item_indices, resolve_thread_count(threads)
    )
    _ensure_not_adaptive(data, variance.uncovered_pairs, "alpha")
    if coverage_message := _describe_low_coverage_pairs(data, variance.uncovered_pairs):
        raise IdentificationError(
            f"{coverage_message} Alpha needs every pair; use omega with denominator='model'."
        )
    estimate = compute_alpha_from_variances(len(items), variance.item_variance_sum, variance.total_variance)
    if math.isnan(estimate):
        raise IdentificationError(
            "The sum score has no variance, so alpha is not defined. Check the items' keys."
        )
    nonconstant_mask = find_nonconstant_items(data.packed_responses)
    if constant_items := [data.labels.items[index] for index in item_indices if not nonconstant_mask[index]]:
        notes.append(f"Constant, but included in the item count: {format_names(constant_items)}.")
    return Reliability("alpha", estimate, items, None, tuple(notes))


def _select_usable_items(
    data: Dataset, usable_mask: list[bool], requirement: str, min_item_count: int
) -> tuple[list[int], tuple[str, ...], list[str]]:
    """Return the indices and names of the usable items, and a note that lists the excluded ones."""
    names, item_indices = data.labels.items, np.flatnonzero(usable_mask).tolist()
    if len(item_indices) < min_item_count:
        raise IdentificationError(
            f"This coefficient needs {min_item_count} items with {requirement}, "
            f"but there are {len(item_indices)}."
        )
    excluded_names = [name for name, is_usable in zip(names, usable_mask, strict=True) if not is_usable]
    notes = [f"Excluded, lacking {requirement}: {format_names(excluded_names)}."] if excluded_names else []
    return item_indices, tuple(names[index] for index in item_indices), notes


def _ensure_not_adaptive(data: Dataset, pairs: _core.UncoveredPairs, coefficient: str) -> None:
    is_sparse = pairs.count or data.response_count < _MAX_ADAPTIVE_DENSITY * math.prod(data.shape)
    if is_sparse and is_selection_adaptive(data):
        raise IdentificationError(
            "The items that an examinee received depend on their performance, as in an adaptive test, so "
            f"{coefficient} is not a valid reliability. Use the marginal reliability of the IRT scores: "
            "var(theta) / (var(theta) + mean(se ** 2)), from the columns of rg.score(data).scores."
        )


def _describe_low_coverage_pairs(data: Dataset, pairs: _core.UncoveredPairs) -> str | None:
    if not pairs.count:
        return None
    example = " and ".join(data.labels.items[column] for column in pairs.example_columns)
    return f"{pairs.count:,} pairs of items, such as {example}, have too few examinees in common."
