//! The partial credit models: P(k) is proportional to exp(k z + d_k), with d_0 = 0 (Masters, 1982;
//! Muraki, 1992).

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::items::model::{
    AbsentIntercept, ExpectedTables, InformationPeak, ItemModel, MAX_LOGIT, NEGLIGIBLE_INTERCEPT,
};
use crate::items::statistics::compute_moments;
use crate::simd::{AlignedVector, exp, vectorized};

/// The intercept of an absent category is this far below its neighbors', so its probability is negligible.
const ABSENT_CATEGORY_OFFSET: f64 = 25.0;

#[derive(Clone, Debug)]
pub struct PartialCredit {
    /// The intercepts of all categories, starting with d_0 = 0.
    intercepts: Vec<f64>,
}

impl PartialCredit {
    /// Returns the variance of the score at `z`, which is the Fisher information about z.
    fn compute_score_variance(&self, z: f64) -> f64 {
        let mut probabilities = vec![AlignedVector::ZERO; self.intercepts.len()];
        vectorized!(simd => self.compute_probabilities(f64x8::splat(simd, z), &mut probabilities, 1));
        let compute_moment = |power| {
            let terms =
                probabilities.iter().enumerate().map(|(k, vector)| vector.0[0] * (k as f64).powi(power));
            terms.sum::<f64>()
        };
        compute_moment(2) - compute_moment(1).powi(2)
    }
}

impl ItemModel for PartialCredit {
    const NAME: &str = "partial_credit";

    fn new(intercepts: &[f64], _: f64) -> Self {
        Self { intercepts: [&[0.0], intercepts].concat() }
    }

    #[inline(always)]
    fn intercepts(&self) -> &[f64] {
        &self.intercepts[1..]
    }

    fn get_shift_multiplier(category: usize) -> f64 {
        category as f64
    }

    fn get_baseline_category(category: usize) -> usize {
        category - 1
    }

    /// The result is below the interpolation of the other intercepts, which preserves the category order.
    fn fill_absent_intercept(category: usize, intercepts: &[(usize, f64)]) -> AbsentIntercept {
        if intercepts.iter().any(|(_, value)| value.is_nan()) {
            return AbsentIntercept::Fixed(NEGLIGIBLE_INTERCEPT);
        }
        let mut points = intercepts.iter().map(|&(k, value)| (k as f64 - category as f64, value));
        let (below, low) = points.clone().rfind(|point| point.0 < 0.0).unwrap_or((-(category as f64), 0.0));
        AbsentIntercept::Fixed(match points.find(|point| point.0 > 0.0) {
            Some((above, high)) => low - below * (high - low) / (above - below) - ABSENT_CATEGORY_OFFSET,
            None => low + below * ABSENT_CATEGORY_OFFSET,
        })
    }

    #[inline(always)]
    fn compute_probabilities<S: Simd>(&self, z: f64x8<S>, output: &mut [AlignedVector], stride: usize) {
        let (mut max_logit, mut total) = (f64x8::splat(z.simd, 0.0), f64x8::splat(z.simd, 0.0));
        for (category, &intercept) in self.intercepts.iter().enumerate().skip(1) {
            max_logit = max_logit.max(z * category as f64 + intercept);
        }
        for (category, &intercept) in self.intercepts.iter().enumerate() {
            let numerator = exp((z * category as f64 + intercept - max_logit).max(-MAX_LOGIT));
            output[category * stride].store(numerator);
            total += numerator;
        }
        let scale = total.recip();
        for category in 0..self.intercepts.len() {
            let vector = &mut output[category * stride];
            vector.store(vector.load(z.simd) * scale);
        }
    }

    #[inline(always)]
    fn compute_first_derivatives<S: Simd>(
        &self,
        simd: S,
        probabilities: &[AlignedVector],
        first: &mut [AlignedVector],
    ) {
        let category_count = self.intercepts.len();
        let width = probabilities.len() / category_count;
        for k in 0..width {
            // Summing differences avoids cancellation when the mean is very close to an extreme category.
            for category in 0..category_count {
                let mut deviation = f64x8::splat(simd, 0.0);
                for other in 0..category_count {
                    deviation +=
                        probabilities[other * width + k].load(simd) * (category as f64 - other as f64);
                }
                first[category * width + k].store(deviation);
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
        let width = probabilities.len() / self.intercepts.len();
        for k in 0..width {
            let indices = (k..probabilities.len()).step_by(width);
            let mut variance = f64x8::splat(simd, 0.0);
            for index in indices.clone() {
                variance +=
                    probabilities[index].load(simd) * first[index].load(simd) * first[index].load(simd);
            }
            for index in indices {
                second[index].store(first[index].load(simd) * first[index].load(simd) - variance);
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
        let width = probabilities.len() / self.intercepts.len();
        for (step, category_table) in scores.chunks_exact_mut(probabilities.len()).enumerate() {
            for (category, row) in category_table.chunks_exact_mut(width).enumerate() {
                for (score, probability) in row.iter_mut().zip(&probabilities[(step + 1) * width..]) {
                    score.store(-probability.load(simd) + f64::from(category == step + 1));
                }
            }
        }
    }

    #[inline(always)]
    fn compute_hessian_term<S: Simd>(&self, simd: S, tables: ExpectedTables, [p, q]: [usize; 2]) -> f64 {
        let ExpectedTables { nodes, probabilities, counts, scores, .. } = tables;
        let (width, size) = (nodes.width(), probabilities.len());
        let mut sum = f64x8::splat(simd, 0.0);
        for k in 0..width {
            let mut total = f64x8::splat(simd, 0.0);
            for index in (k..size).step_by(width) {
                total += counts[index].load(simd);
            }
            for index in (k..size).step_by(width) {
                let residual = total * probabilities[index].load(simd) - counts[index].load(simd);
                sum += residual * scores[p * size + index].load(simd) * scores[q * size + index].load(simd);
            }
        }
        sum.reduce_sum()
    }

    fn append_information_peaks(&self, peaks: &mut Vec<InformationPeak>) {
        let (d, start_index) = (&self.intercepts, peaks.len());
        // Each peak is the transition to the next category that is modal for some z.
        let mut lower = 0;
        while lower + 1 < d.len() {
            let compute_mean_step = |upper: usize| (d[upper] - d[lower]) / (upper - lower) as f64;
            let upper = (lower + 1..d.len())
                .max_by(|&a, &b| compute_mean_step(a).total_cmp(&compute_mean_step(b)))
                .expect("the loop condition ensures a higher category exists");
            let step_count = (upper - lower) as f64;
            peaks.push(InformationPeak {
                slope: step_count,
                intercept: d[upper] - d[lower],
                max_information: 0.25 * step_count * step_count,
            });
            lower = upper;
        }
        let item_peaks = &mut peaks[start_index..];
        if item_peaks.len() > 1 {
            // Overlapping peaks give more information than the sum of their individual contributions.
            let compute_overlap_factor = |peak: &InformationPeak| {
                let z = -peak.intercept / peak.slope;
                let contributions = item_peaks.iter().map(|peak| {
                    peak.max_information / (1.0 + 0.25 * (peak.slope * z + peak.intercept).powi(2))
                });
                self.compute_score_variance(z) / contributions.sum::<f64>()
            };
            let overlap_factor = item_peaks.iter().map(compute_overlap_factor).fold(1.0, f64::max);
            item_peaks.iter_mut().for_each(|peak| peak.max_information *= overlap_factor);
        }
    }

    fn estimate_slope(&self, category_counts: &[f64], item_rest_correlation: Option<f64>) -> f64 {
        let max_score = (category_counts.len() - 1) as f64;
        let Some(r) = item_rest_correlation else { return max_score.sqrt().recip() };
        // Near theta = 0, Cov(score, theta) = a * Var(score | theta).
        let variance = compute_moments(category_counts).1;
        let linear_slope = r * variance.sqrt() / variance;
        let nonlinearity_factor = (1.05 - 1.2 * r * r).max(0.2).recip();
        (1.1 * linear_slope.abs() * nonlinearity_factor).clamp(0.3 / max_score, 2.5).copysign(linear_slope)
    }

    fn match_category_counts(&self, category_counts: &[f64], predictor_variance: f64) -> Self {
        let (mean, variance) = compute_moments(category_counts);
        // Remove the score variance due to the trait, using a normal approximation of the scores.
        let variance_correction = predictor_variance / (0.5 + (0.25 + predictor_variance * variance).sqrt());
        let compute_logit = |k: usize| {
            (category_counts[k] + 0.5).ln() - 0.5 * variance_correction * (k as f64 - mean).powi(2)
        };
        Self { intercepts: (0..category_counts.len()).map(|k| compute_logit(k) - compute_logit(0)).collect() }
    }
}
