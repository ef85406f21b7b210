//! One group's data, indexed for likelihood evaluation.

use std::ops::Range;

use crate::items::item::ItemParameters;
use crate::items::item_set::ItemSet;
use crate::parameters::model::Model;
use crate::parameters::partition::Group;
use crate::process::indexed_responses::IndexedResponses;
use crate::process::registry::{BoundProcess, dispatch_process};
use crate::process::response_process::{Response, ResponseProcess};
use crate::quadrature::grid::InformationBound;

/// Persons per chunk. It is independent of the thread count, so floating-point sums are too.
pub const CHUNK_SIZE: usize = 4096;

pub struct IndexedGroupData<'a> {
    /// One element per item set.
    pub(crate) indexed_responses: Vec<IndexedResponses<'a>>,
    pub(crate) process: BoundProcess<'a>,
    pub weights: Option<&'a [f64]>,
    /// The number of persons with at least one observed response.
    pub respondent_count: usize,
    /// The sum of the respondents' weights.
    pub total_weight: f64,
}

impl<'a> IndexedGroupData<'a> {
    pub fn new(model: &Model, group: &Group<'a>) -> Self {
        let person_count = group.responses[0].person_count();
        let indexed_responses: Vec<IndexedResponses> = (model.item_sets.iter().zip(&group.responses))
            .map(|(item_set, responses)| {
                IndexedResponses::new(item_set, responses, person_count.div_ceil(CHUNK_SIZE))
            })
            .collect();
        let process = model.process.bind_data(
            model.process_indices.start,
            &model.item_sets,
            &indexed_responses,
            &group.centered_log_times,
        );
        let respondents = (0..person_count)
            .filter(|&person| group.responses.iter().any(|responses| !responses.get_row(person).is_empty()));
        let respondent_count = respondents.clone().count();
        let total_weight = group
            .weights
            .map_or(respondent_count as f64, |weights| respondents.map(|person| weights[person]).sum());
        Self { indexed_responses, process, weights: group.weights, respondent_count, total_weight }
    }

    /// Replaces `out` with the responses of `person` to the modeled items of item set `set_index`.
    pub(crate) fn load_responses<'s>(
        &'s self,
        model: &Model,
        values: &[f64],
        set_index: usize,
        person: usize,
        out: &mut Vec<Response<'s>>,
    ) {
        let (item_set, responses) =
            (&model.item_sets[set_index], &self.indexed_responses[set_index].responses);
        out.clear();
        dispatch_process!(&self.process, process => {
            process.append_responses(set_index, item_set, responses, values, person, out)
        })
    }

    /// Returns, for each trait, the largest proportion of an item set that one person answered.
    pub fn compute_information_bounds(&self, model: &Model) -> Vec<InformationBound> {
        let mut coverages = vec![0.0f64; model.trait_count];
        for (item_set, indexed_responses) in model.item_sets.iter().zip(&self.indexed_responses) {
            let response_counts = indexed_responses
                .responses
                .sum_by_person(|column, _| f64::from(item_set.get_item(column).is_some()));
            let coverage =
                response_counts.into_iter().fold(0.0, f64::max) / item_set.items.len().max(1) as f64;
            item_set.traits.iter().for_each(|&t| coverages[t] = coverages[t].max(coverage));
        }
        coverages.into_iter().map(InformationBound::Typical).collect()
    }

    /// Returns, per person, floor(log2(peak information of all items / that of the answered items)),
    /// minimized over item sets and traits. A higher stratum requires fewer quadrature nodes.
    pub fn compute_information_strata(&self, model: &Model, values: &[f64]) -> Vec<u32> {
        let mut strata = vec![InformationBound::MAX_STRATUM; self.person_count()];
        for (item_set, indexed) in model.item_sets.iter().zip(&self.indexed_responses) {
            for slope_index in 0..item_set.traits.len() {
                let sum_peak_information = |item_parameters: ItemParameters| {
                    let mut peaks = Vec::new();
                    item_parameters.append_information_peaks(slope_index, &mut peaks);
                    peaks.iter().map(|peak| peak.max_information).sum::<f64>()
                };
                let item_information: Vec<f64> =
                    item_set.read_item_parameters(values).into_iter().map(sum_peak_information).collect();
                let total_information: f64 = item_information.iter().sum();
                let person_information = indexed.responses.sum_by_person(|column, _| {
                    item_set.get_item_index(column).map_or(0.0, |index| item_information[index])
                });
                for (stratum, person_information) in strata
                    .iter_mut()
                    .zip(person_information)
                    .filter(|(_, person_information)| *person_information > 0.0)
                {
                    *stratum = ((total_information / person_information) as u32).max(1).ilog2().min(*stratum);
                }
            }
        }
        strata
    }

    /// Returns, for each item set, the row count of its largest table: of categories, of patterns or, if
    /// `needs_derivatives`, of scores.
    pub fn count_table_rows(&self, model: &Model, needs_derivatives: bool) -> Vec<usize> {
        let count_rows = |(item_set, indexed_responses): (&ItemSet, &IndexedResponses)| {
            let score_row_count =
                item_set.items.last().filter(|_| needs_derivatives).map_or(0, |item| item.score_rows.end);
            score_row_count
                .max(item_set.category_row_count())
                .max(indexed_responses.pattern_category_rows.len())
        };
        model.item_sets.iter().zip(&self.indexed_responses).map(count_rows).collect()
    }

    pub fn person_count(&self) -> usize {
        self.indexed_responses[0].responses.person_count()
    }

    /// Multiplies each person's element of `terms` by the person's weight.
    pub fn apply_weights(&self, mut terms: Vec<f64>) -> Vec<f64> {
        terms.iter_mut().zip(self.weights.unwrap_or_default()).for_each(|(term, weight)| *term *= weight);
        terms
    }

    #[inline(always)]
    pub fn weight(&self, person: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[person])
    }
}

/// Partitions `0..person_count` into consecutive ranges of at most `size` indices.
pub fn partition_range(person_count: usize, size: usize) -> Vec<Range<usize>> {
    (0..person_count).step_by(size).map(|start| start..person_count.min(start + size)).collect()
}
