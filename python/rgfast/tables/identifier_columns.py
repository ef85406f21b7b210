"""Detection of identifier and label columns, which are excluded from the default items."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from rgfast.tables.column_values import find_non_numeric_rows, to_numeric_array, validate_numeric
from rgfast.tables.columns import PERSON_PATTERNS, normalize_name
from rgfast.tables.missing_codes import is_ordinal, subsample_rows

# Identifier and label names in addition to the person ID names in `PERSON_PATTERNS`.
_LABEL_PATTERN = re.compile(
    r"(.*[\W_])?[psu]?id|id[\W_].*|jk[\W_]?(zone|rep)|unnamed.*|[\W_]*(imp|imputation)?[\W_]*"
    r"|(subj|case|row|school|class|form|booklet|version|group|condition|cohort|site|country)"
    r"[\W_]?(id|no|nr|number|code)?|id(book|class|school|cntry)|index",
    re.IGNORECASE,
)
# Sex and weight columns are metadata if most columns are ordinal items, and ordinary variables otherwise.
SEX_PATTERN = re.compile(r"sex|gender|female|male", re.IGNORECASE)
_WEIGHT_PATTERN = re.compile(r"(.*[\W_])?(weight|wgt)", re.IGNORECASE)
# With fewer rows, a measured variable could be strictly increasing by chance.
_MIN_SERIAL_NUMBER_ROWS = 20


def exclude_identifier_columns(frame: pl.DataFrame, names: Sequence[str]) -> list[str]:
    names = [name for name in names if not _is_label(frame[name])]
    validate_numeric(frame, names)
    if not names or is_ordinal(to_numeric_array(subsample_rows(frame[names]))).mean() < 2 / 3:
        return names
    return [
        name
        for name in names
        if not (
            SEX_PATTERN.fullmatch(name) or _WEIGHT_PATTERN.fullmatch(name) or _is_serial_number(frame[name])
        )
    ]


def _is_label(column: pl.Series) -> bool:
    if _LABEL_PATTERN.fullmatch(column.name) or any(
        pattern.fullmatch(normalize_name(column.name)) for pattern in PERSON_PATTERNS
    ):
        return True
    # Matches unique values under names such as ResponseId or CNTSTUID, but not "acid".
    if (
        re.search(r"(Id|ID)$", column.name)
        and column.n_unique() == column.len()
        and not column.dtype.is_float()
    ):
        return True
    # A column with at least 5% numeric values is a malformed item, which `validate_numeric` rejects.
    return len(find_non_numeric_rows(column)) > 0.95 * column.count()


def _is_serial_number(column: pl.Series) -> bool:
    """Return whether `column` has strictly increasing integers or a permutation of an integer range."""
    if (
        column.null_count()
        or len(set(column.head(_MIN_SERIAL_NUMBER_ROWS).to_list())) < _MIN_SERIAL_NUMBER_ROWS
    ):
        return False
    values = to_numeric_array(column.to_frame())[:, 0]
    if (values != np.round(values)).any():
        return False
    return bool((values[1:] > values[:-1]).all() or (np.diff(np.sort(values)) == 1).all())
