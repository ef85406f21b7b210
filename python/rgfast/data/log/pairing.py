"""Detection of the item columns of a wide file, and of each item's response-time column."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence

from rgfast.base.validation import format_names
from rgfast.errors import InputError
from rgfast.tables.columns import (
    COVARIATE_PATTERN,
    PERSON_PATTERNS,
    format_option,
    normalize_name,
    split_unit,
)

ScoreColumnPredicate = Callable[[str], bool]
_TIME_AFFIXES = ("responsetime", "resptime", "duration", "latency", "time", "rt")
# These affixes can be part of an item name, so they apply only to columns that do not contain scores.
_AMBIGUOUS_TIME_AFFIXES = ("tt", "t")
_RESPONSE_WORDS = "response|resp|score|correct|answer"
_RESPONSE_AFFIXES = (*_RESPONSE_WORDS.split("|"), "acc", "y", "x", "r", "s")


def extract_item_name(column: str) -> str:
    """Strips a response affix ("resp_q1" or "q1.score" becomes "q1"), to match long files and keys."""
    affix_pattern = rf"^(?:{_RESPONSE_WORDS})[\W_]+(?=\w)|(?<=\w)[\W_]+(?:{_RESPONSE_WORDS})$"
    return re.sub(affix_pattern, "", column.strip(), count=1, flags=re.IGNORECASE)


def _strip_affixes(name: str, affixes: Sequence[str]) -> list[str]:
    """Returns the stems obtained by removing one of `affixes` as a prefix or a suffix."""
    stems = (
        remove_affix(affix) for affix in affixes for remove_affix in (name.removeprefix, name.removesuffix)
    )
    return [stem for stem in stems if stem and stem != name]


def extract_time_stems(column: str, is_score_column: ScoreColumnPredicate) -> list[str]:
    """Returns the candidate item stems of `column`, or an empty list if its name has no time affix."""
    name, unit = split_unit(column)
    stems = _strip_affixes(name, _TIME_AFFIXES)
    return (
        stems
        if is_score_column(column)
        else [*stems, *_strip_affixes(name, _AMBIGUOUS_TIME_AFFIXES), *([name] if unit else [])]
    )


def match_time_columns(
    time_stems: dict[str, list[str]], response_columns: Sequence[str], is_score_column: ScoreColumnPredicate
) -> dict[str, str]:
    """Maps each response column to its time column by stem: q1 to q1_time, Y1 to RT1."""
    column_by_stem = {stem: name for name, stems in reversed(time_stems.items()) for stem in stems}
    pairs: dict[str, str] = {}
    for extract_stems in (lambda name: [name], lambda name: _strip_affixes(name, _RESPONSE_AFFIXES)):
        used_columns = set(pairs.values())
        for name in response_columns:
            time_column = next(
                (
                    column_by_stem[stem]
                    for stem in extract_stems(normalize_name(name))
                    if stem in column_by_stem
                ),
                None,
            )
            if time_column is not None and time_column not in used_columns and name not in pairs:
                pairs[name] = time_column
                used_columns.add(time_column)
    if pairs:
        return pairs
    # Fall back to numeric stems: use the score-column prefix with the most matching numbers, if it is unique.
    column_by_number = {int(stem): name for stem, name in column_by_stem.items() if stem.isdecimal()}
    pairs_by_prefix: dict[str, dict[str, str]] = defaultdict(dict)
    for name in filter(is_score_column, response_columns):
        if (match := re.fullmatch(r"(\D+)(\d+)", normalize_name(extract_item_name(name)))) and int(
            match[2]
        ) in column_by_number:
            pairs_by_prefix[match[1]][name] = column_by_number[int(match[2])]
    largest_candidates = [
        candidate
        for candidate in pairs_by_prefix.values()
        if len(candidate) == max(map(len, pairs_by_prefix.values()))
    ]
    return largest_candidates[0] if len(largest_candidates) == 1 else {}


def _extract_name_template(column: str) -> str:
    """Replaces everything from the first digit with "#", so q1, q12 and q3a share a template."""
    return re.sub(r"\d.*", "#", normalize_name(extract_item_name(column)))


def _is_person_column(column: str) -> bool:
    name = normalize_name(column)
    return any(pattern.fullmatch(name) for pattern in (COVARIATE_PATTERN, *PERSON_PATTERNS))


def find_items(
    names: Sequence[str],
    confirmed_items: Collection[str],
    is_score_column: ScoreColumnPredicate,
    has_key: bool,
) -> list[str]:
    """Returns the item columns, given the `confirmed_items` that have a time column or a key.

    Person-level covariates and auxiliary columns such as q1_flag are excluded. An ambiguous column
    raises an error.
    """
    stems = {normalize_name(extract_item_name(name)) for name in names}

    def is_auxiliary_column(column: str) -> bool:
        match = re.fullmatch(r"(.*\d)\D{3,}|\D{3,}?(\D\d+)", normalize_name(extract_item_name(column)))
        return match is not None and (match[1] or match[2]) in stems

    names = [
        name
        for name in names
        if name in confirmed_items or not (_is_person_column(name) or is_auxiliary_column(name))
    ]
    if confirmed_items or has_key:
        item_templates = set(map(_extract_name_template, confirmed_items))
    else:
        template_counts = Counter(map(_extract_name_template, list(filter(is_score_column, names)) or names))
        repeated_templates = {template for template, count in template_counts.items() if count > 1}
        item_templates = (
            repeated_templates
            if 2 * sum(template_counts[template] for template in repeated_templates) > template_counts.total()
            else set(template_counts)
        )
    items = [name for name in names if _extract_name_template(name) in item_templates]
    if not has_key and (
        ambiguous_columns := [
            name
            for name in names
            if _extract_name_template(name) not in item_templates and is_score_column(name)
        ]
    ):
        raise InputError(
            f"Column '{ambiguous_columns[0]}' may be an item: its values resemble scores, but "
            f"its name does not resemble {format_names(items, 2)}. "
            f"Exclude it with {format_option('ignore', ambiguous_columns[0])}, "
            f"or list the items with {format_option('items')}."
        )
    return items
