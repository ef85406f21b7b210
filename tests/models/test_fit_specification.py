"""The arguments that specify a fit: anchors, calibrated items, models, traits, groups and starting values."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import rgfast as rg
from support.cases import build_simple_loadings
from support.reference import ReferenceModel, compute_correct_probability

SLOPES, DIFFICULTIES = np.resize([0.9, 1.3, 1.7], 12), np.resize([-1, 0.3, 1, -0.4], 12)
ITEM_NAMES = [f"i{index + 1}" for index in range(12)]
GROUPS = np.arange(2000) % 2


def simulate_binary_responses(gap=0.0):
    rng = np.random.default_rng(1)
    theta = rng.normal(size=2000) + gap * GROUPS
    return (
        rng.random((2000, 12)) < compute_correct_probability(SLOPES * (theta[:, None] - DIFFICULTIES))
    ).astype(float)


def build_anchors(mean=0, sd=1, count=4):
    return pl.DataFrame({"item": ITEM_NAMES, "a": SLOPES / sd, "b": mean + sd * DIFFICULTIES}).head(count)


def test_plausible_values_require_linked_fit_for_group_specific_forms():
    y = simulate_binary_responses(gap=1)
    y[GROUPS == 0, 7:] = y[GROUPS == 1, :5] = np.nan
    data, other_groups = rg.ResponseData(y, groups=GROUPS), np.arange(2000) // 1000
    for unlinked_fit in (rg.fit(data, "2pl"), rg.fit(y, "2pl", groups=other_groups)):
        with pytest.raises(rg.IdentificationError, match=r"took different items.*groups="):
            unlinked_fit.plausible_values(groups=GROUPS)
        assert unlinked_fit.plausible_values(2, groups=other_groups).gaps.height == 1
        assert unlinked_fit.plausible_values(2, groups=False).gaps.is_empty()
    for linked_fit in (
        rg.fit(data, "2pl", groups=True),
        rg.fit(data, "2pl", anchors=build_anchors(count=12)),
    ):
        assert linked_fit.plausible_values().gaps["gap"][0] == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(("mean", "sd"), [(50, 10), (500, 100), (0, 15), (100, 1), (-30, 2)])
def test_fit_raises_on_out_of_range_anchor_scale(mean, sd):
    with pytest.raises(rg.InputError, match="scale is out of range"):
        rg.fit(simulate_binary_responses(), "2pl", anchors=build_anchors(mean, sd))


@pytest.mark.parametrize(("mean", "sd"), [(5, 1), (12, 5)])
def test_anchors_set_score_scale(mean, sd):
    rescaled, standard = (
        rg.fit(simulate_binary_responses(), "2pl", anchors=table).scores()
        for table in (build_anchors(mean, sd), build_anchors())
    )
    assert_allclose((rescaled["theta"] - mean) / sd, standard["theta"], atol=0.01)


def test_notes_identify_miskeyed_anchor():
    y = simulate_binary_responses()
    assert not any("contradict" in note for note in rg.fit(y, "2pl", anchors=build_anchors()).notes)
    y[:, [1, 8]] = 1 - y[:, [1, 8]]
    assert any("negative for i2:" in note for note in rg.fit(y, "2pl", anchors=build_anchors()).notes)


def test_scoring_raises_on_zero_based_batch_with_one_based_calibration():
    y = ReferenceModel.from_seed(1, [4] * 6).draw_responses(1, 500)[0]
    fit = rg.fit(y + 1, "gpcm")
    for score_batch in (
        fit.calibration.score,
        lambda batch: rg.score(batch, calibration=fit.calibration),
        lambda batch: rg.fit(batch, "gpcm", anchors=fit),
    ):
        with pytest.raises(rg.InputError, match="below the calibrated items' min_score"):
            score_batch(y)
    flags = np.random.default_rng(1).random(y.shape) < 0.2
    assert fit.calibration.score(np.where(flags, 0, y + 1), flags).height == 500


def test_calibration_scores_unobserved_lowest_category():
    model = ReferenceModel.from_seed(1, [3] * 8)
    y = model.draw_responses(1, 500)[0]
    calibration = rg.fit(y[y[:, 0] > 0], "gpcm").calibration
    assert calibration.items["min_score"][0] == 1
    assert calibration.score(y)["theta"].null_count() == 0


@pytest.mark.parametrize("model", ["rasch", "2pl", "gpcm", "2pl/gpcm", ["2pl"] * 12])
def test_fix_chance_requires_3pl(model):
    with pytest.raises(rg.InputError, match="fixes the 3PL's c"):
        rg.fit(simulate_binary_responses(), model, fix_chance=True)


def test_3pl_gpcm_raises_on_binary_items_coded_one_and_two():
    with pytest.raises(rg.InputError, match="Recode binary items to 0 and 1"):
        rg.fit(simulate_binary_responses() + 1, "3pl/gpcm")
    assert rg.fit(simulate_binary_responses() + 1, "gpcm").converged


def test_traits_accept_item_names_or_indices():
    y, labels = (
        ReferenceModel.from_seed(1, [1] * 8, build_simple_loadings(2, 4)).draw_responses(1, 300)[0],
        "AAAABBBB",
    )
    expected = rg.fit(y, "rasch", traits={"A": ITEM_NAMES[:4], "B": ITEM_NAMES[4:8]}).items
    for data, traits in (
        (y, dict(zip(ITEM_NAMES, labels, strict=False))),
        (y, pd.Series(list(labels), ITEM_NAMES[:8])),
        (y, dict(enumerate(labels))),
        (y, {"A": range(4), "B": np.arange(4, 8)}),
        (pd.DataFrame(y), {"A": range(4), "B": range(4, 8)}),
    ):
        assert_frame_equal(rg.fit(data, "rasch", traits=traits).items, expected)
    with pytest.raises(rg.InputError, match="No trait lists i8"):
        rg.fit(y, "rasch", traits=dict(zip(ITEM_NAMES[:7], labels, strict=False)))
    with pytest.raises(rg.InputError, match="'8', which is not an item"):
        rg.fit(y, "rasch", traits={"A": range(1, 5), "B": range(5, 9)})


def test_model_argument_accepts_series():
    models = ["rasch"] * 8 + ["2pl"] * 4
    for series in (pd.Series(models, ITEM_NAMES)[::-1], pd.Series(models), pl.Series(models)):
        assert rg.fit(simulate_binary_responses(), series).models == tuple(models)


def test_warm_start_reaches_same_maximum_in_fewer_iterations():
    y = simulate_binary_responses()
    cold_start, warm_start = rg.fit(y), rg.fit(y, start=rg.fit(y[:1950]))
    assert warm_start.converged
    assert warm_start.optimiser.iterations < cold_start.optimiser.iterations
    assert_allclose(warm_start.items["a", "d", "c"], cold_start.items["a", "d", "c"], atol=0.001)


def test_start_matches_items_by_name():
    frame = pl.DataFrame(simulate_binary_responses(), ITEM_NAMES)
    fit = rg.fit(frame, "2pl")
    reordered = rg.fit(frame[:, ::-1], "2pl", start=fit)
    assert reordered.optimiser.start_log_likelihood == pytest.approx(fit.log_likelihood, abs=0.01)
    with pytest.raises(rg.InputError, match=r"start must be a result of rg\.fit or None, not a str"):
        rg.fit(frame, "2pl", start="fit")
