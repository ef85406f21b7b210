"""Long calls check for SIGINT at least once per second of CPU time.

A call is interrupted after RGFAST_INTERRUPT_TIMEOUT seconds. Increase it to cover a call's later stages.
"""

import gc
import os
import signal
import time
from functools import partial

import numpy as np
import pytest

import rgfast as rg

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer of CPU time")
INTERRUPT_TIMEOUT = float(os.environ.get("RGFAST_INTERRUPT_TIMEOUT", "0.3"))


def measure_max_signal_latency(call):
    """Python runs all signal handlers at the same points, so a 20 ms timer measures the SIGINT latency."""
    signal_times = [time.process_time()]

    def handle_signal(*_):
        signal_times.append(time.process_time())
        if signal_times[-1] - signal_times[0] > INTERRUPT_TIMEOUT:
            signal.setitimer(signal.ITIMER_PROF, 0)
            raise KeyboardInterrupt

    def repeat_until_timeout():
        while signal_times[-1] - signal_times[0] <= INTERRUPT_TIMEOUT:
            call()

    # Python discards an exception raised in a garbage collector callback, and Hypothesis registers one.
    gc.disable()
    original_handler = signal.signal(signal.SIGPROF, handle_signal)
    signal.setitimer(signal.ITIMER_PROF, 0.02, 0.02)
    try:
        with pytest.raises(KeyboardInterrupt):
            repeat_until_timeout()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, original_handler)
        gc.enable()
    return np.diff([*signal_times, time.process_time()]).max()


def prepare_fit(settings, model="2pl", **options):
    sample = rg.simulate(seed=1, disengaged_share=0.3, guess_rate=0.4, **settings)
    if options.get("approach") == "holman-glas":
        options["flags"] = sample.flags
    traits = sample.traits if "traits" in settings else None
    return partial(rg.fit, sample.data, model, traits=traits, threads=1, **options)


def prepare_calibration_call(name, settings, **options):
    """Calibrates on 300 examinees, and binds the calibration's method `name` to the full sample."""
    small_fit = prepare_fit(settings | {"persons": 300}, se=False, max_iterations=1)()
    return partial(
        getattr(small_fit.calibration, name), rg.simulate(seed=2, **settings).data, threads=1, **options
    )


LARGE_SAMPLE = {"persons": 300_000, "items": 60}
CROSS_LOADING_SAMPLE = {"persons": 20_000, "items": 30, "traits": 3, "cross_loading_items": 6}
CALLS = {
    "one trait": partial(prepare_fit, LARGE_SAMPLE, "3pl"),
    "five traits": partial(prepare_fit, {"items": 50, "traits": 5}),
    "errors of five traits": partial(prepare_fit, {"items": 50, "traits": 5}, max_iterations=0),
    "crossed traits": partial(prepare_fit, CROSS_LOADING_SAMPLE),
    "mixture": partial(prepare_fit, {"persons": 50_000}, approach="mixture"),
    "holman-glas": partial(prepare_fit, LARGE_SAMPLE, approach="holman-glas"),
    "sparse": partial(prepare_fit, {"persons": 200_000, "items": 3000, "items_per_person": 40}),
    "wide": partial(prepare_fit, {"persons": 500, "items": 2000}, "3pl"),
    "largest dense information": partial(prepare_fit, {"persons": 5000, "items": 490}, "3pl"),
    "groups": partial(prepare_fit, {"persons": 20_000, "items": 20}, groups=np.arange(20_000) % 700),
    **{
        method: partial(prepare_calibration_call, "score", LARGE_SAMPLE, method=method)
        for method in ("eap", "ml", "wle")
    },
    **{
        f"crossed {method}": partial(prepare_calibration_call, "score", CROSS_LOADING_SAMPLE, method=method)
        for method in ("eap", "wle")
    },
    **{
        name: partial(prepare_calibration_call, name, LARGE_SAMPLE)
        for name in ("plausible_values", "item_fit", "person_fit")
    },
    **{
        f"crossed {name}": partial(prepare_calibration_call, name, CROSS_LOADING_SAMPLE)
        for name in ("plausible_values", "item_fit")
    },
}


@pytest.mark.parametrize("name", CALLS)
def test_long_call_checks_signals_within_one_second(name):
    latency = measure_max_signal_latency(CALLS[name]())
    print(f"{name}: {latency:.2f} s")
    assert latency < 1
