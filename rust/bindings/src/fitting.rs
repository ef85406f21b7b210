//! Bindings for model estimation.

use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;
use rgfast_core::estimation::{self, FitOptions};
use rgfast_core::optimize::optimizer::{StopReason, StoppingCriteria};

use crate::responses::build_matrix;
use crate::runtime::run_without_gil;
use crate::specification::{DerivedParameters, ModelDataInput, ModelSpecInput};

#[derive(FromPyObject)]
pub struct FitOptionsInput {
    max_iterations: usize,
    tolerance: f64,
    verify_maximum: bool,
    compute_standard_errors: bool,
    thread_count: usize,
}

/// The fields of `FitResult`, `Estimates` and `ConvergenceRecord`.
#[pyclass(frozen, get_all, module = "rgfast._core")]
pub struct FitOutput {
    values: Py<PyArray1<f64>>,
    standard_errors: Py<PyArray1<f64>>,
    bound_mask: Py<PyArray1<bool>>,
    covariance: Option<Py<PyArray2<f64>>>,
    derived_standard_errors: Py<DerivedParameters>,
    log_likelihood: f64,
    free_parameter_count: usize,
    stop_reason: &'static str,
    iteration_count: usize,
    evaluation_count: usize,
    information_build_count: usize,
    initial_log_likelihood: f64,
    max_abs_gradient: f64,
    node_counts: Vec<usize>,
    is_blockwise: bool,
    saved_nodes: Vec<Py<PyArray1<f64>>>,
}

#[pyfunction]
pub fn fit_model(
    py: Python,
    spec: ModelSpecInput,
    data: ModelDataInput,
    options: FitOptionsInput,
    starting_nodes: Vec<Vec<f64>>,
) -> PyResult<FitOutput> {
    let (spec, data) = (spec.to_spec()?, data.to_data()?);
    let FitOptionsInput { max_iterations, tolerance, verify_maximum, compute_standard_errors, thread_count } =
        options;
    let limits = StoppingCriteria { max_iterations, tolerance, verify_maximum };
    let result = run_without_gil(py, thread_count, |runtime| {
        estimation::fit_model(
            &spec,
            &data,
            FitOptions { limits, compute_standard_errors },
            &starting_nodes,
            runtime,
        )
    })?;
    let (estimates, convergence) = (result.estimates, result.convergence);
    let to_square_matrix = |entries: Vec<f64>| {
        let size = entries.len().isqrt();
        build_matrix(py, entries, [size, size]).map(Bound::unbind)
    };
    Ok(FitOutput {
        values: PyArray1::from_vec(py, estimates.values).unbind(),
        standard_errors: PyArray1::from_vec(py, estimates.standard_errors).unbind(),
        bound_mask: PyArray1::from_vec(py, estimates.bound_mask).unbind(),
        covariance: estimates.covariance.map(to_square_matrix).transpose()?,
        derived_standard_errors: Py::new(
            py,
            DerivedParameters::new(py, &estimates.derived, |estimate| estimate.standard_error),
        )?,
        log_likelihood: result.log_likelihood,
        free_parameter_count: result.free_parameter_count,
        stop_reason: match convergence.stop_reason {
            StopReason::Maximum => "maximum",
            StopReason::FlatMaximum => "flat-maximum",
            StopReason::Unverified => "unverified",
            StopReason::IterationLimit => "iteration-limit",
            StopReason::Stalled => "stalled",
        },
        iteration_count: convergence.iteration_count,
        evaluation_count: convergence.evaluation_count,
        information_build_count: convergence.information_build_count,
        initial_log_likelihood: convergence.initial_log_likelihood,
        max_abs_gradient: convergence.max_abs_gradient,
        node_counts: convergence.node_counts,
        is_blockwise: convergence.is_blockwise,
        saved_nodes: result
            .saved_nodes
            .into_iter()
            .map(|record| PyArray1::from_vec(py, record).unbind())
            .collect(),
    })
}
