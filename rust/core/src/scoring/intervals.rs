//! Piecewise polynomial tables of the items' terms in a unidimensional estimating equation.
//!
//! The search range is divided into intervals on which a polynomial approximates each term to about
//! nine digits. A person's sum is then a sum of table rows, with no exponential per response.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::items::derivatives::ItemDerivatives;
use crate::items::model::InformationPeak;
use crate::scoring::equations::EstimatingEquation;
use crate::scoring::polynomial;
use crate::scoring::problem::ScoringProblem;
use crate::simd::{LANES, Table, add_scaled_vectors, vectorized};

/// Equal-length intervals and the `points` at which derivatives are tabulated: all endpoints, followed
/// by one SIMD vector of Chebyshev points per interval.
pub struct Intervals {
    lower_bound: f64,
    pub length: f64,
    pub count: usize,
    pub points: Table,
}

impl Intervals {
    /// Divides a range into intervals that resolve the first trait's items, and an item with `min_slope`.
    pub fn new(peaks: &[InformationPeak], [low, high]: [f64; 2], min_slope: f64) -> Self {
        let compute_effective_slope =
            |peak: &InformationPeak| peak.slope.abs().max(2.0 * peak.max_information.sqrt());
        let max_slope = peaks.iter().map(compute_effective_slope).fold(min_slope, f64::max);
        let count = ((high - low) * max_slope).ceil().max(1.0) as usize;
        let count = (count + 1).next_multiple_of(LANES) - 1;
        let length = (high - low) / count as f64;
        let endpoints = (0..=count).map(|k| low + length * k as f64);
        let chebyshev_points = (0..count).flat_map(|k| {
            polynomial::compute_chebyshev_points().map(|t| low + length * (k as f64 + 0.5 * (t + 1.0)))
        });
        Self {
            lower_bound: low,
            length,
            count,
            points: Table::from_values(&endpoints.chain(chebyshev_points).collect::<Vec<_>>()),
        }
    }

    /// The number of SIMD vectors that the endpoints occupy in `points`.
    pub fn endpoint_vector_count(&self) -> usize {
        (self.count + 1) / LANES
    }

    /// Returns the theta at the local coordinate `t` in [-1, 1] of an interval.
    #[inline(always)]
    pub fn compute_theta(&self, interval_index: usize, t: f64) -> f64 {
        self.lower_bound + self.length * (interval_index as f64 + 0.5 * (t + 1.0))
    }

    /// Returns the SIMD vector of `points` whose interval contains `theta`, and the local coordinate.
    #[inline(always)]
    pub fn locate_theta(&self, theta: f64) -> (usize, f64) {
        let position = (theta - self.lower_bound) / self.length;
        let interval_index = (position as usize).min(self.count - 1);
        (self.endpoint_vector_count() + interval_index, 2.0 * (position - interval_index as f64) - 1.0)
    }
}

/// A function of theta that is summed over a person's responses.
#[derive(Clone, Copy)]
pub enum Term {
    /// The derivative of the response's log-probability.
    Score,
    /// The item's Fisher information.
    Information,
    /// The item's a^3 c_j, whose sum divided by the information is the equation's correction.
    Correction,
}

/// Returns one table for each of `terms`, with a row for each category row and a final row of zeros.
pub fn tabulate_category_terms<E: EstimatingEquation>(
    problem: &ScoringProblem,
    points: &Table,
    terms: &[Term],
) -> Vec<Table> {
    let (item_set, width) = (&problem.model.item_sets[0], points.width());
    let mut tables: Vec<Table> =
        terms.iter().map(|_| Table::zeros(item_set.category_row_count() + 1, width)).collect();
    let mut derivatives = ItemDerivatives::default();
    vectorized!(simd => for item in &item_set.items {
        let item_parameters = item.read_parameters(&problem.parameters);
        let slope = item_parameters.slopes[0];
        derivatives.tabulate_item(simd, &item_parameters, points);
        for (table, term) in tables.iter_mut().zip(terms) {
            let item_rows = table.row_slice_mut(&item.category_rows);
            if let Term::Score = term {
                add_scaled_vectors(simd, item_rows, slope, &derivatives.first);
                continue;
            }
            for k in 0..width {
                let sum = match term {
                    Term::Correction => {
                        compute_expected_correction::<E, _>(simd, &derivatives, k, width) * slope.powi(3)
                    }
                    _ => derivatives.sum_derivative_products(simd, &derivatives.first, k) * slope.powi(2),
                };
                for vector in item_rows[k..].iter_mut().step_by(width) {
                    vector.store(sum);
                }
            }
        }
    });
    tables
}

/// Returns SIMD vector `k` of an item's c_j, from category tables with `width` vectors per row.
#[inline(always)]
fn compute_expected_correction<E: EstimatingEquation, S: Simd>(
    simd: S,
    derivatives: &ItemDerivatives,
    k: usize,
    width: usize,
) -> f64x8<S> {
    let ItemDerivatives { probabilities, first, second, .. } = derivatives;
    let mut sum = f64x8::splat(simd, 0.0);
    for index in (k..probabilities.len()).step_by(width) {
        sum += probabilities[index].load(simd)
            * E::compute_correction(first[index].load(simd), second[index].load(simd));
    }
    sum
}

/// Replaces `category_rows` with those of the person's responses to the first item set.
#[inline(always)]
pub fn collect_category_rows(problem: &ScoringProblem, person_index: usize, category_rows: &mut Vec<u32>) {
    let indexed = &problem.data.indexed_responses[0];
    let padding_row = problem.model.item_sets[0].category_row_count() as u32;
    let patterns = indexed.responses.get_row(person_index).iter();
    category_rows.clear();
    category_rows.extend(
        patterns
            .flat_map(|&pattern| indexed.pattern_category_rows[pattern as usize])
            .filter(|&row| row != padding_row),
    );
}
