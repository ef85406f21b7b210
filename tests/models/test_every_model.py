"""End-to-end tests of every model under every approach, from fitting to a saved calibration."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import rgfast as rg
from rgfast.guessing.approaches.registry import APPROACHES
from support.cases import build_simple_loadings, draw_two_groups, inject_guesses
from support.reference import ReferenceModel

BINARY_MAX_SCORES, MIXED_MAX_SCORES = [1] * 12, [1, 1, 2, 1, 1, 3] * 2
CROSS_LOADINGS = np.r_[build_simple_loadings(2, 5), np.ones((2, 2))]
CASES = {
    "rasch": (BINARY_MAX_SCORES, None, {"model": "rasch"}),
    "2pl": (BINARY_MAX_SCORES, None, {"model": "2pl"}),
    "3pl": (BINARY_MAX_SCORES, None, {"model": "3pl"}),
    "fixed chance": (BINARY_MAX_SCORES, None, {"model": "3pl", "chance": 0.2, "fix_chance": True}),
    "partial credit": (MIXED_MAX_SCORES, None, {"model": "rasch"}),
    "3pl/gpcm": (MIXED_MAX_SCORES, None, {"model": "3pl/gpcm"}),
    "traits": (MIXED_MAX_SCORES, build_simple_loadings(2, 6), {"model": "gpcm"}),
    "cross-loadings": (MIXED_MAX_SCORES, CROSS_LOADINGS, {"model": "gpcm"}),
    "groups": (MIXED_MAX_SCORES, None, {"model": "gpcm", "groups": True}),
    "weights": (MIXED_MAX_SCORES, None, {"model": "gpcm", "weights": True}),
    "anchors": (MIXED_MAX_SCORES, None, {"model": "gpcm", "anchors": 4}),
    "everything": (
        MIXED_MAX_SCORES,
        build_simple_loadings(2, 6),
        {"model": "3pl/gpcm", "groups": True, "weights": True, "anchors": 8},
    ),
}


def fit_case(case, approach, person_count=800, threads=None):
    max_scores, loadings, options = CASES[case]
    model = ReferenceModel.from_seed(1, max_scores, loadings)
    model.intercepts[:, 1:] += 1
    y, groups, _ = draw_two_groups(model, 1, person_count)
    y, times, _ = inject_guesses(1, y, gamma=6, threshold=4)
    # Half of the examinees have no flags, so that "filtered" retains a sufficient sample.
    times[1::2] = times[1::2].clip(4)
    data = rg.ResponseData(
        model.to_frame(y), times, groups=groups, weights=np.resize([0.5, 1, 2], person_count)
    )
    if "anchors" in options:
        options = options | {"anchors": model.table.head(options["anchors"])}
    flags = None if approach == "mixture" else times < 4
    fit = rg.fit(data, flags=flags, approach=approach, traits=model.traits, threads=threads, **options)
    return fit, data, flags


@pytest.mark.parametrize("approach", APPROACHES)
@pytest.mark.parametrize("case", CASES)
def test_fit_converges_and_calibration_round_trips(tmp_path, case, approach):
    fit, data, flags = fit_case(case, approach)
    assert fit.converged
    assert approach != "mixture" or "gamma" in fit.calibration.approach_parameters
    standard_errors = fit.items.filter(status="ok").select("^se_d1?$").to_numpy()
    assert len(standard_errors) >= 4
    assert (np.nanmax(standard_errors, axis=1) > 0).all()

    fit.calibration.save(tmp_path / "bank.json")
    loaded = rg.Calibration.load(tmp_path / "bank.json")
    assert_frame_equal(loaded.items, fit.calibration.items)
    for method in ("eap", "map", "ml", "wle"):
        scores = fit.scores(method)
        assert (scores["status"] == "ok").mean() > (0.5 if method == "ml" else 0.98)
        assert_frame_equal(loaded.score(data, flags, method), scores, check_exact=True)
    loaded_value, original_value = (
        calibration.log_likelihood(data, flags, weights=CASES[case][2].get("weights"))
        for calibration in (loaded, fit.calibration)
    )
    assert loaded_value == original_value == pytest.approx(fit.log_likelihood, abs=0.01)

    assert fit.item_fit()["rmsd"].is_between(0, 0.3).all()
    assert fit.person_fit()["lz_star"].mean() == pytest.approx(0, abs=0.3)
    assert fit.information()["reliability"].is_between(0, 1).all()
    for displayable in (fit, loaded):
        assert approach in str(displayable)
        assert "i0" in displayable._repr_html_()


@pytest.mark.parametrize(
    ("case", "approach"), [("groups", "holman-glas"), ("cross-loadings", "naive"), ("weights", "mixture")]
)
def test_results_are_independent_of_thread_count(case, approach):
    def compute_results(threads):
        fit = fit_case(case, approach, 9000, threads)[0]
        return (
            fit.items,
            fit.latent,
            fit.scores(),
            fit.item_fit(),
            fit.person_fit(),
            fit.plausible_values(2).table,
        )

    for single_threaded, multithreaded in zip(compute_results(1), compute_results(3), strict=True):
        assert_frame_equal(single_threaded, multithreaded, check_exact=True)
