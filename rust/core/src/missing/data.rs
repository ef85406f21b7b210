//! Standardized rows, grouped by missingness pattern.

use std::collections::HashMap;

use crate::Result;
use crate::missing::layout::{Form, detect_forms};
use crate::missing::pattern::{Pattern, is_bit_set};
use crate::runtime::Runtime;

/// The number of rows between interrupt checks, in loops with little work per row.
pub(super) const ROWS_PER_CHECK: usize = 256;

pub struct IncompleteData {
    /// Row-major: the constant 1, then z-scores, with 0 in missing cells.
    values: Vec<f64>,
    pub(super) width: usize,
    pub(super) centers: Vec<f64>,
    pub(super) scales: Vec<f64>,
    pub(super) patterns: Vec<Pattern>,
    pub(super) forms: Vec<Form>,
    /// Each row's offset into the row-major list of missing cells, followed by that list's length.
    pub(super) missing_offsets: Vec<usize>,
}

impl IncompleteData {
    /// `values` is row-major, with NaN for missing cells. Every variable must have nonzero variance.
    pub fn new(values: &[f64], variable_count: usize, runtime: Runtime) -> Result<Self> {
        let centers = compute_column_means(values, variable_count, |_, value| value);
        let variances = compute_column_means(values, variable_count, |j, value| (value - centers[j]).powi(2));
        let scales: Vec<f64> = variances.into_iter().map(f64::sqrt).collect();
        let width = variable_count + 1;
        let (mut standardized, mut missing_offsets) =
            (Vec::with_capacity(values.len() / variable_count * width), vec![0]);
        let (mut patterns, mut pattern_indices) = (Vec::<Pattern>::new(), HashMap::new());
        let mut mask = vec![0u64; width.div_ceil(64)];
        for (row, values) in values.chunks_exact(variable_count).enumerate() {
            if row % ROWS_PER_CHECK == 0 {
                runtime.check_interrupt()?;
            }
            standardized.push(1.0);
            standardized.extend(
                values.iter().zip(&centers).zip(&scales).map(|((value, center), scale)| {
                    if value.is_nan() { 0.0 } else { (value - center) / scale }
                }),
            );
            mask.fill(0);
            for (j, _) in (1..).zip(values).filter(|(_, value)| value.is_nan()) {
                mask[j / 64] |= 1 << (j % 64);
            }
            let pattern_index = pattern_indices.get(&mask).copied().unwrap_or_else(|| {
                let missing_columns = (1..width).filter(|&j| is_bit_set(&mask, j)).collect();
                pattern_indices.insert(mask.clone(), patterns.len());
                patterns.push(Pattern { missing_columns, mask: mask.clone(), row_indices: Vec::new() });
                patterns.len() - 1
            });
            patterns[pattern_index].row_indices.push(row);
            missing_offsets.push(missing_offsets[row] + patterns[pattern_index].missing_columns.len());
        }
        let forms = detect_forms(&standardized, width, &patterns, runtime)?;
        Ok(Self { values: standardized, width, centers, scales, patterns, forms, missing_offsets })
    }

    pub fn row_count(&self) -> usize {
        self.missing_offsets.len() - 1
    }

    pub fn variable_count(&self) -> usize {
        self.width - 1
    }

    pub fn missing_count(&self) -> usize {
        self.missing_offsets[self.row_count()]
    }

    /// The mean squared z-score of `imputed`, which has one value per missing cell in row-major order.
    pub fn compute_mean_square(&self, imputed: &[f64]) -> f64 {
        let mut sum = 0.0;
        for pattern in &self.patterns {
            for &row in &pattern.row_indices {
                for (value, j) in imputed[self.missing_offsets[row]..].iter().zip(&pattern.missing_columns) {
                    sum += ((value - self.centers[j - 1]) / self.scales[j - 1]).powi(2);
                }
            }
        }
        sum / self.missing_count() as f64
    }

    pub(super) fn get_row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }
}

/// The mean of `transform(column, value)` over each column's observed cells.
pub(super) fn compute_column_means(
    values: &[f64],
    column_count: usize,
    transform: impl Fn(usize, f64) -> f64,
) -> Vec<f64> {
    let mut sums = vec![(0.0, 0.0); column_count];
    for row in values.chunks_exact(column_count) {
        for (j, (&value, sum)) in row.iter().zip(&mut sums).enumerate() {
            if !value.is_nan() {
                *sum = (sum.0 + transform(j, value), sum.1 + 1.0);
            }
        }
    }
    sums.into_iter().map(|(sum, count)| sum / count).collect()
}
