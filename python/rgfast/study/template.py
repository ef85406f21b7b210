"""A commented study file template that lists every setting with its default."""

import json
import textwrap

from pydantic import BaseModel

from rgfast.generation import Settings
from rgfast.study.analysis import AnalysisSettings
from rgfast.study.outcomes import DEFAULT_OUTCOMES, OUTCOMES

# Example values for the settings that default to None, which TOML cannot represent.
_EXAMPLE_VALUES = {
    "item_bank": "items.csv",
    "focal_disengaged_share": 0.5,
    "focal_guess_rate": 0.4,
    "time_df": 7,
    "time_limit": 1800.0,
}

_TEMPLATE = """\
# Run this study with: rgfast run THIS_FILE --out results

description = "The research question."
seed = 1
replications = 100

# The outcomes of each analysis. "my_code.py:my_outcome" adds a plug-in outcome. Built in:
{outcome_names}
outcomes = {outcomes}

# Any setting of the next two tables can be a factor instead. Factors are fully crossed.
[factors]
disengaged_share = [0.1, 0.3]
guess_rate = [0.1, 0.2, 0.4]

# Generator settings. Uncomment a setting to change it.
[generate]
# A plug-in generator, which replaces the built-in one.
# function = "my_code.py:generate"
{generate}

# Settings common to all analyses.
[analyse]
{analyse}

# One table per analysis, with its specific settings. All analyses use the same samples.
[analyses.naive]

[analyses.effort-moderated]

[analyses.holman-glas]
guessing_variance = 1

# [analyses.mine]
# function = "my_code.py:analyse"
"""


def render_template() -> str:
    outcome_names = textwrap.fill(", ".join(OUTCOMES), 100, initial_indent="#   ", subsequent_indent="#   ")
    return _TEMPLATE.format(
        outcome_names=outcome_names,
        outcomes=json.dumps(DEFAULT_OUTCOMES),
        generate=_format_commented_settings(Settings, ("disengaged_share", "guess_rate")),
        analyse=_format_commented_settings(AnalysisSettings, ("approach",)),
    )


def _format_commented_settings(model: type[BaseModel], excluded_names: tuple[str, ...]) -> str:
    return "\n".join(
        f"\n# {field.description}\n# {name} = {json.dumps(_EXAMPLE_VALUES.get(name, field.default))}"
        for name, field in model.model_fields.items()
        if name not in excluded_names
    )
