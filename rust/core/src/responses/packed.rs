//! The packed representation of a response matrix, and its builder.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

/// Items per block.
pub const BLOCK_SIZE: usize = 4;
/// The category of a cell that was not observed.
pub const MISSING: u8 = u8::MAX;
/// The maximum score of an item.
pub const MAX_SCORE: u8 = 30;

/// A response pattern on one block of items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    pub block: u32,
    pub categories: [u8; BLOCK_SIZE],
}

impl Pattern {
    /// The observed (item, category) pairs.
    #[inline(always)]
    pub fn iter_cells(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        let first_item = self.block as usize * BLOCK_SIZE;
        // Only a missing cell has its top bit set. Iterating over bits avoids a branch per cell.
        let mut observed_mask = !u32::from_le_bytes(self.categories) & 0x8080_8080;
        std::iter::from_fn(move || {
            let offset = observed_mask.trailing_zeros() as usize / 8;
            observed_mask &= observed_mask.wrapping_sub(1);
            self.categories.get(offset).map(|&category| (first_item + offset, usize::from(category)))
        })
    }
}

/// A persons-by-items matrix. Each row is a list of indices into the distinct patterns, in block
/// order and without entirely missing blocks. Kernels tabulate a quantity once per pattern and then
/// combine a few table rows per person.
#[derive(Clone, Debug)]
pub struct Responses {
    pub(super) item_count: usize,
    pub(super) patterns: Vec<Pattern>,
    pub(super) pattern_indices: Vec<u32>,
    pub(super) row_offsets: Vec<usize>,
    pub(super) category_count: usize,
    pub(super) counts: OnceLock<Vec<f64>>,
}

impl Responses {
    pub fn person_count(&self) -> usize {
        self.row_offsets.len() - 1
    }

    pub fn item_count(&self) -> usize {
        self.item_count
    }

    /// The maximum observed score plus one, and at least 2.
    pub fn category_count(&self) -> usize {
        self.category_count
    }

    pub fn patterns(&self) -> &[Pattern] {
        &self.patterns
    }

    /// The indices of one person's patterns.
    #[inline(always)]
    pub fn get_row(&self, person: usize) -> &[u32] {
        &self.pattern_indices[self.row_offsets[person]..self.row_offsets[person + 1]]
    }

    /// One person's observed (item, category) pairs.
    pub fn iter_cells(&self, person: usize) -> impl Iterator<Item = (usize, usize)> + '_ {
        self.get_row(person)
            .iter()
            .flat_map(|&pattern_index| self.patterns[pattern_index as usize].iter_cells())
    }

    /// For each person, the sum of `get_value(item, category)` over the observed cells.
    pub fn sum_by_person(&self, get_value: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let by_pattern: Vec<f64> = self
            .patterns
            .iter()
            .map(|pattern| pattern.iter_cells().map(|(item, y)| get_value(item, y)).sum())
            .collect();
        let sum_row = |person| {
            self.get_row(person).iter().map(|&pattern_index| by_pattern[pattern_index as usize]).sum()
        };
        (0..self.person_count()).map(sum_row).collect()
    }

    /// The sums of `get_value(person)` by item and category, in rows of [`Responses::category_count`].
    pub fn sum_by_item(&self, get_value: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut by_pattern = vec![0.0; self.patterns.len()];
        for person in 0..self.person_count() {
            let value = get_value(person);
            self.get_row(person)
                .iter()
                .for_each(|&pattern_index| by_pattern[pattern_index as usize] += value);
        }
        let mut sums = vec![0.0; self.item_count * self.category_count];
        for (pattern, sum) in self.patterns.iter().zip(by_pattern) {
            pattern
                .iter_cells()
                .for_each(|(item, category)| sums[item * self.category_count + category] += sum);
        }
        sums
    }

    /// The response counts by item and category, in rows of [`Responses::category_count`]. Cached.
    pub fn category_counts(&self) -> &[f64] {
        self.counts.get_or_init(|| self.sum_by_item(|_| 1.0))
    }

    /// One item's number of responses in each category.
    pub fn get_item_counts(&self, item: usize) -> &[f64] {
        &self.category_counts()[item * self.category_count..][..self.category_count]
    }
}

/// Assembles [`Responses`] person by person.
pub struct ResponsesBuilder {
    pub(super) responses: Responses,
    /// For each block, a lookup table from a pattern of 0, 1 and [`MISSING`] to its pattern index.
    pub(super) dichotomous_indices: Vec<[u32; 256]>,
    /// The pattern index by (block, category bytes) for polytomous patterns, too many for a lookup table.
    pub(super) polytomous_indices: FxHashMap<(u32, u32), u32>,
}

impl ResponsesBuilder {
    const NO_INDEX: u32 = u32::MAX;

    pub fn new(person_count: usize, item_count: usize) -> Self {
        let mut row_offsets = Vec::with_capacity(person_count + 1);
        row_offsets.push(0);
        let responses = Responses {
            item_count,
            patterns: Vec::new(),
            pattern_indices: Vec::new(),
            row_offsets,
            category_count: 2,
            counts: OnceLock::new(),
        };
        Self {
            responses,
            dichotomous_indices: vec![[Self::NO_INDEX; 256]; item_count.div_ceil(BLOCK_SIZE)],
            polytomous_indices: FxHashMap::default(),
        }
    }

    /// Adds a block to the current person. Blocks must be pushed in ascending order.
    #[inline(always)]
    pub(super) fn push_block(&mut self, block: usize, categories: [u8; BLOCK_SIZE]) {
        if categories == [MISSING; BLOCK_SIZE] {
            return;
        }
        let bytes = u32::from_le_bytes(categories);
        // The upper seven bits of a byte are all equal only for 0, 1 and MISSING.
        let pattern_index = if (bytes >> 1 & 0x0101_0101) * 0xfe == bytes & 0xfefe_fefe {
            // The multiplication gathers the two low bits of each byte into the top byte.
            &mut self.dichotomous_indices[block]
                [((bytes & 0x0303_0303).wrapping_mul(0x0104_1040) >> 24) as usize]
        } else {
            self.polytomous_indices.entry((block as u32, bytes)).or_insert(Self::NO_INDEX)
        };
        if *pattern_index == Self::NO_INDEX {
            *pattern_index = self.responses.patterns.len() as u32;
            self.responses.patterns.push(Pattern { block: block as u32, categories });
        }
        self.responses.pattern_indices.push(*pattern_index);
    }

    pub(super) fn end_person(&mut self) {
        self.responses.row_offsets.push(self.responses.pattern_indices.len());
    }

    /// Adds a person from one category per item, padded with [`MISSING`] to a multiple of [`BLOCK_SIZE`].
    #[inline(always)]
    pub fn push_person(&mut self, categories: &[u8]) {
        for (block, categories) in categories.as_chunks().0.iter().enumerate() {
            self.push_block(block, *categories);
        }
        self.end_person();
    }

    pub fn into_responses(self) -> Responses {
        let cells = self.responses.patterns.iter().flat_map(Pattern::iter_cells);
        Responses {
            category_count: cells.fold(2, |count, (_, category)| count.max(category + 1)),
            ..self.responses
        }
    }
}

/// Patterns are indexed in order of first occurrence, so equal matrices have identical representations.
impl PartialEq for Responses {
    fn eq(&self, other: &Self) -> bool {
        (self.item_count, &self.patterns, &self.pattern_indices, &self.row_offsets)
            == (other.item_count, &other.patterns, &other.pattern_indices, &other.row_offsets)
    }
}
