"""Marginal maximum likelihood estimation: invariances, recovery, standard errors and convergence."""

import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy import stats

import rgfast as rg
from support.cases import build_3pl_model, draw_case, seeds, simulate_adaptive_test
from support.reference import Posterior, ReferenceModel, compute_hessian, compute_jacobian

models = st.sampled_from(["rasch", "2pl", "3pl"])
approaches = st.sampled_from(["naive", "effort-moderated", "holman-glas"])


def get_estimates(fit):
    return fit.items.select("a", "d", "c").to_numpy()


@given(seeds, models, approaches)
def test_fit_is_invariant_to_row_and_column_order(seed, model, approach):
    case, rng = draw_case(seed), np.random.default_rng(seed)
    rows, columns = rng.permutation(300), rng.permutation(9)
    fit = rg.fit(case.y, model, case.flags, approach)
    shuffled = rg.fit(case.y[rows][:, columns], model, case.flags[rows][:, columns], approach)
    assert shuffled.log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-6)
    assert_allclose(get_estimates(shuffled), get_estimates(fit)[columns], atol=1e-6)
    assert_allclose(shuffled.scores()["theta"], fit.scores()["theta"].to_numpy()[rows], atol=1e-6)


@settings(max_examples=5)
@given(seeds, models, approaches, st.integers(2, 5))
def test_fit_is_bitwise_identical_across_thread_counts(seed, model, approach, threads):
    case = draw_case(seed, 10_000)
    serial, parallel = (rg.fit(case.y, model, case.flags, approach, threads=count) for count in (1, threads))
    assert serial.log_likelihood == parallel.log_likelihood
    assert_frame_equal(serial.items, parallel.items, check_exact=True)
    for method in ("eap", "ml"):
        assert_frame_equal(serial.scores(method), parallel.scores(method), check_exact=True)


@given(seeds, models, approaches, st.integers(0, 9))
def test_fit_ignores_empty_rows_and_columns(seed, model, approach, index):
    case = draw_case(seed)
    y, flags = (
        np.insert(np.insert(matrix, index, np.nan, 0), index, np.nan, 1) for matrix in (case.y, case.flags)
    )
    fit, padded = rg.fit(case.y, model, case.flags, approach), rg.fit(y, model, flags, approach)
    assert (padded.log_likelihood, padded.bic) == pytest.approx((fit.log_likelihood, fit.bic), abs=1e-5)
    assert_allclose(np.delete(get_estimates(padded), index, 0), get_estimates(fit), atol=1e-4)
    assert padded.items["status"][index] == "unobserved"
    assert padded.scores().row(index)[1:] == (None, None, "no-responses")
    assert any("no usable response" in note for note in padded.notes)


@settings(max_examples=8)
@given(seeds, st.sampled_from([("2pl", 0), ("3pl", 0.25)]))
def test_parameter_recovery_improves_with_sample_size(seed, model_and_asymptote):
    case = draw_case(seed, 20_000, 20, max_asymptote=model_and_asymptote[1])
    small_sample_error, large_sample_error = (
        np.abs(
            get_estimates(rg.fit(case.y[:n], model_and_asymptote[0]))
            - case.calibration.items.select("a", "d", "c").to_numpy()
        ).mean()
        for n in (300, 20_000)
    )
    assert large_sample_error < 0.6 * small_sample_error
    assert large_sample_error < 0.08


@settings(max_examples=60)
@given(seeds, st.integers(3, 60), st.integers(2, 7), st.sampled_from(["2pl", "3pl"]))
def test_fit_converges_to_constrained_maximum_on_small_samples(seed, person_count, item_count, model):
    y = draw_case(seed, person_count, item_count, slope_range=(-1, 4)).y
    y[0, 0], y[1, 0] = 0, 1
    fit = rg.fit(y, model, priors=None)
    estimated_mask = fit.items["a"].is_not_null().to_numpy()
    x, parameters_per_item = get_estimates(fit)[estimated_mask].ravel(), 3 if model == "3pl" else 2

    def compute_objective(x):
        return Posterior(
            build_3pl_model(*x.reshape(-1, 3).T), y[:, estimated_mask], node_counts=601
        ).log_likelihood

    lower_bounds, upper_bounds = (
        np.tile(bound, estimated_mask.sum())
        for bound in ([-10, -60, 0], [10, 60, 0.999 if parameters_per_item == 3 else 0])
    )
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(compute_objective(x), abs=0.01)
    perturbations = np.vstack(
        [np.eye(len(x)), -np.eye(len(x)), np.random.default_rng(seed).normal(size=(10, len(x)))]
    )
    assert (
        max(
            compute_objective(np.clip(x + 0.01 * perturbation, lower_bounds, upper_bounds))
            for perturbation in perturbations
        )
        < compute_objective(x) + 0.001
    )
    assert not any(column.is_nan().any() for column in fit.items.select(pl.col(pl.Float64)))


def test_3pl_standard_errors_match_reference_with_priors():
    y = draw_case(11, 400, 4).y
    fit = rg.fit(y, "3pl")

    def compute_objective(x):
        a, d, c = x.reshape(-1, 3).T
        prior = stats.norm.logpdf(a, 1, 1.5) + stats.norm.logpdf(d, 0, 3) + stats.beta.logpdf(c, 5, 17)
        return Posterior(build_3pl_model(a, d, c), y, node_counts=101).log_likelihood + prior.sum()

    x = get_estimates(fit).ravel()
    covariance = np.linalg.inv(-compute_hessian(compute_objective, x))
    assert_allclose(
        fit.items.select("se_a", "se_d", "se_c").to_numpy().ravel(), np.sqrt(covariance.diagonal()), rtol=0.01
    )
    difficulty_gradient = np.array([x[1] / x[0] ** 2, -1 / x[0]])
    assert fit.items["se_b"][0] == pytest.approx(
        np.sqrt(difficulty_gradient @ covariance[:2, :2] @ difficulty_gradient), rel=0.01
    )
    assert fit.log_likelihood == pytest.approx(
        Posterior(ReferenceModel.from_columns(fit.items), y).log_likelihood, abs=0.002
    )


def test_mixed_rasch_and_2pl_fit_matches_reference():
    y = draw_case(12, 600, 4, max_asymptote=0).y
    fit = rg.fit(y, ["rasch", "rasch", "rasch", "2pl"])
    x = np.r_[fit.items["d"], fit.items["a"][3], fit.latent_cov[0, 0]]

    def compute_objective(x):
        return Posterior(
            build_3pl_model(np.r_[1, 1, 1, x[4]], x[:4], variance=x[5]), y, node_counts=101
        ).log_likelihood

    assert fit.items["a"].to_list()[:3] == [1, 1, 1]
    assert np.abs(compute_jacobian(compute_objective, x)).max() < 0.02
    standard_errors = np.r_[fit.items["se_d"], fit.items["se_a"][3], fit.latent["se"][0]]
    assert_allclose(
        standard_errors,
        np.sqrt(np.linalg.inv(-compute_hessian(compute_objective, x)).diagonal()),
        rtol=0.01,
    )


@pytest.mark.parametrize("model", ["2pl", "3pl"])
@pytest.mark.parametrize("seed", range(5))
def test_fit_preserves_scale_orientation_and_reports_miskeyed_item(model, seed):
    y = np.vstack([draw_case(seed, 200, 8, 0, 0, (1.2, 2.2)).y, np.ones(8), np.zeros(8)])
    perfect_score_theta, zero_score_theta = rg.fit(y, model).scores()["theta"][-2:]
    assert perfect_score_theta > zero_score_theta
    y[:, 2] = 1 - y[:, 2]
    fit = rg.fit(y, model)
    perfect_score_theta, zero_score_theta = fit.scores()["theta"][-2:]
    assert perfect_score_theta > zero_score_theta
    assert fit.items.filter(status="negative-slope")["item"].to_list() == ["i3"]
    assert any("wrong key: i3" in note for note in fit.notes)


def test_fit_excludes_and_reports_constant_item():
    y = draw_case(1).y
    fit = rg.fit(np.column_stack([y, np.ones(300)]), "2pl")
    assert fit.n_parameters == 18
    assert fit.items.select("a", "status").row(9) == (None, "constant")
    assert any("i10" in note for note in fit.notes)
    assert fit.log_likelihood == pytest.approx(rg.fit(y, "2pl").log_likelihood, abs=1e-4)


def test_fit_reports_slope_at_bound_under_separation():
    y = draw_case(2, missing_rate=0).y
    fit = rg.fit(np.column_stack([y, y[:, 0]]), "2pl")
    assert fit.converged
    assert fit.items.filter(status="slope-at-bound").select("item", "a", "se_a").rows() == [
        ("i1", 10, None),
        ("i10", 10, None),
    ]
    assert any("bound" in note and "i1, i10" in note for note in fit.notes)


def test_fit_reports_flat_maximum_when_underidentified():
    fit = rg.fit(draw_case(4, 500, 2).y, "3pl", priors=None)
    assert fit.optimiser.stop == "flat-maximum"
    assert "do not determine" in fit.notes[0]
    assert fit.items["se_a"].null_count() == 2


def test_rasch_fit_reports_variance_at_lower_bound():
    fit = rg.fit([[1, 0], [0, 1]] * 50, "rasch")
    assert fit.converged
    assert "share no trait" in fit.notes[0]


def test_default_priors_regularize_3pl_slopes_in_small_sample():
    y = draw_case(6, 100, 15).y
    assert (rg.fit(y).items["a"].abs() < 4).all()
    assert rg.fit(y, priors=None).items["a"].abs().max() > 4
    assert rg.fit(y, "2pl").priors is None


def test_fit_reports_nonconvergence_at_iteration_limit():
    fit = rg.fit(draw_case(1).y, max_iterations=1)
    assert not fit.converged
    assert (fit.optimiser.stop, fit.optimiser.iterations) == ("iteration-limit", 1)
    assert "NOT converged" in repr(fit)


def test_standard_errors_use_item_blocks_above_dense_parameter_limit():
    case = draw_case(7, 3000, 760, 0.95, max_asymptote=0)
    fit = rg.fit(case.y, "2pl")
    z = (fit.items["d"].to_numpy() - case.d) / fit.items["se_d"].to_numpy()
    assert fit.converged
    assert 0.85 < z.std() < 1.15
    assert any("per-item blocks" in note for note in fit.notes)


@pytest.mark.parametrize(
    ("arguments", "error_class", "message"),
    [
        ({"model": "4pl"}, rg.InputError, "one of rasch, 2pl, 3pl"),
        ({"model": ["2pl"]}, rg.InputError, "1 models for 9 items"),
        ({"priors": "strong"}, rg.InputError, "priors is 'strong'"),
        ({"threads": 0}, rg.InputError, "threads is 0"),
        ({"tolerance": -1}, rg.InputError, "tolerance is -1"),
        ({"data": np.ones((5, 3))}, rg.IdentificationError, "no parameters to estimate"),
    ],
)
def test_fit_raises_on_invalid_arguments(arguments, error_class, message):
    with pytest.raises(error_class, match=message):
        rg.fit(**({"data": draw_case(1).y} | arguments))


def test_fit_is_picklable_and_immutable():
    fit = rg.fit(draw_case(1).y)
    assert_frame_equal(pickle.loads(pickle.dumps(fit)).scores(), fit.scores())
    with pytest.raises(AttributeError):
        fit.approach = "penalized"


def test_fit_is_thread_safe():
    y = draw_case(1, 9000).y
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: rg.fit(y, threads=2).log_likelihood, range(8)))) == 1


def test_fit_raises_keyboard_interrupt_on_sigint():
    data, signal_times = rg.simulate(persons=200_000, items=300).data, []
    threading.Timer(
        0.3, lambda: (signal_times.append(time.monotonic()), signal.raise_signal(signal.SIGINT))
    ).start()
    with pytest.raises(KeyboardInterrupt) as exception_info:
        rg.fit(data, threads=1)
    assert exception_info.traceback[-1].name == "estimate_parameters"
    assert time.monotonic() - signal_times[0] < 3


@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl"])
@pytest.mark.parametrize(("person_count", "item_count"), [(3000, 100), (20_000, 600)])
def test_fit_recovers_abilities_from_adaptive_test(model, person_count, item_count):
    y, theta, calibration = simulate_adaptive_test(person_count, item_count, 20)
    fit = rg.fit(y, model, se=False)
    correlation, oracle_correlation = (
        np.corrcoef(scores["theta"], theta)[0, 1] for scores in (fit.scores(), calibration.score(y))
    )
    assert fit.converged
    assert correlation > oracle_correlation - 0.02
    assert model != "2pl" or fit.log_likelihood > calibration.log_likelihood(y)
    assert "mis-keyed" not in rg.item_statistics(y)["key_check"]


def test_fit_reaches_maximum_but_reports_unverified_when_verify_is_false():
    data = rg.simulate(1, persons=500, items=15).data
    unverified = rg.fit(data, "2pl", se=False, verify=False)
    assert (unverified.converged, unverified.optimiser.stop, unverified.optimiser.information_builds) == (
        False,
        "unverified",
        0,
    )
    assert unverified.log_likelihood == pytest.approx(rg.fit(data, "2pl").log_likelihood, abs=1e-4)
