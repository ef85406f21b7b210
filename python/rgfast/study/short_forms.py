"""The generator and the analysis of the shipped study `short-forms`: guessing increases with position."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rgfast import models
from rgfast.base.numeric import Floats
from rgfast.base.validation import validate_choice, validate_count, validate_range
from rgfast.irt.diagnostics import compute_item_curves
from rgfast.missing.designs import planning
from rgfast.models.fit_result import get_fitted_model
from rgfast.study.swain.population import (
    DESIGNS,
    ITEMS,
    build_quadrature,
    compute_population_statistics,
    compute_probabilities,
)
from rgfast.study.trial import Analysis


@dataclass(frozen=True, eq=False)
class FormSample:
    """The same examinees on the long and short forms. `forms` maps each to its responses and guess mask."""

    theta: Floats
    forms: dict[str, tuple[Floats, NDArray[np.bool_]]]


def generate_sample(
    seed: int,
    *,
    persons: int = 1000,
    final_guess_rate: float = 0.2,
    growth: float = 2,
    correlation: float = -0.5,
    chance: float = 0.25,
    design: str = "six-form",
) -> FormSample:
    """Draw a sample in which a proportion `final_guess_rate * (t / 66) ** growth` guesses at position t.

    Each examinee guesses from an onset position to the end of the form. The latent propensity that
    determines the onset has the given `correlation` with ability.
    """
    from scipy.special import ndtr

    rng, item_count = np.random.default_rng(seed), len(ITEMS)
    theta, residual = rng.standard_normal((2, validate_count("persons", persons, 10, 1_000_000)))
    onset_quantile = ndtr(
        -(validate_range("correlation", correlation, -1, 1) * theta + np.sqrt(1 - correlation**2) * residual)
    )
    effortful = rng.random((persons, item_count)) < compute_probabilities(theta)
    guess_responses = rng.random((persons, item_count)) < validate_range("chance", chance, 0, 1)
    rate, growth = (
        validate_range("final_guess_rate", final_guess_rate, 0, 1),
        validate_range("growth", growth, 0, 20),
    )
    form_design = planning.design(validate_choice("design", design, DESIGNS), ITEMS)
    short_positions = np.full((len(form_design.layout), item_count), np.nan)
    for row, items in zip(short_positions, map(form_design.get_form_items, form_design.layout), strict=True):
        row[[ITEMS.index(item) for item in items]] = np.arange(1, len(items) + 1)
    forms = {}
    for name, positions in (
        ("long", np.arange(1.0, item_count + 1)),
        ("short", short_positions[np.arange(persons) % len(short_positions)]),
    ):
        administered_mask = ~np.isnan(positions)
        guess_mask = administered_mask & (onset_quantile[:, None] < rate * (positions / item_count) ** growth)
        forms[name] = (
            np.where(administered_mask, np.where(guess_mask, guess_responses, effortful), np.nan),
            guess_mask,
        )
    return FormSample(theta, forms)


def analyze_sample(sample: FormSample, *, form: str, approach: str, model: str, priors: str) -> Analysis:
    """Compute the errors of the model-implied mean total score on all items, and of the ability estimates."""
    responses, guess_mask = sample.forms[validate_choice("form", form, sample.forms)]
    fit = models.fit(responses, model, flags=guess_mask, approach=approach, priors=priors, se=False)
    (nodes, weights), calibration = build_quadrature(), get_fitted_model(fit).calibrated_model
    expected, _ = compute_item_curves(
        calibration.spec.ability, calibration.population, 0, nodes * calibration.population.sds[0]
    )
    error = (expected @ weights).sum() - compute_population_statistics(0).mean
    ability_errors = fit.scores()["theta"].to_numpy() - sample.theta
    values = {
        "mean_bias": error,
        "mean_squared_error": error**2,
        "rmse": np.sqrt(np.nanmean(ability_errors**2)),
        "guessed": guess_mask.sum() / np.isfinite(responses).sum(),
    }
    return Analysis(values=values, converged=fit.converged)
