"""Classification of a log's unanswered rows as omitted, not reached or not presented."""

import numpy as np
from numpy.typing import NDArray

from rgfast._core import MISSING, Responses
from rgfast.base.numeric import Floats
from rgfast.base.read_options import ReadOptions
from rgfast.data.log.rows import LogRows
from rgfast.data.log.scores import compute_code_mask, compute_omission_mask, normalize_response
from rgfast.data.nonresponses import NOT_REACHED, OMITTED, Nonresponses
from rgfast.data.times import screen_times, to_seconds
from rgfast.errors import InputError
from rgfast.tables.columns import format_option


def pack_unanswered_rows(
    rows: LogRows,
    categories: NDArray[np.uint8],
    row_times: Floats | None,
    row_positions: Floats | None,
    time_unit: str,
    options: ReadOptions,
) -> tuple[Responses, Nonresponses | None]:
    """Returns the `omitted` and `nonresponses` of `ResponseMetadata`. `row_times` is in `time_unit`."""
    if shared_codes := set(map(normalize_response, options.omitted)).intersection(
        map(normalize_response, options.not_reached)
    ):
        raise InputError(
            f"The code {min(shared_codes)} is in both {format_option('omitted')} and "
            f"{format_option('not_reached')}. Declare it once."
        )
    has_declared_codes = bool(options.omitted or options.not_reached)
    missing_rows = np.flatnonzero(categories == MISSING)
    responses, times = rows.responses.gather(missing_rows), np.full(missing_rows.size, np.nan)
    needs_times = has_declared_codes or not rows.is_presentation_implied
    if needs_times and row_times is not None and (row_times[missing_rows] > 0).any():
        # Without a response, a time of 0 is no evidence that the item was displayed.
        positive_times = np.where((row_times > 0) & np.isfinite(row_times), row_times, np.nan)
        times = to_seconds(screen_times(positive_times)[0][missing_rows], time_unit)
    omission_mask = compute_omission_mask(responses, rows.is_presentation_implied | (times > 0), options)
    omitted = Responses.from_cells(
        rows.person_indices[missing_rows],
        rows.item_indices[missing_rows],
        np.where(omission_mask, 1, MISSING).astype(np.uint8),
        (rows.persons.len(), len(rows.items)),
    )
    if not has_declared_codes:
        return omitted, None

    kinds = np.full(missing_rows.size, MISSING, np.uint8)
    kinds[declared_mask := compute_code_mask(responses, options.omitted)] = OMITTED
    if options.not_reached:
        kinds[compute_code_mask(responses, options.not_reached)] = NOT_REACHED
    else:
        reached_mask = categories != MISSING
        reached_mask[missing_rows] = times > 0
        trailing_mask = _find_trailing_rows(rows, reached_mask, row_positions)[missing_rows]
        kinds[declared_mask & trailing_mask] = NOT_REACHED
    # The responses come first, so that a response takes precedence over an unanswered duplicate row.
    ordered_rows = np.concatenate([np.flatnonzero(categories != MISSING), missing_rows])
    response_count = ordered_rows.size - missing_rows.size
    source_rows = Responses.from_log(
        rows.person_indices[ordered_rows],
        rows.item_indices[ordered_rows],
        np.concatenate([np.zeros(response_count, np.uint8), kinds]),
        omitted.shape,
    ).source_rows
    indices = source_rows[source_rows >= response_count] - response_count
    log_rows = missing_rows[indices]
    return omitted, Nonresponses(
        Responses.from_cells(
            rows.person_indices[log_rows], rows.item_indices[log_rows], kinds[indices], omitted.shape
        ),
        times[indices],
        np.full(indices.size, np.nan) if row_positions is None else row_positions[log_rows],
    )


def _find_trailing_rows(
    rows: LogRows, reached_mask: NDArray[np.bool_], row_positions: Floats | None
) -> NDArray[np.bool_]:
    """Marks the unreached rows that lack a position, or follow their person's last reached row.

    Without `row_positions` the order is that of the rows, which for a wide file is that of the columns.
    """
    positions = np.arange(reached_mask.size, dtype=np.float64) if row_positions is None else row_positions
    last_positions = np.full(rows.persons.len(), -np.inf)
    np.fmax.at(last_positions, rows.person_indices[reached_mask], positions[reached_mask])
    trailing_mask: NDArray[np.bool_] = ~(reached_mask | (positions <= last_positions[rows.person_indices]))
    return trailing_mask
