"""User-facing notes on convergence, priors, weights and estimates at their bounds."""

from collections.abc import Iterator

from rgfast._core import MAX_DENSE_PARAMETER_COUNT
from rgfast.irt.estimation import EstimationResult
from rgfast.irt.populations import list_trait_pairs
from rgfast.irt.priors import Priors

_STOP_REASON_NOTES = {
    "flat-maximum": "The likelihood is flat in some direction, so the data do not determine every parameter. "
    "The affected parameters have no standard error; use a simpler model or priors.",
    "unverified": "Convergence was not verified, as verify=False skips that check.",
    "iteration-limit": "Not converged: the fit stopped at max_iterations. Increase max_iterations.",
    "stalled": "Not converged: no step increased the likelihood. Use priors or a simpler model.",
}


def generate_estimation_notes(result: EstimationResult, priors: Priors | None) -> Iterator[str]:
    model_data = result.data
    if note := _STOP_REASON_NOTES.get(result.optimizer_record.stop):
        yield note
    if priors is not None and str(priors):
        yield f"Estimates are posterior modes under {priors}. Use priors=None for plain maximum likelihood."
    if nonrespondent_count := model_data.person_count - result.respondent_count:
        yield (
            f"{nonrespondent_count:,} of {model_data.person_count:,} examinees have no usable response "
            "and are excluded from the BIC."
        )
    if model_data.weights is not None:
        yield (
            "Weights are scaled to a mean of 1. Standard errors account for the weights, "
            "but not for clusters or strata."
        )
    yield from result.item_estimates.build_notes()
    yield from _generate_bound_notes(result)
    if result.optimizer_record.blockwise:
        yield (
            f"With more than {MAX_DENSE_PARAMETER_COUNT:,} parameters, the convergence check and standard "
            "errors use only the per-item blocks of the observed information, so the standard errors are "
            "slightly underestimated."
        )


def _generate_bound_notes(result: EstimationResult) -> Iterator[str]:
    model_data, ability_count = result.data, result.spec.ability.trait_count
    traits, group_suffixes = result.spec.traits, [""]
    if model_data.grouping is not None:
        group_suffixes = [f" in group {name}" for name in model_data.grouping.names]
    for group_suffix, population in zip(group_suffixes, result.populations, strict=True):
        for trait, mean, variance in zip(
            traits[:ability_count], population.means, population.variances, strict=False
        ):
            if mean.is_at_bound:
                yield (
                    f"The {trait} mean{group_suffix} is on its bound of {mean.value:g}: "
                    "the scores are all low or all high."
                )
            if variance.is_at_bound:
                if not variance.value < 1:
                    cause = "the responses form a near-perfect Guttman pattern"
                elif group_suffix:
                    cause = "its examinees all get about the same EAP score"
                else:
                    cause = "the items share no trait"
                yield f"The {trait} variance{group_suffix} is on its bound of {variance.value:g}: {cause}."
        for (s, t), correlation in zip(list_trait_pairs(len(traits)), population.correlations, strict=True):
            if correlation.is_at_bound:
                yield (
                    f"The correlation is on its bound at {correlation.value:.3g} "
                    f"for {traits[s]} and {traits[t]}{group_suffix}: the data do not distinguish the traits."
                )
