//! A multivariate normal distribution of z-scores, and imputation from it.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Col, Mat, Side};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::Result;
use crate::missing::conditional::ConditionalNormal;
use crate::missing::data::{IncompleteData, ROWS_PER_CHECK};
use crate::runtime::Runtime;

/// A covariance is treated as singular if any variable has 1 - R^2 below this value, given the others.
pub(super) const SINGULARITY_TOLERANCE: f64 = 1e-9;

pub type Stream = Xoshiro256PlusPlus;

/// Non-overlapping random streams, one per chain, for the group of rows with `group_index`.
pub fn create_streams(seed: u64, group_index: usize) -> impl Iterator<Item = Stream> {
    let mut stream = Stream::seed_from_u64(seed);
    (0..group_index).for_each(|_| stream.long_jump());
    std::iter::repeat_with(move || {
        stream.jump();
        stream.clone()
    })
}

#[derive(Clone)]
pub struct MultivariateNormal {
    pub(super) mean: Col<f64>,
    pub(super) covariance: Mat<f64>,
    /// The matrix whose quadratic form in (1, y) is the squared Mahalanobis distance of y.
    pub(super) precision: Mat<f64>,
    pub(super) log_determinant: f64,
}

impl MultivariateNormal {
    /// If `covariance` is singular, returns the index of a linearly dependent variable as the error.
    pub(super) fn new(mean: Col<f64>, covariance: Mat<f64>) -> std::result::Result<Self, usize> {
        use faer::linalg::cholesky::llt::factor::LltError::NonPositivePivot;
        let variable_count = mean.nrows();
        let factor = covariance
            .llt(Side::Lower)
            .map_err(|NonPositivePivot { index }| index.min(variable_count - 1))?;
        let inverse = factor.inverse();
        if let Some(j) =
            (0..variable_count).rfind(|&j| inverse[(j, j)] * covariance[(j, j)] * SINGULARITY_TOLERANCE > 1.0)
        {
            return Err(j);
        }
        let linear_term = &inverse * &mean;
        let precision = Mat::from_fn(variable_count + 1, variable_count + 1, |i, j| match (i, j) {
            (0, 0) => linear_term.transpose() * &mean,
            (0, j) | (j, 0) => -linear_term[j - 1],
            _ => inverse[(i - 1, j - 1)],
        });
        let log_determinant = (0..variable_count).map(|j| 2.0 * factor.L()[(j, j)].ln()).sum();
        Ok(Self { mean, covariance, precision, log_determinant })
    }

    /// The mean and the row-major covariance, in the original units of `data`.
    pub fn compute_moments(&self, data: &IncompleteData) -> (Vec<f64>, Vec<f64>) {
        let (variable_count, scales) = (data.variable_count(), &data.scales);
        let get_entry = |i: usize, j: usize| self.covariance[(i.max(j), i.min(j))] * (scales[i] * scales[j]);
        (
            (0..variable_count).map(|j| data.centers[j] + scales[j] * self.mean[j]).collect(),
            (0..variable_count * variable_count)
                .map(|index| get_entry(index / variable_count, index % variable_count))
                .collect(),
        )
    }

    /// The smallest eigenvalue of the correlation matrix.
    pub fn compute_min_eigenvalue(&self) -> f64 {
        let (variable_count, s) = (self.mean.nrows(), &self.covariance);
        let correlation =
            Mat::from_fn(variable_count, variable_count, |i, j| s[(i, j)] / (s[(i, i)] * s[(j, j)]).sqrt());
        correlation.self_adjoint_eigenvalues(Side::Lower).map_or(f64::NAN, |values| values[0])
    }

    /// Imputes every missing cell, in row-major order and original units: a draw from `stream`, or the
    /// conditional mean if `stream` is `None`.
    pub fn impute_missing(
        &self,
        data: &IncompleteData,
        stream: Option<&mut Stream>,
        runtime: Runtime,
    ) -> Result<Vec<f64>> {
        impute_from_precision(data, &self.precision, stream, runtime)
    }
}

pub(super) fn impute_from_precision(
    data: &IncompleteData,
    precision: &Mat<f64>,
    mut stream: Option<&mut Stream>,
    runtime: Runtime,
) -> Result<Vec<f64>> {
    let mut imputed = vec![0.0; data.missing_count()];
    for pattern in &data.patterns {
        let conditional = ConditionalNormal::new(precision, &pattern.missing_columns);
        for (index, &row) in pattern.row_indices.iter().enumerate() {
            if index % ROWS_PER_CHECK == 0 {
                runtime.check_interrupt()?;
            }
            let draw_normal = || stream.as_mut().map_or(0.0, |stream| stream.sample(StandardNormal));
            let scores = conditional
                .impute_row(data.get_row(row), draw_normal)
                .into_iter()
                .zip(&pattern.missing_columns);
            for (cell, (score, j)) in imputed[data.missing_offsets[row]..].iter_mut().zip(scores) {
                *cell = data.centers[j - 1] + data.scales[j - 1] * score;
            }
        }
    }
    Ok(imputed)
}
