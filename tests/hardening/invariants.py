"""Invariants that every fit and calibration satisfies, for any input."""

import numpy as np
import polars.selectors as cs

import rgfast as rg
from rgfast.irt.scores import SCORING_METHODS


def assert_finite(table, label):
    """Asserts that no float column contains NaN or infinity. Null is allowed."""
    non_finite_columns = [column.name for column in table.select(cs.float()) if not column.is_finite().all()]
    assert not non_finite_columns, f"{label} has NaN or infinity in {non_finite_columns}"


def assert_valid_scores(table, method):
    assert_finite(table, method)
    thetas, errors = (table.select(cs.starts_with(name)).to_numpy() for name in ("theta", "se"))
    ok_mask = (table["status"] == "ok").to_numpy()
    assert (np.isfinite(thetas).all(axis=1) == ok_mask).all(), f"{method}: theta and status disagree"
    assert np.isfinite(errors[ok_mask]).all(), f"{method}: a score is ok but has no standard error"
    assert not (errors <= 0).any(), f"{method}: a standard error is not positive"


def assert_valid_fit(fit, data, directory):
    assert fit.n_persons > 0, "the fit has no examinees"
    assert np.isfinite([fit.log_likelihood, fit.bic]).all(), "the log-likelihood is not finite"
    assert_finite(fit.items, "items")
    assert_finite(fit.latent, "latent")
    assert ("NOT converged" in repr(fit)) != fit.converged
    scores = {method: fit.scores(method) for method in SCORING_METHODS}
    for method, table in scores.items():
        assert_valid_scores(table, method)
    values = fit.plausible_values(2)
    for label, table in (("plausible values", values.table), ("their means", values.means)):
        assert_finite(table, label)
    for diagnostic in (fit.item_fit, fit.person_fit, fit.information):
        assert_finite(diagnostic(), diagnostic.__name__)
    fit.calibration.save(directory / "saved.json", overwrite=True)
    groups = None if fit.groups is None else values.table["group"]
    reloaded_scores = rg.Calibration.load(directory / "saved.json").score(
        data, fit.flags, groups=groups, threads=1
    )
    before, after = (table.select(cs.float()).to_numpy() for table in (scores["eap"], reloaded_scores))
    assert np.allclose(before, after, rtol=0, atol=1e-3, equal_nan=True), "saving changed the scores"


def assert_valid_calibration(acceptance, calibration, directory):
    """Checks the repr, the scores of minimum, maximum, mixed and empty patterns, and a file round trip."""
    items = calibration.items
    assert "Calibration" in repr(calibration)
    assert_finite(items, "items")
    ranges = items["min_score", "max_score"].to_numpy() if "max_score" in items else [[0, 1]] * items.height
    low, high = np.array(ranges, float).T
    rows = np.array([low, high, np.where(np.arange(len(low)) % 2, low, high), low * np.nan])
    data = rg.ResponseData(rows, rows * 0 + [[1], [20], [5], [5]], items=items["item"], max_score=high)
    for method in SCORING_METHODS:
        if (table := acceptance.call(calibration.score, data, method=method, threads=1)) is not None:
            assert_valid_scores(table, method)
    assert np.isfinite(acceptance.call(calibration.log_likelihood, data, threads=1) or 0)
    assert_finite(calibration.information(), "information")
    calibration.save(directory / "again.json", overwrite=True)
    assert rg.Calibration.load(directory / "again.json").items.shape == items.shape
