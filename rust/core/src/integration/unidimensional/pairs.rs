//! Posterior expectations of products of two items' scores, from expected counts of item pairs.

use faer::Mat;
use fearless_simd::prelude::*;

use crate::items::item_set::Item;
use crate::process::independent::PatternTables;
use crate::process::probability_tables::add_weighted_scores;
use crate::process::response_process::ResponseLikelihood;
use crate::responses::{BLOCK_SIZE, Responses};
use crate::runtime::Runtime;
use crate::simd::kernel;
use crate::simd::{AlignedVector, Table, unrolled, vectorized};
use crate::{Result, simd};

/// Sums the posteriors of a subset of persons by item category, in time proportional to their responses.
pub struct PatternAccumulator<'a> {
    tables: &'a PatternTables<'a>,
    by_pattern: Table,
    touched_mask: Vec<bool>,
    /// The indices of the patterns set in `touched_mask`, with capacity for one extra element.
    touched_patterns: Vec<u32>,
    touched_count: usize,
}

impl<'a> PatternAccumulator<'a> {
    pub fn new(tables: &'a PatternTables<'a>) -> Self {
        let pattern_count = tables.patterns.row_count();
        Self {
            tables,
            by_pattern: tables.allocate_sums(),
            touched_mask: vec![false; pattern_count],
            touched_patterns: vec![0; pattern_count + 1],
            touched_count: 0,
        }
    }

    #[inline(always)]
    pub fn add_posterior<S: Simd>(&mut self, simd: S, pattern_indices: &[u32], weights: &[AlignedVector]) {
        kernel::scatter_weights(simd, &mut self.by_pattern, pattern_indices, weights);
        let mut count = self.touched_count;
        for &pattern_index in pattern_indices {
            self.touched_patterns[count] = pattern_index;
            count += usize::from(!std::mem::replace(&mut self.touched_mask[pattern_index as usize], true));
        }
        self.touched_count = count;
    }

    /// Adds the accumulated weights to `category_counts` and resets the accumulator.
    pub fn flush_counts(&mut self, category_counts: &mut Table) {
        unrolled!(simd, width = category_counts.width() => {
            for &pattern in &self.touched_patterns[..self.touched_count] {
                self.touched_mask[pattern as usize] = false;
                let weights = self.by_pattern.row_with_width_mut(pattern as usize, width);
                self.tables.add_pattern_weights(simd, pattern as usize, weights, category_counts);
                weights.fill(AlignedVector::ZERO);
            }
        });
        self.touched_count = 0;
    }
}

/// An inverted index from each pattern to (index in `persons`, position in that person's response row).
struct PersonsByPattern {
    starts: Vec<usize>,
    entries: Vec<(u32, u32)>,
}

impl PersonsByPattern {
    fn new(responses: &Responses, persons: &[usize]) -> Self {
        let mut starts = vec![0; responses.patterns().len() + 1];
        persons
            .iter()
            .flat_map(|&person| responses.get_row(person))
            .for_each(|&pattern_index| starts[pattern_index as usize] += 1);
        (1..starts.len()).for_each(|pattern| starts[pattern] += starts[pattern - 1]);
        let mut entries = vec![(0, 0); starts[starts.len() - 1]];
        for (k, &person) in persons.iter().enumerate().rev() {
            for (position, &pattern_index) in responses.get_row(person).iter().enumerate() {
                starts[pattern_index as usize] -= 1;
                entries[starts[pattern_index as usize]] = (k as u32, position as u32);
            }
        }
        Self { starts, entries }
    }

    fn get_persons(&self, pattern: usize) -> &[(u32, u32)] {
        &self.entries[self.starts[pattern]..self.starts[pattern + 1]]
    }
}

/// Subtracts from `unsymmetrized` the expected score product of each unordered pair of distinct items.
/// Row k of `posteriors` belongs to `persons[k]`.
pub fn subtract_score_products(
    tables: &PatternTables,
    scores: &Table,
    persons: &[usize],
    posteriors: &Table,
    unsymmetrized: &mut Mat<f64>,
    runtime: Runtime,
) -> Result<()> {
    let (responses, width, items) = (tables.responses, tables.width(), &tables.item_tables.item_set.items);
    let (persons_by_pattern, mut by_block) = (
        PersonsByPattern::new(responses, persons),
        vec![Vec::new(); responses.item_count().div_ceil(BLOCK_SIZE)],
    );
    for (index, pattern) in responses
        .patterns()
        .iter()
        .enumerate()
        .filter(|(index, _)| !persons_by_pattern.get_persons(*index).is_empty())
    {
        by_block[pattern.block as usize].push(index);
    }
    let (mut accumulator, mut pattern_pair_counts) =
        (PatternAccumulator::new(tables), tables.item_tables.allocate_category_table());
    // For each category row of the current block, the expected joint counts with the remaining rows.
    let (mut category_pair_counts, mut processed_count) = (Vec::new(), 0);
    for block_items in items.chunk_by(|a, b| a.column / BLOCK_SIZE == b.column / BLOCK_SIZE) {
        runtime.check_interrupt()?;
        let block_rows =
            block_items[0].category_rows.start..block_items[block_items.len() - 1].category_rows.end;
        let remaining_rows = block_rows.start..tables.item_tables.item_set.category_row_count();
        category_pair_counts.resize_with(category_pair_counts.len().max(block_rows.len()), || {
            tables.item_tables.allocate_category_table()
        });
        for &pattern in &by_block[block_items[0].column / BLOCK_SIZE] {
            unrolled!(simd, width = width => {
                for &(k, position) in persons_by_pattern.get_persons(pattern) {
                    let pattern_indices = &responses.get_row(persons[k as usize])[position as usize..];
                    accumulator.add_posterior(
                        simd,
                        pattern_indices,
                        posteriors.row_with_width(k as usize, width),
                    );
                }
            });
            accumulator.flush_counts(&mut pattern_pair_counts);
            vectorized!(simd => {
                for category_row in tables.item_tables.indexed_responses.pattern_category_rows[pattern]
                    .map(|category_row| category_row as usize)
                {
                    if block_rows.contains(&category_row) {
                        simd::add_vectors(
                            simd,
                            category_pair_counts[category_row - block_rows.start]
                                .row_slice_mut(&remaining_rows),
                            pattern_pair_counts.row_slice(&remaining_rows),
                        );
                    }
                }
            });
            bytemuck::fill_zeroes(pattern_pair_counts.row_slice_mut(&remaining_rows));
        }
        for item in block_items {
            processed_count += 1;
            subtract_item_products(
                scores,
                item,
                &items[processed_count..],
                &category_pair_counts[item.category_rows.start - block_rows.start..],
                unsymmetrized,
            );
        }
        category_pair_counts
            .iter_mut()
            .for_each(|table| bytemuck::fill_zeroes(table.row_slice_mut(&remaining_rows)));
    }
    Ok(())
}

/// Subtracts the score products of `item` with `other_items`. `counts` contains the joint counts for each
/// category of `item`.
fn subtract_item_products(
    scores: &Table,
    item: &Item,
    other_items: &[Item],
    counts: &[Table],
    unsymmetrized: &mut Mat<f64>,
) {
    let (item_scores, mut weighted) =
        (scores.row_slice(&item.score_rows), Table::zeros(item.category_count(), scores.width()));
    unrolled!(simd, width = scores.width() => {
        for other in other_items {
            for (q, &row) in other.parameter_indices.iter().enumerate() {
                for (category, counts) in counts[..item.category_count()].iter().enumerate() {
                    let sum = weighted.row_with_width_mut(category, width);
                    sum.fill(AlignedVector::ZERO);
                    add_weighted_scores(simd, other, q, counts, scores, sum);
                }
                for (p, &column) in item.parameter_indices.iter().enumerate() {
                    unsymmetrized[(row, column)] -= simd::compute_dot_product(
                        simd,
                        weighted.vectors(),
                        &item_scores[p * weighted.vectors().len()..],
                    );
                }
            }
        }
    });
}
