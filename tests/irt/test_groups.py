"""Groups and sampling weights."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import rgfast as rg
from support.cases import build_simple_loadings, draw_two_groups, seeds
from support.reference import ReferenceFit, ReferenceModel

MODEL = ReferenceModel.from_seed(1, [1, 1, 1, 2, 2])
Y, GROUPS, _ = draw_two_groups(MODEL, 1, 500)
WEIGHTS = np.random.default_rng(1).lognormal(0, 0.6, 500)


@pytest.mark.parametrize("model", ["gpcm", "rasch"])
@pytest.mark.parametrize(("groups", "weights"), [(GROUPS, None), (None, WEIGHTS), (GROUPS, WEIGHTS)])
def test_estimates_and_standard_errors_match_reference(model, groups, weights):
    reference_fit = ReferenceFit(rg.fit(Y, model, groups=groups, weights=weights), Y, groups, weights)
    reference_fit.assert_fit_matches()
    reference_fit.assert_scores_match()
    assert len(reference_fit.estimates) == reference_fit.fit.n_parameters


def test_two_dimensional_fit_matches_reference_with_groups_and_weights():
    model = ReferenceModel.from_seed(2, [1] * 6, build_simple_loadings(2, 3))
    y, groups, _ = draw_two_groups(model, 2, 500, missing_rate=0)
    fit = rg.fit(model.to_frame(y), "rasch", traits=model.traits, groups=groups, weights=WEIGHTS)
    ReferenceFit(fit, y, groups, WEIGHTS).assert_fit_matches()
    ReferenceFit(fit, y, groups, WEIGHTS).assert_scores_match()


@settings(max_examples=5)
@given(seeds)
def test_multigroup_fit_is_invariant_to_row_order(seed):
    order = np.random.default_rng(seed).permutation(len(Y))
    first, second = rg.fit(Y, "gpcm", groups=GROUPS), rg.fit(Y[order], "gpcm", groups=GROUPS[order])
    assert_frame_equal(first.groups, second.groups, abs_tol=1e-5)
    assert_frame_equal(first.scores().drop("person")[order], second.scores().drop("person"), abs_tol=1e-5)


def test_reference_group_change_rescales_scores_linearly():
    first, second = (rg.fit(Y, "gpcm", groups=GROUPS, reference=name) for name in "ab")
    mean, variance = first.groups.select("mean", "variance").row(1)
    assert second.groups["group"].to_list() == ["b", "a"]
    assert second.log_likelihood == pytest.approx(first.log_likelihood, abs=0.005)
    assert_allclose(second.scores()["theta"], (first.scores()["theta"] - mean) / variance**0.5, atol=0.002)


@pytest.mark.parametrize("labels", [GROUPS == "b", 1.0 * (GROUPS == "b"), 1 * (GROUPS == "b")])
def test_reference_accepts_boolean_and_numeric_labels(labels):
    assert rg.fit(Y, "gpcm", groups=labels, reference=labels[-1]).groups["mean"][1] > 0


@pytest.mark.parametrize("method", ["eap", "map", "ml", "wle"])
@pytest.mark.parametrize("trait_count", [1, 2])
def test_scores_are_independent_of_batch_composition(trait_count, method):
    model = ReferenceModel.from_seed(
        2, [1, 2] * 4, np.r_[build_simple_loadings(2, 3), np.ones((2, 2))] if trait_count == 2 else None
    )
    y, groups, _ = draw_two_groups(model, 2, 600)
    calibration = rg.fit(model.to_frame(y), "gpcm", traits=model.traits, groups=groups).calibration
    all_scores = calibration.score(y, method=method, groups=groups).drop("person")
    for rows in ([7], [599], np.arange(280, 330), np.random.default_rng(1).permutation(600)):
        subset_scores = calibration.score(y[rows], method=method, groups=groups[rows]).drop("person")
        assert_frame_equal(subset_scores, all_scores[rows], abs_tol=1e-9)


def test_null_labels_form_separate_group_and_score_against_pooled_population():
    labels = pl.Series(GROUPS).scatter(range(0, 500, 5), None)
    assert rg.fit(Y, "gpcm", groups=labels).groups.select("group", "n").rows() == [
        ("a", 200),
        ("b", 200),
        ("(none)", 100),
    ]
    calibration = rg.fit(Y, "gpcm", groups=GROUPS).calibration
    a, b, unlabeled = calibration.score(Y[[0, 0, 0]], groups=["a", "b", None])["theta"]
    assert b < unlabeled < a
    assert (
        unlabeled
        == calibration.score(Y[:1])["theta"][0]
        == calibration.score(Y[:1], groups=False)["theta"][0]
    )
    with pytest.raises(rg.InputError, match=r"no group c.*groups=False"):
        calibration.score(Y[:1], groups=["c"])


def draw_booklet_design(*item_sets):
    """Draw responses with one group per item set; items outside a group's set are missing."""
    y = ReferenceModel.from_seed(1, [1] * 9).draw_responses(1, 900)[0]
    groups = np.arange(900) % len(item_sets)
    administered_mask = np.array([np.isin(range(9), item_indices) for item_indices in item_sets])
    return np.where(administered_mask[groups], y, np.nan), groups


def test_fit_requires_groups_linked_by_common_items():
    y, groups = draw_booklet_design(range(4), range(2, 7), range(5, 9))
    assert rg.fit(y, "2pl", groups=groups).converged
    y, groups = draw_booklet_design(range(4), range(2, 6), range(6, 9))
    with pytest.raises(rg.IdentificationError, match="not identified: group 2 shares no item"):
        rg.fit(y, "2pl", groups=groups)


@pytest.mark.parametrize("groups", [None, GROUPS], ids=["one group", "two groups"])
def test_integer_weights_equal_repeated_rows(groups):
    counts = np.random.default_rng(1).integers(0, 4, len(Y))
    weighted = rg.fit(Y, "gpcm", groups=groups, weights=counts)
    repeated = rg.fit(
        Y.repeat(counts, axis=0), "gpcm", groups=None if groups is None else groups.repeat(counts)
    )
    assert_allclose(*(fit.items.select("a", "d", "d1", "d2") for fit in (weighted, repeated)), atol=0.001)
    assert_allclose(weighted.latent["estimate"], repeated.latent["estimate"], atol=0.001)
    assert weighted.log_likelihood * counts.mean() == pytest.approx(repeated.log_likelihood, abs=0.01)


def test_fit_uses_data_weights_only_when_weights_is_true():
    data = rg.ResponseData(Y, weights=WEIGHTS)
    unweighted, weighted = rg.fit(data, "gpcm"), rg.fit(data, "gpcm", weights=True)
    assert any("weights=True" in note for note in unweighted.notes)
    assert unweighted.log_likelihood == rg.fit(Y, "gpcm").log_likelihood
    assert weighted.log_likelihood == pytest.approx(rg.fit(Y, "gpcm", weights=9 * WEIGHTS).log_likelihood)
    assert unweighted.calibration.log_likelihood(data) == pytest.approx(unweighted.log_likelihood, abs=0.005)


@pytest.mark.parametrize(
    ("options", "error_class", "message"),
    [
        ({"groups": True}, rg.InputError, "the data have no (groups|weights)"),
        ({"weights": True}, rg.InputError, "the data have no (groups|weights)"),
        ({"reference": "a"}, rg.InputError, "needs groups="),
        ({"groups": GROUPS, "reference": "c"}, rg.InputError, "the groups are a"),
        ({"weights": np.zeros(500)}, rg.InputError, "weight"),
        (
            {"groups": GROUPS, "weights": 1.0 * (GROUPS == "a")},
            rg.IdentificationError,
            "Group b has fewer than 5",
        ),
        ({"groups": np.r_[["A"], GROUPS[1:]]}, rg.IdentificationError, "Group A has fewer than 5"),
    ],
)
def test_fit_raises_on_invalid_groups_or_weights(options, error_class, message):
    with pytest.raises(error_class, match=message):
        rg.fit(Y, "gpcm", **options)
