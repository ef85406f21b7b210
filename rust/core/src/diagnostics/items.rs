//! Leave-one-out item residuals: each response minus its expectation given the person's other responses.
//!
//! Conditional on the other responses, a residual has mean zero and a known variance for any set of
//! administered items. Binning persons by those responses therefore requires neither complete data
//! nor point estimates of ability.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::integration::posterior::Posterior;
use crate::integration::selection::visit_posteriors;
use crate::process::probability_tables::ProbabilityTables;
use crate::process::response_process::Response;
use crate::runtime::Runtime;
use crate::scoring::problem::ScoringProblem;
use crate::simd::{AlignedVector, Table, vectorized};
use crate::{Result, simd};

/// The number of equal-width bins of the standardized trait within [`MAX_ABS_THETA`] of zero.
pub const BIN_COUNT: usize = 64;
const MAX_ABS_THETA: f64 = 4.0;

/// Weighted sums of 1, theta, the observed category and the expected category, followed by the
/// variance of the weighted sum of residuals (observed minus expected).
pub type ResidualBin = [f64; 5];

/// Returns the residual bins, indexed by item set and modelled item. A multidimensional item is
/// binned by the projection of theta onto its slope vector.
pub fn compute_item_residuals(
    problem: &ScoringProblem,
    runtime: Runtime,
) -> Result<Vec<Vec<[ResidualBin; BIN_COUNT]>>> {
    let mut total = ResidualAccumulator::new(problem);
    visit_posteriors(
        problem.model,
        &problem.data,
        &problem.parameters,
        || ResidualAccumulator::new(problem),
        ResidualAccumulator::add_person,
        |batch| total.merge_bins(&batch),
        runtime,
    )?;
    Ok(total.bins)
}

struct ResidualAccumulator<'a> {
    problem: &'a ScoringProblem<'a>,
    bins: Vec<Vec<[ResidualBin; BIN_COUNT]>>,
    responses: Vec<Response<'a>>,
    /// The unnormalized posterior given all responses but one.
    rest_posterior: Table,
}

impl<'a> ResidualAccumulator<'a> {
    fn new(problem: &'a ScoringProblem<'a>) -> Self {
        let bins = (problem.model.item_sets.iter())
            .map(|item_set| vec![[ResidualBin::default(); BIN_COUNT]; item_set.items.len()])
            .collect();
        Self { problem, bins, responses: Vec::new(), rest_posterior: Table::zeros(0, 1) }
    }

    fn add_person(&mut self, person_index: usize, posterior: &mut dyn Posterior) {
        let ScoringProblem { model, data, parameters, .. } = self.problem;
        let weight = data.weight(person_index);
        for (set_index, bins) in self.bins.iter_mut().enumerate() {
            let (tables, marginal) = posterior.compute_marginal(set_index);
            data.load_responses(model, parameters, set_index, person_index, &mut self.responses);
            self.rest_posterior.reset(1, tables.width());
            vectorized!(simd => for response in &self.responses {
                let [theta, mean, variance] =
                    predict_response(simd, tables, response, marginal, self.rest_posterior.row_mut(0));
                let bin_position = (theta + MAX_ABS_THETA) / (2.0 * MAX_ABS_THETA) * BIN_COUNT as f64;
                let bin = &mut bins[response.item_index][(bin_position as usize).min(BIN_COUNT - 1)];
                let theta = self.problem.unstandardize_trait(tables.item_set.traits[0], theta);
                let terms = [1.0, theta, response.category as f64, mean, weight * variance];
                bin.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
            });
        }
    }

    fn merge_bins(&mut self, other: &Self) {
        for (bins, other_bins) in self.bins.iter_mut().zip(&other.bins) {
            let sums = bins.as_flattened_mut().as_flattened_mut();
            sums.iter_mut()
                .zip(other_bins.as_flattened().as_flattened())
                .for_each(|(sum, term)| *sum += term);
        }
    }
}

/// Removes `response` from the posterior `marginal`, and returns the resulting mean of the projected trait
/// and the mean and variance of the item's category. `rest_posterior` is a workspace.
#[inline(always)]
fn predict_response<S: Simd>(
    simd: S,
    tables: &ProbabilityTables,
    response: &Response,
    marginal: &[AlignedVector],
    rest_posterior: &mut [AlignedVector],
) -> [f64; 3] {
    let (item, engaged) = (&tables.item_set.items[response.item_index], response.engaged_probability);
    let (guess_term, mut total) = (response.compute_guess_term(response.category), f64x8::splat(simd, 0.0));
    let factors = marginal.iter().zip(tables.categories.row(item.category_rows.start + response.category));
    for (output, (mass, probability)) in rest_posterior.iter_mut().zip(factors) {
        let rest_mass = mass.load(simd) / (probability.load(simd) * engaged + guess_term);
        output.store(rest_mass);
        total += rest_mass;
    }
    let (scale, mut mean, mut second_moment) = (total.reduce_sum().recip(), 0.0, 0.0);
    for k in 1..item.category_count() {
        let category_row = tables.categories.row(item.category_rows.start + k);
        let item_probability = scale * simd::compute_dot_product(simd, rest_posterior, category_row);
        let probability = engaged * item_probability + response.compute_guess_term(k);
        (mean, second_moment) = (mean + probability * k as f64, second_moment + probability * (k * k) as f64);
    }
    let (slopes, mut theta) = (&tables.item_parameters[response.item_index].slopes, 0.0);
    let norm = slopes.iter().map(|slope| slope * slope).sum::<f64>().sqrt();
    for (k, slope) in slopes.iter().enumerate() {
        let cosine = if slopes.len() == 1 { 1.0 } else { slope / norm.max(f64::MIN_POSITIVE) };
        theta += cosine * scale * simd::compute_dot_product(simd, rest_posterior, tables.coordinates.row(k));
    }
    [theta, mean, second_moment - mean * mean]
}
