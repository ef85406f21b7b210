//! The variance components of reliability coefficients.

use pyo3::prelude::*;
use rgfast_core::reliability;

use crate::responses::Responses;
use crate::runtime::run_without_gil;

#[pyclass(frozen, get_all, module = "rgfast._core")]
#[derive(Clone)]
pub struct UncoveredPairs {
    count: usize,
    example_columns: (usize, usize),
}

impl From<reliability::UncoveredPairs> for UncoveredPairs {
    fn from(pairs: reliability::UncoveredPairs) -> Self {
        Self { count: pairs.count, example_columns: pairs.example }
    }
}

#[pyclass(frozen, get_all, module = "rgfast._core")]
pub struct Omega {
    true_variance: f64,
    sample_variance: f64,
    model_variance: f64,
    loadings: Vec<f64>,
    converged: bool,
    uncovered_pairs: UncoveredPairs,
    degenerate_pair_count: usize,
}

#[pyfunction]
pub fn compute_omega(
    py: Python,
    responses: &Responses,
    columns: Vec<usize>,
    thread_count: usize,
) -> PyResult<Omega> {
    let omega = run_without_gil(py, thread_count, |runtime| {
        reliability::compute_omega(&responses.0, &columns, runtime)
    })?;
    Ok(Omega {
        true_variance: omega.true_variance,
        sample_variance: omega.sample_variance,
        model_variance: omega.model_variance,
        loadings: omega.loadings,
        converged: omega.converged,
        uncovered_pairs: omega.uncovered_pairs.into(),
        degenerate_pair_count: omega.degenerate_pair_count,
    })
}

#[pyclass(frozen, get_all, module = "rgfast._core")]
pub struct SumScoreVariance {
    item_variance_sum: f64,
    total_variance: f64,
    uncovered_pairs: UncoveredPairs,
}

#[pyfunction]
pub fn compute_sum_score_variance(
    py: Python,
    responses: &Responses,
    columns: Vec<usize>,
    thread_count: usize,
) -> PyResult<SumScoreVariance> {
    let variance = run_without_gil(py, thread_count, |runtime| {
        reliability::compute_sum_score_variance(&responses.0, &columns, runtime)
    })?;
    Ok(SumScoreVariance {
        item_variance_sum: variance.item_variance_sum,
        total_variance: variance.total_variance,
        uncovered_pairs: variance.uncovered_pairs.into(),
    })
}
