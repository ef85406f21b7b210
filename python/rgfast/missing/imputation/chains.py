"""Data augmentation chains for one group's imputation model, and their convergence diagnostics."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rgfast import _core
from rgfast.base.numeric import Floats, make_read_only
from rgfast.base.validation import format_names
from rgfast.errors import IdentificationError
from rgfast.missing.designs import coverage
from rgfast.missing.estimation.likelihood import is_constant

AUTO_RIDGE_PROPORTION = 0.01
"""The automatic ridge as a proportion of the row count."""
# Loose limits suffice: EM only provides starting values and detects drift toward a singular matrix.
_EM_TOLERANCE, _MAX_EM_ITERATIONS = 1e-4, 200
_MIN_STEP_COUNT = 8
# Upper bound on the autocorrelation between a chain's first and last step, extrapolated from shorter lags.
_MAX_START_END_CORRELATION = 0.1
# A larger mean squared z-score of the imputed values indicates an overfitted model.
_MAX_IMPUTED_MEAN_SQUARE = 2.5
_MIN_DISPERSION_SAMPLE_SIZE = 30


@dataclass(frozen=True)
class ImputationOptions:
    m: int
    burn_in: int
    ridge: float | None
    """None selects the ridge automatically."""
    seed: int
    thread_count: int


@dataclass(frozen=True, eq=False)
class Chains:
    """Convergence diagnostics of one group's imputation model.

    Attributes
    ----------
    group
        The group label, or None if one model covers all rows.
    n
        The number of rows in the group.
    ridge
        The weight of the ridge prior that was used, in persons.
    em_iterations
        The number of EM iterations that produced the starting values.
    traces
        The worst linear function, with one row per chain and one column per step.
    """

    group: str | None
    n: int
    ridge: float
    em_iterations: int
    traces: Floats

    @property
    def _second_half(self) -> Floats | None:
        """The second half of each trace, or None if the traces are too short or constant."""
        second_half = self.traces[:, self.traces.shape[1] // 2 :]
        return (
            second_half if self.traces.shape[1] >= _MIN_STEP_COUNT and np.ptp(second_half) > 1e-12 else None
        )

    @property
    def r_hat(self) -> float | None:
        """Gelman and Rubin's R-hat over the second half of the traces; None if too short or constant."""
        if (second_half := self._second_half) is None:
            return None
        within, between = second_half.var(axis=1, ddof=1).mean(), second_half.mean(axis=1).var(ddof=1)
        return math.sqrt(1 - 1 / second_half.shape[1] + between / within)

    @property
    def autocorrelation(self) -> Floats:
        """The autocorrelation by lag, from lag 0, over the second half of the traces.

        The traces are centred on their common mean. The array is empty if they are too short or constant.
        """
        if (second_half := self._second_half) is None:
            return np.empty(0)
        second_half, step_count = second_half - second_half.mean(), second_half.shape[1]
        products = np.array(
            [
                (second_half[:, lag:] * second_half[:, : step_count - lag]).mean()
                for lag in range(min(step_count // 2, 200) + 1)
            ]
        )
        return np.asarray(products / products[0])

    @property
    def settled(self) -> bool:
        """Whether the chains converged: low start-to-end autocorrelation and no trend in their mean."""
        from scipy.special import stdtrit

        # The chains converge at EM's rate, and a short trace cannot reveal its slowest component.
        if self.traces.size and self.traces.shape[1] < max(_MIN_STEP_COUNT, self.em_iterations / 2):
            return False
        if (second_half := self._second_half) is None:
            return True
        third_quarter, fourth_quarter = np.array_split(second_half, 2, axis=1)
        mean_shifts = fourth_quarter.mean(axis=1) - third_quarter.mean(axis=1)
        critical_shift = (
            stdtrit(len(mean_shifts) - 1, 0.9995) * mean_shifts.std(ddof=1) / math.sqrt(len(mean_shifts))
        )
        autocorrelations = self.autocorrelation
        start_end_correlation = max(autocorrelations[-1], 0) ** (
            self.traces.shape[1] / (len(autocorrelations) - 1)
        )
        return bool(
            start_end_correlation < _MAX_START_END_CORRELATION
            and abs(mean_shifts.mean()) <= max(critical_shift, 0.25 * second_half.std())
        )


def impute_group(
    values: Floats, names: Sequence[str], options: ImputationOptions, group_index: int, group: str | None
) -> tuple[Floats, Chains, list[str]]:
    """Impute one group; return the imputed values, the diagnostics and the notes.

    The imputed values have one row per imputation and one column per missing cell, in row-major order.
    `group_index` selects the random stream.
    """
    missing_mask, group_suffix = np.isnan(values), "" if group is None else f" in group {group}"
    empty_chains = Chains(group, len(values), 0.0, 0, np.empty((options.m, 0)))
    if not missing_mask.any():
        return np.empty((options.m, 0)), empty_chains, []
    pair_counts = _core.missing.count_pairwise_cases(values, options.thread_count)
    coverage.validate_pair_coverage(pair_counts, names, group_suffix)
    notes = coverage.build_low_coverage_notes(pair_counts, names, len(values))
    if not (constant_mask := is_constant(values)).any():
        imputed_values, chains = _run_chains(values, names, options, group_index, group, notes)
    else:
        column_indices = np.nonzero(missing_mask)[1]
        imputed_values, chains = np.tile(np.fmax.reduce(values)[column_indices], (options.m, 1)), empty_chains
        if constant_names := [
            name
            for name, is_selected in zip(names, constant_mask & missing_mask.any(axis=0), strict=True)
            if is_selected
        ]:
            notes.append(
                f"Constant columns were imputed with their observed value: {format_names(constant_names)}."
            )
        if (sampled_mask := ~constant_mask[column_indices]).any():
            varying_names = [
                name for name, is_selected in zip(names, constant_mask, strict=True) if not is_selected
            ]
            imputed_values[:, sampled_mask], chains = _run_chains(
                values.compress(~constant_mask, axis=1), varying_names, options, group_index, group, notes
            )
    if not chains.settled:
        notes.append(f"The chains did not converge in burn_in={options.burn_in:,} steps. Increase burn_in.")
    return imputed_values, chains, notes if group is None else [f"Group {group}: {note}" for note in notes]


def _run_chains(
    values: Floats,
    names: Sequence[str],
    options: ImputationOptions,
    group_index: int,
    group: str | None,
    notes: list[str],
) -> tuple[Floats, Chains]:
    (n, variable_count), group_suffix = values.shape, "" if group is None else f" in group {group}"
    auto_ridge = AUTO_RIDGE_PROPORTION * n
    if n + (auto_ridge if options.ridge is None else options.ridge) <= variable_count:
        raise IdentificationError(
            f"The data have {n:,} persons{group_suffix} for {variable_count:,} variables, too few to "
            "estimate an unrestricted covariance matrix. Select fewer items, or shrink the correlations "
            f"with ridge={variable_count - n + 5}."
            + ("" if group is None else " To impute all groups together, list the group column in keep.")
        )
    data = _core.missing.IncompleteData(values)
    for ridge in (0, auto_ridge) if options.ridge is None else (options.ridge,):
        em_estimate = data.run_em(ridge, _EM_TOLERANCE, _MAX_EM_ITERATIONS, options.thread_count)
        is_nearly_singular = em_estimate.stop_reason == "approaching_singularity" and ridge == 0
        if (variable_index := em_estimate.collinear_variable_index) is not None:
            failure_reason = f"EM found that {names[variable_index]} is collinear with the other variables"
        elif is_nearly_singular and options.ridge is None:
            failure_reason = "EM drifted toward a singular matrix"
        elif (
            draws := em_estimate.draw_imputations(options.m, options.burn_in, options.seed, group_index)
        ) is None:
            failure_reason = "A chain reached a singular covariance matrix"
        else:
            if is_nearly_singular:
                notes.append("EM drifted toward a singular matrix, so these chains need a ridge.")
            notes += _build_overdispersion_notes(data, draws.values[0])
            return draws.values, Chains(
                group, n, ridge, em_estimate.iteration_count, make_read_only(draws.traces)
            )
        notes.append(f"{failure_reason}, so a ridge of {auto_ridge:.4g} (1% of the sample size) was added.")
    remedy = "ridge='auto'" if ridge == 0 else f"a ridge above {ridge:g}"
    raise IdentificationError(f"{failure_reason}{group_suffix}. Use {remedy}, or fewer variables.")


def _build_overdispersion_notes(data: _core.missing.IncompleteData, imputed_values: Floats) -> list[str]:
    if (
        len(imputed_values) < _MIN_DISPERSION_SAMPLE_SIZE
        or (mean_square := data.compute_mean_square(imputed_values)) <= _MAX_IMPUTED_MEAN_SQUARE
    ):
        return []
    return [
        f"Imputed values are overdispersed: their SD is {math.sqrt(mean_square):.1f} times that of the "
        "observed values. With few persons per variable, this inflates SDs and lowers alpha. "
        "Increase ridge, or select fewer variables."
    ]
