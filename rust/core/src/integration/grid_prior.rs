//! The normal prior at the nodes of a product grid, and sums of its derivatives over the nodes.

use faer::Mat;
use fearless_simd::prelude::*;

use crate::latent::normal::{Moments, Normal};
use crate::linalg::small_matrix::SmallMatrix;
use crate::quadrature::product_grid::ProductGrid;
use crate::simd::{AlignedVector, LANES, Table, exp, vectorized};

/// The lower bound on the log density, which prevents underflow in products of weights.
const MIN_LOG_DENSITY: f64 = -460.0;

pub struct GridPrior {
    pub distribution: Normal,
    /// The prior probability of each node, in one row.
    pub weights: Table,
}

impl GridPrior {
    pub fn new(product_grid: &ProductGrid, distribution: Normal) -> Self {
        let (precision, scale) = (&distribution.precision, distribution.max_density);
        let (inner_trait, mut exponents, mut volumes) = (
            product_grid.inner_trait,
            Vec::with_capacity(product_grid.node_count()),
            Vec::with_capacity(product_grid.node_count()),
        );
        for (row, AlignedVector(origin)) in product_grid.rows.iter().zip(&product_grid.row_origins) {
            let inner_values = product_grid.inner_values(row);
            let (constant, linear) = (
                precision.compute_quadratic_form(origin),
                2.0 * precision.multiply_transposed(origin)[inner_trait],
            );
            exponents.extend(
                inner_values
                    .iter()
                    .map(|x| -0.5 * (constant + x * (linear + x * precision.rows[inner_trait][inner_trait]))),
            );
            let get_widths = |t: usize| &product_grid.grids[t].widths[product_grid.grid_index(row, 0, t)..];
            let outer_volume: f64 =
                (0..precision.size).filter(|&t| t != inner_trait).map(|t| get_widths(t)[0]).product();
            volumes.extend(
                get_widths(inner_trait)[..row.length].iter().map(|width| scale * outer_volume * width),
            );
        }
        let (exponents, mut weights) =
            (Table::from_values(&exponents), Table::from_values_with_padding(&volumes));
        vectorized!(simd => {
            for (weight, exponent) in weights.vectors_mut().iter_mut().zip(exponents.vectors()) {
                weight.store(weight.load(simd) * exp(exponent.load(simd).max(MIN_LOG_DENSITY)));
            }
        });
        Self { distribution, weights }
    }

    /// Returns three coefficient rows per grid row, along which each score is quadratic in the inner trait.
    pub fn compute_row_coefficients(&self, product_grid: &ProductGrid) -> Table {
        let Normal { precision, trait_pairs, .. } = &self.distribution;
        let mut table = Table::zeros(3 * product_grid.rows.len(), trait_pairs.len().div_ceil(LANES));
        let slope = &precision.rows[product_grid.inner_trait];
        for (row, AlignedVector(origin)) in product_grid.row_origins.iter().enumerate() {
            let v = precision.multiply_transposed(origin);
            self.distribution.compute_scores(origin, table.values_mut(3 * row));
            for (k, &(s, t)) in trait_pairs.iter().enumerate() {
                table.values_mut(3 * row + 1)[k] = v[s] * slope[t] + slope[s] * v[t];
                table.values_mut(3 * row + 2)[k] = slope[s] * slope[t];
            }
        }
        table
    }

    /// Returns the moments of the nodes, weighted by `counts`.
    pub fn compute_moments(&self, product_grid: &ProductGrid, counts: &[f64]) -> Moments {
        let (mut total, mut squares, inner_trait) =
            (0.0, SmallMatrix::zeros(self.distribution.precision.size), product_grid.inner_trait);
        for (row, &AlignedVector(mut center)) in product_grid.rows.iter().zip(&product_grid.row_origins) {
            let inner_values = product_grid.inner_values(row);
            let sums = counts[row.node_range()]
                .iter()
                .zip(inner_values)
                .fold([0.0; 3], |[n, a, b], (count, x)| [n + count, a + count * x, b + count * x * x]);
            center[inner_trait] = sums[1] / sums[0].max(f64::MIN_POSITIVE);
            total += sums[0];
            squares.add_outer_product(sums[0], &center);
            squares.rows[inner_trait][inner_trait] += sums[2] - sums[1] * center[inner_trait];
        }
        Moments { total_weight: total, squares }
    }

    /// Returns the sum over nodes of -count * p'' / p, where p is the prior density.
    pub fn compute_hessian_term(&self, product_grid: &ProductGrid, counts: &[f64]) -> Mat<f64> {
        let mut hessian_term =
            self.distribution.compute_observed_information(&self.compute_moments(product_grid, counts));
        let mut scores = vec![0.0; self.distribution.trait_pairs.len()];
        for (index, row) in product_grid.rows.iter().enumerate() {
            for (step, count) in counts[row.node_range()].iter().enumerate() {
                self.distribution.compute_scores(&product_grid.get_point(index, step).0, &mut scores);
                for (j, right) in scores.iter().enumerate() {
                    hessian_term
                        .col_as_slice_mut(j)
                        .iter_mut()
                        .zip(&scores)
                        .for_each(|(sum, left)| *sum -= count * left * right);
                }
            }
        }
        hessian_term
    }
}
