//! Packs the rows of a long-format log, in any order, into responses.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::responses::packed::{MISSING, Responses, ResponsesBuilder};

/// Returns the first row of each distinct key, and each row's index into those distinct keys.
pub fn factorize_keys<T: Copy + Eq + Hash>(keys: &[T]) -> (Vec<u32>, Vec<u32>) {
    let (mut index_by_key, mut first_rows, mut key_indices) =
        (FxHashMap::default(), Vec::new(), Vec::with_capacity(keys.len()));
    for (row, &key) in keys.iter().enumerate() {
        key_indices.push(*index_by_key.entry(key).or_insert_with(|| {
            first_rows.push(row as u32);
            first_rows.len() as u32 - 1
        }));
    }
    (first_rows, key_indices)
}

/// The result of [`Responses::from_log`].
pub struct PackedLog {
    pub responses: Responses,
    /// The log row of each observed cell.
    pub source_rows: Vec<u32>,
    /// The rows that were dropped because an earlier row has the same person and item.
    pub duplicate_rows: Vec<u32>,
}

impl Responses {
    /// Packs log rows given in any order. Rows with the category [`MISSING`] are skipped.
    pub fn from_log(
        person_indices: &[u32],
        item_indices: &[u32],
        categories: &[u8],
        shape: (usize, usize),
    ) -> PackedLog {
        let iter_observed_rows = || (0..categories.len()).filter(|&row| categories[row] < MISSING);
        let mut ends = vec![0; shape.0 + 1];
        iter_observed_rows().for_each(|row| ends[person_indices[row] as usize + 1] += 1);
        (1..ends.len()).for_each(|person| ends[person] += ends[person - 1]);
        let mut source_rows = vec![0; ends[shape.0]];
        for row in iter_observed_rows() {
            let end = &mut ends[person_indices[row] as usize];
            source_rows[*end] = row as u32;
            *end += 1;
        }
        let (mut builder, mut cells, mut duplicate_rows) =
            (ResponsesBuilder::new(shape.0, shape.1), Vec::new(), Vec::new());
        // Retained rows are compacted in place; the write index never passes the read index.
        let (mut start, mut retained_count) = (0, 0);
        for &end in &ends[..shape.0] {
            // The sort key is (item << 32) | row, so the earliest of duplicate rows sorts first.
            cells.clear();
            cells.extend(
                source_rows[start..end]
                    .iter()
                    .map(|&row| u64::from(item_indices[row as usize]) << 32 | u64::from(row)),
            );
            cells.sort_unstable();
            builder.push_cells(cells.chunk_by(|a, b| a >> 32 == b >> 32).map(|cell_group| {
                let row = cell_group[0] as u32;
                source_rows[retained_count] = row;
                retained_count += 1;
                duplicate_rows.extend(cell_group[1..].iter().map(|&duplicate| duplicate as u32));
                ((cell_group[0] >> 32) as usize, categories[row as usize])
            }));
            start = end;
        }
        source_rows.truncate(retained_count);
        PackedLog { responses: builder.into_responses(), source_rows, duplicate_rows }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn factorize_keys_assigns_indices_in_order_of_first_occurrence() {
        assert_eq!(factorize_keys(&[7, 7, 3, 7, 9, 3]), (vec![0, 2, 4], vec![0, 0, 1, 0, 2, 1]));
    }

    #[test]
    fn from_log_sorts_cells_and_reports_duplicates() {
        let (person_indices, item_indices) = ([1, 0, 1, 1, 0, 2], [9, 4, 2, 9, 0, 1]);
        let packed = Responses::from_log(&person_indices, &item_indices, &[1, 0, 1, 0, MISSING, 0], (4, 10));
        assert_eq!(packed.responses.to_cells(), (vec![0, 1, 1, 2], vec![4, 2, 9, 1], vec![0, 1, 1, 0]));
        assert_eq!((packed.source_rows, packed.duplicate_rows), (vec![1, 2, 0, 5], vec![3]));
    }
}
