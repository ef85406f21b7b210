//! Available-case (pairwise deletion) moments, with sandwich standard errors.

use faer::Mat;

use crate::Result;
use crate::missing::data::compute_column_means;
use crate::runtime::Runtime;

const ROWS_PER_TASK: usize = 512;

/// Matrices are row-major. A covariance is NaN if fewer than two cases have both variables.
pub struct AvailableCaseMoments {
    pub mean: Vec<f64>,
    /// Centered on each variable's mean over all cases in which it is observed.
    pub covariance: Vec<f64>,
    /// The standard error of the sum score's mean.
    pub total_mean_se: f64,
    /// The standard error of the sum score's variance.
    pub total_variance_se: f64,
    /// The standard error of the sum of the item variances divided by the sum score's variance.
    pub variance_ratio_se: f64,
}

/// Sums `compute_term` over chunks of rows, in an order that is independent of the thread count.
fn sum_over_rows(
    values: &[f64],
    variable_count: usize,
    runtime: Runtime,
    compute_term: impl Fn(&[f64]) -> Mat<f64> + Sync,
) -> Result<Mat<f64>> {
    let (tasks, mut sum): (Vec<_>, _) =
        (values.chunks(ROWS_PER_TASK * variable_count).collect(), compute_term(&[]));
    runtime.map_interruptible_tasks(&tasks, |rows, _| Ok(compute_term(rows)), |term| sum += term)?;
    Ok(sum)
}

/// A variables-by-rows matrix of `transform(variable, value)`, with 0 for missing cells.
fn map_observed_values(
    rows: &[f64],
    variable_count: usize,
    transform: impl Fn(usize, f64) -> f64,
) -> Mat<f64> {
    Mat::from_fn(variable_count, rows.len() / variable_count, |j, row| match rows[row * variable_count + j] {
        value if value.is_nan() => 0.0,
        value => transform(j, value),
    })
}

fn flatten_symmetric(symmetric: &Mat<f64>) -> Vec<f64> {
    (0..symmetric.ncols()).flat_map(|j| symmetric.col_as_slice(j)).copied().collect()
}

fn compute_cross_products(
    values: &[f64],
    variable_count: usize,
    runtime: Runtime,
    transform: impl Fn(usize, f64) -> f64 + Sync,
) -> Result<Mat<f64>> {
    sum_over_rows(values, variable_count, runtime, |rows| {
        let transformed = map_observed_values(rows, variable_count, &transform);
        &transformed * transformed.transpose()
    })
}

/// Counts the rows that observe each pair of variables. `values` is row-major, with NaN for missing.
pub fn count_pairwise_cases(values: &[f64], variable_count: usize, runtime: Runtime) -> Result<Vec<f64>> {
    compute_cross_products(values, variable_count, runtime, |_, _| 1.0)
        .map(|counts| flatten_symmetric(&counts))
}

/// Each standard error is the square root of the summed squared influence values, and assumes MCAR.
pub fn compute_available_case_moments(
    values: &[f64],
    variable_count: usize,
    runtime: Runtime,
) -> Result<AvailableCaseMoments> {
    let mean = compute_column_means(values, variable_count, |_, value| value);
    let center_value = |j: usize, value: f64| value - mean[j];
    let (n, sums) = (
        compute_cross_products(values, variable_count, runtime, |_, _| 1.0)?,
        compute_cross_products(values, variable_count, runtime, center_value)?,
    );
    let compute_covariance = |i, j| if n[(i, j)] > 1.0 { sums[(i, j)] / (n[(i, j)] - 1.0) } else { f64::NAN };
    let s = Mat::from_fn(variable_count, variable_count, compute_covariance);
    let weights = Mat::from_fn(variable_count, variable_count, |i, j| n[(i, j)].recip());
    let weighted = Mat::from_fn(variable_count, variable_count, |i, j| s[(i, j)] / n[(i, j)]);
    let (total, trace) = (s.sum(), s.diagonal().column_vector().sum());
    let squares = sum_over_rows(values, variable_count, runtime, |rows| {
        let (e, r) = (
            map_observed_values(rows, variable_count, center_value),
            map_observed_values(rows, variable_count, |_, _| 1.0),
        );
        let (we, wr) = (&weights * &e, &weighted * &r);
        let mut squares = Mat::zeros(3, 1);
        for row in 0..e.ncols() {
            let (mut mean_influence, mut total_influence, mut trace_influence) = (0.0, 0.0, 0.0);
            for j in 0..variable_count {
                let (e, r) = (e[(j, row)], r[(j, row)]);
                mean_influence += e * weights[(j, j)];
                total_influence += e * we[(j, row)] - r * wr[(j, row)];
                trace_influence += e * e * weights[(j, j)] - r * weighted[(j, j)];
            }
            let influences = [
                mean_influence,
                total_influence,
                (trace_influence - trace / total * total_influence) / total,
            ];
            (0..3).for_each(|index| squares[(index, 0)] += influences[index].powi(2));
        }
        squares
    })?;
    let [total_mean_se, total_variance_se, variance_ratio_se] =
        [0, 1, 2].map(|index| squares[(index, 0)].sqrt());
    Ok(AvailableCaseMoments {
        covariance: flatten_symmetric(&s),
        mean,
        total_mean_se,
        total_variance_se,
        variance_ratio_se,
    })
}
