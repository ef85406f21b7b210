"""The public `fit` function: an item response model under an approach to rapid guessing."""

from collections.abc import Mapping
from typing import Any

from rgfast.irt import estimation
from rgfast.irt.arguments import ModelArgument
from rgfast.irt.priors import Priors
from rgfast.models.fit_arguments import FitArguments
from rgfast.models.fit_result import Fit, build_fit


def fit(
    data: Any,
    model: ModelArgument = "3pl",
    flags: Any = None,
    approach: str | None = None,
    priors: Priors | str | None = "default",
    se: bool = True,
    threads: int | None = None,
    *,
    traits: Mapping[Any, Any] | None = None,
    correlated: bool = True,
    groups: Any = None,
    reference: object = None,
    weights: Any = None,
    anchors: Any = None,
    chance: Any = None,
    fix_chance: bool = False,
    guessing_variance: float | None = None,
    thresholds: Any = None,
    start: Fit | None = None,
    max_iterations: int = estimation.MAX_ITERATIONS,
    tolerance: float = estimation.TOLERANCE,
    verify: bool = True,
) -> Fit:
    """Fit an item response model by marginal maximum likelihood.

    Parameters
    ----------
    data
        A `ResponseData`, or an array or data frame of scores with one row per examinee. Missing
        responses are NaN or null.
    model
        `"rasch"`, `"2pl"`, `"3pl"`, `"gpcm"` or `"graded"`, or one of those per item. A pair such as
        `"3pl/graded"` uses its first model for the binary items and its second for the others.
    flags
        A `Flags`, a 0/1 matrix that marks rapid guesses, or `"omissions"`.
    approach
        `"naive"`, `"effort-moderated"`, `"penalized"`, `"holman-glas"`, `"filtered"` or `"mixture"`. The
        default is `"effort-moderated"` with flags and `"naive"` without.
    priors
        `"default"` (weak priors if any item is 3PL), `"weak"` (for every model except Rasch), a `Priors`,
        or `None`. The first two switch to a shrinkage prior on the slopes if sparse adaptive data
        reverse their signs.
    se
        Whether to compute standard errors.
    threads
        The number of threads. The default is all cores. Results do not depend on it.
    traits
        For a multidimensional model, a mapping from each trait to its items, or from each item to its
        trait. An item may load on several traits.
    correlated
        `False` fixes the trait correlations at 0, as a bifactor model requires.
    groups
        A label per examinee, a column name, or `True` for the labels in `data`. Each group has its own
        latent means and covariances.
    reference
        The group that identifies the scale. The default is the group named "reference", or else the
        first in sorted order.
    weights
        A sampling weight per examinee, a column name, or `True` for the weights in `data`.
    anchors
        Item parameters to fix: a `Calibration`, a `Fit`, or a table in which null means free.
    chance
        The probability that a guess is correct: a scalar, or one value per item. It centres the prior on
        c, and 0 fixes c at 0.
    fix_chance
        Whether to fix the c of 3PL items at the chance level, which defaults to 0.25.
    guessing_variance
        A fixed value for the Holman-Glas propensity variance, which is otherwise estimated.
    thresholds
        Fixed response-time thresholds for the mixture, in seconds: a scalar, or one value per item.
    start
        An earlier fit. Its estimates are the starting values of the parameters that have the same
        group, item and name in `Fit.parameters`.
    max_iterations
        The maximum number of optimizer iterations.
    tolerance
        The fit converges when a Newton step would increase the objective by less than this value.
    verify
        `False` skips the second-order check for a maximum, to compare many models quickly.

    Returns
    -------
    Fit
        The estimates, with methods for scores and diagnostics.

    Raises
    ------
    InputError
        If the data or an argument is invalid, or an option does not apply to `approach`.
    IdentificationError
        If the data cannot identify a trait or link the groups.
    ResourceLimitError
        If the model exceeds a size or memory limit.

    Examples
    --------
    >>> sample = rg.simulate(seed=1, persons=500, items=10)
    >>> fit = rg.fit(sample.data, "2pl", sample.flags)
    >>> fit.approach, fit.n_parameters, fit.converged
    ('effort-moderated', 20, True)
    """
    arguments = FitArguments(
        data=data,
        model=model,
        flags=flags,
        approach=approach,
        priors=priors,
        se=se,
        threads=threads,
        traits=traits,
        correlated=correlated,
        groups=groups,
        reference=reference,
        weights=weights,
        anchors=anchors,
        chance=chance,
        fix_chance=fix_chance,
        guessing_variance=guessing_variance,
        thresholds=thresholds,
        max_iterations=max_iterations,
        tolerance=tolerance,
        verify=verify,
    )
    return build_fit(arguments, arguments.resolve_data(), start)
