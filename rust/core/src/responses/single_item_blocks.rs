//! An alternative packing, for data in which few persons share a block pattern.

use std::sync::OnceLock;

use crate::responses::packed::{BLOCK_SIZE, MISSING, Pattern, Responses};

impl Responses {
    /// The total number of pattern indices over all rows.
    pub fn entry_count(&self) -> usize {
        self.pattern_indices.len()
    }

    /// Repacks with one pattern per observed cell, so a row may contain several patterns of one block.
    /// Only the likelihood kernels support this representation.
    pub(crate) fn to_single_item_blocks(&self) -> Self {
        let (mut patterns, mut index_by_cell) = (Vec::new(), vec![0; self.category_counts().len()]);
        for cell in (0..index_by_cell.len()).filter(|&cell| self.category_counts()[cell] > 0.0) {
            let (item, mut categories) = (cell / self.category_count, [MISSING; BLOCK_SIZE]);
            categories[item % BLOCK_SIZE] = (cell % self.category_count) as u8;
            index_by_cell[cell] = patterns.len() as u32;
            patterns.push(Pattern { block: (item / BLOCK_SIZE) as u32, categories });
        }
        let (mut pattern_indices, mut row_offsets) = (Vec::with_capacity(self.observed_count()), vec![0]);
        for person in 0..self.person_count() {
            self.iter_cells(person).for_each(|(item, category)| {
                pattern_indices.push(index_by_cell[item * self.category_count + category])
            });
            row_offsets.push(pattern_indices.len());
        }
        Self {
            patterns,
            pattern_indices,
            row_offsets,
            counts: OnceLock::from(self.category_counts().to_vec()),
            ..*self
        }
    }
}
