//! Logistic regression of an item on the matching score x and the group g, by Newton's method.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Col, Mat, Side};
use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::missing::dif::matching::{MatchingScore, PersonResponse};
use crate::simd::{AlignedVector, LANES, exp, vectorized};

const MAX_ITERATIONS: usize = 40;
/// Newton's method converges when the squared step, in units of standard errors, is below this value.
const TOLERANCE: f64 = 1e-17;
/// A larger standard error, per SD of the matching score, indicates separation.
const MAX_STANDARD_ERROR: f64 = 100.0;
/// Logits are clamped to this magnitude, so a product of [`FACTORS_PER_PRODUCT`] odds cannot overflow.
const MAX_LOGIT: f64 = 40.0;
const FACTORS_PER_PRODUCT: usize = 16;

/// One group's responses to an item, as vectors of matching score, response and mask (0 for padding).
pub struct GroupResponses {
    group_code: f64,
    vectors: Vec<[AlignedVector; 3]>,
}

pub struct LogisticFit {
    pub coefficients: Col<f64>,
    pub standard_errors: Vec<f64>,
    pub deviance: f64,
}

impl GroupResponses {
    pub fn new(responses: &[PersonResponse], matching: &MatchingScore, group_code: f64) -> Self {
        let pack_chunk = |chunk: &[PersonResponse]| {
            let mut vectors = [AlignedVector([0.0; LANES]); 3];
            for (lane, &(person, y)) in chunk.iter().enumerate() {
                (vectors[0].0[lane], vectors[1].0[lane], vectors[2].0[lane]) =
                    (matching.scores[person], y, 1.0);
            }
            vectors
        };
        Self { group_code, vectors: responses.chunks(LANES).map(pack_chunk).collect() }
    }

    /// The sums of r, r x, w, w x and w x^2 for residuals r and weights w, followed by the deviance.
    #[inline(always)]
    fn compute_sums<S: Simd>(&self, simd: S, intercept: f64, slope: f64) -> [f64; 6] {
        let (one, limit) = (f64x8::splat(simd, 1.0), f64x8::splat(simd, MAX_LOGIT));
        let (mut sums, mut log_sum) = ([f64x8::splat(simd, 0.0); 6], 0.0);
        for vectors in self.vectors.chunks(FACTORS_PER_PRODUCT) {
            let mut product = one;
            for [x, y, lane_mask] in vectors {
                let (x, y, lane_mask) = (x.load(simd), y.load(simd), lane_mask.load(simd));
                let logit = (x * slope + intercept).min(limit).max(-limit);
                let odds = exp(logit) * lane_mask;
                let incorrect_probability = one / (odds + 1.0);
                let (residual, weight) =
                    (y - odds * incorrect_probability, odds * incorrect_probability * incorrect_probability);
                let terms = [residual, residual * x, weight, weight * x, weight * x * x, y * logit];
                for (sum, term) in sums.iter_mut().zip(terms) {
                    *sum += term;
                }
                product *= odds + 1.0;
            }
            log_sum += product.iter().map(|factor| factor.ln()).sum::<f64>();
        }
        let mut totals = [0.0; 6];
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total = sum.reduce_sum();
        }
        totals[5] = 2.0 * (log_sum - totals[5]);
        totals
    }
}

/// Fits the first `start.nrows()` terms of 1, x, g and x g. On convergence, `start` holds the estimate
/// as a warm start for the next imputation.
pub fn fit_logistic_regression(groups: &[GroupResponses; 2], start: &mut Col<f64>) -> Option<LogisticFit> {
    let coefficient_count = start.nrows();
    let (mut beta, mut accepted, mut min_deviance) = (start.clone(), start.clone(), f64::INFINITY);
    for _ in 0..MAX_ITERATIONS {
        let (mut score, mut information, mut deviance) = (
            Col::<f64>::zeros(coefficient_count),
            Mat::<f64>::zeros(coefficient_count, coefficient_count),
            0.0,
        );
        for group in groups {
            let get_multiplier = |j: usize| if j < 2 { 1.0 } else { group.group_code };
            let [intercept, slope] = [0, 1].map(|first| {
                (first..coefficient_count).step_by(2).map(|j| beta[j] * get_multiplier(j)).sum()
            });
            let sums = vectorized!(simd => group.compute_sums(simd, intercept, slope));
            deviance += sums[5];
            for i in 0..coefficient_count {
                score[i] += get_multiplier(i) * sums[i % 2];
                (0..coefficient_count).for_each(|j| {
                    information[(i, j)] += get_multiplier(i) * get_multiplier(j) * sums[2 + i % 2 + j % 2]
                });
            }
        }
        if deviance > min_deviance * (1.0 + 1e-9) {
            beta = (beta + &accepted) * faer::Scale(0.5);
            continue;
        }
        let covariance: Mat<f64> = information.llt(Side::Lower).ok()?.inverse();
        let (step, standard_errors): (_, Vec<f64>) =
            (&covariance * &score, (0..coefficient_count).map(|j| covariance[(j, j)].sqrt()).collect());
        if !standard_errors.iter().all(|&error| error < MAX_STANDARD_ERROR) {
            return None;
        }
        if step.transpose() * &score < TOLERANCE {
            start.clone_from(&beta);
            return Some(LogisticFit { coefficients: beta + step, standard_errors, deviance });
        }
        (accepted, min_deviance) = (beta.clone(), deviance);
        beta += step;
    }
    None
}
