"""Sample generation."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rgfast import _core
from rgfast.base.numeric import Floats
from rgfast.base.settings import parse_settings
from rgfast.base.validation import validate_integer
from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import FlagMatrix
from rgfast.data.flags import wrap_flag_matrix
from rgfast.data.metadata import ResponseMetadata
from rgfast.data.responses import wrap_dataset
from rgfast.generation.item_bank import list_bank_items, list_max_scores
from rgfast.generation.sample import Sample
from rgfast.generation.settings import GROUP_NAMES, Settings, build_groups
from rgfast.generation.streams import derive_stream_key
from rgfast.guessing.chance import DEFAULT_CHANCE
from rgfast.irt.item_models.registry import DEFAULT_BINARY_MODEL
from rgfast.tables.labels import Labels


def simulate(seed: int = 1, *, replication: int = 1, **settings: Any) -> Sample:
    """Simulate item responses and response times with rapid guessing.

    A sample depends only on `seed`, `replication` and the values of the settings, on any machine and with
    any number of threads. Changing any of them gives an independent sample.

    Parameters
    ----------
    seed
        The random seed, a non-negative integer.
    replication
        The replication number. It selects the sample that a study with the same seed and settings
        analyses in that replication.
    **settings
        The generator's settings, such as `persons`, `items` and `guess_rate`.
        `Settings` describes each one, and the manual's page "Data generation" gives the defaults.

    Returns
    -------
    Sample
        The responses, times and flags, with the true person and item parameters.

    Raises
    ------
    InputError
        If a setting is unknown, out of range or inconsistent with another.
    ResourceLimitError
        If the settings exceed 100,000 items, 10^9 responses (10^8 in an incomplete design), 50 million
        abilities or the available memory.

    Examples
    --------
    >>> sample = rg.simulate(seed=1, persons=200, items=10, disengaged_share=0.25)
    >>> sample.data.shape
    (200, 10)
    >>> int(sample.disengaged.sum())
    50
    """
    return Sampler(settings).draw_sample(seed, replication)


class Sampler:
    """Draws samples for one set of settings, and precomputes what all replications have in common."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        parsed = self._settings = parse_settings(Settings, settings)
        # The stream key omits settings at their defaults, so that adding a setting changes no sample.
        self._stream_settings = parsed.model_dump(
            exclude_defaults=True, exclude={"item_bank": {"name", "items"}}
        )
        self._groups, bank = build_groups(parsed), parsed.item_bank
        self._bank_parameters = None if bank is None else list_bank_items(bank)
        self._item_names = tuple(bank.items) if bank and bank.items else None
        self._focal_mask = np.arange(parsed.persons) >= self._groups[0].size
        if bank is None:
            polytomous_count = parsed.partial_credit_items
            binary_count = parsed.item_count - polytomous_count
            max_scores = [1] * binary_count + [parsed.categories - 1] * polytomous_count
            models = [DEFAULT_BINARY_MODEL] * binary_count + [parsed.polytomous_model] * polytomous_count
        else:
            max_scores, models = list_max_scores(bank).tolist(), bank.models or []
        self._max_scores = np.array(max_scores, np.float64)
        self._dichotomous_mask = self._max_scores == 1
        self._models = None if max(max_scores) == 1 else tuple(models)

    def draw_sample(self, seed: int, replication: int) -> Sample:
        settings, dichotomous_mask = self._settings, self._dichotomous_mask
        key = derive_stream_key(
            validate_integer("seed", seed, 0, 2**128),
            validate_integer("replication", replication, 0),
            self._stream_settings,
        )
        arrays = _core.simulate_sample(settings, self._groups, self._bank_parameters, key)
        labels, guessed = Labels(arrays["responses"].shape, item_names=self._item_names), arrays["guessed"]
        abilities, slopes, intercepts = arrays["abilities"], arrays["slopes"], arrays["intercepts"]
        curves = np.empty((len(slopes), 3))
        curves[:, 1], curves[:, 2] = intercepts[:, 0], arrays["lower_asymptotes"]
        for trait in range(settings.traits):
            curves[trait :: settings.traits, 0] = slopes[trait :: settings.traits, trait]
        if self._models is not None:
            curves[~dichotomous_mask, 1] = np.nan
        metadata = self._build_metadata(guessed, abilities[0], arrays["weights"], key)
        return Sample(
            data=wrap_dataset(Dataset(arrays["responses"], labels, metadata)),
            flags=wrap_flag_matrix(FlagMatrix(arrays["flags"] or guessed, labels, omissions=settings.omit)),
            theta=abilities[0],
            propensity=arrays["propensity"],
            disengaged=arrays["disengaged"],
            focal=self._focal_mask,
            guesses=wrap_flag_matrix(FlagMatrix(guessed, labels)),
            effortful=wrap_dataset(Dataset(arrays["effortful"], labels)),
            curves=curves,
            abilities=np.column_stack(abilities) if settings.traits > 1 else None,
            slopes=slopes if settings.traits > 1 else None,
            steps=None if self._models is None else np.where(dichotomous_mask[:, None], np.nan, intercepts),
            settings=settings,
            models=self._models,
        )

    def _standardize_within_groups(self, theta: Floats) -> Floats:
        reference, focal = self._groups
        return np.where(
            self._focal_mask, (theta - focal.mean) / focal.sd, (theta - reference.mean) / reference.sd
        )

    def _build_metadata(
        self, guessed: _core.Responses, theta: Floats, weights: Floats | None, key: bytes
    ) -> ResponseMetadata:
        settings, dichotomous_mask, has_groups = (
            self._settings,
            self._dichotomous_mask,
            self._groups[1].size > 0,
        )
        abilities = self._standardize_within_groups(theta) if settings.speed_correlation else np.empty(0)
        return ResponseMetadata(
            partial(_core.simulate_times, settings, guessed, abilities, key),
            groups=pl.Series("group", GROUP_NAMES).gather(self._focal_mask.view(np.uint8))
            if has_groups
            else None,
            weights=weights,
            # An explicit chance also shifts the prior on the lower asymptotes, so the default is left unset.
            chance=None
            if settings.chance == DEFAULT_CHANCE
            else np.where(dichotomous_mask, settings.chance, 0.0),
            max_scores=None if self._models is None else self._max_scores.copy(),
            omitted=guessed if settings.omit or not settings.is_complete_design else None,
        )
