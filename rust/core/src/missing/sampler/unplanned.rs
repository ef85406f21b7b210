//! Imputes the unplanned missing cells of a chunk of rows, for eight chains.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::missing::layout::Chunk;
use crate::missing::sampler::batched::{BatchedMatrix, ZERO, factorize_cholesky};
use crate::missing::sampler::rng::BatchedRng;
use crate::simd::AlignedVector;

#[derive(Default)]
pub struct UnplannedImputer {
    /// A copy of the chunk's values. Copying reads memory sequentially, unlike the column-wise passes.
    chunk_values: Vec<f64>,
    /// Per missing cell: its entry of the precision times the row, later overwritten by the draw.
    values: Vec<AlignedVector>,
    normals: Vec<AlignedVector>,
    factor: BatchedMatrix,
    inverse_diagonal: Vec<AlignedVector>,
}

/// The data rows of up to N missing cells of one column, which share one pass over that column's row
/// of the precision or of the sums. The last row is repeated as padding.
#[inline(always)]
fn gather_rows<'a, const N: usize>(
    values: &'a [f64],
    missing_cells: &[(usize, usize)],
    width: usize,
) -> [&'a [f64]; N] {
    let mut rows = [&values[..width]; N];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = &values[missing_cells[index.min(missing_cells.len() - 1)].0 * width..][..width];
    }
    rows
}

impl UnplannedImputer {
    /// Adds A to `unsymmetrized`, where A + A' is the imputed cells' contribution to the cross-products.
    #[inline(always)]
    pub fn impute_chunk<S: Simd>(
        &mut self,
        simd: S,
        chunk: &Chunk,
        precision: &BatchedMatrix,
        rng: &mut BatchedRng,
        unsymmetrized: &mut BatchedMatrix,
    ) {
        self.values.resize(chunk.missing_count, ZERO);
        self.normals.resize(chunk.missing_count, ZERO);
        rng.draw_normals(&mut self.normals);
        self.chunk_values.clone_from(&chunk.values);
        let is_dense = chunk.missing_count > 6 * chunk.missing_by_column.len();
        if is_dense {
            self.multiply_by_precision::<S, 8>(simd, chunk, precision)
        } else {
            self.multiply_by_precision::<S, 2>(simd, chunk, precision)
        }
        let mut missing_index = 0;
        for (missing_columns, rows) in &chunk.pattern_runs {
            self.factor.set_shape(missing_columns.len(), missing_columns.len());
            for (i, &column) in missing_columns.iter().enumerate() {
                let row = precision.get_row(column);
                self.factor
                    .get_row_mut(i)
                    .iter_mut()
                    .zip(&missing_columns[..=i])
                    .for_each(|(entry, &j)| *entry = row[j]);
            }
            factorize_cholesky(
                simd,
                &mut self.factor,
                missing_columns.len(),
                missing_columns.len(),
                &mut self.inverse_diagonal,
            );
            for _ in rows.clone() {
                self.draw_row(simd, missing_index, missing_columns, unsymmetrized);
                missing_index += missing_columns.len();
            }
        }
        if is_dense {
            self.add_observed_products::<S, 8>(simd, chunk, unsymmetrized)
        } else {
            self.add_observed_products::<S, 2>(simd, chunk, unsymmetrized)
        }
    }

    #[inline(always)]
    fn multiply_by_precision<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        chunk: &Chunk,
        precision: &BatchedMatrix,
    ) {
        let width = chunk.missing_by_column.len();
        for (column, missing_cells) in chunk.missing_by_column.iter().enumerate() {
            let weights = &precision.get_row(column)[..width];
            for missing_cells in missing_cells.chunks(N) {
                let (rows, mut sums) = (
                    gather_rows::<N>(&self.chunk_values, missing_cells, width),
                    [f64x8::splat(simd, 0.0); N],
                );
                for j in 0..width {
                    for (sum, row) in sums.iter_mut().zip(rows) {
                        *sum = weights[j].load(simd).mul_add(f64x8::splat(simd, row[j]), *sum);
                    }
                }
                for (&(_, missing_index), sum) in missing_cells.iter().zip(sums) {
                    self.values[missing_index].store(sum);
                }
            }
        }
    }

    /// Solves L' y = z - inverse(L) b for the draw y, where L L' is the precision of `missing_columns`,
    /// z is standard normal, and b is the result of [`Self::multiply_by_precision`].
    #[inline(always)]
    fn draw_row<S: Simd>(
        &mut self,
        simd: S,
        missing_index: usize,
        missing_columns: &[usize],
        unsymmetrized: &mut BatchedMatrix,
    ) {
        let (values, draws) = (
            &mut self.values[missing_index..][..missing_columns.len()],
            &mut self.normals[missing_index..][..missing_columns.len()],
        );
        for i in 0..missing_columns.len() {
            let mut residual = values[i].load(simd);
            for (entry, value) in self.factor.get_row(i).iter().zip(&values[..i]) {
                residual -= entry.load(simd) * value.load(simd);
            }
            values[i].store(residual * self.inverse_diagonal[i].load(simd));
            draws[i].add_vector(-values[i].load(simd));
        }
        for i in (0..missing_columns.len()).rev() {
            let value = draws[i].load(simd) * self.inverse_diagonal[i].load(simd);
            for (draw, entry) in draws[..i].iter_mut().zip(self.factor.get_row(i)) {
                draw.add_vector(-value * entry.load(simd));
            }
            values[i].store(value);
            let sums = unsymmetrized.get_row_mut(missing_columns[i]);
            sums[missing_columns[i]].add_vector(value * value * 0.5);
            for (&column, other) in missing_columns.iter().zip(&*values).skip(i + 1) {
                sums[column].add_vector(value * other.load(simd));
            }
        }
    }

    #[inline(always)]
    fn add_observed_products<S: Simd, const N: usize>(
        &self,
        simd: S,
        chunk: &Chunk,
        unsymmetrized: &mut BatchedMatrix,
    ) {
        let width = chunk.missing_by_column.len();
        for (column, missing_cells) in chunk.missing_by_column.iter().enumerate() {
            let sums = &mut unsymmetrized.get_row_mut(column)[..width];
            for missing_cells in missing_cells.chunks(N) {
                let (rows, mut values) = (
                    gather_rows::<N>(&self.chunk_values, missing_cells, width),
                    [f64x8::splat(simd, 0.0); N],
                );
                for (value, &(_, missing_index)) in values.iter_mut().zip(missing_cells) {
                    *value = self.values[missing_index].load(simd);
                }
                for j in 0..width {
                    let mut sum = sums[j].load(simd);
                    for (value, row) in values.iter().zip(rows) {
                        sum = value.mul_add(f64x8::splat(simd, row[j]), sum);
                    }
                    sums[j].store(sum);
                }
            }
        }
    }
}
