//! Missingness patterns.

/// The rows with the same missing columns.
pub(super) struct Pattern {
    pub missing_columns: Vec<usize>,
    /// One bit per column, set if the column is missing.
    pub mask: Vec<u64>,
    pub row_indices: Vec<usize>,
}

pub(super) fn is_bit_set(mask: &[u64], column: usize) -> bool {
    mask[column / 64] >> (column % 64) & 1 == 1
}
