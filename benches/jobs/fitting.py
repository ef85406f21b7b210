"""Fitting and scoring against PyPI mirt. Both sides start from the same integer array."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import rgfast as rg
from benches.peers import convert_peer_model, load_mirt
from benches.timing import Row, measure_median_time, measure_time
from benches.workloads import Work, WorkloadOptions, Workloads

PEER = "PyPI mirt"
SMALL_SHAPE, LARGE_SHAPE = (2000, 50), (100_000, 100)
fit_plain_ml = partial(rg.fit, priors=None, se=False, threads=1)


def simulate_responses(seed: int, replication: int, person_count: int, item_count: int) -> NDArray[np.int64]:
    sample = rg.simulate(
        seed, replication=replication, persons=person_count, items=item_count, disengaged_share=0
    )
    return sample.data.responses.astype(np.int64)


def compare_fits(model: str, samples: list[NDArray[np.int64]], target: float) -> tuple[Row, Any]:
    """Compares mean times over `samples`. Both sets of estimates are evaluated by the same quadrature."""
    ours = [measure_time(partial(fit_plain_ml, responses, model)) for responses in samples]
    theirs = [
        measure_time(partial(load_mirt().fit_mirt, responses, model.upper(), compute_standard_errors=False))
        for responses in samples
    ]
    differences = [
        fit.log_likelihood - convert_peer_model(peer.model).log_likelihood(responses)
        for (_, fit), (_, peer), responses in zip(ours, theirs, samples, strict=True)
    ]
    job = "{}, plain ML, {:,} x {}".format(model.upper(), *samples[0].shape)
    our_time, their_time = (float(np.mean([seconds for seconds, _ in side])) for side in (ours, theirs))
    remark = f"log-likelihood at least {min(differences):.2f} higher"
    return Row(job, our_time, PEER, their_time, target, remark, min(differences) > -0.01), theirs[0][1]


def compare_scores(method: str, responses: NDArray[np.int64], peer: Any, target: float) -> Row:
    calibration = convert_peer_model(peer.model)
    our_time, ours = measure_median_time(lambda: calibration.score(responses, method=method, threads=1), 3)
    their_time, theirs = measure_median_time(
        lambda: load_mirt().fscores(peer, responses, method=method.upper()), 3
    )
    difference = np.nanmedian(np.abs(ours["theta"].to_numpy() - theirs.theta.ravel()))
    job = "{} scores, {:,} x {}".format(method.upper(), *responses.shape)
    return Row(job, our_time, PEER, their_time, target, f"median difference {difference:.0e}")


def measure_rows(seed: int) -> Iterator[Row]:
    small = [simulate_responses(seed, replication, *SMALL_SHAPE) for replication in range(21)]
    for model, target in (("3pl", 10), ("2pl", 20)):
        compare_fits(model, small[:1], target)  # Warm-up.
        yield compare_fits(model, small[1:], target)[0]
    large = simulate_responses(seed, 0, *LARGE_SHAPE)
    row, peer = compare_fits("3pl", [large], 20)
    yield row
    yield compare_scores("ml", large, peer, 10)
    yield compare_scores("eap", large, peer, 2)


def build_workloads(options: WorkloadOptions) -> Workloads:
    def prepare_fits(model: str, shape: tuple[int, int], sample_count: int) -> Work:
        samples = [simulate_responses(options.seed, index, *shape) for index in range(sample_count)]
        return lambda: [fit_plain_ml(responses, model) for responses in samples]

    def prepare_scores(method: str) -> Work:
        responses = simulate_responses(options.seed, 0, *LARGE_SHAPE)
        calibration = rg.fit(responses[:5000], "3pl", se=False, threads=1).calibration
        return partial(calibration.score, responses, method=method, threads=1)

    return {
        "3PL, plain ML, 5 samples of 2,000 x 50": partial(prepare_fits, "3pl", SMALL_SHAPE, 5),
        "2PL, plain ML, 5 samples of 2,000 x 50": partial(prepare_fits, "2pl", SMALL_SHAPE, 5),
        "3PL, plain ML, 100,000 x 100": partial(prepare_fits, "3pl", LARGE_SHAPE, 1),
        "ML scores, 100,000 x 100": partial(prepare_scores, "ml"),
        "EAP scores, 100,000 x 100": partial(prepare_scores, "eap"),
    }
