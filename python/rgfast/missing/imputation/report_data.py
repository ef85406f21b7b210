"""The analyses in the report of imputations."""

from dataclasses import dataclass

import polars as pl

from rgfast.base.numeric import Floats
from rgfast.missing.imputation.imputations import Imputations


@dataclass(frozen=True, eq=False, kw_only=True)
class ChainTraces:
    """The worst linear function of one group's imputation model."""

    group: str | None
    traces: Floats
    """By chain and iteration."""
    mean_trace: Floats
    autocorrelation: Floats
    """By lag, from lag 0."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ImputationReportData:
    imputation_count: int
    variable_count: int
    notes: tuple[str, ...]
    diagnostics: pl.DataFrame
    chains: tuple[ChainTraces, ...]
    """One entry per group that required an imputation model."""


def compute_imputation_report_data(imputations: Imputations) -> ImputationReportData:
    return ImputationReportData(
        imputation_count=len(imputations),
        variable_count=len(imputations.variables),
        notes=imputations.notes,
        diagnostics=imputations.diagnostics,
        chains=tuple(
            ChainTraces(
                group=chains.group,
                traces=chains.traces,
                mean_trace=chains.traces.mean(axis=0),
                autocorrelation=chains.autocorrelation,
            )
            for chains in imputations.chains
            if chains.traces.size
        ),
    )
