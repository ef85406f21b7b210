//! The EM algorithm for the mean and covariance (Schafer, Analysis of Incomplete Multivariate Data).

use faer::linalg::solvers::DenseSolveCore;
use faer::{Col, Mat, Scale, Side};

use crate::linalg::vector::add_scaled_vector;
use crate::missing::conditional::ConditionalNormal;
use crate::missing::data::IncompleteData;
use crate::missing::layout::{Chunk, Form};
use crate::missing::normal::MultivariateNormal;
use crate::runtime::Runtime;
use crate::{Error, Result};

/// The threshold on the final minimum eigenvalue divided by its value at `max_iterations / 2`. The ratio
/// is about 0.5 if the covariance tends to a singular matrix, and about 1 near an interior maximum.
const EIGENVALUE_DECAY_RATIO: f64 = 0.9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopReason {
    Converged,
    /// `max_iterations` was reached.
    IterationLimit,
    /// `max_iterations` was reached while the covariance was tending to a singular matrix.
    ApproachingSingularity,
    /// The variable with this index is a linear function of the others.
    Singular(usize),
}

pub struct EmFit {
    pub normal: MultivariateNormal,
    pub stop_reason: StopReason,
    pub iteration_count: usize,
    /// The previous iteration's estimate. The last update lies along EM's direction of slowest convergence.
    pub(super) previous: MultivariateNormal,
}

/// Computes the maximum likelihood estimate or, if `ridge` > 0, the posterior mode under a prior
/// equivalent to `ridge` uncorrelated rows.
pub fn run_em(
    data: &IncompleteData,
    ridge: f64,
    tolerance: f64,
    max_iterations: usize,
    runtime: Runtime,
) -> Result<EmFit> {
    let (variable_count, n) = (data.variable_count(), data.row_count() as f64);
    let divisor = if ridge > 0.0 { n + ridge + variable_count as f64 + 2.0 } else { n };
    let start =
        MultivariateNormal::new(Col::zeros(variable_count), Mat::identity(variable_count, variable_count))
            .expect("the identity matrix is positive definite");
    let mut fit = EmFit {
        normal: start.clone(),
        stop_reason: StopReason::IterationLimit,
        iteration_count: 0,
        previous: start,
    };
    let mut halfway_eigenvalue = 0.0;
    while fit.stop_reason == StopReason::IterationLimit && fit.iteration_count < max_iterations {
        let mut sums = Mat::zeros(data.width, data.width);
        for form in &data.forms {
            runtime.check_interrupt()?;
            add_expected_products(form, &fit.normal.precision, &mut sums, runtime)?;
        }
        let mean = Col::from_fn(variable_count, |j| sums[(j + 1, 0)] / n);
        let covariance = Mat::from_fn(variable_count, variable_count, |i, j| {
            let prior = if i == j { ridge } else { 0.0 };
            (sums[(i.max(j) + 1, i.min(j) + 1)] - n * (mean[i] * mean[j]) + prior) / divisor
        });
        fit.iteration_count += 1;
        match MultivariateNormal::new(mean, covariance) {
            Ok(next) => fit.previous = std::mem::replace(&mut fit.normal, next),
            Err(variable) => fit.stop_reason = StopReason::Singular(variable),
        }
        if fit.stop_reason == StopReason::IterationLimit
            && compute_parameter_change(&fit.previous, &fit.normal) <= tolerance
        {
            fit.stop_reason = StopReason::Converged;
        }
        if fit.iteration_count == max_iterations / 2 {
            halfway_eigenvalue = fit.normal.compute_min_eigenvalue();
        }
    }
    if fit.stop_reason == StopReason::IterationLimit
        && fit.normal.compute_min_eigenvalue() < EIGENVALUE_DECAY_RATIO * halfway_eigenvalue
    {
        fit.stop_reason = StopReason::ApproachingSingularity;
    }
    Ok(fit)
}

/// Includes the log-determinant, because the entries change very little as a matrix becomes singular.
fn compute_parameter_change(old: &MultivariateNormal, new: &MultivariateNormal) -> f64 {
    let max_entry_change =
        (&new.mean - &old.mean).norm_max().max((&new.covariance - &old.covariance).norm_max());
    max_entry_change.max((new.log_determinant - old.log_determinant).abs() / 10.0)
}

/// The E-step for one form: first its unplanned missing cells, then its planned missing columns.
fn add_expected_products(
    form: &Form,
    precision: &Mat<f64>,
    sums: &mut Mat<f64>,
    runtime: Runtime,
) -> Result<()> {
    let extract_submatrix = |rows: &[usize], columns: &[usize]| {
        Mat::from_fn(rows.len(), columns.len(), |i, j| precision.col_as_slice(columns[j])[rows[i]])
    };
    let (planned, administered) = (&form.planned_columns[..], &form.administered_columns[..]);
    let to_singular_error = |_| Error::Input("the covariance matrix is singular".into());
    let residual = extract_submatrix(planned, planned).llt(Side::Lower).map_err(to_singular_error)?.inverse();
    let cross = extract_submatrix(planned, administered);
    let slopes = -(&residual * &cross);
    let mut products = form.cross_products.clone();
    if !form.chunks.is_empty() {
        let marginal = extract_submatrix(administered, administered) + cross.transpose() * &slopes;
        let add_symmetrized =
            |unsymmetrized: Mat<f64>| products += &unsymmetrized + unsymmetrized.transpose();
        runtime.map_interruptible_tasks(
            &form.chunks,
            |chunk, runtime| compute_unsymmetrized_products(chunk, &marginal, runtime),
            add_symmetrized,
        )?;
    }
    let cross_block = &slopes * &products;
    let block = &cross_block * slopes.transpose() + residual * Scale(form.row_count as f64);
    for (rows, columns, terms) in [
        (administered, administered, products.as_ref()),
        (planned, administered, cross_block.as_ref()),
        (administered, planned, cross_block.transpose()),
        (planned, planned, block.as_ref()),
    ] {
        for (j, &column) in columns.iter().enumerate() {
            let sums = sums.col_as_slice_mut(column);
            rows.iter().zip(terms.col(j).iter()).for_each(|(&row, term)| sums[row] += term);
        }
    }
    Ok(())
}

/// Computes A, where A + A' is the missing cells' contribution to the expected cross-products.
fn compute_unsymmetrized_products(chunk: &Chunk, precision: &Mat<f64>, runtime: Runtime) -> Result<Mat<f64>> {
    let width = precision.nrows();
    let mut unsymmetrized = Mat::zeros(width, width);
    for (missing_columns, rows) in &chunk.pattern_runs {
        runtime.check_interrupt()?;
        let conditional = ConditionalNormal::new(precision, missing_columns);
        conditional.add_covariance(rows.len() as f64 / 2.0, &mut unsymmetrized);
        for row in chunk.values[rows.start * width..rows.end * width].chunks_exact(width) {
            let means = conditional.impute_row(row, || 0.0);
            for (&missing_column, &mean) in missing_columns.iter().zip(&means) {
                let column = unsymmetrized.col_as_slice_mut(missing_column);
                add_scaled_vector(column, mean, row);
                missing_columns
                    .iter()
                    .zip(&means)
                    .for_each(|(&other_column, other_mean)| column[other_column] += mean * other_mean / 2.0);
            }
        }
    }
    Ok(unsymmetrized)
}
