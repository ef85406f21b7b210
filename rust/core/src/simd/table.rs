//! Cache-line-aligned vectors and tables for the SIMD kernels.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::simd::level::vectorized;

/// The number of `f64` elements per vector. Narrower instruction sets use several registers per vector.
pub const LANES: usize = 8;

/// One SIMD vector in memory, aligned to a cache line.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct AlignedVector(pub [f64; LANES]);

impl AlignedVector {
    pub const ZERO: Self = Self([0.0; LANES]);

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::simd_from(simd, self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, value: f64x8<S>) {
        self.0 = *value;
    }

    #[inline(always)]
    pub fn add_vector<S: Simd>(&mut self, value: f64x8<S>) {
        self.store(self.load(value.simd) + value);
    }
}

/// A row-major table of values at the nodes of a grid. Each row is `width` vectors long.
#[derive(Clone, Debug)]
pub struct Table {
    vectors: Vec<AlignedVector>,
    width: usize,
}

impl Table {
    pub fn from_element(row_count: usize, width: usize, value: f64) -> Self {
        Self { vectors: vec![AlignedVector([value; LANES]); row_count * width], width }
    }

    pub fn zeros(row_count: usize, width: usize) -> Self {
        Self::from_element(row_count, width, 0.0)
    }

    /// Builds a one-row table from `values`, zero-padded to a multiple of `LANES`.
    pub fn from_values(values: &[f64]) -> Self {
        let mut table = Self::zeros(1, values.len().div_ceil(LANES));
        table.values_mut(0)[..values.len()].copy_from_slice(values);
        table
    }

    /// Resizes the table and fills it with zeros, reusing its allocation.
    #[inline(always)]
    pub fn reset(&mut self, row_count: usize, width: usize) {
        self.vectors.clear();
        self.vectors.resize(row_count * width, AlignedVector::ZERO);
        self.width = width;
    }

    pub fn row_count(&self) -> usize {
        self.vectors.len() / self.width
    }

    /// The number of vectors per row.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[AlignedVector] {
        self.row_with_width(row, self.width)
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [AlignedVector] {
        self.row_with_width_mut(row, self.width)
    }

    /// Like [`Table::row`], for callers whose `width` is a compile-time constant.
    #[inline(always)]
    pub fn row_with_width(&self, row: usize, width: usize) -> &[AlignedVector] {
        &self.vectors[row * width..row * width + width]
    }

    #[inline(always)]
    pub fn row_with_width_mut(&mut self, row: usize, width: usize) -> &mut [AlignedVector] {
        &mut self.vectors[row * width..row * width + width]
    }

    #[inline(always)]
    pub fn values(&self, row: usize) -> &[f64] {
        bytemuck::cast_slice(self.row(row))
    }

    #[inline(always)]
    pub fn values_mut(&mut self, row: usize) -> &mut [f64] {
        bytemuck::cast_slice_mut(self.row_mut(row))
    }

    /// Loads the vector that starts at element index `start`, which need not be a multiple of `LANES`.
    #[inline(always)]
    pub fn load_unaligned<S: Simd>(&self, simd: S, start: usize) -> f64x8<S> {
        f64x8::from_slice(simd, &bytemuck::cast_slice(&self.vectors)[start..start + LANES])
    }

    /// Builds a one-row table with an extra zero vector, so that an unaligned load can start at any value.
    pub fn from_values_with_padding(values: &[f64]) -> Self {
        let mut table = Self::zeros(1, values.len().div_ceil(LANES) + 1);
        table.values_mut(0)[..values.len()].copy_from_slice(values);
        table
    }

    /// The vectors of `rows`, as one contiguous slice.
    #[inline(always)]
    pub fn row_slice(&self, rows: &Range<usize>) -> &[AlignedVector] {
        &self.vectors[rows.start * self.width..rows.end * self.width]
    }

    #[inline(always)]
    pub fn row_slice_mut(&mut self, rows: &Range<usize>) -> &mut [AlignedVector] {
        &mut self.vectors[rows.start * self.width..rows.end * self.width]
    }

    /// The vectors of all rows, as one contiguous slice.
    #[inline(always)]
    pub fn vectors(&self) -> &[AlignedVector] {
        &self.vectors
    }

    #[inline(always)]
    pub fn vectors_mut(&mut self) -> &mut [AlignedVector] {
        &mut self.vectors
    }

    /// Splits a table of `N` rows into them.
    #[inline(always)]
    pub fn split_rows<const N: usize>(&mut self) -> [&mut [AlignedVector]; N] {
        let mut rows = self.vectors.chunks_exact_mut(self.width);
        std::array::from_fn(|_| rows.next().expect("the table has N rows"))
    }

    /// Views the table as a column-major matrix with one column per table row.
    pub fn as_matrix(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(
            bytemuck::cast_slice(&self.vectors),
            self.width * LANES,
            self.row_count(),
        )
    }

    pub fn as_matrix_mut(&mut self) -> MatMut<'_, f64> {
        let (node_count, row_count) = (self.width * LANES, self.row_count());
        MatMut::from_column_major_slice_mut(
            bytemuck::cast_slice_mut(&mut self.vectors),
            node_count,
            row_count,
        )
    }

    /// Applies `matrix`, whose row count must be a multiple of `LANES`, to every row.
    pub fn transform_rows(&self, matrix: MatRef<'_, f64>) -> Table {
        let mut out = Table::zeros(self.row_count(), matrix.nrows() / LANES);
        matmul(out.as_matrix_mut(), Accum::Replace, matrix, self.as_matrix(), 1.0, Par::Seq);
        out
    }

    pub fn add_table(&mut self, other: &Table) {
        vectorized!(simd => for (sum, term) in self.vectors.iter_mut().zip(&other.vectors) {
            sum.add_vector(term.load(simd));
        });
    }
}
