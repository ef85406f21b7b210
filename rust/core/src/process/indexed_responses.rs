//! One item set's responses, indexed by the rows of its probability tables.

use std::borrow::Cow;

use crate::items::item_set::ItemSet;
use crate::responses::{BLOCK_SIZE, Responses};

/// Up to this item count all tables are small, and a person's score is bit-identical in any batch.
pub const LARGE_BANK_ITEM_COUNT: usize = 200;

/// The responses to one item set, with the category table rows of each pattern.
pub struct IndexedResponses<'a> {
    pub responses: Cow<'a, Responses>,
    /// The category rows of each pattern. Missing and unmodeled responses map to `category_row_count()`.
    pub pattern_category_rows: Vec<[u32; BLOCK_SIZE]>,
}

impl<'a> IndexedResponses<'a> {
    /// `chunk_count` is the number of tasks of an E-step, each of which has its own count tables.
    pub fn new(item_set: &ItemSet, responses: &'a Responses, chunk_count: usize) -> Self {
        // Per chunk, a pattern costs about as much as six responses, and more if its table exceeds the cache.
        let packed_cost = 6 * chunk_count * responses.patterns().len() + responses.entry_count() * 5 / 4;
        let single_item_cost = 4 * chunk_count * item_set.category_row_count() + responses.observed_count();
        let responses = if item_set.items.len() > LARGE_BANK_ITEM_COUNT && single_item_cost < packed_cost {
            Cow::Owned(responses.to_single_item_blocks())
        } else {
            Cow::Borrowed(responses)
        };
        let mut pattern_category_rows =
            vec![[item_set.category_row_count() as u32; BLOCK_SIZE]; responses.patterns().len()];
        for (category_rows, pattern) in pattern_category_rows.iter_mut().zip(responses.patterns()) {
            let modeled_cells =
                pattern.iter_cells().filter_map(|(column, score)| Some((item_set.get_item(column)?, score)));
            for (category_row, (item, score)) in category_rows.iter_mut().zip(modeled_cells) {
                *category_row = (item.category_rows.start + item.get_category(score)) as u32;
            }
        }
        Self { responses, pattern_category_rows }
    }
}
