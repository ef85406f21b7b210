//! Evaluates one person's estimating function at any point of the latent space.

use crate::items::item::ItemParameters;
use crate::linalg::small_matrix::{SmallMatrix, TraitVector};
use crate::scoring::equations::EstimatingEquation;
use crate::scoring::equations::information::{Information, InformationMatrix};
use crate::scoring::evaluator::{CategoryTerms, PointEvaluator};
use crate::scoring::prior::{PersonPrior, TraitPrior};
use crate::scoring::problem::ScoringProblem;

/// The finite-difference step for the derivative of a correction, in standardized units.
const DIFFERENCE_STEP: f64 = 1e-4;

/// The left-hand side of an estimating equation, and its derivatives, at `theta`.
#[derive(Clone, Copy)]
pub struct Evaluation {
    pub theta: TraitVector,
    pub value: TraitVector,
    /// The part of `value` that is due to the correction.
    correction: TraitVector,
    /// `None` unless `value` is the gradient of the log-likelihood.
    pub log_likelihood: Option<f64>,
    /// `observed` omits the correction until [`EstimatingFunction::add_correction_curvature`] adds it.
    pub information: Information<SmallMatrix>,
    /// `information.expected` with all weights equal to 1.
    pub unweighted_information: SmallMatrix,
    /// The largest sum of absolute slopes of an answered item, if the equation has weights.
    pub max_slope_norm: f64,
}

impl Evaluation {
    pub fn trait_count(&self) -> usize {
        self.information.observed.size
    }

    /// Sets the rows and columns of the traits that are not free to zero.
    pub fn restrict_information(mut self, is_free: impl Fn(usize) -> bool) -> Self {
        for t in (0..self.trait_count()).filter(|&t| !is_free(t)) {
            let Information { observed, expected, score_variance } = &mut self.information;
            for matrix in [observed, expected, score_variance, &mut self.unweighted_information] {
                matrix.rows[t] = TraitVector::default();
                matrix.rows.iter_mut().for_each(|row| row[t] = 0.0);
            }
        }
        self
    }
}

/// The estimating functions of the person that was loaded last.
pub struct EstimatingFunction<'a> {
    evaluator: PointEvaluator<'a>,
    trait_count: usize,
    prior: Option<PersonPrior<'a>>,
    person_index: usize,
    /// The slopes and the correction c_j of each response.
    corrections: Vec<(TraitVector, f64)>,
}

impl<'a> EstimatingFunction<'a> {
    /// `prior` must be `Some` if and only if the equations to evaluate use a prior.
    pub fn new(
        problem: &'a ScoringProblem<'a>,
        trait_count: usize,
        prior: Option<&'a TraitPrior<'a>>,
    ) -> Self {
        Self {
            evaluator: PointEvaluator::new(problem, trait_count),
            trait_count,
            prior: prior.map(PersonPrior::new),
            person_index: 0,
            corrections: Vec::new(),
        }
    }

    pub fn load_person(&mut self, person_index: usize) {
        self.person_index = person_index;
        if let Some(prior) = &mut self.prior {
            prior.load_person(person_index);
        }
    }

    pub fn evaluate_at<E: EstimatingEquation>(&mut self, theta: TraitVector) -> Evaluation {
        let zeros = SmallMatrix::zeros(self.trait_count);
        let (mut value, prior_curvature) = self
            .prior
            .as_ref()
            .map_or((TraitVector::default(), zeros), |prior| prior.compute_derivatives(&theta));
        let (mut observed, mut expected) = (prior_curvature, prior_curvature);
        let (mut score_variance, mut unweighted_information, mut max_slope_norm) = (zeros, zeros, 0.0f64);
        let mut log_likelihood = (!(E::USES_PRIOR || E::HAS_CORRECTION || E::HAS_WEIGHTS)).then_some(0.0);
        self.corrections.clear();
        let add_response =
            |item: &ItemParameters, slopes: &TraitVector, category: usize, categories: &[CategoryTerms]| {
                let CategoryTerms { probability, first_derivative: first, second_derivative: second } =
                    categories[category];
                let information =
                    CategoryTerms::compute_expectation(categories, |terms| terms.first_derivative.powi(2));
                let (mut term, mut curvature, mut weighted_information) =
                    (first, first * first - second, information);
                if E::HAS_WEIGHTS {
                    let predictor: f64 = slopes.iter().zip(theta).map(|(slope, theta)| slope * theta).sum();
                    let weight = E::compute_weight(predictor + item.compute_mean_step_intercept());
                    term *= weight.value;
                    curvature = weight.value * curvature - weight.derivative * first;
                    weighted_information *= weight.value;
                    score_variance.add_outer_product(weight.value * weighted_information, slopes);
                    unweighted_information.add_outer_product(information, slopes);
                    max_slope_norm = max_slope_norm.max(slopes.iter().map(|slope| slope.abs()).sum());
                }
                if E::HAS_CORRECTION {
                    let statistic = |terms: &CategoryTerms| {
                        E::compute_correction(terms.first_derivative, terms.second_derivative)
                    };
                    self.corrections
                        .push((*slopes, CategoryTerms::compute_expectation(categories, statistic)));
                }
                log_likelihood = log_likelihood.map(|sum| sum + probability.ln());
                value = std::array::from_fn(|t| value[t] + term * slopes[t]);
                observed.add_outer_product(curvature, slopes);
                expected.add_outer_product(weighted_information, slopes);
            };
        self.evaluator.visit_responses(self.person_index, &theta, add_response);
        if !E::HAS_WEIGHTS {
            (score_variance, unweighted_information) = (expected, expected);
        }
        let correction =
            if E::HAS_CORRECTION { self.sum_corrections(&expected) } else { TraitVector::default() };
        Evaluation {
            theta,
            value: std::array::from_fn(|t| value[t] + correction[t]),
            correction,
            log_likelihood,
            information: Information { observed, expected, score_variance },
            unweighted_information,
            max_slope_norm,
        }
    }

    fn sum_corrections(&self, information: &SmallMatrix) -> TraitVector {
        let Some(inverse) = information.invert_information() else { return TraitVector::default() };
        self.corrections.iter().fold(TraitVector::default(), |sum, (slopes, correction)| {
            let term = correction * inverse.compute_quadratic_form(slopes);
            std::array::from_fn(|t| sum[t] + term * slopes[t])
        })
    }

    /// Subtracts the symmetric part of the correction's derivative from the observed information. It uses
    /// central differences, because item models do not provide third derivatives.
    pub fn add_correction_curvature<E: EstimatingEquation>(&mut self, evaluation: &mut Evaluation) {
        for t in 0..self.trait_count {
            let [left, right] = [-DIFFERENCE_STEP, DIFFERENCE_STEP].map(|step| {
                let mut theta = evaluation.theta;
                theta[t] += step;
                self.evaluate_at::<E>(theta).correction
            });
            for s in 0..self.trait_count {
                let half_derivative = (right[s] - left[s]) / (4.0 * DIFFERENCE_STEP);
                evaluation.information.observed.rows[s][t] -= half_derivative;
                evaluation.information.observed.rows[t][s] -= half_derivative;
            }
        }
    }
}
