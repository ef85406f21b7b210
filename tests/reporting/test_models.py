"""Figures and reports of fits, calibrations, flags and plausible values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rgfast as rg
from support.reference import ReferenceModel


def test_calibration_plot_shows_expected_scores_along_primary_trait():
    items = {
        "item": ["binary", "graded"],
        "a_A": [2.0, 0.3],
        "a_B": [0.0, 1.0],
        "c": [0.2, 0.0],
        "d": [-1.0, None],
        "d1": [None, 0.5],
        "d2": [None, -0.5],
    }
    calibration = rg.Calibration.from_items(items, latent_cov=[[1, 0], [0, 4]], latent_mean=[1, 0])
    curves, information, reliability = rg.plot(calibration).axes
    (a, binary), (b, graded) = (line.get_data() for line in curves.lines)
    assert_allclose([a[[0, -1]], b[[0, -1]]], [[-3, 5], [-8, 8]])
    model = ReferenceModel.from_columns(items)
    assert_allclose(binary, model.compute_item_probabilities(0, np.c_[a, np.zeros_like(a)])[1])
    assert_allclose(graded, [0, 0.5, 1] @ model.compute_item_probabilities(1, np.c_[np.ones_like(b), b]))
    table = calibration.information().filter(trait="B")
    assert_allclose(information.lines[1].get_ydata(), table["information"])
    assert_allclose(reliability.lines[1].get_ydata(), table["reliability"])


def test_scoring_plot_shows_mean_normalized_scores():
    sample = rg.simulate(1, persons=500, items=6, partial_credit_items=6, categories=5)
    responses = sample.effortful.responses
    points = next(line for line in rg.plot(rg.score(responses)).axes[0].lines if line.get_marker() == "o")
    heights = points.get_ydata().reshape(6, 6)[:, :5] / 0.66
    assert_allclose(heights.mean(axis=1), responses.mean(axis=0) / 4, atol=0.01)


@pytest.fixture(scope="module")
def results():
    sample = rg.simulate(1, persons=300, items=10, traits=2, partial_credit_items=2, focal_share=0.4)
    fit = rg.fit(sample.data, "2pl/gpcm", sample.flags, traits=sample.traits, groups=True)
    return {
        "Item fit": fit,
        "Calibration of 10 items": fit.calibration,
        "Gap to reference": fit.plausible_values(2),
        "Group results": fit.plausible_values(2, groups=False),
        "Response-time effort": sample.flags,
        "Items omitted": rg.flag([[1, np.nan], [0, 1]], "omissions"),
    }


def test_report_embeds_one_figure_for_each_result_type(tmp_path, results):
    for index, (expected_text, result) in enumerate(results.items()):
        html = rg.report(result, tmp_path / f"{index}.html").read_text()
        assert expected_text in html
        assert html.count("<svg") == 1


def test_group_plot_shows_pooled_mean_differences(results):
    values = results["Gap to reference"]
    plotted_differences = [bars.lines[0].get_xdata()[1] for bars in rg.plot(values).axes[1].containers]
    assert_allclose(plotted_differences, values.gaps["gap"])
