//! The Rasch, 2PL and 3PL models: P(correct) = c + (1 - c) logistic(z + d) (Birnbaum, 1968).
//!
//! The lower asymptote is estimated as g = -ln(1 - c). This transform makes the likelihood ridge between
//! c and d nearly linear for easy items.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::items::model::{ExpectedTables, InformationPeak, ItemModel, MAX_LOGIT};
use crate::items::statistics::{compute_moments, estimate_logistic_intercept};
use crate::simd::{AlignedVector, exp};

const INITIAL_LOWER_ASYMPTOTE: f64 = 0.15;

/// Returns c = 1 - exp(-g).
pub fn decode_lower_asymptote(g: f64) -> f64 {
    -(-g).exp_m1()
}

/// Returns g = -ln(1 - c).
pub fn encode_lower_asymptote(c: f64) -> f64 {
    -(-c).ln_1p()
}

#[derive(Clone, Debug)]
pub struct Dichotomous {
    intercept: f64,
    lower_asymptote: f64,
}

/// Intermediate terms at one SIMD vector of nodes.
struct Terms<S: Simd> {
    logistic: f64x8<S>,
    complement: f64x8<S>,
    /// P(incorrect) / P(correct).
    odds_against: f64x8<S>,
}

impl Dichotomous {
    #[inline(always)]
    fn compute_terms<S: Simd>(&self, simd: S, probabilities: &[AlignedVector], k: usize) -> Terms<S> {
        let (incorrect, correct) =
            (probabilities[k].load(simd), probabilities[probabilities.len() / 2 + k].load(simd));
        let scale = (1.0 - self.lower_asymptote).recip();
        Terms {
            logistic: (correct - self.lower_asymptote) * scale,
            complement: incorrect * scale,
            odds_against: incorrect / correct,
        }
    }

    /// Returns the starting c, and the proportion correct after correcting `mean` for it.
    fn correct_for_guessing(&self, mean: f64) -> (f64, f64) {
        let c = if self.lower_asymptote.is_nan() {
            INITIAL_LOWER_ASYMPTOTE.min(0.5 * mean)
        } else {
            self.lower_asymptote
        };
        (c, ((mean - c) / (1.0 - c)).max(0.05 * mean))
    }
}

impl ItemModel for Dichotomous {
    const NAME: &str = "dichotomous";

    fn new(intercepts: &[f64], lower_asymptote: f64) -> Self {
        let &[intercept] = intercepts else { panic!("a dichotomous item has exactly one intercept") };
        Self { intercept, lower_asymptote }
    }

    #[inline(always)]
    fn intercepts(&self) -> &[f64] {
        std::slice::from_ref(&self.intercept)
    }

    fn lower_asymptote(&self) -> f64 {
        self.lower_asymptote
    }

    fn get_shift_multiplier(_: usize) -> f64 {
        1.0
    }

    fn get_baseline_category(_: usize) -> usize {
        0
    }

    #[inline(always)]
    fn compute_probabilities<S: Simd>(&self, z: f64x8<S>, output: &mut [AlignedVector], stride: usize) {
        let odds = exp((z + self.intercept).max(-MAX_LOGIT).min(MAX_LOGIT));
        let incorrect = (odds + 1.0).recip() * (1.0 - self.lower_asymptote);
        output[0].store(incorrect);
        output[stride].store(odds * incorrect + self.lower_asymptote);
    }

    #[inline(always)]
    fn compute_first_derivatives<S: Simd>(
        &self,
        simd: S,
        probabilities: &[AlignedVector],
        first: &mut [AlignedVector],
    ) {
        let width = probabilities.len() / 2;
        for k in 0..width {
            let Terms { logistic, odds_against, .. } = self.compute_terms(simd, probabilities, k);
            first[k].store(-logistic);
            first[width + k].store(logistic * odds_against);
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
        let width = probabilities.len() / 2;
        for k in 0..width {
            let Terms { logistic, complement, .. } = self.compute_terms(simd, probabilities, k);
            for index in [k, width + k] {
                second[index].store(first[index].load(simd) * (complement - logistic));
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
        // The intercept's scores equal P' / P, so only those of g remain.
        let (asymptote_scores, width) = (&mut scores[probabilities.len()..], probabilities.len() / 2);
        for k in 0..asymptote_scores.len() / 2 {
            asymptote_scores[k].store(f64x8::splat(simd, -1.0));
            asymptote_scores[width + k].store(self.compute_terms(simd, probabilities, k).odds_against);
        }
    }

    #[inline(always)]
    fn compute_hessian_term<S: Simd>(&self, simd: S, tables: ExpectedTables, [p, q]: [usize; 2]) -> f64 {
        let ExpectedTables { nodes, slope_count, probabilities, counts, scores } = tables;
        let (width, size) = (nodes.width(), probabilities.len());
        let mut sum = f64x8::splat(simd, 0.0);
        for k in 0..width {
            let Terms { logistic, complement, odds_against } = self.compute_terms(simd, probabilities, k);
            let mut second_derivative = logistic * complement;
            for position in [p, q] {
                if position < slope_count {
                    second_derivative *= nodes.row(position)[k].load(simd);
                } else if position > slope_count {
                    second_derivative *= 0.0;
                }
            }
            let residual = counts[width + k].load(simd) * odds_against - counts[k].load(simd);
            sum += residual
                * (scores[p * size + k].load(simd) * scores[q * size + k].load(simd) - second_derivative);
        }
        sum.reduce_sum()
    }

    fn append_information_peaks(&self, peaks: &mut Vec<InformationPeak>) {
        let max_information = 0.25 * (1.0 - self.lower_asymptote);
        peaks.push(InformationPeak { slope: 1.0, intercept: self.intercept, max_information });
    }

    fn estimate_slope(&self, category_counts: &[f64], item_rest_correlation: Option<f64>) -> f64 {
        let Some(r) = item_rest_correlation else { return 1.0 };
        let (mean, variance) = compute_moments(category_counts);
        let (c, proportion) = self.correct_for_guessing(mean);
        // Near theta = 0, Cov(score, theta) = a * Var(score | theta).
        let linear_slope = r * variance.sqrt() / ((1.0 - c) * proportion * (1.0 - proportion));
        let nonlinearity_factor = 1.0 + 0.2 * linear_slope * linear_slope;
        (1.1 * linear_slope.abs() * nonlinearity_factor).clamp(0.3, 2.5).copysign(linear_slope)
    }

    fn match_category_counts(&self, category_counts: &[f64], predictor_variance: f64) -> Self {
        let (lower_asymptote, proportion) = self.correct_for_guessing(compute_moments(category_counts).0);
        Self { intercept: estimate_logistic_intercept(proportion, predictor_variance), lower_asymptote }
    }
}
