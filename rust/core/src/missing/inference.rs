//! The log-likelihood, Little's test and the expected information at an estimate.

use std::f64::consts::TAU;

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Scale};

use crate::Result;
use crate::linalg::vector::add_scaled_vector;
use crate::missing::conditional::{ConditionalNormal, compute_dot_product};
use crate::missing::data::IncompleteData;
use crate::missing::normal::MultivariateNormal;
use crate::missing::pattern::{Pattern, is_bit_set};
use crate::runtime::Runtime;

const PATTERNS_PER_TASK: usize = 256;

/// All values are in the original units of the data.
pub struct FitStatistics {
    pub log_likelihood: f64,
    pub little_statistic: f64,
    pub little_df: usize,
    /// The number of patterns with at least one observed cell.
    pub pattern_count: usize,
    /// The row-major covariance matrix of the estimated means, from the expected information.
    pub mean_covariance: Vec<f64>,
}

pub fn compute_fit_statistics(
    data: &IncompleteData,
    normal: &MultivariateNormal,
    runtime: Runtime,
) -> Result<FitStatistics> {
    let (variable_count, width) = (data.variable_count(), data.width);
    let sum_patterns = |patterns: &&[Pattern], runtime: Runtime| {
        let (mut deviance, mut little_statistic, mut missing_covariance) =
            (0.0, 0.0, Mat::zeros(width, width));
        for pattern in *patterns {
            runtime.check_interrupt()?;
            let (conditional, count) = (
                ConditionalNormal::new(&normal.precision, &pattern.missing_columns),
                pattern.row_indices.len() as f64,
            );
            let mut mean = vec![0.0; width];
            for &row in &pattern.row_indices {
                deviance += compute_squared_mahalanobis(normal, &conditional, pattern, data.get_row(row));
                add_scaled_vector(&mut mean, count.recip(), data.get_row(row));
            }
            let log_normalizer: f64 = iter_observed_variables(pattern, variable_count)
                .map(|j| (TAU * data.scales[j].powi(2)).ln())
                .sum();
            deviance +=
                count * (log_normalizer + normal.log_determinant - conditional.compute_log_determinant());
            little_statistic += count * compute_squared_mahalanobis(normal, &conditional, pattern, &mean);
            conditional.add_covariance(count, &mut missing_covariance);
        }
        Ok((deviance, little_statistic, missing_covariance))
    };
    let (mut deviance, mut little_statistic, mut missing_covariance) =
        (0.0, 0.0, Mat::<f64>::zeros(width, width));
    let tasks: Vec<_> = data.patterns.chunks(PATTERNS_PER_TASK).collect();
    runtime.map_interruptible_tasks(&tasks, sum_patterns, |sums| {
        (deviance, little_statistic) = (deviance + sums.0, little_statistic + sums.1);
        missing_covariance += sums.2;
    })?;
    // The information is W (n S - missing_covariance) W, for the covariance S and its inverse W.
    let retained_covariance =
        &normal.covariance * Scale(data.row_count() as f64) - missing_covariance.get(1.., 1..);
    let covariance = &normal.covariance * retained_covariance.partial_piv_lu().inverse() * &normal.covariance;
    let observed_counts = data.patterns.iter().map(|pattern| variable_count - pattern.missing_columns.len());
    Ok(FitStatistics {
        log_likelihood: -deviance / 2.0,
        little_statistic,
        little_df: observed_counts.clone().sum::<usize>() - variable_count,
        pattern_count: observed_counts.filter(|&count| count > 0).count(),
        mean_covariance: unstandardize_matrix(data, |i, j| covariance[(i, j)]),
    })
}

/// The indices of the variables observed in `pattern`, numbered without the constant column.
pub(super) fn iter_observed_variables(
    pattern: &Pattern,
    variable_count: usize,
) -> impl Iterator<Item = usize> {
    (0..variable_count).filter(|j| !is_bit_set(&pattern.mask, j + 1))
}

pub(super) fn unstandardize_matrix(
    data: &IncompleteData,
    get_entry: impl Fn(usize, usize) -> f64,
) -> Vec<f64> {
    let variable_count = data.variable_count();
    let pairs = (0..variable_count).flat_map(|i| (0..variable_count).map(move |j| (i, j)));
    pairs.map(|(i, j)| get_entry(i, j) * data.scales[i] * data.scales[j]).collect()
}

/// The squared Mahalanobis distance of the observed cells, which equals that of `row` completed with
/// its conditional means.
fn compute_squared_mahalanobis(
    normal: &MultivariateNormal,
    conditional: &ConditionalNormal,
    pattern: &Pattern,
    row: &[f64],
) -> f64 {
    let mut completed = row.to_vec();
    pattern
        .missing_columns
        .iter()
        .zip(conditional.impute_row(row, || 0.0))
        .for_each(|(&j, mean)| completed[j] = mean);
    let compute_term = |j: usize| {
        let column = normal.precision.col_as_slice(j);
        completed[j] * (2.0 * compute_dot_product(&column[..j], &completed[..j]) + column[j] * completed[j])
    };
    (0..row.len()).map(compute_term).sum()
}
