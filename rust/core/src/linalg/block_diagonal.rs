//! Symmetric block-diagonal matrices.

use std::ops::Range;

/// A symmetric matrix that stores only its diagonal blocks.
#[derive(Clone, Debug)]
pub struct BlockDiagonal {
    /// Per row, the column range of its block and the row's offset in `entries`.
    spans: Vec<(Range<usize>, usize)>,
    entries: Vec<f64>,
}

impl BlockDiagonal {
    pub fn zeros(blocks: &[Range<usize>]) -> Self {
        let (mut spans, mut size) = (Vec::with_capacity(blocks.last().map_or(0, |last| last.end)), 0);
        for block in blocks {
            spans.extend((0..block.len()).map(|row| (block.clone(), size + row * block.len())));
            size += block.len().pow(2);
        }
        Self { spans, entries: vec![0.0; size] }
    }

    /// Adds `value` to entry (`row`, `column`) but not to (`column`, `row`). Ignores entries outside
    /// the blocks.
    #[inline(always)]
    pub fn add_entry(&mut self, row: usize, column: usize, value: f64) {
        let (span, start) = &self.spans[row];
        if span.contains(&column) {
            self.entries[start + column - span.start] += value;
        }
    }

    /// Adds `coefficient` times the outer product of the sparse vector (`indices`, `values`), in which
    /// the entries of each block must be contiguous.
    #[inline(always)]
    pub fn add_outer_product(&mut self, coefficient: f64, indices: &[usize], values: &[f64]) {
        let mut block_offset = 0;
        for (k, (&row, left)) in indices.iter().zip(values).enumerate() {
            let (span, start) = &self.spans[row];
            if row == span.start {
                block_offset = k;
            }
            for (sum, right) in self.entries[*start..][..span.len()].iter_mut().zip(&values[block_offset..]) {
                *sum += coefficient * left * right;
            }
        }
    }

    /// Adds `other`, which must have the same block structure.
    pub fn add_matrix(&mut self, other: &Self) {
        self.entries.iter_mut().zip(&other.entries).for_each(|(sum, term)| *sum += term);
    }

    /// Returns the entry at (`row`, `column`), which is zero outside the blocks.
    pub fn get_entry(&self, row: usize, column: usize) -> f64 {
        let (span, start) = &self.spans[row];
        if span.contains(&column) { self.entries[start + column - span.start] } else { 0.0 }
    }

    /// Iterates over the index ranges of the blocks.
    pub fn iter_blocks(&self) -> impl Iterator<Item = Range<usize>> {
        self.spans
            .iter()
            .enumerate()
            .filter(|(row, (span, _))| *row == span.start)
            .map(|(_, (span, _))| span.clone())
    }

    /// Iterates over the stored (column, value) pairs of `row`.
    #[inline(always)]
    pub fn iter_row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let (span, start) = &self.spans[row];
        span.clone().zip(self.entries[*start..].iter().copied())
    }

    /// Returns A B A, where A is `self` and B is `middle`, which must have the same block structure.
    pub fn compute_sandwich(&self, middle: &Self) -> Self {
        let mut product = Self { spans: self.spans.clone(), entries: vec![0.0; self.entries.len()] };
        for row in 0..self.spans.len() {
            for (i, left) in self.iter_row(row) {
                for (j, value) in middle.iter_row(i) {
                    self.iter_row(j)
                        .for_each(|(column, right)| product.add_entry(row, column, left * value * right));
                }
            }
        }
        product
    }

    pub fn multiply_vector(&self, vector: &[f64]) -> Vec<f64> {
        (0..vector.len())
            .map(|row| self.iter_row(row).map(|(column, value)| value * vector[column]).sum())
            .collect()
    }

    /// Inverts the submatrix selected by `free_mask`, with zeros elsewhere, using Goodnight's (1979)
    /// sweep operator on each block. Returns `None` if the submatrix is not positive definite.
    pub fn compute_inverse(&self, free_mask: &[bool]) -> Option<Self> {
        let mut inverse = self.clone();
        for (pivot, (span, start)) in self.spans.iter().enumerate() {
            let (size, k) = (span.len(), pivot - span.start);
            let (rows_before, remaining_rows) =
                inverse.entries[start - k * size..][..size * size].split_at_mut(k * size);
            let (pivot_row, rows_after) = remaining_rows.split_at_mut(size);
            let scale =
                if free_mask[pivot] { Some(pivot_row[k]).filter(|value| *value > 0.0)?.recip() } else { 0.0 };
            pivot_row[k] = 1.0;
            pivot_row.iter_mut().for_each(|value| *value *= scale);
            for row in rows_before.chunks_exact_mut(size).chain(rows_after.chunks_exact_mut(size)) {
                let factor = std::mem::take(&mut row[k]);
                row.iter_mut()
                    .zip(&*pivot_row)
                    .for_each(|(value, pivot_entry)| *value -= factor * pivot_entry);
            }
        }
        Some(inverse)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_test_matrix(last_diagonal_entry: f64) -> BlockDiagonal {
        let mut matrix = BlockDiagonal::zeros(&[0..1, 1..4]);
        matrix.add_entry(0, 0, 2.0);
        for (k, value) in
            [4.0, 1.0, 2.0, 1.0, 3.0, 0.5, 2.0, 0.5, last_diagonal_entry].into_iter().enumerate()
        {
            matrix.add_entry(1 + k / 3, 1 + k % 3, value);
        }
        matrix
    }

    #[test]
    fn inverse_round_trips_vector_on_free_parameters() {
        let matrix = build_test_matrix(5.0);
        for (free_mask, vector) in
            [([true; 4], [1.0, -2.0, 3.0, 0.5]), ([true, true, false, true], [1.0, -2.0, 0.0, 0.5])]
        {
            let round_trip =
                matrix.compute_inverse(&free_mask).unwrap().multiply_vector(&matrix.multiply_vector(&vector));
            assert!(round_trip.iter().zip(vector).all(|(a, b)| (a - b).abs() < 1e-12));
        }
    }

    #[test]
    fn inverse_is_none_for_indefinite_block() {
        assert!(build_test_matrix(0.5).compute_inverse(&[true; 4]).is_none());
    }
}
