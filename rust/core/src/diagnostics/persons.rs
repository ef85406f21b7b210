//! Person-fit statistics of each response pattern, evaluated at the person's posterior mean.

use crate::Result;
use crate::integration::posterior::Posterior;
use crate::linalg::small_matrix::{SmallMatrix, TraitVector};
use crate::runtime::Runtime;
use crate::scoring::evaluator::{CategoryTerms, PointEvaluator};
use crate::scoring::posteriors::map_posteriors;
use crate::scoring::problem::ScoringProblem;

/// Returns, per person, lz (Drasgow, Levine and Williams, 1985), lz* corrected for trait estimation
/// (Snijders, 2001), infit and outfit. Uses only items on the first `reported_trait_count` traits.
pub fn compute_person_fit(
    problem: &ScoringProblem,
    reported_trait_count: usize,
    runtime: Runtime,
) -> Result<Vec<[f64; 4]>> {
    let evaluate_person = |evaluator: &mut PointEvaluator,
                           person_index: usize,
                           posterior: &mut dyn Posterior,
                           statistics: &mut Vec<[f64; 4]>| {
        let (mean, _) = posterior.compute_moments();
        let mut accumulator = PersonFitAccumulator::new(reported_trait_count);
        evaluator.visit_responses(person_index, &mean, |_, slopes, observed_category, categories| {
            accumulator.add_response(slopes, observed_category, categories)
        });
        statistics.push(accumulator.compute_statistics());
    };
    map_posteriors(
        problem,
        runtime,
        (1, [f64::NAN; 4]),
        || PointEvaluator::new(problem, reported_trait_count),
        evaluate_person,
    )
}

struct PersonFitAccumulator {
    /// The log-likelihood minus its expectation; `variance` is the variance of this difference.
    centered_log_likelihood: f64,
    variance: f64,
    /// The score vector of the traits. `covariance` is its covariance with the log-likelihood, and
    /// `information` is its covariance matrix.
    score: TraitVector,
    covariance: TraitVector,
    information: SmallMatrix,
    /// Sums over responses of 1, the squared residual, the score variance, and their ratio.
    residual_sums: [f64; 4],
}

impl PersonFitAccumulator {
    fn new(trait_count: usize) -> Self {
        let zeros = TraitVector::default();
        Self {
            centered_log_likelihood: 0.0,
            variance: 0.0,
            score: zeros,
            covariance: zeros,
            information: SmallMatrix::zeros(trait_count),
            residual_sums: [0.0; 4],
        }
    }

    #[inline(always)]
    fn add_response(&mut self, slopes: &TraitVector, observed_category: usize, categories: &[CategoryTerms]) {
        let (mut log_moments, mut score_moments, mut log_score_covariance) = ([0.0; 2], [0.0; 2], 0.0);
        for (k, &CategoryTerms { probability, first_derivative, .. }) in categories.iter().enumerate() {
            let (log_probability, score) = (probability.ln(), k as f64);
            self.centered_log_likelihood += if k == observed_category { log_probability } else { 0.0 };
            log_moments = [
                log_moments[0] + probability * log_probability,
                log_moments[1] + probability * log_probability * log_probability,
            ];
            score_moments =
                [score_moments[0] + probability * score, score_moments[1] + probability * score * score];
            log_score_covariance += probability * log_probability * first_derivative;
        }
        self.centered_log_likelihood -= log_moments[0];
        self.variance += log_moments[1] - log_moments[0] * log_moments[0];
        self.score = std::array::from_fn(|t| {
            self.score[t] + categories[observed_category].first_derivative * slopes[t]
        });
        self.covariance = std::array::from_fn(|t| self.covariance[t] + log_score_covariance * slopes[t]);
        self.information.add_outer_product(
            CategoryTerms::compute_expectation(categories, |category| category.first_derivative.powi(2)),
            slopes,
        );
        let (squared_residual, score_variance) = (
            (observed_category as f64 - score_moments[0]).powi(2),
            (score_moments[1] - score_moments[0] * score_moments[0]).max(1e-12),
        );
        self.residual_sums
            .iter_mut()
            .zip([1.0, squared_residual, score_variance, squared_residual / score_variance])
            .for_each(|(sum, term)| *sum += term);
    }

    /// Returns [lz, lz*, infit, outfit]. Snijders's correction subtracts the regression of the
    /// log-likelihood on the score vector.
    fn compute_statistics(mut self) -> [f64; 4] {
        (0..self.information.size).for_each(|t| self.information.rows[t][t] += 1e-12);
        let corrected_lz = self.information.compute_cholesky().map_or(f64::NAN, |cholesky_factor| {
            let (score, covariance) = (
                cholesky_factor.solve_transposed(&self.score),
                cholesky_factor.solve_transposed(&self.covariance),
            );
            let dot_with_covariance =
                |other: &TraitVector| covariance.iter().zip(other).map(|(a, b)| a * b).sum::<f64>();
            let variance = self.variance - dot_with_covariance(&covariance);
            if variance > 1e-8 {
                (self.centered_log_likelihood - dot_with_covariance(&score)) / variance.sqrt()
            } else {
                f64::NAN
            }
        });
        let [response_count, squared_residual_sum, variance_sum, ratio_sum] = self.residual_sums;
        [
            self.centered_log_likelihood / self.variance.sqrt(),
            corrected_lz,
            squared_residual_sum / variance_sum,
            ratio_sum / response_count,
        ]
    }
}
