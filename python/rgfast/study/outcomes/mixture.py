"""Outcomes of the response-time mixture model."""

from collections.abc import Callable

from rgfast.data.flags import get_flag_matrix
from rgfast.data.responses import get_dataset
from rgfast.models.fit_result import get_fitted_model
from rgfast.study.trial import Trial, get_cache


def detect_guessing(trial: Trial) -> float | None:
    """Return 1 if the fit retained the guessing component, and 0 if it reduced to the ordinary model."""
    fit = trial.analysis.fit
    if fit is None or not (model := get_fitted_model(fit)).approach.estimates_guesses:
        return None
    return float(model.estimates.guessing_model is not None)


def compute_guess_proportion(trial: Trial) -> float | None:
    """Return the mean posterior probability that a response is a guess."""
    fit = trial.analysis.fit
    if fit is None or not (model := get_fitted_model(fit)).approach.estimates_guesses:
        return None
    return get_cache(trial).get_or_compute(
        ("guess share", fit), lambda: float(model.scorer.compute_guess_probabilities().mean())
    )


def compute_guess_proportion_bias(trial: Trial) -> float | None:
    if (estimate := compute_guess_proportion(trial)) is None or (guesses := trial.sample.guesses) is None:
        return None
    responses = get_dataset(trial.sample.data).packed_responses
    guess_mask = responses.look_up_categories(get_flag_matrix(guesses).packed_flags) == 1
    return estimate - float(guess_mask.mean())


OUTCOMES: dict[str, Callable[[Trial], float | None]] = {
    "guessing_found": detect_guessing,
    "guess_share": compute_guess_proportion,
    "guess_share_bias": compute_guess_proportion_bias,
}
