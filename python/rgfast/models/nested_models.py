"""The public `likelihood_ratio` function."""

from rgfast.errors import InputError
from rgfast.inference.likelihood_ratio import Candidate, LikelihoodRatio, compute_likelihood_ratio
from rgfast.models.fit_result import Fit, get_fitted_model


def likelihood_ratio(first: Fit, second: Fit) -> LikelihoodRatio:
    """Test a restricted model against a more general one in which it is nested.

    Parameters
    ----------
    first
        A fitted model.
    second
        Another fit of the same data. The fit with fewer parameters is the restricted one, so the order
        does not matter.

    Returns
    -------
    LikelihoodRatio
        The statistic, degrees of freedom and p-value.

    Raises
    ------
    InputError
        If the fits use different data or sampling weights, have not converged, or are not nested.

    Examples
    --------
    >>> data = rg.simulate(seed=1, persons=500, items=10).effortful
    >>> rg.likelihood_ratio(rg.fit(data, "rasch"), rg.fit(data, "2pl")).df
    9
    """
    if not (isinstance(first, Fit) and isinstance(second, Fit)):
        raise InputError("likelihood_ratio compares two results of rg.fit.")
    return compute_likelihood_ratio(
        *(
            Candidate(fit.model, fit.approach, fit.priors, get_fitted_model(fit).result)
            for fit in (first, second)
        )
    )
