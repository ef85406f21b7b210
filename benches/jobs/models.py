"""Polytomous, multigroup, weighted, anchored, multidimensional and mixture models against both mirts."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import rgfast as rg
from benches.peers import convert_peer_model, load_mirt, run_r_script
from benches.timing import Row, measure_median_time
from benches.workloads import WorkloadOptions, Workloads

PERSON_COUNT = 2000
fit_rgfast = partial(rg.fit, priors=None, se=False, threads=1)
MIXTURE_JOB = "3PL mixture with standard errors, 50 items"


def fit_peer(*arguments: Any, **options: Any) -> Any:
    return load_mirt().fit_mirt(*arguments, compute_standard_errors=False, **options)


class Case(NamedTuple):
    job: str
    responses: np.ndarray
    ours: Callable[[], rg.Fit]
    r_model: str
    r_files: dict[str, pl.DataFrame | str]
    peer: Callable[[], Any] | None
    evaluate_peer: Callable[[Any], float]
    """The exact log-likelihood of the peer's estimates."""


def simulate_sample(seed: int, **settings: Any) -> tuple[rg.Sample, np.ndarray]:
    sample = rg.simulate(seed, persons=PERSON_COUNT, disengaged_share=0, **settings)
    return sample, sample.data.responses.astype(np.int64)


def build_standard_normal_evaluator(responses: np.ndarray) -> Callable[[Any], float]:
    """Returns the peer's log-likelihood function for a model with a standard normal latent trait."""
    return lambda result: convert_peer_model(result.model).log_likelihood(responses)


def build_partial_credit_case(seed: int) -> Case:
    _, y = simulate_sample(seed, items=30, partial_credit_items=30, categories=4)
    ours, peer = partial(fit_rgfast, y, "gpcm"), partial(fit_peer, y, "GPCM")
    return Case("GPCM, 30 items of 4 scores", y, ours, "gpcm", {}, peer, build_standard_normal_evaluator(y))


def build_fixed_chance_case(seed: int) -> Case:
    _, y = simulate_sample(seed, items=50)
    peer = partial(fit_peer, y, "3PL", start_values={"guessing": np.full(50, 0.2)}, fixed={"guessing": True})
    ours = partial(fit_rgfast, y, "3pl", chance=0.2, fix_chance=True)
    return Case("3PL with c fixed, 50 items", y, ours, "chance", {}, peer, build_standard_normal_evaluator(y))


def build_group_case(seed: int) -> Case:
    sample, y = simulate_sample(seed, items=50, focal_share=0.5, ability_gap=-0.5)
    labels = np.where(sample.focal, "b", "a")
    ours = partial(fit_rgfast, y, "2pl", groups=labels)

    def evaluate_peer(result: Any) -> float:
        calibrations = (
            convert_peer_model(
                result.model.get_group_model(0), latent_mean=distribution.mean, latent_cov=distribution.cov
            )
            for distribution in result.latent_distributions
        )
        return sum(
            calibration.log_likelihood(y[labels == label])
            for calibration, label in zip(calibrations, "ab", strict=True)
        )

    return Case(
        "2PL in two groups, 50 items",
        y,
        ours,
        "groups",
        {"persons.csv": pl.DataFrame({"group": labels})},
        lambda: load_mirt().fit_multigroup(y, labels, "2PL", invariance="scalar"),
        evaluate_peer,
    )


def build_weighted_case(seed: int) -> Case:
    sample, y = simulate_sample(seed, items=50, selection_bias=0.5)
    weights = sample.truth["weight"].to_numpy() / sample.truth["weight"].mean()
    return Case(
        "2PL with weights, 50 items",
        y,
        partial(fit_rgfast, y, "2pl", weights=weights),
        "weights",
        {"persons.csv": pl.DataFrame({"weight": weights})},
        lambda: (
            import_module("mirt.estimation")
            .WeightedEMEstimator(compute_standard_errors=False)
            .fit(load_mirt().TwoParameterLogistic(50), y, weights)
        ),
        lambda result: convert_peer_model(result.model).log_likelihood(y, weights=weights),
    )


def build_anchor_case(seed: int) -> Case:
    _, y = simulate_sample(seed, items=50)
    anchor_items = fit_rgfast(y[: PERSON_COUNT // 2], "2pl").items.select("item", "a", "d", "b").head(20)
    anchor_parameters = {
        "discrimination": anchor_items["a"].to_numpy(),
        "difficulty": anchor_items["b"].to_numpy(),
    }
    return Case(
        "2PL with 20 anchors, 50 items",
        y,
        partial(fit_rgfast, y, "2pl", anchors=anchor_items),
        "anchors",
        {"anchors.csv": anchor_items.rename({"a": "a1"})},
        lambda: load_mirt().fixed_item_calibration(
            y,
            load_mirt().TwoParameterLogistic(50),
            [*range(20)],
            anchor_parameters,
            compute_standard_errors=False,
        ),
        lambda result: convert_peer_model(
            result.model, latent_mean=result.latent_mean, latent_cov=result.latent_cov
        ).log_likelihood(y),
    )


def build_multidimensional_case(
    seed: int, trait_count: int, item_count: int, cross_loading_count: int = 0
) -> Case:
    sample, y = simulate_sample(
        seed, items=item_count, traits=trait_count, cross_loading_items=cross_loading_count
    )
    lines = [
        f"{trait} = {','.join(item[1:] for item in members)}" for trait, members in sample.traits.items()
    ]
    syntax = "\n".join([*lines, f"COV = {'*'.join(sample.traits)}", ""])
    return Case(
        f"{trait_count} traits, {item_count} items"
        + (f", {cross_loading_count} on two traits" if cross_loading_count else ""),
        y,
        partial(fit_rgfast, y, "2pl", traits=sample.traits),
        "traits",
        {"traits.txt": syntax},
        # The peer's four-dimensional grid has 194,481 nodes, 20 times that of a fit that takes it 8 s.
        partial(fit_peer, y, "2PL", spec=syntax) if trait_count < 4 else None,
        lambda result: convert_peer_model(result.model, latent_cov=result.latent_covariance).log_likelihood(
            y
        ),
    )


def fit_in_r(responses: np.ndarray, model: str, files: dict[str, pl.DataFrame | str]) -> dict[str, float]:
    return run_r_script(
        Path(__file__).with_suffix(".R"), files | {"responses.csv": pl.DataFrame(responses)}, model
    )


def compare_with_peers(case: Case) -> Iterator[Row]:
    ours, result = measure_median_time(case.ours, 7)
    if case.peer is not None:
        theirs, peer = measure_median_time(case.peer, 3)
        difference = result.log_likelihood - case.evaluate_peer(peer)
        yield Row(
            case.job, ours, "PyPI mirt", theirs, 10, f"log-likelihood {difference:+.2f}", difference > -0.01
        )
    r_result = fit_in_r(case.responses, case.r_model, case.r_files)
    # R reports the log-likelihood on its own grid, which is too coarse for comparison above two traits.
    difference = result.log_likelihood - r_result["log_likelihood"]
    yield Row(
        case.job,
        ours,
        "R mirt",
        r_result["seconds"],
        100,
        f"log-likelihood {difference:+.2f}",
        difference > -0.01 or len(result.traits) > 2,
    )


def iter_cases(seed: int) -> Iterator[Case]:
    multidimensional_builders = [
        partial(
            build_multidimensional_case,
            trait_count=trait_count,
            item_count=item_count,
            cross_loading_count=cross_loading_count,
        )
        for trait_count, item_count, cross_loading_count in ((2, 30, 0), (2, 30, 4), (3, 30, 0), (4, 40, 0))
    ]
    for build_case in (
        build_partial_credit_case,
        build_fixed_chance_case,
        build_group_case,
        build_weighted_case,
        build_anchor_case,
        *multidimensional_builders,
    ):
        yield build_case(seed)


def measure_graded_row(seed: int) -> Row:
    """This job is not among the workloads, because release 0.3.0 has no graded model."""
    _, y = simulate_sample(seed, items=30, partial_credit_items=30, categories=5, polytomous_model="graded")
    ours, result = measure_median_time(partial(fit_rgfast, y, "graded"), 7)
    # With its default of 21 nodes, or a tolerance of 0.01, the peer often ends over 0.01 below the maximum.
    peer_options = {"accelerate": "squarem", "n_quadpts": 31, "tol": 1e-3}
    theirs, peer = measure_median_time(partial(fit_peer, y, "GRM", **peer_options), 3)
    difference = result.log_likelihood - build_standard_normal_evaluator(y)(peer)
    return Row(
        "graded, 2,000 x 30",
        ours,
        "PyPI mirt",
        theirs,
        20,
        f"log-likelihood {difference:+.2f}",
        difference > -0.01,
    )


def prepare_mixture_fit(seed: int) -> tuple[np.ndarray, Callable[[], rg.Fit]]:
    sample = rg.simulate(seed, persons=PERSON_COUNT, items=50, disengaged_share=0.3, guess_rate=0.4)
    y, times = sample.data.responses, sample.data.times
    return y, lambda: rg.fit(rg.ResponseData(y, times), approach="mixture", threads=1)


def measure_rows(seed: int) -> Iterator[Row]:
    import_module("mirt.estimation")  # Excludes the import from the peer's times.
    for case in iter_cases(seed):
        yield from compare_with_peers(case)
    yield measure_graded_row(seed)
    y, fit_mixture = prepare_mixture_fit(seed)
    ours, result = measure_median_time(fit_mixture, 3)
    theirs = fit_in_r(y.astype(np.int64), "mixture", {})["seconds"]
    yield Row(
        MIXTURE_JOB,
        ours,
        "R mirt's plain 3PL",
        theirs,
        1,
        is_valid=result.converged,
    )


def build_workloads(options: WorkloadOptions) -> Workloads:
    workloads: Workloads = {case.job: lambda case=case: case.ours for case in iter_cases(options.seed)}
    return workloads | {MIXTURE_JOB: lambda: prepare_mixture_fit(options.seed)[1]}
