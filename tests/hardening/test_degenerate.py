"""Fits to small degenerate data satisfy the invariants and agree with the NumPy reference.

RGFAST_FITS=10000 pytest -s tests/hardening/test_degenerate.py

runs more cases and prints outcome counts. `datasets.generate_case(seed).fit_model()` reproduces one case.
"""

import os
import warnings
from collections import Counter

import numpy as np
import pytest
from scipy.optimize import minimize

import rgfast as rg
from hardening.datasets import KIND_WEIGHTS, generate_case
from hardening.invariants import assert_valid_fit
from hardening.objective import CaseObjective, GridTooLargeError
from support.acceptance import DATA_ERRORS, AcceptanceCounter

FIT_COUNT = int(os.environ.get("RGFAST_FITS", "150"))
LOG_LIKELIHOOD_TOLERANCE = 0.01
"""The documented accuracy of a log-likelihood."""
GRADIENT_TOLERANCE = 0.01
"""A larger derivative may be quadrature error in the core, so the reference then runs a local search."""
CLAMPED_LOGIT_SEEDS = {5400: 0.04, 6720: 0.16}
"""Seeds whose log-likelihood error exceeds the tolerance, with bounds on it (measured: 0.036 and 0.153)."""


def compute_local_gain(objective):
    def compute_loss(x):
        if not objective.has_ordered_intercepts(x):
            return 1e6, np.zeros(len(x))
        log_posterior, gradient = objective.compute_log_posterior(x)
        return -log_posterior, -gradient

    start = objective.estimates
    # The search is limited to +-0.1, because a higher maximum elsewhere is not a failure.
    bounds = np.clip(start[:, None] + [-0.1, 0.1], *objective.bounds.T[:, :, None])
    result = minimize(compute_loss, start, jac=True, bounds=bounds, options={"maxfun": 12})
    return compute_loss(start)[0] - result.fun


def compare_with_reference(case, fit, log_likelihood_tolerance=LOG_LIKELIHOOD_TOLERANCE):
    objective = CaseObjective(case, fit)
    x, (low, high) = objective.estimates, objective.bounds.T
    log_likelihood, gradient = objective.compute_log_likelihood(x)
    error = fit.log_likelihood - log_likelihood
    assert abs(error) < log_likelihood_tolerance, f"the log-likelihood is off by {error:.4f}"
    assert objective.has_ordered_intercepts(x), "the intercepts of a graded item are unordered"
    assert fit.n_parameters == len(x), f"{fit.n_parameters} parameters, not {len(x)}"
    assert ((low - 1e-9 <= x) & (x <= high + 1e-9)).all(), "an estimate is out of bounds"
    if not fit.converged:
        return fit.optimiser.stop
    gradient += objective.compute_log_prior(x)[1]
    projected_gradient = np.abs(gradient) * (np.where(gradient > 0, high - x, x - low) > 1e-6)
    if projected_gradient.max() < GRADIENT_TOLERANCE:
        return "zero gradient"
    gain, steepest = compute_local_gain(objective), projected_gradient.argmax()
    assert gain < LOG_LIKELIHOOD_TOLERANCE, (
        f"no maximum: {gain:.4f} to gain, with a derivative of {gradient[steepest]:.3g} "
        f"in {objective.keys[steepest]} at {x[steepest]:.4g}"
    )
    return "nothing to gain"


def verify_case(acceptance, case, directory):
    """Returns a label for the outcome, or raises if an invariant is violated."""
    with warnings.catch_warnings(action="error"):
        if (fit := acceptance.call(case.fit_model)) is None:
            return "rejected"
        assert_valid_fit(fit, case.data, directory)
    try:
        return compare_with_reference(case, fit)
    except GridTooLargeError:
        return "reference grid too large"


@pytest.mark.acceptance(fit_model=0.9, errors=DATA_ERRORS)
@pytest.mark.parametrize("is_graded", [False, True], ids=["other", "graded"])
def test_fit_matches_reference_on_degenerate_data(acceptance, tmp_path, is_graded):
    fit_count = FIT_COUNT // 4 if is_graded else FIT_COUNT
    outcome_counts, failures = {kind: Counter() for kind in KIND_WEIGHTS}, []
    for seed in sorted(set(range(fit_count)) - set(CLAMPED_LOGIT_SEEDS)):
        case = generate_case(seed, is_graded=is_graded)
        try:
            outcome = verify_case(acceptance, case, tmp_path)
        except Exception as error:
            outcome = "fault"
            failures.append(f"seed {seed}, {case.kind}: {error!r}")
        if outcome in ("stalled", "iteration-limit"):
            print(f"seed {seed}, {case.kind}: {outcome}")
        outcome_counts[case.kind][outcome] += 1
    print(*(f"{kind}: {dict(counts.most_common())}" for kind, counts in outcome_counts.items()), sep="\n")
    assert not failures, "\n".join(failures)
    assert sum(outcome_counts.values(), Counter())["zero gradient"] > fit_count / 2


@pytest.mark.acceptance(fit_model=0.9, errors=DATA_ERRORS)
def test_fit_without_hessian_check_reaches_verified_maximum(acceptance):
    fast_convergence_count = 0
    for case in (generate_case(seed, max_item_count=40) for seed in range(2 * FIT_COUNT)):
        fit = None if "traits" in case.kind else acceptance.call(case.fit_model, se=False)
        if fit is not None and fit.converged and fit.optimiser.information_builds == 0:
            fast_convergence_count += 1
            checked = case.fit_model(se=True)
            assert checked.optimiser.stop == "maximum"
            assert checked.log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-5)
    assert fast_convergence_count > FIT_COUNT / 30


def test_fit_escapes_saddle_point_from_symmetric_start():
    a, b = (rg.simulate(seed, persons=1000, items=10, disengaged_share=0).data.responses for seed in (1, 2))
    mirrored = np.block([[a, b], [b, a]])
    unchecked, checked = (rg.fit(mirrored, "2pl", se=se) for se in (False, True))
    assert unchecked.log_likelihood == checked.log_likelihood
    slopes = unchecked.items["a"].to_numpy()
    assert abs(slopes[:10].mean() - slopes[10:].mean()) > 0.5


def test_fit_converges_with_unobserved_anchor_category():
    assert generate_case(9397, max_item_count=40).fit_model().converged


REGRESSION_SEEDS = {
    2454: "high slopes on three traits",
    459: "correlation near its bound",
    3965: "high slopes on a coarse grid",
    5332: "weights and no flagged responses",
    7280: "high anchor slopes and a large latent variance",
    7902: "likelihood constant up to a bound",
}


@pytest.mark.acceptance(fit_model=1)
@pytest.mark.parametrize("seed", REGRESSION_SEEDS, ids=REGRESSION_SEEDS.values())
def test_fit_matches_reference_on_regression_seeds(acceptance, seed, tmp_path):
    assert verify_case(acceptance, generate_case(seed), tmp_path) != "reference grid too large"


@pytest.mark.parametrize(
    ("seed", "error_class", "message"),
    [(3004, rg.IdentificationError, "fewer than 5"), (7827, rg.InputError, "No responses remain")],
    ids=["reference group of one examinee", "anchors and no remaining examinees"],
)
def test_fit_raises_on_regression_seeds(seed, error_class, message):
    with pytest.raises(error_class, match=message):
        generate_case(seed).fit_model()


@pytest.mark.parametrize(("seed", "error_bound"), CLAMPED_LOGIT_SEEDS.items())
def test_log_likelihood_error_is_bounded_with_clamped_logits(seed, error_bound, tmp_path):
    """The core clamps logits at 130 and the reference does not. The fit must not report convergence."""
    case = generate_case(seed)
    fit = case.fit_model()
    assert not fit.converged
    assert_valid_fit(fit, case.data, tmp_path)
    compare_with_reference(case, fit, error_bound)


def test_graded_fit_matches_reference_with_absent_highest_score_and_large_variance():
    case = generate_case(122, is_graded=True)
    assert compare_with_reference(case, case.fit_model()) in ("zero gradient", "nothing to gain")


def find_fittable_case(kind):
    """Returns the first case of `kind` that can be fitted (with mixing parameters for "mixture")."""
    for case in filter(lambda case: case.kind == kind, map(generate_case, range(10_000))):
        fit = AcceptanceCounter(DATA_ERRORS).call(case.fit_model, max_iterations=2)
        if fit is not None and (kind != "mixture" or "gamma" in fit.latent["parameter"]):
            return case, fit
    raise AssertionError(kind)


@pytest.mark.parametrize("kind", KIND_WEIGHTS)
def test_reference_gradient_matches_finite_difference(kind):
    objective = CaseObjective(*find_fittable_case(kind))
    x = np.clip(objective.estimates, *(objective.bounds + np.array([0.02, -0.02])).T)
    step = 1e-6 * np.random.default_rng(1).normal(size=len(x))
    above, below = (objective.compute_log_posterior(x + sign * step)[0] for sign in (1, -1))
    assert (above - below) / 2 == pytest.approx(objective.compute_log_posterior(x)[1] @ step, rel=1e-3)


def test_reference_comparison_detects_false_convergence(monkeypatch):
    case = find_fittable_case("2pl")[0]
    monkeypatch.setattr(rg.Fit, "converged", True)
    with pytest.raises(AssertionError, match="no maximum"):
        compare_with_reference(case, case.fit_model(max_iterations=0))
