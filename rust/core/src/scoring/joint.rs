//! Scores for any traits and any response process, by Newton's method from the posterior mean.

use crate::Result;
use crate::integration::posterior::Posterior;
use crate::linalg::small_matrix::TraitVector;
use crate::runtime::Runtime;
use crate::scoring::equations::EstimatingEquation;
use crate::scoring::equations::information::InformationMatrix;
use crate::scoring::equations::ml::MaximumLikelihood;
use crate::scoring::estimating_function::{EstimatingFunction, Evaluation};
use crate::scoring::posteriors::map_posteriors;
use crate::scoring::prior::TraitPrior;
use crate::scoring::problem::ScoringProblem;
use crate::scoring::score::{Score, Status};
use crate::scoring::weighted_root::{MAX_PREDICTOR_STEP, MAX_WEIGHTED_ITERATIONS, WeightedRoot};

const MAX_ITERATIONS: usize = 200;
/// The iteration has converged when no trait changes by this value.
const STEP_TOLERANCE: f64 = 1e-8;
/// The same for an equation with weights, whose root is accepted by the size of its residual.
const WEIGHTED_STEP_TOLERANCE: f64 = 1e-10;
/// A trait with at least this variance is unidentified.
const MAX_VARIANCE: f64 = 1e8;

/// Returns the scores on the first `trait_count` traits, indexed by person and then by trait.
pub fn compute_scores<E: EstimatingEquation>(
    problem: &ScoringProblem,
    trait_count: usize,
    runtime: Runtime,
) -> Result<Vec<Score>> {
    let range = SearchRange::new(problem, trait_count, E::MAX_ABS_THETA);
    let prior = E::USES_PRIOR.then(|| TraitPrior::new(problem, trait_count));
    let score_person = |function: &mut EstimatingFunction,
                        person_index: usize,
                        posterior: &mut dyn Posterior,
                        scores: &mut Vec<Score>| {
        let (mean, _) = posterior.compute_moments();
        function.load_person(person_index);
        if E::HAS_WEIGHTS {
            let start = find_best_root::<MaximumLikelihood>(function, &range, mean);
            scores.extend(track_weighted_root::<E>(function, &range, &start));
        } else {
            let root = find_best_root::<E>(function, &range, mean);
            scores.extend(iter_scores::<E>(&range, &root));
        }
    };
    map_posteriors(
        problem,
        runtime,
        (trait_count, Score::from_status(Status::NoResponses)),
        || EstimatingFunction::new(problem, trait_count, prior.as_ref()),
        score_person,
    )
}

/// The bounds of the standardized traits; both are zero beyond the traits that are scored.
#[derive(Clone, Copy)]
struct SearchRange {
    low: TraitVector,
    high: TraitVector,
}

impl SearchRange {
    fn new(problem: &ScoringProblem, trait_count: usize, max_abs_theta: f64) -> Self {
        let mut range = Self { low: TraitVector::default(), high: TraitVector::default() };
        (0..trait_count)
            .for_each(|t| [range.low[t], range.high[t]] = problem.standardize_range(t, max_abs_theta));
        range
    }

    fn clamp_theta(&self, theta: TraitVector) -> TraitVector {
        std::array::from_fn(|t| theta[t].clamp(self.low[t], self.high[t]))
    }

    fn get_status(&self, evaluation: &Evaluation, t: usize) -> Status {
        match (evaluation.theta[t], evaluation.value[t]) {
            _ if evaluation.information.expected.rows[t][t] == 0.0 => Status::NoResponses,
            (theta, value) if theta <= self.low[t] && value <= 0.0 => Status::BelowRange,
            (theta, value) if theta >= self.high[t] && value >= 0.0 => Status::AboveRange,
            _ => Status::Ok,
        }
    }

    /// Returns `evaluation` without the information on the traits whose status is not `Ok`.
    fn restrict_to_free_traits(&self, evaluation: &Evaluation) -> Evaluation {
        evaluation.restrict_information(|t| self.get_status(evaluation, t) == Status::Ok)
    }
}

/// Solves an equation without weights, and returns its evaluation with the complete information.
fn find_best_root<E: EstimatingEquation>(
    function: &mut EstimatingFunction,
    range: &SearchRange,
    posterior_mean: TraitVector,
) -> Evaluation {
    let mut root = find_root::<E>(function, range, posterior_mean);
    // With guessing, the likelihood can have a second maximum at the lower bound.
    if let Some(log_likelihood) = root.log_likelihood {
        let alternative = find_root::<E>(function, range, range.low);
        if alternative.log_likelihood > Some(log_likelihood + 1e-9) {
            root = alternative;
        }
    }
    if E::HAS_CORRECTION {
        function.add_correction_curvature::<E>(&mut root);
    }
    root
}

/// Runs Newton's method with a trust radius, which is set to half the previous step after an overshoot.
fn find_root<E: EstimatingEquation>(
    function: &mut EstimatingFunction,
    range: &SearchRange,
    initial_theta: TraitVector,
) -> Evaluation {
    let compute_max_norm =
        |step: &TraitVector| step.iter().fold(0.0f64, |maximum, value| maximum.max(value.abs()));
    let mut evaluation = function.evaluate_at::<E>(range.clamp_theta(initial_theta));
    let (max_radius, max_iterations, tolerance) = match E::HAS_WEIGHTS {
        true => {
            (MAX_PREDICTOR_STEP / evaluation.max_slope_norm, MAX_WEIGHTED_ITERATIONS, WEIGHTED_STEP_TOLERANCE)
        }
        false => (1.0, MAX_ITERATIONS, STEP_TOLERANCE),
    };
    let (mut trust_radius, mut previous_step) = (max_radius, TraitVector::default());
    for _ in 0..max_iterations {
        let has_overshot =
            previous_step.iter().zip(evaluation.value).map(|(step, value)| step * value).sum::<f64>() < 0.0;
        trust_radius = if has_overshot {
            0.5 * compute_max_norm(&previous_step)
        } else {
            (1.5 * trust_radius).min(max_radius)
        };
        let information = range.restrict_to_free_traits(&evaluation).information;
        let Some(inverse) = information.invert_curvature() else { break };
        let step = inverse.multiply_transposed(&evaluation.value);
        let step_norm = compute_max_norm(&step);
        if step_norm.min(trust_radius) < tolerance {
            break;
        }
        // Weights create long convex stretches, which steps from the expected information cross slowly.
        let is_convex = E::HAS_WEIGHTS && information.observed.invert_information().is_none();
        let step_length = if is_convex { trust_radius } else { trust_radius.min(step_norm) };
        previous_step = step.map(|value| value * (step_length / step_norm));
        let theta = std::array::from_fn(|t| evaluation.theta[t] + previous_step[t]);
        evaluation = function.evaluate_at::<E>(range.clamp_theta(theta));
    }
    evaluation
}

fn iter_scores<E: EstimatingEquation>(range: &SearchRange, root: &Evaluation) -> impl Iterator<Item = Score> {
    let covariance = E::compute_covariance(&range.restrict_to_free_traits(root).information);
    (0..root.trait_count()).map(move |t| {
        // Individual traits are unidentified if the responses measure only a linear combination of them.
        let variance =
            covariance.map(|matrix| matrix.rows[t][t]).filter(|&value| 0.0 < value && value < MAX_VARIANCE);
        match (range.get_status(root, t), variance) {
            (Status::Ok, Some(variance)) => Score::new(root.theta[t], variance.sqrt()),
            (Status::Ok, None) => Score::from_status(Status::NoResponses),
            (status, _) => Score::from_status(status),
        }
    })
}

/// Solves a weighted equation from the maximum likelihood root `start`. A trait without a maximum
/// likelihood score keeps its status and, if it is on a bound, stays there.
fn track_weighted_root<E: EstimatingEquation>(
    function: &mut EstimatingFunction,
    range: &SearchRange,
    start: &Evaluation,
) -> impl Iterator<Item = Score> {
    let mut weighted_range = *range;
    for t in (0..start.trait_count()).filter(|&t| range.get_status(start, t) != Status::Ok) {
        (weighted_range.low[t], weighted_range.high[t]) = (start.theta[t], start.theta[t]);
    }
    let root =
        weighted_range.restrict_to_free_traits(&find_root::<E>(function, &weighted_range, start.theta));
    let inverses = [
        E::compute_covariance(&root.information),
        root.information.expected.invert_information(),
        root.unweighted_information.invert_information(),
    ];
    iter_scores::<MaximumLikelihood>(range, start).enumerate().map(move |(t, start)| {
        let [variance, weighted_inverse, unweighted_inverse] =
            inverses.map(|inverse| inverse.map_or(f64::NAN, |matrix| matrix.rows[t][t]));
        let (theta, residual) = (root.theta[t], root.value[t]);
        WeightedRoot { theta, residual, variance, information_ratio: unweighted_inverse / weighted_inverse }
            .into_score(start)
    })
}
