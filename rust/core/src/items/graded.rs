//! The graded response model: P(y >= k) = S_k = logistic(z + d_k), with d_1 >= d_2 >= ... (Samejima, 1969).
//!
//! The difference P(k) = S_k - S_(k+1) cancels in the tails and for a rare category, so it is computed as
//! the product S_k (1 - S_(k+1)) (1 - exp(-gap)), where gap = d_k - d_(k+1). The last factor does not depend
//! on z. Where a gap is 0, a floor on that factor therefore gives the category a negligible probability,
//! and a response in it the limit of its likelihood.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::items::model::{
    AbsentIntercept, ExpectedTables, InformationPeak, ItemModel, MAX_LOGIT, NEGLIGIBLE_INTERCEPT,
};
use crate::items::statistics::{compute_moments, estimate_logistic_intercept};
use crate::simd::{AlignedVector, exp};

/// The floor on 1 - exp(-gap).
const MIN_GAP_FACTOR: f64 = 1e-12;
/// The range of `exp`. Logits beyond it matter only if an item's intercepts span more than 570.
const MAX_EXPONENT: f64 = 700.0;
/// How far the intercepts of absent highest categories lie below the last other one. Their probability is
/// then negligible, yet above its floor, while that category's logit is within about 50 of 0.
const ABSENT_TOP_OFFSET: f64 = 75.0;
/// The largest starting value of an item's factor loading.
const MAX_INITIAL_LOADING: f64 = 0.9;

#[derive(Clone, Debug)]
pub struct Graded {
    intercepts: Vec<f64>,
    categories: Vec<Category>,
}

/// The terms of category k that do not depend on z.
#[derive(Clone, Copy, Debug)]
struct Category {
    /// exp(d_(k+1) - d_1), or 0 for the highest category. With it, one exponential serves every logit.
    next_odds_ratio: f64,
    /// 1 - exp(-gap), which is 1 for the lowest and the highest category.
    gap_factor: f64,
    /// The derivative of ln(`gap_factor`) with respect to the gap.
    gap_score: f64,
}

impl Graded {
    /// Returns the gap of `category`, which is infinite for the lowest and the highest category.
    fn compute_gap(intercepts: &[f64], category: usize) -> f64 {
        if (1..intercepts.len()).contains(&category) {
            intercepts[category - 1] - intercepts[category]
        } else {
            f64::INFINITY
        }
    }
}

impl ItemModel for Graded {
    const NAME: &str = "graded";
    const HAS_ORDERED_INTERCEPTS: bool = true;

    fn new(intercepts: &[f64], _: f64) -> Self {
        // `libm` gives the same bits on every platform, which the generator requires.
        let build_category = |category: usize| {
            let gap_factor = (-libm::expm1(-Self::compute_gap(intercepts, category))).max(MIN_GAP_FACTOR);
            Category {
                next_odds_ratio: (intercepts.get(category))
                    .map_or(0.0, |d| libm::exp((d - intercepts[0]).min(0.0))),
                gap_factor,
                gap_score: if gap_factor > MIN_GAP_FACTOR { (1.0 - gap_factor) / gap_factor } else { 0.0 },
            }
        };
        Self {
            intercepts: intercepts.to_vec(),
            categories: (0..=intercepts.len()).map(build_category).collect(),
        }
    }

    #[inline(always)]
    fn intercepts(&self) -> &[f64] {
        &self.intercepts
    }

    fn get_shift_multiplier(_: usize) -> f64 {
        1.0
    }

    fn get_baseline_category(_: usize) -> usize {
        0
    }

    /// P(y >= k) is the same for an absent category as for the next one that is present.
    fn fill_absent_intercept(category: usize, intercepts: &[(usize, f64)]) -> AbsentIntercept {
        match (intercepts.iter().find(|(k, _)| *k > category), intercepts.last()) {
            (Some(&(next, _)), _) => AbsentIntercept::EqualTo(next),
            (None, Some(&(last, value))) if !value.is_nan() => {
                AbsentIntercept::Fixed(value - ABSENT_TOP_OFFSET - (category - last) as f64)
            }
            (None, _) => AbsentIntercept::Fixed(NEGLIGIBLE_INTERCEPT),
        }
    }

    #[inline(always)]
    fn compute_probabilities<S: Simd>(&self, z: f64x8<S>, output: &mut [AlignedVector], stride: usize) {
        let first_odds = exp((z + self.intercepts[0]).max(-MAX_EXPONENT).min(MAX_EXPONENT));
        let mut at_least = f64x8::splat(z.simd, 1.0);
        for (k, category) in self.categories.iter().enumerate() {
            let next_odds = first_odds * category.next_odds_ratio;
            let at_most = (next_odds + 1.0).recip();
            output[k * stride].store((at_least * at_most * category.gap_factor).max((-MAX_LOGIT).exp()));
            at_least = next_odds * at_most;
        }
    }

    #[inline(always)]
    fn compute_first_derivatives<S: Simd>(
        &self,
        simd: S,
        probabilities: &[AlignedVector],
        first: &mut [AlignedVector],
    ) {
        // P'(k) / P(k) = P(y < k) - P(y > k). Each tail is summed separately to keep its relative accuracy.
        let (category_count, width) = (self.categories.len(), probabilities.len() / self.categories.len());
        for node in 0..width {
            let (mut below, mut above) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
            for k in 0..category_count {
                first[k * width + node].store(below);
                below += probabilities[k * width + node].load(simd);
            }
            for k in (0..category_count).rev() {
                first[k * width + node].add_vector(-above);
                above += probabilities[k * width + node].load(simd);
            }
        }
    }

    #[inline(always)]
    fn compute_second_derivatives<S: Simd>(
        &self,
        simd: S,
        probabilities: &[AlignedVector],
        first: &[AlignedVector],
        second: &mut [AlignedVector],
    ) {
        // With L = P(y < k) and U = P(y > k), the derivative of L - U is -L (P + U) - U (P + L).
        let (category_count, width) = (self.categories.len(), probabilities.len() / self.categories.len());
        for node in 0..width {
            let (mut below, mut above) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
            for k in 0..category_count {
                second[k * width + node].store(below);
                below += probabilities[k * width + node].load(simd);
            }
            for k in (0..category_count).rev() {
                let index = k * width + node;
                let (below, probability, score) =
                    (second[index].load(simd), probabilities[index].load(simd), first[index].load(simd));
                second[index].store(score * score - probability * (below + above) - below * above * 2.0);
                above += probability;
            }
        }
    }

    #[inline(always)]
    fn compute_non_slope_scores<S: Simd>(
        &self,
        simd: S,
        probabilities: &[AlignedVector],
        scores: &mut [AlignedVector],
    ) {
        // The intercept d_k enters only the categories k - 1 and k.
        let (size, width) = (probabilities.len(), probabilities.len() / self.categories.len());
        scores.fill(AlignedVector::ZERO);
        for node in 0..width {
            let (mut below, mut at_least) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
            for k in 1..self.categories.len() {
                below += probabilities[(k - 1) * width + node].load(simd);
                scores[(k - 1) * size + k * width + node].store(below + self.categories[k].gap_score);
            }
            for k in (1..self.categories.len()).rev() {
                at_least += probabilities[k * width + node].load(simd);
                scores[(k - 1) * (size + width) + node].store(-at_least - self.categories[k - 1].gap_score);
            }
        }
    }

    #[inline(always)]
    fn compute_hessian_term<S: Simd>(&self, simd: S, tables: ExpectedTables, [p, q]: [usize; 2]) -> f64 {
        let ExpectedTables { nodes, slope_count, probabilities, counts, scores } = tables;
        let (size, width) = (probabilities.len(), nodes.width());
        // Whether the parameter at `position` is a slope or the intercept d_k.
        let enters_logit =
            |position: usize, k: usize| position < slope_count || position + 1 == slope_count + k;
        let differentiate_gap = |position: usize, k: usize| {
            f64::from(enters_logit(position, k)) - f64::from(enters_logit(position, k + 1))
        };
        let mut sum = f64x8::splat(simd, 0.0);
        for node in 0..width {
            let mut node_product = f64x8::splat(simd, 1.0);
            for position in [p, q] {
                if position < slope_count {
                    node_product *= nodes.row(position)[node].load(simd);
                }
            }
            // -P'' / P is the curvature of the logarithms of P's three factors, less the scores' product.
            let (mut at_most, mut lower_curvature) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
            for (k, &Category { gap_score, .. }) in self.categories.iter().enumerate() {
                let index = k * width + node;
                at_most += probabilities[index].load(simd);
                let upper_curvature = (at_most - at_most * at_most)
                    * node_product
                    * f64::from(enters_logit(p, k + 1) && enters_logit(q, k + 1));
                let gap_curvature =
                    gap_score * (1.0 + gap_score) * differentiate_gap(p, k) * differentiate_gap(q, k);
                let score_product = scores[p * size + index].load(simd) * scores[q * size + index].load(simd);
                sum += counts[index].load(simd)
                    * (lower_curvature + upper_curvature + gap_curvature - score_product);
                lower_curvature = upper_curvature;
            }
        }
        sum.reduce_sum()
    }

    fn append_information_peaks(&self, peaks: &mut Vec<InformationPeak>) {
        // The information is the sum over k of S_k (1 - S_k) (P(k - 1) + P(k)). Where S_k = 1/2, each of
        // those two categories has the probability f / (4 - 2 f), for its gap factor f.
        let compute_probability =
            |category: &Category| category.gap_factor / (4.0 - 2.0 * category.gap_factor);
        for (&intercept, [lower, upper]) in self.intercepts.iter().zip(self.categories.array_windows()) {
            let max_information = 0.25 * (compute_probability(lower) + compute_probability(upper));
            peaks.push(InformationPeak { slope: 1.0, intercept, max_information });
        }
    }

    fn estimate_slope(&self, category_counts: &[f64], item_rest_correlation: Option<f64>) -> f64 {
        let Some(r) = item_rest_correlation else { return 1.0 };
        // The polyserial correlation estimates the factor loading. At the normal quantile of p, the
        // normal density is approximately 0.4 (4 p (1 - p))^0.8.
        let density_sum: f64 =
            iter_tail_proportions(category_counts).map(|p| 0.4 * (4.0 * p * (1.0 - p)).powf(0.8)).sum();
        let polyserial = r.abs() * compute_moments(category_counts).1.sqrt() / density_sum;
        let loading = (1.05 * polyserial).min(MAX_INITIAL_LOADING);
        (1.75 * loading / (1.0 - loading * loading).sqrt()).max(0.3).copysign(r)
    }

    fn match_category_counts(&self, category_counts: &[f64], predictor_variance: f64) -> Self {
        let estimate_intercept = |proportion| estimate_logistic_intercept(proportion, predictor_variance);
        Self::new(&iter_tail_proportions(category_counts).map(estimate_intercept).collect::<Vec<_>>(), 0.0)
    }
}

/// Iterates over the proportions of y >= k for k >= 1, after adding 0.5 to each of the `category_counts`.
fn iter_tail_proportions(category_counts: &[f64]) -> impl Iterator<Item = f64> {
    let sum_tail = |k: usize| category_counts[k..].iter().map(|count| count + 0.5).sum::<f64>();
    (1..category_counts.len()).map(move |k| sum_tail(k) / sum_tail(0))
}
