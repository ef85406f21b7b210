//! One step of data augmentation for eight chains.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::Result;
use crate::missing::data::IncompleteData;
use crate::missing::layout::Form;
use crate::missing::sampler::batched::{
    BatchedMatrix, TILE_SIZE, ZERO, factorize_cholesky, multiply_matrices, solve_transposed_system,
};
use crate::missing::sampler::rng::BatchedRng;
use crate::missing::sampler::unplanned::UnplannedImputer;
use crate::runtime::Runtime;
use crate::simd::{AlignedVector, LANES, vectorized};

/// Reusable buffers for the intermediate results of one step.
#[derive(Default)]
pub struct StepWorkspace {
    /// The completed data's cross-products, in the lower triangle.
    pub sums: BatchedMatrix,
    /// The precision with a form's planned missing columns permuted first and Cholesky-factorized.
    permuted_precision: BatchedMatrix,
    permuted_inverse_diagonal: Vec<AlignedVector>,
    /// The marginal precision of the form's administered columns.
    marginal_precision: BatchedMatrix,
    /// The cross-products of the administered columns, later overwritten by their Cholesky factor.
    administered_products: BatchedMatrix,
    inverse_diagonal: Vec<AlignedVector>,
    draws: BatchedMatrix,
    unplanned_imputer: UnplannedImputer,
}

impl StepWorkspace {
    /// The I-step: draws the missing cells and accumulates only their cross-products in `sums`.
    pub fn impute_cross_products(
        &mut self,
        data: &IncompleteData,
        precision: &mut BatchedMatrix,
        rng: &mut BatchedRng,
        runtime: Runtime,
    ) -> Result<()> {
        self.sums.set_shape(data.width, data.width);
        (0..data.width).for_each(|i| self.sums.get_row_mut(i)[..=i].fill(ZERO));
        for form in &data.forms {
            runtime.check_interrupt()?;
            vectorized!(simd => self.factorize_precision(simd, form, precision));
            vectorized!(simd => self.impute_unplanned_cells(simd, form, rng, runtime))?;
            if !form.planned_columns.is_empty() {
                vectorized!(simd => self.impute_planned_cells(simd, form, rng));
            }
        }
        runtime.check_interrupt()
    }

    #[inline(always)]
    fn factorize_precision<S: Simd>(&mut self, simd: S, form: &Form, precision: &mut BatchedMatrix) {
        let (m, q) = (form.planned_columns.len(), form.administered_columns.len());
        self.permuted_precision.set_shape(m + q, m);
        for (i, &row) in form.planned_columns.iter().chain(&form.administered_columns).enumerate() {
            for (entry, &column) in
                self.permuted_precision.get_row_mut(i).iter_mut().zip(&form.planned_columns).take(i + 1)
            {
                *entry = *precision.get_symmetric_mut(row, column);
            }
        }
        factorize_cholesky(simd, &mut self.permuted_precision, m + q, m, &mut self.permuted_inverse_diagonal);
        if form.chunks.is_empty() {
            return;
        }
        self.marginal_precision.set_shape(q, q);
        let cross_factor = self.permuted_precision.view_rows(q, (m, 0));
        multiply_matrices(
            simd,
            (cross_factor, cross_factor),
            true,
            |_, _| 0..m,
            #[inline(always)]
            |i, j, explained| {
                let entry = precision[(form.administered_columns[i], form.administered_columns[j])]
                    .load(simd)
                    - explained;
                self.marginal_precision[(i, j)].store(entry);
                self.marginal_precision[(j, i)].store(entry);
            },
        );
    }

    #[inline(always)]
    fn impute_unplanned_cells<S: Simd>(
        &mut self,
        simd: S,
        form: &Form,
        rng: &mut BatchedRng,
        runtime: Runtime,
    ) -> Result<()> {
        let q = form.administered_columns.len();
        self.administered_products.set_shape(q, q);
        (0..q).for_each(|i| self.administered_products.get_row_mut(i).fill(ZERO));
        for chunk in &form.chunks {
            runtime.check_interrupt()?;
            self.unplanned_imputer.impute_chunk(
                simd,
                chunk,
                &self.marginal_precision,
                rng,
                &mut self.administered_products,
            );
        }
        for i in 0..q {
            for (j, &observed) in form.cross_products.col_as_slice(i)[..=i].iter().enumerate() {
                let sum = self.administered_products[(i, j)].load(simd)
                    + self.administered_products[(j, i)].load(simd)
                    + observed;
                self.administered_products[(j, i)] = ZERO;
                self.administered_products[(i, j)].store(sum);
                self.sums[(form.administered_columns[i], form.administered_columns[j])].add_vector(sum);
            }
        }
        Ok(())
    }

    /// Independent normal errors are invariant under rotation of the rows. A form's n rows can therefore
    /// be rotated into q rows that hold the Cholesky factor of its q administered columns, and n - q rows
    /// of pure error, whose cross-products are Wishart distributed. The cost is independent of n.
    #[inline(always)]
    fn impute_planned_cells<S: Simd>(&mut self, simd: S, form: &Form, rng: &mut BatchedRng) {
        let (m, q) = (form.planned_columns.len(), form.administered_columns.len());
        factorize_cholesky(simd, &mut self.administered_products, q, q, &mut self.inverse_diagonal);
        rng.draw_bartlett_factor(&mut self.draws, m, m + q, (form.row_count - q) as f64);
        multiply_matrices(
            simd,
            (
                self.permuted_precision.view_columns(m, (m, 0)),
                self.administered_products.view_columns(q, (0, 0)),
            ),
            false,
            |_, row| row..q,
            #[inline(always)]
            |i, row, linear_term| self.draws[(i, m + row)].add_vector(-linear_term),
        );
        solve_transposed_system(
            simd,
            &self.permuted_precision,
            &self.permuted_inverse_diagonal,
            &mut self.draws,
            m + q,
        );
        multiply_matrices(
            simd,
            (self.draws.view_rows(m, (0, m)), self.administered_products.view_rows(q, (0, 0))),
            false,
            |_, j| 0..q.min(j + TILE_SIZE),
            #[inline(always)]
            |i, j, sum| {
                self.sums
                    .get_symmetric_mut(form.planned_columns[i], form.administered_columns[j])
                    .add_vector(sum)
            },
        );
        let block = self.draws.view_rows(m, (0, 0));
        multiply_matrices(
            simd,
            (block, block),
            true,
            |i, _| i..m + q,
            #[inline(always)]
            |i, j, sum| self.sums[(form.planned_columns[i], form.planned_columns[j])].add_vector(sum),
        );
    }

    /// The P-step: draws the mean and precision given `sums`, which it overwrites. Returns each chain's
    /// minimum conditional variance of a variable given the preceding variables.
    pub fn draw_parameters(
        &mut self,
        data: &IncompleteData,
        ridge: f64,
        precision: &mut BatchedMatrix,
        rng: &mut BatchedRng,
    ) -> AlignedVector {
        let (width, n) = (data.width, data.row_count() as f64);
        // The constant's row of normal variates draws the mean. Its column would contribute only to a
        // term that is constant across data rows.
        rng.draw_bartlett_factor(
            &mut self.draws,
            width,
            width,
            if ridge > 0.0 { n + ridge } else { n - 1.0 },
        );
        self.draws[(0, 0)] = ZERO;
        let mut min_variances = AlignedVector([f64::INFINITY; LANES]);
        vectorized!(simd => {
            for j in 1..width {
                self.sums[(j, j)].add_vector(f64x8::splat(simd, ridge));
            }
            factorize_cholesky(simd, &mut self.sums, width, width, &mut self.inverse_diagonal);
            solve_transposed_system(simd, &self.sums, &self.inverse_diagonal, &mut self.draws, width);
            let factor = self.draws.view_rows(width, (0, 0));
            multiply_matrices(
                simd,
                (factor, factor),
                true,
                |i, _| i..width,
                #[inline(always)]
                |i, j, sum| precision[(i, j)].store(sum),
            );
        });
        for j in 1..width {
            for (min_variance, diagonal) in min_variances.0.iter_mut().zip(self.sums[(j, j)].0) {
                *min_variance =
                    min_variance.min(if diagonal.is_finite() { diagonal * diagonal / n } else { 0.0 });
            }
        }
        min_variances
    }
}
