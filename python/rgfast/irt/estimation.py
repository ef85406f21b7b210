"""Marginal maximum likelihood estimation of item and population parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rgfast import _core
from rgfast.base.numeric import Floats
from rgfast.base.threads import resolve_thread_count
from rgfast.base.validation import validate_bool, validate_integer, validate_range
from rgfast.irt.estimates import DerivedErrors, Estimate, ItemEstimates, PopulationEstimates
from rgfast.irt.model_data import ModelData
from rgfast.irt.parameter_table import Mask
from rgfast.irt.specification import ModelSpec

MAX_ITERATIONS = 500
TOLERANCE = 1e-7


class EstimationOptions(NamedTuple):
    """The optimiser settings of one estimation run."""

    max_iterations: int
    tolerance: float
    verify_maximum: bool
    compute_standard_errors: bool
    thread_count: int

    @classmethod
    def from_arguments(
        cls,
        *,
        se: bool,
        threads: int | None,
        tolerance: float = TOLERANCE,
        max_iterations: int = MAX_ITERATIONS,
        verify: bool = True,
    ) -> Self:
        """Validate the arguments of `fit` that have these names."""
        return cls(
            validate_integer("max_iterations", max_iterations, 0),
            validate_range("tolerance", tolerance, 1e-12, 1),
            validate_bool("verify", verify),
            validate_bool("se", se),
            resolve_thread_count(threads),
        )


@dataclass(frozen=True)
class OptimizerRecord:
    """Convergence diagnostics of a fit, available as `Fit.optimiser`.

    Attributes
    ----------
    stop
        The termination reason: `"maximum"`, `"flat-maximum"` (a ridge), `"unverified"`,
        `"iteration-limit"` or `"stalled"`.
    iterations
        The number of optimiser iterations.
    evaluations
        The number of likelihood evaluations.
    information_builds
        The number of times that the observed information matrix was computed.
    start_log_likelihood
        The log-likelihood at the starting values.
    largest_gradient
        The largest absolute gradient component, over the free parameters without an active bound.
    nodes
        The number of quadrature nodes for each trait.
    blockwise
        Whether the model was too large for the full information matrix, so that only its per-item
        blocks were used.
    """

    stop: str
    iterations: int
    evaluations: int
    information_builds: int
    start_log_likelihood: float
    largest_gradient: float
    nodes: tuple[int, ...]
    blockwise: bool

    @property
    def converged(self) -> bool:
        """Whether `stop` is `"maximum"` or `"flat-maximum"`."""
        return self.stop in ("maximum", "flat-maximum")


@dataclass(frozen=True, eq=False)
class EstimationResult:
    """The estimates and convergence diagnostics of one estimation run."""

    spec: ModelSpec
    """The specification, with the estimates as the values of its free parameters."""
    data: ModelData
    standard_errors: Floats
    """By row of `spec`. NaN for a parameter that is fixed, on a bound or unidentified."""
    bound_mask: Mask
    """Whether each row of `spec` is free and on a bound."""
    covariance: Floats | None
    """Of the free rows. None unless the full information matrix was inverted."""
    derived_errors: DerivedErrors
    log_likelihood: float
    parameter_count: int
    optimizer_record: OptimizerRecord
    saved_nodes: Sequence[Floats]
    """An opaque record of each group's final quadrature nodes."""

    @property
    def respondent_count(self) -> int:
        """The number of examinees with at least one observed response."""
        return int(self.data.has_response.sum())

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, with `respondent_count` as the sample size."""
        return self.parameter_count * math.log(max(self.respondent_count, 1)) - 2 * self.log_likelihood

    @cached_property
    def item_estimates(self) -> ItemEstimates:
        ability, population = self.spec.ability, self.spec.latent.populations[0]
        rows = slice(ability.parameters.row_count)
        return ItemEstimates(
            ability,
            self.standard_errors[rows],
            self.bound_mask[rows],
            self.derived_errors,
            self.data.responses[0].count_by_item(),
            population.sds[: ability.trait_count],
            population.mean[0],
        )

    def _list_estimates(self, table_index: int) -> list[Estimate]:
        table = self.spec.tables[table_index]
        errors, bound_mask = (
            self.spec.split_rows(column)[table_index].tolist()
            for column in (self.standard_errors, self.bound_mask)
        )
        errors = [None if math.isnan(error) else error for error in errors]
        return list(
            map(Estimate, table.value.tolist(), errors, table.is_free.tolist(), bound_mask, strict=True)
        )

    @cached_property
    def populations(self) -> list[PopulationEstimates]:
        """The estimates of each group's latent distribution."""
        estimates = self._list_estimates(len(self.spec.measurement_models))
        row_indices = self.spec.latent.tabulate_rows(np.arange(len(estimates)))
        return [
            PopulationEstimates(*([estimates[row] for row in rows] for rows in group))
            for group in zip(*row_indices, strict=True)
        ]

    @property
    def process_estimates(self) -> list[Estimate]:
        """The estimates of the response process's parameters."""
        return self._list_estimates(-1)


def estimate_parameters(
    spec: ModelSpec, data: ModelData, options: EstimationOptions, starting_nodes: Sequence[Floats] = ()
) -> EstimationResult:
    """Estimate the free parameters of `spec`, starting from their values where it has them.

    If it has them all, the quadrature resumes from `starting_nodes`, the `saved_nodes` of an earlier run.
    """
    output = _core.fit_model(spec, data, options, starting_nodes)
    derived_errors = output.derived_standard_errors
    return EstimationResult(
        spec.with_values(output.values),
        data,
        output.standard_errors,
        output.bound_mask,
        output.covariance,
        DerivedErrors(derived_errors.discriminations, derived_errors.difficulties),
        output.log_likelihood,
        output.free_parameter_count,
        OptimizerRecord(
            stop=output.stop_reason,
            iterations=output.iteration_count,
            evaluations=output.evaluation_count,
            information_builds=output.information_build_count,
            start_log_likelihood=output.initial_log_likelihood,
            largest_gradient=output.max_abs_gradient,
            nodes=tuple(output.node_counts),
            blockwise=output.is_blockwise,
        ),
        output.saved_nodes,
    )
