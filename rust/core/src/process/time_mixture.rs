//! The response-time mixture: each response is engaged with a probability w that increases with its time.
//!
//! A response has probability f = w P + (1 - w) g, where g is the guess probability of its category and
//! logit w = gamma (centered_log_time - offset). Given the traits, the posterior probability of engagement
//! is r = w P / f. An item's score function is r times its usual value, and the score of logit w is r - w.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::items::item_set::{Item, ItemSet};
use crate::process::indexed_responses::IndexedResponses;
use crate::process::information::{InformationTerms, PersonInput, PersonScores};
use crate::process::parameter::{ProcessDerivatives, ProcessParameter};
use crate::process::probability_tables::ProbabilityTables;
use crate::process::response_process::{Response, ResponseLikelihood, ResponseProcess};
use crate::responses::Responses;
use crate::simd;
use crate::simd::kernel::{self, ScaledFloat};
use crate::simd::{AlignedVector, LANES, Table, exp, vectorized};

/// The bound on abs(logit w), which keeps w times the minimum category probability a normal `f64`.
const MAX_LOGIT: f64 = 300.0;

const GAMMA: ProcessParameter = ProcessParameter {
    name: "gamma",
    // At 50, the engaged probability goes from near 0 to near 1 within 10% of the threshold time.
    bounds: [1.0, 50.0],
    starting_values: &[5.0],
    absolute_scale: 0.0,
    relative_scale: 0.6,
};

const OFFSET: ProcessParameter = ProcessParameter {
    name: "offset",
    // The threshold time exp(offset) ranges from 1/400 to 1 times the item's mean time.
    bounds: [-6.0, 0.0],
    // The likelihood is flat in the offset far from the times of the rapid guesses.
    starting_values: &[-4.0, -3.0, -2.4, -1.9, -1.5, -1.1, -0.7, -0.3],
    absolute_scale: 0.3,
    relative_scale: 0.0,
};

pub struct TimeMixture<'a> {
    /// The parameter index of gamma; the offset has the next index.
    gamma_index: usize,
    /// One element per item set.
    timed_responses: Vec<TimedResponses<'a>>,
}

impl<'a> TimeMixture<'a> {
    pub fn new(
        gamma_index: usize,
        item_sets: &[ItemSet],
        responses: &[IndexedResponses],
        centered_log_times: &[&'a [f64]],
    ) -> Self {
        let index_times =
            |k: usize| TimedResponses::new(&item_sets[k], &responses[k].responses, centered_log_times[k]);
        Self { gamma_index, timed_responses: (0..item_sets.len()).map(index_times).collect() }
    }

    fn read_curve(&self, values: &[f64]) -> EngagementCurve {
        EngagementCurve { gamma: values[self.gamma_index], offset: values[self.gamma_index + 1] }
    }
}

impl ResponseProcess for TimeMixture<'_> {
    const PARAMETERS: &'static [ProcessParameter] = &[GAMMA, OFFSET];

    type Likelihood<'t>
        = MixtureLikelihood<'t>
    where
        Self: 't;

    fn tabulate_likelihood<'t>(
        &'t self,
        set_index: usize,
        item_tables: ProbabilityTables<'t>,
        values: &[f64],
    ) -> MixtureLikelihood<'t> {
        MixtureLikelihood {
            item_tables,
            timed_responses: &self.timed_responses[set_index],
            curve: self.read_curve(values),
            gamma_index: self.gamma_index,
        }
    }

    fn append_responses<'s>(
        &'s self,
        set_index: usize,
        item_set: &ItemSet,
        responses: &Responses,
        values: &[f64],
        person: usize,
        out: &mut Vec<Response<'s>>,
    ) {
        let (timed_responses, curve) = (&self.timed_responses[set_index], self.read_curve(values));
        let mut cells = responses.iter_cells(person);
        vectorized!(simd => for (centered_log_times, _) in timed_responses.iter_chunks(person) {
            let [_, engaged, disengaged] = curve.compute_weights(simd, centered_log_times);
            for (k, (column, score)) in cells.by_ref().take(LANES).enumerate() {
                let Some(item_index) = item_set.get_item_index(column) else { continue };
                let item = &item_set.items[item_index];
                out.push(Response {
                    item_index,
                    category: item.get_category(score),
                    engaged_probability: engaged[k],
                    disengaged_probability: disengaged[k],
                    guess_probabilities: &timed_responses.guess_probabilities[item.category_rows.clone()],
                });
            }
        });
    }
}

/// The probability of engagement as a function of the centered log time.
#[derive(Clone, Copy)]
struct EngagementCurve {
    gamma: f64,
    offset: f64,
}

impl EngagementCurve {
    /// Returns centered_log_time - offset, w and 1 - w for at most `LANES` responses.
    #[inline(always)]
    fn compute_weights<S: Simd>(self, simd: S, centered_log_times: &[f64]) -> [[f64; LANES]; 3] {
        let mut time_differences = [0.0; LANES];
        for (difference, log_time) in time_differences.iter_mut().zip(centered_log_times) {
            *difference = if log_time.is_nan() { MAX_LOGIT } else { log_time - self.offset };
        }
        let odds =
            exp((f64x8::simd_from(simd, time_differences) * self.gamma).max(-MAX_LOGIT).min(MAX_LOGIT));
        let disengaged = (odds + 1.0).recip();
        [time_differences, *(odds * disengaged), *disengaged]
    }
}

/// The centered log times and category rows of one item set's observed responses.
struct TimedResponses<'a> {
    /// NaN for a response without a time, which is treated as engaged.
    centered_log_times: &'a [f64],
    category_rows: Vec<u32>,
    /// The index of each person's first response, followed by the response count.
    starts: Vec<usize>,
    /// Indexed by category row. The last element is for unmodeled responses.
    guess_probabilities: Vec<f64>,
}

/// Returns the probability that a guess is in `category`. Categories above 0 are equally likely.
fn compute_guess_probability(item: &Item, category: usize) -> f64 {
    if category == 0 {
        1.0 - item.guess_probability
    } else {
        item.guess_probability / (item.category_count() - 1) as f64
    }
}

impl<'a> TimedResponses<'a> {
    fn new(item_set: &ItemSet, responses: &Responses, centered_log_times: &'a [f64]) -> Self {
        let (mut category_rows, mut starts) = (Vec::with_capacity(centered_log_times.len()), vec![0]);
        for person in 0..responses.person_count() {
            responses.iter_cells(person).for_each(|(column, score)| {
                category_rows.push(item_set.get_item(column).map_or(item_set.category_row_count(), |item| {
                    item.category_rows.start + item.get_category(score)
                }) as u32);
            });
            starts.push(category_rows.len());
        }
        assert_eq!(category_rows.len(), centered_log_times.len());
        let guess_probabilities = item_set.items.iter().flat_map(|item| {
            (0..item.category_count()).map(|category| compute_guess_probability(item, category))
        });
        Self {
            centered_log_times,
            category_rows,
            starts,
            guess_probabilities: guess_probabilities.chain([1.0]).collect(),
        }
    }

    /// Iterates over the centered log times and the category rows of `person`, `LANES` responses at a time.
    #[inline(always)]
    fn iter_chunks(&self, person: usize) -> impl Iterator<Item = (&[f64], &[u32])> {
        let range = self.starts[person]..self.starts[person + 1];
        self.centered_log_times[range.clone()].chunks(LANES).zip(self.category_rows[range].chunks(LANES))
    }
}

struct MixtureResponse {
    category_row: usize,
    /// The mixing weights w and 1 - w.
    engaged_probability: f64,
    disengaged_probability: f64,
    /// (1 - w) g, where g is the category's guess probability.
    guess_term: f64,
    /// The derivatives of logit w with respect to gamma and the offset.
    logit_gradient: [f64; 2],
}

impl MixtureResponse {
    /// Returns 1 - r, given the `probability` P of the response under engagement.
    #[inline(always)]
    fn compute_guess_posterior<S: Simd>(&self, probability: f64x8<S>) -> f64x8<S> {
        f64x8::splat(probability.simd, self.guess_term)
            / (probability * self.engaged_probability + self.guess_term)
    }
}

/// The mixture terms of one person's observed responses to one item set, in response order.
pub struct MixtureWorkspace {
    responses: Vec<MixtureResponse>,
    /// The probability f of each response, and the indices 0, 1, ... of these rows.
    factors: Table,
    row_indices: Vec<u32>,
}

impl Default for MixtureWorkspace {
    fn default() -> Self {
        Self { responses: Vec::new(), factors: Table::zeros(0, 1), row_indices: Vec::new() }
    }
}

pub struct MixtureSums {
    /// The sum of r times the weighted posterior, by category row.
    counts: Table,
    gradient: [f64; 2],
    /// The weighted sum of the outer products of the per-response gradients.
    outer_products: [[f64; 2]; 2],
}

pub struct MixtureLikelihood<'a> {
    item_tables: ProbabilityTables<'a>,
    timed_responses: &'a TimedResponses<'a>,
    curve: EngagementCurve,
    gamma_index: usize,
}

impl MixtureLikelihood<'_> {
    /// Replaces `responses` with those of `person`.
    #[inline(always)]
    fn load_responses<S: Simd>(&self, simd: S, person: usize, responses: &mut Vec<MixtureResponse>) {
        responses.clear();
        for (centered_log_times, category_rows) in self.timed_responses.iter_chunks(person) {
            let [time_differences, engaged, disengaged] =
                self.curve.compute_weights(simd, centered_log_times);
            for (k, &category_row) in category_rows.iter().enumerate() {
                let category_row = category_row as usize;
                responses.push(MixtureResponse {
                    category_row,
                    engaged_probability: engaged[k],
                    disengaged_probability: disengaged[k],
                    guess_term: disengaged[k] * self.timed_responses.guess_probabilities[category_row],
                    logit_gradient: [time_differences[k], -self.curve.gamma],
                });
            }
        }
    }
}

impl ResponseLikelihood for MixtureLikelihood<'_> {
    type Workspace = MixtureWorkspace;
    type Sums = MixtureSums;

    #[inline(always)]
    fn item_tables(&self) -> &ProbabilityTables<'_> {
        &self.item_tables
    }

    #[inline(always)]
    fn compute_likelihood<S: Simd>(
        &self,
        simd: S,
        person: usize,
        workspace: &mut MixtureWorkspace,
        out: &mut [AlignedVector],
    ) -> ScaledFloat {
        let (MixtureWorkspace { responses, factors, row_indices }, tables) = (workspace, &self.item_tables);
        self.load_responses(simd, person, responses);
        if row_indices.len() < responses.len() || factors.width() != tables.width() {
            factors.reset(responses.len(), tables.width());
            *row_indices = (0..responses.len() as u32).collect();
        }
        for (row, response) in responses.iter().enumerate() {
            for (factor, probability) in
                factors.row_mut(row).iter_mut().zip(tables.categories.row(response.category_row))
            {
                factor.store(probability.load(simd) * response.engaged_probability + response.guess_term);
            }
        }
        kernel::compute_posterior(
            simd,
            factors,
            &row_indices[..responses.len()],
            tables.node_mask.row(0),
            1.0,
            out,
        )
    }

    fn allocate_sums(&self) -> MixtureSums {
        MixtureSums {
            counts: self.item_tables.allocate_category_table(),
            gradient: [0.0; 2],
            outer_products: [[0.0; 2]; 2],
        }
    }

    fn count_table_rows(&self) -> usize {
        self.item_tables.categories.row_count()
    }

    #[inline(always)]
    fn add_posterior<S: Simd>(
        &self,
        simd: S,
        person: usize,
        weight: f64,
        posterior: &[AlignedVector],
        workspace: &mut MixtureWorkspace,
        sums: &mut MixtureSums,
    ) {
        if weight == 0.0 {
            return;
        }
        self.load_responses(simd, person, &mut workspace.responses);
        let support = kernel::find_support(simd, posterior);
        for response in &workspace.responses {
            let (counts, mut guess_count) =
                (&mut sums.counts.row_mut(response.category_row)[support.clone()], f64x8::splat(simd, 0.0));
            let nodes = posterior[support.clone()]
                .iter()
                .zip(&self.item_tables.categories.row(response.category_row)[support.clone()]);
            for (count, (mass, probability)) in counts.iter_mut().zip(nodes) {
                let guess_mass = mass.load(simd) * response.compute_guess_posterior(probability.load(simd));
                count.add_vector(mass.load(simd) - guess_mass);
                guess_count += guess_mass;
            }
            let score = response.disengaged_probability - guess_count.reduce_sum() / weight;
            let scores = [score * response.logit_gradient[0], score * response.logit_gradient[1]];
            for p in 0..2 {
                sums.gradient[p] += weight * scores[p];
                for q in 0..2 {
                    sums.outer_products[p][q] += weight * scores[p] * scores[q];
                }
            }
        }
    }

    fn compute_expected_counts(&self, sums: MixtureSums, derivatives: &mut ProcessDerivatives) -> Table {
        derivatives.add_terms(&sums.gradient, sums.outer_products.as_flattened());
        sums.counts
    }

    #[inline(always)]
    fn append_guess_probabilities<S: Simd>(
        &self,
        simd: S,
        _: usize,
        posterior: &[AlignedVector],
        workspace: &MixtureWorkspace,
        out: &mut Vec<f64>,
    ) {
        for response in &workspace.responses {
            let mut sum = f64x8::splat(simd, 0.0);
            for (mass, probability) in
                posterior.iter().zip(self.item_tables.categories.row(response.category_row))
            {
                sum += mass.load(simd) * response.compute_guess_posterior(probability.load(simd));
            }
            out.push(sum.reduce_sum().min(1.0));
        }
    }

    fn create_information_terms(&self) -> Option<impl InformationTerms<MixtureWorkspace>> {
        let counts = self.item_tables.allocate_category_table();
        Some(MixtureTerms {
            likelihood: self,
            squared_counts: counts.clone(),
            counts,
            rows: Table::zeros(0, 1),
        })
    }
}

#[derive(Clone)]
struct MixtureTerms<'a> {
    likelihood: &'a MixtureLikelihood<'a>,
    counts: Table,
    squared_counts: Table,
    /// Four rows for one person: r, r (1 - r) times the weighted posterior, and the scores of gamma and
    /// the offset.
    rows: Table,
}

impl InformationTerms<MixtureWorkspace> for MixtureTerms<'_> {
    #[inline(always)]
    fn add_person<S: Simd>(
        &mut self,
        simd: S,
        person: &PersonInput<MixtureWorkspace>,
        scores: &mut PersonScores,
        add_entry: &mut impl FnMut(usize, usize, f64),
    ) {
        let (tables, gamma_index) = (&self.likelihood.item_tables, self.likelihood.gamma_index);
        let (support, width) = (scores.support.clone(), scores.support.len());
        self.rows.reset(4, width);
        let [engaged_posteriors, weighted_variances, gamma_scores, offset_scores] = self.rows.split_rows();
        let cells = tables.indexed_responses.responses.iter_cells(person.index);
        for ((column, score), response) in cells.zip(&person.workspace.responses) {
            let Some(item) = tables.item_set.get_item(column) else { continue };
            let start = scores.scores.len();
            scores.push_item_scores(item, item.get_category(score), person.score_table);
            let (mut variance_sum, mut guess_count) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
            let (probabilities, counts, squared_counts) = (
                &tables.categories.row(response.category_row)[support.clone()],
                &mut self.counts.row_mut(response.category_row)[support.clone()],
                &mut self.squared_counts.row_mut(response.category_row)[support.clone()],
            );
            for (k, mass) in scores.weighted_posterior[..width].iter().enumerate() {
                let (guess_posterior, mass) =
                    (response.compute_guess_posterior(probabilities[k].load(simd)), mass.load(simd));
                let (engaged_posterior, logit_score) =
                    (-guess_posterior + 1.0, -guess_posterior + response.disengaged_probability);
                engaged_posteriors[k].store(engaged_posterior);
                weighted_variances[k].store(mass * engaged_posterior * guess_posterior);
                counts[k].add_vector(mass * engaged_posterior);
                squared_counts[k].add_vector(mass * engaged_posterior * engaged_posterior);
                gamma_scores[k].add_vector(logit_score * response.logit_gradient[0]);
                offset_scores[k].add_vector(logit_score * response.logit_gradient[1]);
                variance_sum += mass * engaged_posterior * guess_posterior;
                guess_count += mass * guess_posterior;
            }
            for (item_scores, &parameter_index) in
                scores.scores[start..].chunks_exact_mut(width).zip(&item.parameter_indices)
            {
                let cross_term = simd::compute_dot_product(simd, weighted_variances, item_scores);
                for (k, derivative) in response.logit_gradient.into_iter().enumerate() {
                    add_entry(parameter_index, gamma_index + k, -cross_term * derivative);
                    add_entry(gamma_index + k, parameter_index, -cross_term * derivative);
                }
                simd::multiply_vectors(simd, item_scores, engaged_posteriors);
            }
            let curvature = person.weight * response.engaged_probability * response.disengaged_probability
                - variance_sum.reduce_sum();
            let mean_score = person.weight * response.disengaged_probability - guess_count.reduce_sum();
            for (p, q) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                let product = curvature * response.logit_gradient[p] * response.logit_gradient[q];
                add_entry(gamma_index + p, gamma_index + q, product + mean_score * f64::from(p != q));
            }
        }
        scores.parameter_indices.extend([gamma_index, gamma_index + 1]);
        scores.scores.extend_from_slice(self.rows.row_slice(&(2..4)));
    }

    fn counts(&self) -> &Table {
        &self.counts
    }

    fn squared_counts(&self) -> &Table {
        &self.squared_counts
    }
}
