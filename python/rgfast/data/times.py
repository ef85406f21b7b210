"""Response-time preprocessing: placeholder detection and unit conversion."""

import numpy as np

from rgfast.base.numeric import Floats, subsample_values
from rgfast.base.validation import format_names, validate_choice
from rgfast.errors import InputError
from rgfast.tables.columns import format_option

# Sentinel values that testing systems write for a missing time, such as 999, 9998, 9999.99 and 10000.
_MISSING_TIME_CODES = np.array(
    [10.0**exponent - offset for exponent in range(3, 10) for offset in (3, 2, 1, 0.1, 0.01, 0)]
)
# Times between these multiples of a code are its neighbours, whose frequencies are compared with the code's.
_NEIGHBORHOOD_FACTORS = (0.8, 1.25)
# A median in this range is ambiguous: slow responses in seconds, or fast responses in milliseconds.
_AMBIGUOUS_MEDIAN_RANGE = (400, 1000)
# A lower median is also ambiguous if 90% of times are at least this value, as for a single rapid guesser.
_MIN_AMBIGUOUS_TIME = 100


def sample_positive_times(times: Floats) -> Floats:
    """Returns up to 200,000 of the positive times, which suffices to estimate their scale."""
    return subsample_values(times, times > 0, 200_000)


def _detect_time_codes(times: Floats, sampled_times: Floats) -> list[float]:
    """Returns the sentinels in `times` that are extreme outliers, or point masses but not time limits."""
    # Smaller times are neither codes nor neighbours. For times in seconds this excludes nearly all values.
    large_times = times[times > _NEIGHBORHOOD_FACTORS[0] * _MISSING_TIME_CODES[0]]
    if (
        not (code_mask := np.isin(large_times, _MISSING_TIME_CODES)).any()
        or not (non_code_times := sampled_times[~np.isin(sampled_times, _MISSING_TIME_CODES)]).size
    ):
        return []
    (median, upper_quantile), detected_codes = np.quantile(non_code_times, [0.5, 0.99]), []
    for code, count in zip(*np.unique(large_times[code_mask], return_counts=True), strict=True):
        neighbor_mask = (
            (large_times > _NEIGHBORHOOD_FACTORS[0] * code)
            & (large_times < _NEIGHBORHOOD_FACTORS[1] * code)
            & ~code_mask
        )
        _, neighbor_counts = np.unique(large_times[neighbor_mask], return_counts=True)
        # A time limit is also a point mass, but it has neighbours below it and no times above it.
        is_point_mass = (
            count >= 5
            and count > 3 * neighbor_counts.max(initial=0)
            and (not neighbor_counts.size or (non_code_times > code).any())
        )
        if is_point_mass or code > max(20 * median, 2 * upper_quantile):
            detected_codes.append(float(code))
    return detected_codes


def screen_times(times: Floats) -> tuple[Floats, tuple[str, ...]]:
    """Returns `times` with placeholders replaced by NaN, and notes that report the replacements.

    Zero is a placeholder unless the times are integer seconds. A sentinel such as 9999 or 10000 may be one.
    """
    sampled_times, notes = sample_positive_times(times), []
    placeholders = _detect_time_codes(times, sampled_times)
    if zero_count := np.count_nonzero(times == 0):
        if (
            (sampled_times == sampled_times.round()).all()
            and (sampled_times == 1).any()
            and np.median(sampled_times) < _AMBIGUOUS_MEDIAN_RANGE[0]
        ):
            notes.append(
                f"Times are whole seconds, so the {zero_count:,} zeros are treated as valid times. "
                "If they are placeholders, recode them as missing."
            )
        else:
            placeholders.append(0.0)
    if placeholders:
        placeholder_mask = np.isin(times, placeholders)
        values = format_names(f"{code:.12g}" for code in sorted(placeholders))
        notes.append(f"{placeholder_mask.sum():,} placeholder times ({values}) count as missing.")
        times = np.where(placeholder_mask, np.nan, times)
    return times, tuple(notes)


def normalize_times(times: Floats, unit: str | None) -> tuple[Floats, tuple[str, ...]]:
    """Returns `times` in seconds with NaN for placeholders, and notes on both conversions."""
    times, screening_notes = screen_times(times)
    unit, unit_notes = resolve_time_unit(times, unit)
    return to_seconds(times, unit), (*screening_notes, *unit_notes)


def to_seconds(times: Floats, unit: str) -> Floats:
    return times / 1000 if unit == "ms" else times


def resolve_time_unit(times: Floats, unit: str | None) -> tuple[str, tuple[str, ...]]:
    """Returns "s" or "ms", and notes. If `unit` is None, it is inferred from the median of screened times."""
    notes: tuple[str, ...] = ()
    if unit is None and (sampled_times := sample_positive_times(times)).size:
        median = float(np.median(sampled_times))
        is_large = median > _AMBIGUOUS_MEDIAN_RANGE[0] or np.mean(sampled_times >= _MIN_AMBIGUOUS_TIME) >= 0.9
        if is_large and median < _AMBIGUOUS_MEDIAN_RANGE[1]:
            raise InputError(
                f"The median time is {median:g}, which could be seconds or milliseconds. "
                f"Specify {format_option('time_unit', 's')} or {format_option('time_unit', 'ms')}."
            )
        if median > 10**8:
            raise InputError(
                f"The median time is {median:.0f}, which indicates timestamps rather than durations. "
                f"Specify the duration column with {format_option('time')}."
            )
        if median >= _AMBIGUOUS_MEDIAN_RANGE[1]:
            unit, notes = "ms", (f"Times are read as milliseconds, as their median is {median:,.0f}.",)
    return validate_choice("time_unit", unit or "s", ("s", "ms")), notes
