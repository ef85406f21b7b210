"""Display labels for outcomes, factors and approaches."""

import re

from rgfast.study.outcome_names import parse_outcome_name

# Subgroups that are not listed are labelled with their name.
_SUBGROUP_LABELS = {"heavy": "heavy guessers", "reference": "reference group", "focal": "focal group"}
_PARAMETER_LABELS = {
    **{name: name for name in "adbc"},
    "step": "step intercepts",
    "latent_mean": "latent means",
    "latent_variance": "latent variances",
    "trait_correlation": "trait correlations",
    "propensity_correlation": "the propensity's correlation",
    "pv_gap": "the gap from plausible values",
}
_TITLES = {
    "bias": "Ability bias",
    "mae": "Ability MAE",
    "rmse": "Ability RMSE",
    "coverage": "Coverage of 95% intervals",
    "misclassified": "Misclassification rate",
    "unscored": "Proportion unscored",
    "gap_bias": "Bias of the subgroup gap",
    "bic_distortion": "BIC distortion",
    "at_bound": "Proportion of fits with a slope at its bound",
    "extreme_items": "Extreme items per fit",
    "converged": "Convergence rate",
    "guessing_found": "Proportion of fits that detect guessing",
    "guess_share": "Estimated proportion of guesses",
    "guess_share_bias": "Bias of the proportion of guesses",
    "fiml": "FIML",
    "holman-glas": "Holman-Glas",
    **{
        f"{name}_{statistic}": f"{title} of {label}"
        for name, label in _PARAMETER_LABELS.items()
        for statistic, title in (("bias", "Bias"), ("rmse", "RMSE"), ("coverage", "Coverage"))
    },
}


def format_title(name: str) -> str:
    statistic, subgroup = parse_outcome_name(name)
    text = _TITLES.get(statistic, statistic[:1].upper() + statistic[1:].replace("_", " "))
    text = re.sub(r"\b(sd|dif|rmse)\b", lambda word: word[0].upper(), text, flags=re.IGNORECASE)
    return text if subgroup is None else f"{text}, {_SUBGROUP_LABELS.get(subgroup, subgroup)}"


def format_level(value: object) -> str:
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return text.replace("-", "\N{MINUS SIGN}") if isinstance(value, int | float) else text
