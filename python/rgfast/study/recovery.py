"""The generator and the analysis of the shipped study `recovery`, whose scenarios are not crossed."""

from typing import Any

from rgfast.base.settings import parse_settings
from rgfast.base.validation import validate_choice
from rgfast.generation import Sample, simulate
from rgfast.study import analysis
from rgfast.study.trial import Analysis, ReplicationCache

# The 2PL has no prior, so its intervals are those of unpenalised maximum likelihood.
_BASE_GENERATOR_SETTINGS = {"items": 30, "min_asymptote": 0, "max_asymptote": 0, "disengaged_share": 0}
_BASE_ANALYSIS_SETTINGS = {"approach": "effort-moderated", "model": "2pl"}

_PARTIAL_CREDIT = {"partial_credit_items": 10, "categories": 4}
_GROUPS = {"focal_share": 0.5, "ability_gap": -0.5, "ability_sd_ratio": 1.2}
_FOCAL_GUESSING = {"disengaged_share": 0.1, "focal_disengaged_share": 0.5, "guess_rate": 0.4}
_PROPENSITY = {"disengaged_share": 1, "guess_counts": "rasch", "guess_items": "hardest", "propensity_sd": 2}
_TIMED = {"disengaged_share": 0.5, "guess_counts": "rasch", "guess_items": "last", "guess_rate": 0.2}

# Each scenario's overrides of the base generator settings and the base analysis settings.
SCENARIOS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "2 traits": ({"traits": 2}, {}),
    "2 crossed": ({"traits": 2, "cross_loading_items": 6}, {}),
    "3 traits": ({"traits": 3}, {}),
    "3 crossed": ({"traits": 3, "cross_loading_items": 3}, {}),
    "2pl/gpcm": (_PARTIAL_CREDIT, {}),
    "3pl/gpcm": (_PARTIAL_CREDIT | {"min_asymptote": 0.1, "max_asymptote": 0.25}, {"model": "3pl"}),
    "groups": (_GROUPS | _FOCAL_GUESSING, {"use_groups": True}),
    "weights": (_GROUPS | {"selection_bias": 0.5}, {"use_groups": True}),
    "anchors": (_GROUPS, {"use_groups": True, "anchor_items": 10}),
    "holman-glas": (_PROPENSITY, {"approach": "holman-glas"}),
    "omissions": (_PROPENSITY | {"omit": True}, {"approach": "holman-glas", "flags": "omissions"}),
    "mixture 2 s": (_TIMED, {"approach": "mixture"}),
    "mixture 8 s": (_TIMED | {"guess_time_median": 8}, {"approach": "mixture"}),
}


def generate_sample(seed: int, *, scenario: str, persons: int = 2000) -> Sample:
    settings = _BASE_GENERATOR_SETTINGS | SCENARIOS[validate_choice("scenario", scenario, SCENARIOS)][0]
    return simulate(seed, persons=persons, **settings)


def analyze_sample(sample: Sample, *, scenario: str) -> Analysis:
    settings = parse_settings(
        analysis.AnalysisSettings, _BASE_ANALYSIS_SETTINGS | SCENARIOS[scenario][1]
    ).model_dump()
    return analysis.analyze_sample(
        sample, ReplicationCache(), se=True, **analysis.build_fit_arguments(settings)
    )
