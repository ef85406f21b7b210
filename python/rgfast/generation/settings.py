"""The generator's settings. The defaults are those of Rios and Deng."""

import math
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from rgfast._core import MAX_SCORE
from rgfast.base.settings import StrictSettings, build_limit_validator
from rgfast.errors import InputError, ResourceLimitError
from rgfast.generation.item_bank import ItemBank, load_item_bank
from rgfast.irt.item_models.registry import DEFAULT_POLYTOMOUS_MODEL, ITEM_MODELS, POLYTOMOUS_MODELS
from rgfast.tables.matrix import MAX_ITEMS

MAX_RESPONSE_COUNT = 1_000_000_000
MAX_SPARSE_RESPONSE_COUNT = 100_000_000
MAX_PERSON_COUNT = 50_000_000
TRAIT_NAMES = "ABCDEFGHIJ"
GROUP_NAMES = ("reference", "focal")
ItemCount = Annotated[int, Field(ge=0, le=MAX_ITEMS)]
Proportion = Annotated[float, Field(ge=0, le=1)]
StandardDeviation = Annotated[float, Field(ge=0, le=10)]
Seconds = Annotated[float, Field(gt=0, le=1e6)]


class GroupSpec(NamedTuple):
    """One group's size, ability distribution and guessing parameters."""

    size: int
    mean: float
    sd: float
    disengaged_count: int
    guess_rate: float


class Settings(StrictSettings):
    """The validated keyword arguments of `simulate`, and the `[generate]` table of a study file.

    Each attribute is one setting.
    """

    # Stream keys omit settings at their defaults, so changing a default requires a new `STREAM_VERSION`.
    persons: Annotated[int, Field(ge=1), build_limit_validator(MAX_PERSON_COUNT)] = 2000
    """The number of examinees."""
    items: Annotated[int, Field(ge=1), build_limit_validator(MAX_ITEMS)] = 50
    """The number of items."""
    min_slope: Annotated[float, Field(gt=0, le=10)] = 0.4
    """The lower bound of the uniform distribution of slopes."""
    max_slope: Annotated[float, Field(gt=0, le=10)] = 1.5
    """The upper bound of the uniform distribution of slopes."""
    mean_difficulty: Annotated[float, Field(ge=-10, le=10)] = 0.0
    """The mean of the normal distribution of difficulties."""
    difficulty_sd: StandardDeviation = 1.0
    """The standard deviation of the difficulties."""
    min_asymptote: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The lower bound of the uniform distribution of lower asymptotes."""
    max_asymptote: Annotated[float, Field(ge=0, lt=1)] = 0.25
    """The upper bound of the uniform distribution of lower asymptotes."""
    item_bank: ItemBank | None = None
    """A CSV file or frame with the columns of `Calibration.from_items`, used instead of drawn items."""

    traits: Annotated[int, Field(ge=1, le=len(TRAIT_NAMES))] = 1
    """The number of traits, named A, B, ... Items are assigned to them cyclically."""
    trait_correlation: Annotated[float, Field(ge=-1, le=1)] = 0.5
    """The correlation of each pair of traits."""
    cross_loading_items: ItemCount = 0
    """The number of items, starting at the first, that also load on the next trait."""
    partial_credit_items: ItemCount = 0
    """The number of items, ending at the last, that are polytomous."""
    polytomous_model: Literal[*POLYTOMOUS_MODELS] = DEFAULT_POLYTOMOUS_MODEL  # type: ignore[valid-type]
    """The model of the partial_credit_items, by its name in `fit`."""
    categories: Annotated[int, Field(ge=3, le=MAX_SCORE + 1)] = 3
    """The number of score categories of a polytomous item, including 0."""
    items_per_person: ItemCount = 0
    """The number of items administered to each examinee, or 0 for all items."""
    booklets: ItemCount = 0
    """The number of booklets of items_per_person consecutive items, or 0 for random item sampling."""

    disengaged_share: Proportion = 0.3
    """The proportion of examinees who guess."""
    guess_rate: Proportion = 0.2
    """The mean proportion of items on which a disengaged examinee guesses."""
    correlation: Annotated[float, Field(ge=-1, le=1)] = -0.5
    """The correlation of ability with the propensity to guess."""
    propensity_sd: StandardDeviation = 1.0
    """The standard deviation of the propensity to guess."""
    guess_counts: Literal["equal", "propensity", "rasch", "engagement"] = "equal"
    """Guess counts: multinomial with "equal" or "propensity" weights, or "rasch" or "engagement" by cell."""
    guess_items: Literal["easiest", "hardest", "last", "random"] = "easiest"
    """The items that are guessed first: "easiest", "hardest", "last" or "random"."""
    chance: Proportion = 0.25
    """The probability that a guess is correct."""
    keep_effortful: bool = False
    """Whether guesses keep the effortful response value, so that only flags and times change."""
    omit: bool = False
    """Whether examinees omit responses instead of guessing. The flags then mark omissions."""
    missed_flag_rate: Proportion = 0.0
    """The probability that a guess is not flagged."""
    false_flag_rate: Proportion = 0.0
    """The probability that an effortful response is flagged."""

    focal_share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The proportion of examinees in the focal group."""
    ability_gap: Annotated[float, Field(gt=-2, lt=2)] = 0.0
    """The difference in mean ability, focal group minus reference group."""
    ability_sd_ratio: Annotated[float, Field(ge=0.1, le=10)] = 1.0
    """The ratio of the ability standard deviations, focal group over reference group."""
    ability_scale: Literal["overall", "reference"] = "overall"
    """The population in which ability has mean 0 and SD 1: "overall", or the "reference" group."""
    focal_disengaged_share: Proportion | None = None
    """The focal group's disengaged_share, if it differs."""
    focal_guess_rate: Proportion | None = None
    """The focal group's guess_rate, if it differs."""
    selection_bias: Annotated[float, Field(ge=-2, le=2)] = 0.0
    """The sample's mean ability minus the population's, in SDs. Sampling weights correct for it."""

    time_median: Seconds = 30.0
    """The median effortful response time, in seconds."""
    time_item_sd: StandardDeviation = 0.3
    """The standard deviation of the items' mean log times."""
    speed_sd: StandardDeviation = 0.3
    """The standard deviation of the examinees' speed, on the log scale."""
    speed_correlation: Annotated[float, Field(ge=-1, le=1)] = 0.0
    """The within-group correlation of speed with the first trait."""
    time_sd: StandardDeviation = 0.4
    """The residual standard deviation of effortful log times."""
    time_df: Annotated[int, Field(ge=3, le=30)] | None = None
    """The degrees of freedom of Student's t residuals. By default the residuals are normal."""
    time_skewness: Annotated[float, Field(ge=-2, le=2)] = 0.0
    """The skewness of the residuals, which an exponential component produces."""
    idle_rate: Proportion = 0.0
    """The probability that an effortful time includes an idle time of 10 to 200 times time_median."""
    time_limit: Seconds | None = None
    """The time limit of each item, in seconds, at which longer times are censored."""
    guess_time_median: Seconds = 2.0
    """The median time of a guess, in seconds."""
    guess_time_sd: StandardDeviation = 0.4
    """The standard deviation of guesses' log times."""

    @field_validator("item_bank", mode="before")
    @classmethod
    def _read_item_bank(cls, value: Any) -> Any:
        if value is None or isinstance(value, ItemBank) or (isinstance(value, dict) and "curves" in value):
            return value
        try:
            return load_item_bank(value)
        except InputError as error:
            raise ValueError(f"item_bank: {error}") from error

    @model_validator(mode="after")
    def _validate_combinations(self) -> Self:
        for min_name, max_name in (("min_slope", "max_slope"), ("min_asymptote", "max_asymptote")):
            if getattr(self, min_name) > getattr(self, max_name):
                raise ValueError(
                    f"{min_name} is {getattr(self, min_name)}, above {max_name} ({getattr(self, max_name)})."
                )
        for name in ("traits", "cross_loading_items", "partial_credit_items", "polytomous_model"):
            if self.item_bank is not None and getattr(self, name) != Settings.model_fields[name].default:
                raise ValueError(f"{name} applies to drawn items only. Remove either {name} or item_bank.")
        for name in ("traits", "cross_loading_items", "partial_credit_items", "items_per_person"):
            if (count := getattr(self, name)) > self.item_count:
                raise ValueError(f"{name} is {count}, above the number of items ({self.item_count}).")
        if self.omit and self.keep_effortful:
            raise ValueError("omit and keep_effortful are mutually exclusive. Set at most one of them.")
        return self

    @model_validator(mode="after")
    def _validate_traits(self) -> Self:
        if self.cross_loading_items and self.traits == 1:
            raise ValueError(
                f"cross_loading_items is {self.cross_loading_items}, which requires a second trait. "
                "Set traits to 2 or more."
            )
        if 1 + (self.traits - 1) * self.trait_correlation < 0:
            raise ValueError(
                f"trait_correlation is {self.trait_correlation}, "
                f"but {self.traits} traits cannot all correlate below -1/{self.traits - 1}."
            )
        return self

    @model_validator(mode="after")
    def _validate_engagement(self) -> Self:
        if self.guess_counts != "engagement":
            return self
        # The least engaged class guesses on 97% of the responses, and on fewer if the items differ.
        for name, limit in (("traits", 1), ("guess_rate", 0.9), ("focal_guess_rate", 0.9)):
            if (value := getattr(self, name) or 0) > limit:
                raise ValueError(f'{name} is {value}, but guess_counts="engagement" allows at most {limit}.')
        if abs(self.correlation) == 1:
            raise ValueError(
                f'correlation is {self.correlation}, but guess_counts="engagement" requires a value '
                "strictly between -1 and 1."
            )
        return self

    @model_validator(mode="after")
    def _validate_design(self) -> Self:
        if self.booklets and not self.items_per_person:
            raise ValueError(
                f"booklets is {self.booklets}, which requires items_per_person (the booklet length)."
            )
        if self.booklets and self.booklets * self.form_length < self.item_count:
            raise ValueError(
                f"{self.booklets} booklets of {self.form_length} items cannot cover all {self.item_count} "
                "items. Increase booklets or items_per_person."
            )
        response_limit = (
            ("items", MAX_RESPONSE_COUNT)
            if self.is_complete_design
            else ("items_per_person", MAX_SPARSE_RESPONSE_COUNT)
        )
        for name, limit, count_per_person in (
            (*response_limit, self.form_length),
            ("traits", MAX_PERSON_COUNT, self.traits),
        ):
            if self.persons * count_per_person > limit:
                raise ResourceLimitError(
                    f"persons x {name} is {self.persons * count_per_person:,}; the limit is {limit:,}."
                )
        return self

    @property
    def _polytomous_family(self) -> str | None:
        """The core's name for `polytomous_model`, which the bindings read."""
        return ITEM_MODELS[self.polytomous_model].polytomous_family

    @property
    def item_count(self) -> int:
        """The number of items: the size of `item_bank` if it is set, and otherwise `items`."""
        return self.items if self.item_bank is None else len(self.item_bank.curves)

    @property
    def form_length(self) -> int:
        """The number of items administered to each examinee."""
        return self.items_per_person or self.item_count

    @property
    def is_complete_design(self) -> bool:
        """Whether every item is administered to every examinee."""
        return self.form_length == self.item_count


def build_groups(settings: Settings) -> list[GroupSpec]:
    """Compute the parameters of the reference group, then of the focal group, whose size may be 0."""
    focal_count = _round_half_up(settings.persons * settings.focal_share)
    mean_difference, sd_ratio = settings.ability_gap, settings.ability_sd_ratio
    # The focal group's proportion of the population that is standardised to mean 0 and SD 1.
    focal_proportion = focal_count / settings.persons if settings.ability_scale == "overall" else 0.0
    sd = math.sqrt(
        (1 - focal_proportion * (1 - focal_proportion) * mean_difference**2)
        / (1 + focal_proportion * (sd_ratio**2 - 1))
    )
    focal_disengaged_proportion = (
        settings.disengaged_share
        if settings.focal_disengaged_share is None
        else settings.focal_disengaged_share
    )
    focal_guess_rate = settings.guess_rate if settings.focal_guess_rate is None else settings.focal_guess_rate
    reference_count = settings.persons - focal_count
    return [
        GroupSpec(
            reference_count,
            -focal_proportion * mean_difference,
            sd,
            _round_half_up(reference_count * settings.disengaged_share),
            settings.guess_rate,
        ),
        GroupSpec(
            focal_count,
            (1 - focal_proportion) * mean_difference,
            sd * sd_ratio,
            _round_half_up(focal_count * focal_disengaged_proportion),
            focal_guess_rate,
        ),
    ]


def _round_half_up(count: float) -> int:
    return math.floor(count + 0.5)
