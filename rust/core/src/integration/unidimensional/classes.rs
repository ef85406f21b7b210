//! The partition of persons into chunks, and of each chunk into classes with one prior on the focal trait.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::integration::indexed_data::{CHUNK_SIZE, IndexedGroupData, partition_range};
use crate::items::item_set::ItemSet;
use crate::parameters::model::Model;
use crate::process::registry::Process;
use crate::responses::{BLOCK_SIZE, Responses};

pub struct Chunk {
    pub persons: Range<usize>,
    /// The class index of each person in the chunk.
    pub class_indices: Vec<u32>,
    /// For each class, the index of the person whose auxiliary responses represent the class.
    pub representatives: Vec<usize>,
}

impl Chunk {
    #[inline(always)]
    pub fn get_class(&self, person: usize) -> usize {
        self.class_indices[person - self.persons.start] as usize
    }

    /// Iterates over (person index, class index) pairs.
    #[inline(always)]
    pub fn iter_members(&self) -> impl Iterator<Item = (usize, usize)> {
        self.persons.clone().zip(self.class_indices.iter().map(|&class| class as usize))
    }
}

/// Splits `by_item_set`, which has one element per item set, into its focal and auxiliary elements.
#[inline(always)]
pub fn split_item_sets<T>(by_item_set: &[T]) -> (&T, Option<&T>) {
    (&by_item_set[0], by_item_set.get(1))
}

/// A class consists of the persons in a chunk who answered the same auxiliary items with the same sum
/// score. Without an auxiliary item set, each chunk is one class.
pub struct PersonClasses {
    pub chunks: Vec<Chunk>,
}

impl PersonClasses {
    /// Returns whether each person's posterior on the first trait is a class prior times a product of
    /// pattern probabilities.
    pub fn is_applicable(model: &Model) -> bool {
        let (focal_set, auxiliary_set) = split_item_sets(&model.item_sets);
        model.item_sets.len() <= 2
            && model.process == Process::Independent
            && focal_set.traits == [0]
            && auxiliary_set
                .is_none_or(|item_set| item_set.traits == [1] && item_set.has_sufficient_sum_score)
    }

    /// `model` must satisfy [`Self::is_applicable`].
    pub fn new(model: &Model, data: &IndexedGroupData) -> Self {
        let ranges = partition_range(data.person_count(), CHUNK_SIZE).into_iter();
        let build_single_class = |persons: Range<usize>| Chunk {
            class_indices: vec![0; persons.len()],
            representatives: vec![persons.start],
            persons,
        };
        let chunks = match get_auxiliary_data(model, data) {
            Some((item_set, responses)) => classify_persons(item_set, responses, ranges),
            None => ranges.map(build_single_class).collect(),
        };
        Self { chunks }
    }

    /// Iterates over the index of each person's class representative, in person order.
    fn iter_representatives(&self) -> impl Iterator<Item = usize> {
        self.chunks
            .iter()
            .flat_map(|chunk| chunk.iter_members().map(|(_, class)| chunk.representatives[class]))
    }

    /// Returns the parameter index of each auxiliary item's intercept, with the item's count of correct
    /// responses minus the count that the representatives imply. The log-likelihood of the persons exceeds
    /// that of their representatives by the sum of intercept * count.
    pub fn compute_intercept_corrections(&self, model: &Model, data: &IndexedGroupData) -> Vec<(usize, f64)> {
        let Some((item_set, responses)) = get_auxiliary_data(model, data) else { return Vec::new() };
        let mut class_sizes = vec![0.0; data.person_count()];
        self.iter_representatives().for_each(|representative| class_sizes[representative] += 1.0);
        let sums = responses.sum_by_item(|person| 1.0 - class_sizes[person]);
        (item_set.items.iter())
            .map(|item| (item.parameter_indices[1], sums[item.column * responses.category_count() + 1]))
            .collect()
    }

    /// Adds each person's share of the intercept corrections to `log_likelihoods`.
    pub fn correct_log_likelihoods(
        &self,
        model: &Model,
        data: &IndexedGroupData,
        values: &[f64],
        log_likelihoods: &mut [f64],
    ) {
        let Some((item_set, responses)) = get_auxiliary_data(model, data) else { return };
        let intercept_sums = responses.sum_by_person(|column, score| {
            item_set
                .get_item(column)
                .filter(|_| score == 1)
                .map_or(0.0, |item| values[item.parameter_indices[1]])
        });
        for (person, representative) in self.iter_representatives().enumerate() {
            log_likelihoods[person] += intercept_sums[person] - intercept_sums[representative];
        }
    }
}

fn get_auxiliary_data<'a>(
    model: &'a Model,
    data: &'a IndexedGroupData,
) -> Option<(&'a ItemSet, &'a Responses)> {
    Some((split_item_sets(&model.item_sets).1?, &split_item_sets(&data.indexed_responses).1?.responses))
}

fn classify_persons(
    item_set: &ItemSet,
    responses: &Responses,
    ranges: impl Iterator<Item = Range<usize>>,
) -> Vec<Chunk> {
    // For each pattern: its block index with a bit mask of the modeled items answered, and its sum score.
    let summaries: Vec<(u32, u32)> = (responses.patterns().iter())
        .map(|pattern| {
            let modeled_cells =
                pattern.iter_cells().filter(|(column, _)| item_set.get_item(*column).is_some());
            modeled_cells.fold(
                (pattern.block << BLOCK_SIZE, 0),
                |(answered_mask, correct_count), (column, score)| {
                    (answered_mask | 1 << (column % BLOCK_SIZE), correct_count + u32::from(score > 0))
                },
            )
        })
        .collect();
    let mut key = Vec::new();
    let build_chunk = |persons: Range<usize>| {
        let (mut class_by_key, mut representatives) = (FxHashMap::<Vec<u32>, u32>::default(), Vec::new());
        let get_class_index = |person| {
            let row =
                responses.get_row(person).iter().map(|&pattern_index| summaries[pattern_index as usize]);
            key.clear();
            key.extend(row.clone().map(|(answered_mask, _)| answered_mask));
            key.push(row.map(|(_, correct_count)| correct_count).sum());
            class_by_key.get(&key).copied().unwrap_or_else(|| {
                let class = representatives.len() as u32;
                representatives.push(person);
                class_by_key.insert(key.clone(), class);
                class
            })
        };
        Chunk { class_indices: persons.clone().map(get_class_index).collect(), representatives, persons }
    };
    ranges.map(build_chunk).collect()
}
