//! Linear algebra on eight matrices at once, one per SIMD lane.
//!
//! One chain's matrices are small and triangular, so they vectorize poorly. Eight chains occupy
//! every lane, and no operation mixes lanes.

use std::ops::{Index, IndexMut, Range};

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::simd::{AlignedVector, LANES};

/// The side length of the square tiles of a matrix product. One tile fits in registers.
pub const TILE_SIZE: usize = 4;
/// A pivot below this fraction of its diagonal entry is treated as rounding error.
const PIVOT_TOLERANCE: f64 = 1e-12;
pub const ZERO: AlignedVector = AlignedVector([0.0; LANES]);

/// Eight row-major matrices of the same shape.
#[derive(Default)]
pub struct BatchedMatrix {
    entries: Vec<AlignedVector>,
    row_stride: usize,
}

/// A strided view of a [`BatchedMatrix`] or of its transpose.
#[derive(Clone, Copy)]
pub struct BatchedView<'a> {
    entries: &'a [AlignedVector],
    row_count: usize,
    row_stride: usize,
    column_stride: usize,
}

impl BatchedMatrix {
    /// Sets the shape and reuses the allocation. Entries keep stale values until they are written.
    #[inline(always)]
    pub fn set_shape(&mut self, row_count: usize, column_count: usize) {
        // An odd stride distributes a column over all cache sets.
        self.row_stride = column_count | 1;
        self.entries.resize(self.entries.len().max(row_count * self.row_stride), ZERO);
    }

    #[inline(always)]
    pub fn get_row(&self, row: usize) -> &[AlignedVector] {
        &self.entries[row * self.row_stride..][..self.row_stride]
    }

    #[inline(always)]
    pub fn get_row_mut(&mut self, row: usize) -> &mut [AlignedVector] {
        &mut self.entries[row * self.row_stride..][..self.row_stride]
    }

    /// The first `row_count` rows of the submatrix whose origin is (`top`, `left`).
    #[inline(always)]
    pub fn view_rows(&self, row_count: usize, (top, left): (usize, usize)) -> BatchedView<'_> {
        BatchedView {
            entries: &self.entries[top * self.row_stride + left..],
            row_count,
            row_stride: self.row_stride,
            column_stride: 1,
        }
    }

    /// The first `column_count` columns of the submatrix at `origin`, transposed into rows.
    #[inline(always)]
    pub fn view_columns(&self, column_count: usize, origin: (usize, usize)) -> BatchedView<'_> {
        BatchedView { row_stride: 1, column_stride: self.row_stride, ..self.view_rows(column_count, origin) }
    }

    /// Entry (i, j) of a symmetric matrix that is stored in the lower triangle.
    #[inline(always)]
    pub fn get_symmetric_mut(&mut self, i: usize, j: usize) -> &mut AlignedVector {
        &mut self[(i.max(j), i.min(j))]
    }
}

impl Index<(usize, usize)> for BatchedMatrix {
    type Output = AlignedVector;

    #[inline(always)]
    fn index(&self, (row, column): (usize, usize)) -> &AlignedVector {
        &self.entries[row * self.row_stride + column]
    }
}

impl IndexMut<(usize, usize)> for BatchedMatrix {
    #[inline(always)]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut AlignedVector {
        &mut self.entries[row * self.row_stride + column]
    }
}

/// The inner products over `inner_range` of the rows of `a` from i and the rows of `b` from j.
/// Row indices beyond the view are clamped to its last row.
#[inline(always)]
fn multiply_tile<S: Simd>(
    simd: S,
    (a, i): (BatchedView, usize),
    (b, j): (BatchedView, usize),
    inner_range: Range<usize>,
) -> [[f64x8<S>; TILE_SIZE]; TILE_SIZE] {
    let compute_offsets = |view: BatchedView, first: usize| {
        [0, 1, 2, 3].map(|r| (first + r).min(view.row_count - 1) * view.row_stride)
    };
    let (left_offsets, right_offsets) = (compute_offsets(a, i), compute_offsets(b, j));
    let mut sums = [[f64x8::splat(simd, 0.0); TILE_SIZE]; TILE_SIZE];
    for k in inner_range {
        for r in 0..TILE_SIZE {
            let left = a.entries[left_offsets[r] + k * a.column_stride].load(simd);
            for c in 0..TILE_SIZE {
                sums[r][c] =
                    left.mul_add(b.entries[right_offsets[c] + k * b.column_stride].load(simd), sums[r][c]);
            }
        }
    }
    sums
}

/// Passes every entry of A B' to `consume_entry`, or only the lower triangle if `is_lower_triangle`.
/// `inner_range(i, j)` must cover the nonzero terms of the entries from (i, j) to (i + 3, j + 3).
#[inline(always)]
pub fn multiply_matrices<S: Simd>(
    simd: S,
    (a, b): (BatchedView, BatchedView),
    is_lower_triangle: bool,
    inner_range: impl Fn(usize, usize) -> Range<usize>,
    mut consume_entry: impl FnMut(usize, usize, f64x8<S>),
) {
    for i in (0..a.row_count).step_by(TILE_SIZE) {
        for j in (0..if is_lower_triangle { i + 1 } else { b.row_count }).step_by(TILE_SIZE) {
            let sums = multiply_tile(simd, (a, i), (b, j), inner_range(i, j));
            for (i, sums) in (i..a.row_count).zip(&sums) {
                for (j, &sum) in (j..if is_lower_triangle { i + 1 } else { b.row_count }).zip(sums) {
                    consume_entry(i, j, sum);
                }
            }
        }
    }
}

/// Overwrites the first `column_count` columns of the lower triangle of `a` with its Cholesky factor,
/// and stores the reciprocal diagonal in `inverse_diagonal`. A linearly dependent column becomes zero.
#[inline(always)]
pub fn factorize_cholesky<S: Simd>(
    simd: S,
    a: &mut BatchedMatrix,
    size: usize,
    column_count: usize,
    inverse_diagonal: &mut Vec<AlignedVector>,
) {
    let zero = f64x8::splat(simd, 0.0);
    inverse_diagonal.resize(column_count, ZERO);
    for j in (0..column_count).step_by(TILE_SIZE) {
        let end = column_count.min(j + TILE_SIZE);
        for i in (j..size).step_by(TILE_SIZE) {
            let sums =
                multiply_tile(simd, (a.view_rows(size, (0, 0)), i), (a.view_rows(size, (0, 0)), j), 0..j);
            for (row, sums) in (i..size).zip(&sums) {
                // The row's new entries stay in registers, because each depends on the previous ones.
                let mut entries = [zero; TILE_SIZE];
                for c in 0..TILE_SIZE {
                    let column = j + c;
                    if column < end && column <= row {
                        let entry = a[(row, column)].load(simd);
                        let mut residual = entry - sums[c];
                        for (k, &previous_entry) in entries[..c].iter().enumerate() {
                            residual = (-previous_entry).mul_add(a[(column, j + k)].load(simd), residual);
                        }
                        if row == column {
                            let inverse = f64x8::splat(simd, 1.0) / residual.sqrt();
                            inverse_diagonal[column]
                                .store(residual.simd_gt(entry * PIVOT_TOLERANCE).select(inverse, zero));
                        }
                        entries[c] = residual * inverse_diagonal[column].load(simd);
                    }
                    if column < end {
                        a[(row, column)].store(entries[c]);
                    }
                }
            }
        }
    }
}

/// Overwrites X, which must be zero below its diagonal, with the solution Y of L' Y = X.
#[inline(always)]
pub fn solve_transposed_system<S: Simd>(
    simd: S,
    l: &BatchedMatrix,
    inverse_diagonal: &[AlignedVector],
    x: &mut BatchedMatrix,
    width: usize,
) {
    let size = inverse_diagonal.len();
    for j in (0..width).step_by(TILE_SIZE) {
        let height = size.min(j + TILE_SIZE);
        for i in (0..height).step_by(TILE_SIZE).rev() {
            let end = height.min(i + TILE_SIZE);
            let sums = multiply_tile(
                simd,
                (l.view_columns(size, (0, 0)), i),
                (x.view_columns(width, (0, 0)), j),
                end..height,
            );
            for (c, column) in (j..width).take(TILE_SIZE).enumerate() {
                let mut entries = [f64x8::splat(simd, 0.0); TILE_SIZE];
                for r in (0..TILE_SIZE).rev().filter(|r| i + r < end) {
                    let mut residual = x[(i + r, column)].load(simd) - sums[r][c];
                    for k in (r + 1..TILE_SIZE).filter(|k| i + k < end) {
                        residual = (-entries[k]).mul_add(l[(i + k, i + r)].load(simd), residual);
                    }
                    entries[r] = residual * inverse_diagonal[i + r].load(simd);
                    x[(i + r, column)].store(entries[r]);
                }
            }
        }
    }
}
