"""Motivation filtering, which excludes low-effort examinees from the calibration."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from rgfast.data.dataset import Dataset
from rgfast.data.flag_matrix import FlagMatrix
from rgfast.errors import InputError
from rgfast.guessing.approaches.base import ApproachEstimates, CalibrationSample, RecodedResponses
from rgfast.guessing.approaches.effort_moderated import EffortModerated

MIN_RESPONSE_TIME_EFFORT = Fraction(9, 10)


def compute_effortful_mask(data: Dataset, flags: FlagMatrix) -> NDArray[np.bool_]:
    """Mark the examinees whose response-time effort is at least `MIN_RESPONSE_TIME_EFFORT`."""
    indicators = data.packed_responses.to_flag_indicator(flags.packed_flags)
    effortful_counts, flagged_counts = indicators.count_by_person(0), indicators.count_by_person(1)
    return (
        effortful_counts * MIN_RESPONSE_TIME_EFFORT.denominator
        >= (effortful_counts + flagged_counts) * MIN_RESPONSE_TIME_EFFORT.numerator
    )


class Filtered(EffortModerated):
    """Calibrate on all responses of the effortful examinees, and score everyone on unflagged responses."""

    name = "filtered"

    def select_calibration_sample(self, data: Dataset, flags: FlagMatrix) -> CalibrationSample:
        person_indices = np.flatnonzero(compute_effortful_mask(data, flags)).astype(np.uint32)
        if not person_indices.size:
            raise InputError(
                f"approach='{self.name}' excludes every examinee: all have response-time effort below "
                f"{float(MIN_RESPONSE_TIME_EFFORT)}. Lower the thresholds, or use another approach."
            )
        return CalibrationSample(data.packed_responses.select_persons(person_indices), person_indices)

    def build_notes(self, estimates: ApproachEstimates, recoded: RecodedResponses) -> Iterator[str]:
        if excluded_count := recoded.responses.shape[0] - recoded.calibration_sample.responses.shape[0]:
            yield (
                f"{excluded_count:,} examinees with response-time effort below "
                f"{float(MIN_RESPONSE_TIME_EFFORT)} are excluded from the calibration."
            )
