"""Column detection by name, ignoring letter case, whitespace and punctuation."""

import re
import shlex
from collections.abc import Iterable, Sequence

import polars as pl

from rgfast.base.validation import format_names, suggest_name
from rgfast.errors import InputError

ColumnPatterns = tuple[re.Pattern[str], ...]
DURATION_REMEDY = "Divide them by datetime.timedelta(seconds=1) to get seconds."


def compile_patterns(*patterns: str) -> ColumnPatterns:
    """Compiles the patterns for the normalised column names of one role, in descending priority."""
    return tuple(map(re.compile, patterns))


_ID = "(id|no|nr|number|code)"
_ITEM = f"(item|question|task|problem){_ID}?|(item|question)name|qid"
_UNITS = "(?:in)?(?:(?P<ms>ms|msecs?|millis|milliseconds?)|(?P<s>s|secs?|seconds?))"

PERSON_PATTERNS = compile_patterns(
    f"(person|student|examinee|participant|respondent|candidate|testtaker|pupil|learner){_ID}?"
    f"|(subject|user){_ID}|pid|sid|idstud|cntstuid",
    "id|caseid",
    "subject|subj|user",
)
ITEM_PATTERNS = compile_patterns(_ITEM)
ITEM_TABLE_PATTERNS = compile_patterns(
    _ITEM, "name|id|label|code|identifier|variable", "unnamed|rowname|index|x"
)
SCORED_RESPONSE_PATTERNS = compile_patterns(
    "resp|(is)?correct(ness)?|(item)?scored?|acc(uracy)?", "response|answer", "y|x|value|outcome|result"
)
RAW_RESPONSE_PATTERNS = compile_patterns("response|answer|choice|option", "resp")
TIME_PATTERNS = compile_patterns(
    f"(item)?(rt|(response|resp|reaction)time|(response)?latency)({_UNITS})?",
    f"((item|question|response)?(duration|elapsed)|(item|question|elapsed)time|time(spent|taken|on[a-z]+))({_UNITS})?",
    f"(time|t)({_UNITS})?|seconds|secs|ms|milliseconds",
)
GROUP_PATTERNS = compile_patterns("(sub)?group|grp")
WEIGHT_PATTERNS = compile_patterns("(sampling)?weight|wgt|wt|totwgt")
POSITION_PATTERNS = compile_patterns("(item)?(position|order)|pos|sequence")
# Person-level covariates in a wide file, which are not items even if their values resemble scores.
COVARIATE_PATTERN = re.compile(
    rf"(booklet|form|version|school|class|group|wave|cohort|site|country|session|condition|grade)({_ID}|\d+)?"
    r"|sex|gender|(fe)?male|girl|boy|age|treat(ment|ed)|control|(total|sum)(score)?|score|ell|iep|sen|lunch"
    r"|migrant|native|language|jk(zone|rep)|weight|wgt|unnamed\d*|index|row"
)
_UNIT_SUFFIX_PATTERN = re.compile(f"{_UNITS}$")


def normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def is_name_match(name: str, patterns: ColumnPatterns) -> bool:
    normalized_name = normalize_name(name)
    return any(pattern.fullmatch(normalized_name) for pattern in patterns)


def split_unit(name: str) -> tuple[str, str | None]:
    """Splits a time column's name into its normalised stem and its unit: "s", "ms" or None."""
    normalized_name = normalize_name(name)
    for start in range(len(normalized_name)):
        # "s" is a unit only after a separator, as in "time (s)" but not in "times".
        if (match := _UNIT_SUFFIX_PATTERN.match(normalized_name, start)) and (
            match[0] != "s" or re.search(r"[\W_]s\W*$", name, re.IGNORECASE)
        ):
            return normalized_name[:start], match.lastgroup
    return normalized_name, None


def find_column(
    columns: Sequence[str], role: str, patterns: ColumnPatterns, requested_name: str | None = None
) -> str | None:
    """Returns the column for `role`: `requested_name` if given, or else the match of highest priority."""
    if requested_name is not None:
        matches = [name for name in columns if name == requested_name] or [
            name for name in columns if normalize_name(name) == normalize_name(requested_name)
        ]
        if not matches:
            raise InputError(
                f"There is no column '{requested_name}' for {role}=. {suggest_name(requested_name, columns)}"
            )
        return matches[0]
    for pattern in patterns:
        matches = [name for name in columns if pattern.fullmatch(normalize_name(name))]
        if len(matches) > 1:
            raise InputError(
                f"The columns {format_names(matches)} all match the role '{role}'. "
                f"Select one with {format_option(role)}."
            )
        if matches:
            return matches[0]
    return None


def format_option(name: str, value: object = None) -> str:
    """Formats an option in both Python and command-line syntax."""
    flag = f"--{name.replace('_', '-')}"
    if value is None:
        return f"{name}= ({flag})"
    return (
        f"{name}={value if re.fullmatch(r'-?[0-9.]+', str(value)) else repr(value)} "
        f"({flag}={shlex.quote(str(value))})"
    )


def validate_column_names(names: Iterable[str]) -> None:
    """Raises on a column name that Polars would interpret as a regular-expression selector."""
    for name in names:
        if name.startswith("^") and name.endswith("$"):
            raise InputError(f"The column name '{name}' starts with ^ and ends with $. Rename the column.")


def validate_table_columns(table: pl.DataFrame) -> pl.DataFrame:
    validate_column_names(table.columns)
    return table


def ensure_not_duration(column: pl.Series) -> None:
    if column.dtype == pl.Duration:
        raise InputError(f"Column '{column.name}' contains durations, but must be numeric. {DURATION_REMEDY}")


def to_text(column: pl.Series) -> pl.Series:
    """Casts labels to strings. Integral floats lose the ".0", as SPSS and Stata store the id 7 as 7.0."""
    ensure_not_duration(column)
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise InputError(
            f"Column '{column.name}' contains {column.dtype} values, but must contain numbers or text."
        )
    if column.dtype.is_float():
        column = column.fill_nan(None)
        column = (
            column.cast(pl.Int64) if ((column == column.floor()) & (column.abs() < 2**53)).all() else column
        )
    return column.cast(pl.String)


def to_labels(column: pl.Series) -> pl.Series:
    """Casts to strings as the file reader does: whitespace is stripped, and empty strings become null."""
    return to_text(column).str.strip_chars().replace("", None)
