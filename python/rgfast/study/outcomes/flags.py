"""Agreement between an analysis's flags and the true guesses."""

from collections.abc import Callable
from functools import partial

from rgfast.data.flags import get_flag_matrix
from rgfast.data.responses import get_dataset
from rgfast.study.trial import Trial


def _compute_flagged_proportion(is_guess: bool | None, trial: Trial) -> float | None:
    """Return the flag rate of guesses (`is_guess=True`), effortful responses (False) or all (None)."""
    flags, guesses = trial.analysis.flags, trial.sample.guesses
    if flags is None or (guesses is None and is_guess is not None):
        return None
    packed_flags = get_flag_matrix(flags).packed_flags
    if is_guess is None:
        # The response data exclude omissions, so omission flags supply their own denominator.
        administered = packed_flags if flags.omissions else get_dataset(trial.sample.data).packed_responses
        flagged_mask = administered.look_up_categories(packed_flags) == 1
    else:
        true_flags = get_flag_matrix(guesses).packed_flags
        flagged_mask = (true_flags.look_up_categories(packed_flags) == 1)[
            true_flags.look_up_categories(true_flags) == is_guess
        ]
    return float(flagged_mask.mean()) if flagged_mask.size else None


OUTCOMES: dict[str, Callable[[Trial], float | None]] = {
    "flagged_share": partial(_compute_flagged_proportion, None),
    "guesses_flagged": partial(_compute_flagged_proportion, True),
    "effortful_flagged": partial(_compute_flagged_proportion, False),
}
