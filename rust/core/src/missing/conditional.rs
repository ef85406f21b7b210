//! The conditional distribution of a row's missing cells given its observed cells.
//!
//! These matrices usually have only a few rows, where plain loops are faster than a linear algebra library.

use faer::Mat;

use crate::linalg::vector::add_scaled_vector;

pub(super) struct ConditionalNormal<'a> {
    precision: &'a Mat<f64>,
    missing_columns: &'a [usize],
    /// The row-major inverse of the lower Cholesky factor of the precision of `missing_columns`.
    inverse_cholesky: Vec<f64>,
}

/// Uses eight independent accumulators, so that the compiler can vectorize the loop.
pub(super) fn compute_dot_product(left: &[f64], right: &[f64]) -> f64 {
    let ((left_chunks, left), (right_chunks, right)) = (left.as_chunks::<8>(), right.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (left, right) in left_chunks.iter().zip(right_chunks) {
        (0..8).for_each(|lane| sums[lane] += left[lane] * right[lane]);
    }
    sums.iter().sum::<f64>() + left.iter().zip(right).map(|(a, b)| a * b).sum::<f64>()
}

impl<'a> ConditionalNormal<'a> {
    pub fn new(precision: &'a Mat<f64>, missing_columns: &'a [usize]) -> Self {
        let size = missing_columns.len();
        let (mut inverse_cholesky, mut cross) = (vec![0.0; size * size], vec![0.0; size]);
        for (i, &missing_column) in missing_columns.iter().enumerate() {
            let column = precision.col_as_slice(missing_column);
            (0..i).for_each(|j| cross[j] = column[missing_columns[j]]);
            let (previous_rows, remaining_rows) = inverse_cholesky.split_at_mut(i * size);
            let (row, mut pivot) = (&mut remaining_rows[..=i], column[missing_column]);
            for j in 0..i {
                let previous_row = &previous_rows[j * size..][..=j];
                let factor: f64 = previous_row.iter().zip(&cross).map(|(a, b)| a * b).sum();
                pivot -= factor * factor;
                add_scaled_vector(row, -factor, previous_row);
            }
            row[i] = 1.0;
            let scale = pivot.sqrt().recip();
            row.iter_mut().for_each(|value| *value *= scale);
        }
        Self { precision, missing_columns, inverse_cholesky }
    }

    fn iter_factor_rows(&self) -> impl Iterator<Item = &[f64]> {
        (0..self.missing_columns.len())
            .map(|i| &self.inverse_cholesky[i * self.missing_columns.len()..][..=i])
    }

    /// A conditional draw of the missing cells if `draw_normal` is standard normal, or their conditional
    /// means if it returns 0. `row` must contain 0 in its missing cells.
    pub fn impute_row(&self, row: &[f64], mut draw_normal: impl FnMut() -> f64) -> Vec<f64> {
        let linear_term: Vec<f64> = self
            .missing_columns
            .iter()
            .map(|&j| compute_dot_product(self.precision.col_as_slice(j), row))
            .collect();
        let mut values = vec![0.0; self.missing_columns.len()];
        for factor_row in self.iter_factor_rows() {
            add_scaled_vector(
                &mut values,
                draw_normal() - compute_dot_product(factor_row, &linear_term[..factor_row.len()]),
                factor_row,
            );
        }
        values
    }

    /// Adds `weight` times the conditional covariance to the `missing_columns` submatrix of `sum`.
    pub fn add_covariance(&self, weight: f64, sum: &mut Mat<f64>) {
        let mut covariance = vec![0.0; self.missing_columns.len()];
        for (a, &missing_column) in self.missing_columns.iter().enumerate() {
            covariance.fill(0.0);
            self.iter_factor_rows().skip(a).for_each(|factor_row| {
                add_scaled_vector(&mut covariance, weight * factor_row[a], factor_row)
            });
            let column = sum.col_as_slice_mut(missing_column);
            self.missing_columns
                .iter()
                .zip(&covariance)
                .for_each(|(&other_column, term)| column[other_column] += term);
        }
    }

    pub fn compute_log_determinant(&self) -> f64 {
        self.iter_factor_rows().map(|factor_row| 2.0 * factor_row[factor_row.len() - 1].ln()).sum()
    }
}
