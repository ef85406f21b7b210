//! The contingency table of every item pair.

use crate::responses::{BLOCK_SIZE, MAX_SCORE, Responses};
use crate::runtime::Runtime;
use crate::simd::vectorized;
use crate::{Error, Result};

/// The maximum item count, so that the contingency tables of all item pairs fit in memory.
pub const MAX_ITEM_COUNT: usize = 5000;

/// Item pairs with too few joint responses to estimate a covariance.
#[derive(Clone, Copy, Debug, Default)]
pub struct UncoveredPairs {
    pub count: usize,
    /// The columns of one such pair.
    pub example: (usize, usize),
}

impl UncoveredPairs {
    pub(super) fn record_pair(&mut self, first: usize, second: usize) {
        if self.count == 0 {
            self.example = (first, second);
        }
        self.count += 1;
    }
}

/// If fewer than 1 in this many cells are observed, person lists are faster and smaller than bit sets.
const SPARSITY_RATIO: usize = 16;

/// An item's observed scores in ascending order, and their counts.
pub struct ScoreFrequencies {
    pub column: usize,
    pub scores: Vec<usize>,
    pub counts: Vec<f64>,
}

impl ScoreFrequencies {
    pub fn new(responses: &Responses, column: usize) -> Self {
        let counts = responses.get_item_counts(column).iter().copied().enumerate();
        let (scores, counts) = counts.filter(|(_, count)| *count > 0.0).unzip();
        Self { column, scores, counts }
    }

    pub fn response_count(&self) -> f64 {
        self.counts.iter().sum()
    }

    /// Each score minus the item mean.
    pub fn iter_deviations(&self) -> impl Iterator<Item = f64> {
        let total: f64 = self.scores.iter().zip(&self.counts).map(|(&score, n)| score as f64 * n).sum();
        let mean = total / self.response_count();
        self.scores.iter().map(move |&score| score as f64 - mean)
    }

    pub fn compute_sum_of_squares(&self) -> f64 {
        self.iter_deviations().zip(&self.counts).map(|(deviation, n)| n * deviation * deviation).sum()
    }
}

/// Calls `consume_summary(j, k, summarize_pair(j, k, counts, scratch))` for all indices k < j into
/// `frequencies`. `counts` has one row per score of item j and one column per score of item k.
pub fn visit_item_pairs<R: Send, Scratch: Default>(
    responses: &Responses,
    frequencies: &[ScoreFrequencies],
    runtime: Runtime,
    summarize_pair: impl Fn(usize, usize, &[f64], &mut Scratch) -> R + Sync,
    mut consume_summary: impl FnMut(usize, usize, R),
) -> Result<()> {
    if frequencies.len() > MAX_ITEM_COUNT {
        return Err(Error::ResourceLimit(format!(
            "reliability supports at most {MAX_ITEM_COUNT} items, but got {}. Select fewer items.",
            frequencies.len()
        )));
    }
    let index =
        if responses.observed_count() * SPARSITY_RATIO < responses.person_count() * responses.item_count() {
            InvertedIndex::PersonLists(build_person_lists(responses))
        } else {
            InvertedIndex::BitSets(build_bit_sets(responses, frequencies))
        };
    let summarize_row = |&j: &usize| {
        let (counts, mut scratch, mut start) =
            (index.count_tables(responses, frequencies, j), Scratch::default(), 0);
        let summarize_table = |k: usize| {
            let table = &counts[start..][..frequencies[j].scores.len() * frequencies[k].scores.len()];
            start += table.len();
            summarize_pair(j, k, table, &mut scratch)
        };
        (j, (0..j).map(summarize_table).collect::<Vec<R>>())
    };
    let rows: Vec<usize> = (0..frequencies.len()).collect();
    runtime.map_tasks(&rows, summarize_row, |(j, row)| {
        row.into_iter().enumerate().for_each(|(k, summary)| consume_summary(j, k, summary))
    })
}

/// The persons with each score on each item.
enum InvertedIndex {
    /// Indexed by position in `frequencies` and then by observed score, with one bit per person.
    BitSets(Vec<Vec<Vec<u64>>>),
    /// Person indices, by column and then by category.
    PersonLists(Vec<Vec<Vec<u32>>>),
}

impl InvertedIndex {
    /// The concatenated contingency tables of item j with each item k < j.
    fn count_tables(&self, responses: &Responses, frequencies: &[ScoreFrequencies], j: usize) -> Vec<f64> {
        let mut counts = Vec::with_capacity(j * frequencies[j].scores.len() * responses.category_count());
        match self {
            Self::BitSets(sets) => vectorized!(_ => {
                for earlier_item in &sets[..j] {
                    for first in &sets[j] {
                        for second in earlier_item {
                            let joint_count: u64 =
                                first.iter().zip(second).map(|(a, b)| u64::from((a & b).count_ones())).sum();
                            counts.push(joint_count as f64);
                        }
                    }
                }
            }),
            Self::PersonLists(lists) => {
                let width = responses.category_count();
                let count_joint_scores = |&score: &usize| {
                    let mut joint_counts = vec![0u32; responses.item_count() * width];
                    for &person in &lists[frequencies[j].column][score] {
                        responses
                            .iter_cells(person as usize)
                            .for_each(|(item, y)| joint_counts[item * width + y] += 1);
                    }
                    joint_counts
                };
                let joint_counts_by_score: Vec<Vec<u32>> =
                    frequencies[j].scores.iter().map(count_joint_scores).collect();
                for ScoreFrequencies { column, scores, .. } in &frequencies[..j] {
                    for joint_counts in &joint_counts_by_score {
                        counts.extend(scores.iter().map(|y| f64::from(joint_counts[column * width + y])));
                    }
                }
            }
        }
        counts
    }
}

fn build_person_lists(responses: &Responses) -> Vec<Vec<Vec<u32>>> {
    let mut lists = vec![vec![Vec::new(); responses.category_count()]; responses.item_count()];
    for person in 0..responses.person_count() {
        responses.iter_cells(person).for_each(|(item, y)| lists[item][y].push(person as u32));
    }
    lists
}

fn build_bit_sets(responses: &Responses, frequencies: &[ScoreFrequencies]) -> Vec<Vec<Vec<u64>>> {
    // Missing cells map to the last slot, which is never read.
    const SLOT_COUNT: usize = MAX_SCORE as usize + 2;
    let word_count = responses.person_count().div_ceil(64);
    let mut sets: Vec<_> = frequencies
        .iter()
        .map(|item_frequencies| vec![vec![0; word_count]; item_frequencies.scores.len()])
        .collect();
    let mut current_words =
        vec![[[0u64; SLOT_COUNT]; BLOCK_SIZE]; responses.item_count().div_ceil(BLOCK_SIZE)];
    for word in 0..word_count {
        for person in word * 64..responses.person_count().min(word * 64 + 64) {
            for &pattern_index in responses.get_row(person) {
                let pattern = responses.patterns()[pattern_index as usize];
                for (item, category) in
                    current_words[pattern.block as usize].iter_mut().zip(pattern.categories)
                {
                    item[usize::from(category).min(SLOT_COUNT - 1)] |= 1 << (person % 64);
                }
            }
        }
        for (sets, item_frequencies) in sets.iter_mut().zip(frequencies) {
            let item = &mut current_words.as_flattened_mut()[item_frequencies.column];
            sets.iter_mut()
                .zip(&item_frequencies.scores)
                .for_each(|(set, &y)| set[word] = std::mem::take(&mut item[y]));
        }
    }
    sets
}
