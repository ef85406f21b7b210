//! The objective of a fit: the sum of the groups' log-likelihoods and the log prior, with box constraints.

use std::borrow::Borrow;

use faer::Mat;

use crate::Result;
use crate::integration::accuracy::verify_accuracy;
use crate::integration::expectation::Expectation;
use crate::integration::indexed_data::IndexedGroupData;
use crate::integration::information::Information;
use crate::integration::integrator::Integrator;
use crate::integration::selection::build_integrator;
use crate::linalg::block_diagonal::BlockDiagonal;
use crate::linalg::curvature::SymmetricMatrix;
use crate::linalg::small_matrix::SmallMatrix;
use crate::linalg::vector::add_scaled_vector;
use crate::optimize::objective::{Evaluation, Objective, Strategy};
use crate::parameters::bounds;
use crate::parameters::constraints::Constraints;
use crate::parameters::model::{Model, ParameterRole};
use crate::parameters::ordering::InterceptOrder;
use crate::parameters::parameter_map::{Jacobian, ParameterMap};
use crate::parameters::prior::Prior;
use crate::runtime::Runtime;

/// Above this parameter count, only the items' diagonal blocks of the information matrix are computed.
pub const MAX_DENSE_PARAMETERS: usize = 1500;
/// Models with fewer free parameters always get the Hessian check: they are often unidentified, and
/// their information is inexpensive.
const MIN_FAST_CONVERGENCE_PARAMETERS: usize = 30;

pub type MarginalEvaluation = Evaluation<MarginalDetails>;

pub struct MarginalDetails {
    /// The log-likelihood, excluding the log prior. [`Objective::verify_accuracy`] replaces it with its
    /// value on finer grids.
    pub log_likelihood: f64,
    groups: Vec<GroupEvaluation>,
}

/// The evaluation of one group's standardized model.
struct GroupEvaluation {
    parameters: Vec<f64>,
    jacobian: Jacobian,
    expectation: Expectation,
}

pub struct MarginalObjective<'a> {
    pub model: &'a Model,
    pub parameter_map: &'a ParameterMap,
    priors: Vec<Prior>,
    intercept_order: InterceptOrder,
    pub fixed_mask: Vec<bool>,
    pub bounds: Vec<[f64; 2]>,
    /// One per group.
    pub(crate) integrators: Vec<Box<dyn Integrator + 'a>>,
    /// Whether the information includes the score outer product, which sandwich standard errors require.
    pub use_sandwich: bool,
    runtime: Runtime<'a>,
    pub evaluation_count: usize,
    pub information_build_count: usize,
}

impl<'a> MarginalObjective<'a> {
    /// The quadrature grids are initially adapted to `initial_parameters`.
    pub fn new(
        (model, parameter_map): (&'a Model, &'a ParameterMap),
        group_data: &'a [IndexedGroupData<'a>],
        constraints: &Constraints,
        initial_parameters: &[f64],
        runtime: Runtime<'a>,
    ) -> Result<Self> {
        constraints.intercept_order.validate_start(initial_parameters)?;
        let (fixed_mask, priors) = (constraints.fixed_mask.clone(), constraints.priors.clone());
        let bounds =
            (0..fixed_mask.len())
                .map(|index| {
                    if fixed_mask[index] { [initial_parameters[index]; 2] } else { constraints.bounds[index] }
                })
                .collect();
        let build_group_integrator = |(group_index, data)| {
            build_integrator(
                model,
                data,
                &parameter_map.standardize_parameters(group_index, initial_parameters),
            )
        };
        let integrators = group_data.iter().enumerate().map(build_group_integrator).collect::<Result<_>>()?;
        Ok(Self {
            model,
            parameter_map,
            priors,
            intercept_order: constraints.intercept_order.clone(),
            fixed_mask,
            bounds,
            integrators,
            use_sandwich: false,
            runtime,
            evaluation_count: 0,
            information_build_count: 0,
        })
    }

    /// Whether the parameter count is at most [`MAX_DENSE_PARAMETERS`].
    pub fn is_dense(&self) -> bool {
        self.fixed_mask.len() <= MAX_DENSE_PARAMETERS
    }

    pub fn compute_log_likelihood(&mut self, parameters: &[f64]) -> Result<f64> {
        self.evaluation_count += 1;
        (self.integrators.iter().enumerate())
            .map(|(group_index, integrator)| {
                let standardized = self.parameter_map.standardize_parameters(group_index, parameters);
                integrator.compute_log_likelihood(&standardized, self.runtime)
            })
            .sum()
    }

    /// Iterates over the priors of the lower asymptotes that are not fixed.
    fn iter_asymptote_priors(&self) -> impl Iterator<Item = Prior> {
        let is_free_asymptote = |&index: &usize| {
            self.parameter_map.roles[index] == ParameterRole::LowerAsymptote && !self.fixed_mask[index]
        };
        (0..self.priors.len()).filter(is_free_asymptote).map(|index| self.priors[index])
    }

    fn iter_prior_curvatures(&self, evaluation: &MarginalEvaluation) -> impl Iterator<Item = (usize, f64)> {
        self.priors
            .iter()
            .zip(&evaluation.parameters)
            .map(|(prior, &value)| prior.evaluate_log_density(value).curvature)
            .enumerate()
    }

    /// Computes the dense observed information, i.e. the negative Hessian of the objective.
    pub fn compute_dense_information(
        &mut self,
        evaluation: &MarginalEvaluation,
    ) -> Result<Information<SymmetricMatrix>> {
        self.information_build_count += 1;
        let size = evaluation.parameters.len();
        let mut total = Information::new(self.use_sandwich, || Mat::zeros(size, size));
        for (group_index, GroupEvaluation { parameters: standardized, jacobian, expectation }) in
            evaluation.details.groups.iter().enumerate()
        {
            let group_information = self.integrators[group_index].compute_information(
                standardized,
                expectation,
                self.use_sandwich,
                self.runtime,
            )?;
            total.merge_with(group_information, |sum, term| jacobian.add_dense(term, sum));
            self.parameter_map.add_hessian_term(
                group_index,
                &evaluation.parameters,
                &expectation.gradient,
                &mut total.observed,
            );
        }
        for matrix in total.iter_mut() {
            self.iter_prior_curvatures(evaluation)
                .for_each(|(index, curvature)| matrix[(index, index)] += curvature);
            self.intercept_order.add_barrier_curvature(&evaluation.parameters, |row, column, value| {
                matrix[(row, column)] += value
            });
        }
        Ok(total.map(SymmetricMatrix::Dense))
    }

    /// Computes the items' diagonal blocks of the negative Hessian. Other parameters use the
    /// complete-data information, which is adequate for convergence tests but not for standard errors.
    pub fn compute_item_information(
        &self,
        evaluation: &MarginalEvaluation,
    ) -> Result<Information<SymmetricMatrix>> {
        let mut total =
            Information::new(self.use_sandwich, || BlockDiagonal::zeros(&self.parameter_map.blocks));
        for (group_index, GroupEvaluation { parameters: standardized, jacobian, .. }) in
            evaluation.details.groups.iter().enumerate()
        {
            let group_information = self.integrators[group_index].compute_item_information(
                standardized,
                self.use_sandwich,
                self.runtime,
            )?;
            total.merge_with(group_information, |sum, term| jacobian.add_blocks(term, sum));
        }
        for matrix in total.iter_mut() {
            self.iter_prior_curvatures(evaluation)
                .for_each(|(index, curvature)| matrix.add_entry(index, index, curvature));
            self.intercept_order.add_barrier_curvature(&evaluation.parameters, |row, column, value| {
                matrix.add_entry(row, column, value)
            });
            for row in self.model.item_parameter_count()..evaluation.parameters.len() {
                evaluation.approximate_information.iter_row(row).for_each(|(column, value)| {
                    matrix.add_entry(row, column, value - matrix.get_entry(row, column))
                });
            }
        }
        Ok(total.map(SymmetricMatrix::Blocks))
    }
}

impl Objective for MarginalObjective<'_> {
    type Details = MarginalDetails;
    type Information = Information<SymmetricMatrix>;

    fn get_bounds(&self) -> &[[f64; 2]] {
        &self.bounds
    }

    /// The approximate information is the complete-data information, which overestimates the observed one.
    fn evaluate_at(&mut self, parameters: Vec<f64>) -> Result<MarginalEvaluation> {
        self.evaluation_count += 1;
        let (mut gradient, mut complete_information) =
            (vec![0.0; parameters.len()], BlockDiagonal::zeros(&self.parameter_map.blocks));
        let mut groups = Vec::new();
        for (group_index, integrator) in self.integrators.iter().enumerate() {
            let (standardized, jacobian) = (
                self.parameter_map.standardize_parameters(group_index, &parameters),
                self.parameter_map.compute_jacobian(group_index, &parameters, &self.fixed_mask),
            );
            let (mut expectation, blocks) = integrator.run_e_step(&standardized, self.runtime)?;
            if !self.is_dense() {
                // Only the dense information reuses the counts, whose size is groups x items x nodes.
                expectation.category_counts.clear();
            }
            jacobian.add_gradient(&expectation.gradient, &mut gradient);
            jacobian.add_blocks(&blocks, &mut complete_information);
            // The information on a mean or SD cannot exceed its value with observed traits, so combine
            // the item and person terms as a harmonic sum.
            let [_, means, sds] = self.parameter_map.get_population_indices(group_index);
            for (mean, sd) in means.zip(sds) {
                for (index, coefficient) in [(mean, 1.0), (sd, 2.0)] {
                    let (item_information, person_information) = (
                        complete_information.get_entry(index, index),
                        coefficient * integrator.data().total_weight / parameters[sd].powi(2),
                    );
                    complete_information.add_entry(
                        index,
                        index,
                        -item_information * item_information
                            / (item_information + person_information + f64::MIN_POSITIVE),
                    );
                }
            }
            groups.push(GroupEvaluation { parameters: standardized, jacobian, expectation });
        }
        let log_likelihood: f64 = groups.iter().map(|group| group.expectation.log_likelihood).sum();
        let mut objective_value =
            log_likelihood + self.intercept_order.add_barrier(&parameters, &mut gradient);
        self.intercept_order.add_barrier_curvature(&parameters, |row, column, value| {
            complete_information.add_entry(row, column, value)
        });
        for (index, (prior, &value)) in self.priors.iter().zip(&parameters).enumerate() {
            let prior = prior.evaluate_log_density(value);
            objective_value += prior.value;
            gradient[index] += prior.gradient;
            complete_information.add_entry(index, index, prior.curvature);
        }
        Ok(Evaluation {
            parameters,
            value: objective_value,
            gradient,
            approximate_information: complete_information,
            details: MarginalDetails { log_likelihood, groups },
        })
    }

    /// Adapts the quadrature grids to `evaluation`, and re-evaluates it until no grid changes.
    fn adapt_approximation(&mut self, mut evaluation: MarginalEvaluation) -> Result<MarginalEvaluation> {
        loop {
            let mut has_changed = false;
            for (integrator, group) in self.integrators.iter_mut().zip(&evaluation.details.groups) {
                has_changed |= integrator.adapt_nodes(&group.parameters, &group.expectation)?;
            }
            if !has_changed {
                return Ok(evaluation);
            }
            evaluation = self.evaluate_at(evaluation.parameters)?;
        }
    }

    /// Compares the log-likelihood and the gradient with those on finer grids.
    fn verify_accuracy(&mut self, evaluation: &mut MarginalEvaluation) -> Result<bool> {
        self.evaluation_count += 1;
        let mut total = Some(0.0);
        for (integrator, group) in self.integrators.iter_mut().zip(&evaluation.details.groups) {
            let estimate_gain = |mut refined_gradient: Vec<f64>| {
                let mut gradient_errors = vec![0.0; self.fixed_mask.len()];
                add_scaled_vector(&mut refined_gradient, -1.0, &group.expectation.gradient);
                group.jacobian.add_gradient(&refined_gradient, &mut gradient_errors);
                let free_errors =
                    gradient_errors.iter().enumerate().filter(|(index, _)| !self.fixed_mask[*index]);
                free_errors
                    .map(|(index, error)| {
                        0.5 * error * error
                            / (evaluation.approximate_information.get_entry(index, index) + 1.0)
                    })
                    .sum()
            };
            let log_likelihood = group.expectation.log_likelihood;
            let log_likelihood =
                verify_accuracy(integrator, &group.parameters, log_likelihood, estimate_gain, self.runtime)?;
            total = total.zip(log_likelihood).map(|(total, log_likelihood)| total + log_likelihood);
        }
        if let Some(log_likelihood) = total {
            evaluation.details.log_likelihood = log_likelihood;
        }
        Ok(total.is_some())
    }

    fn compute_information(&mut self, evaluation: &MarginalEvaluation) -> Result<Self::Information> {
        if self.is_dense() {
            self.compute_dense_information(evaluation)
        } else {
            self.compute_item_information(evaluation)
        }
    }

    fn get_strategy(&self) -> Strategy {
        let has_free_asymptote = self.iter_asymptote_priors().next().is_some();
        let free_parameter_count = self.fixed_mask.iter().filter(|is_fixed| !**is_fixed).count();
        Strategy {
            // With free lower asymptotes the curvature changes quickly, so old secants are inaccurate.
            // Blockwise models have no Newton phase, so they retain the longer history.
            secant_count: if has_free_asymptote && self.is_dense() { 2 } else { 8 },
            has_dense_information: self.is_dense(),
            // Lower asymptotes with flat priors slow the last quasi-Newton steps.
            switch_to_newton_early: self.iter_asymptote_priors().any(|prior| matches!(prior, Prior::Flat)),
            accept_fast_convergence: !has_free_asymptote
                && free_parameter_count >= MIN_FAST_CONVERGENCE_PARAMETERS,
        }
    }

    fn compute_scales(&self, parameters: &[f64]) -> Vec<f64> {
        bounds::compute_scales(self.parameter_map, parameters)
    }

    /// A beta prior with alpha > 1 is a log barrier at c = 0, near which Newton steps are very short,
    /// so such a parameter may decrease by at most 75% per step.
    fn compute_step_bounds(&self, parameters: &[f64]) -> Vec<[f64; 2]> {
        let compute_bounds = |(index, (&[low, high], &value)): (usize, (&[f64; 2], &f64))| {
            let has_barrier = low < high && self.priors.get(index).is_some_and(|prior| prior.has_barrier());
            [if has_barrier { -0.75 * value } else { low - value }, high - value]
        };
        self.bounds.iter().zip(parameters).enumerate().map(compute_bounds).collect()
    }

    fn shorten_step(&self, parameters: &[f64], delta: &mut [f64]) {
        self.intercept_order.shorten_step(parameters, delta);
    }

    /// Returns directions v such that v v' approximates the covariance that the block-diagonal curvature
    /// omits. A common shift or scaling of all items is constrained only by the first group's trait
    /// distribution, regardless of test length.
    fn compute_low_curvature_directions(
        &self,
        evaluation: &MarginalEvaluation,
        free_mask: &[bool],
        ridge: &[f64],
    ) -> Vec<Vec<f64>> {
        let ([_, means, sds], mut directions) = (self.parameter_map.get_population_indices(0), Vec::new());
        let correlations = self.model.build_correlation_matrix(&evaluation.details.groups[0].parameters);
        // Sample means have the traits' correlations r; log sample SDs have correlations r^2.
        for (population_indices, is_scaling, power) in [(means, false, 1), (sds.clone(), true, 2)] {
            let cholesky_factor =
                SmallMatrix::from_fn(correlations.size, |s, t| correlations.rows[s][t].powi(power))
                    .compute_cholesky()
                    .expect("the trait correlation matrix and its elementwise square are positive definite");
            let mut correlated_directions = vec![vec![0.0; free_mask.len()]; cholesky_factor.size];
            for (t, (population_index, sd)) in population_indices.zip(sds.clone()).enumerate() {
                let mut direction =
                    self.parameter_map.compute_invariance_direction(t, is_scaling, &evaluation.parameters);
                let has_free_items = (0..self.model.item_parameter_count())
                    .all(|index| direction[index] == 0.0 || !self.fixed_mask[index]);
                if !(self.fixed_mask[population_index] && has_free_items) {
                    continue;
                }
                direction
                    .iter_mut()
                    .zip(free_mask)
                    .for_each(|(change, &is_free)| *change *= f64::from(is_free));
                let person_information = self.integrators[0].data().total_weight
                    * if is_scaling { 2.0 } else { evaluation.parameters[sd].powi(-2) };
                let damping: f64 =
                    direction.iter().zip(ridge).map(|(change, ridge)| ridge * change * change).sum();
                let prior_curvature: f64 = self
                    .iter_prior_curvatures(evaluation)
                    .map(|(index, curvature)| curvature * direction[index].powi(2))
                    .sum();
                for (sum, loadings) in correlated_directions.iter_mut().zip(&cholesky_factor.rows) {
                    add_scaled_vector(
                        sum,
                        loadings[t] / (person_information + damping + prior_curvature).sqrt(),
                        &direction,
                    );
                }
            }
            directions.extend(correlated_directions);
        }
        directions
    }
}

impl Borrow<SymmetricMatrix> for Information<SymmetricMatrix> {
    fn borrow(&self) -> &SymmetricMatrix {
        &self.observed
    }
}

impl From<SymmetricMatrix> for Information<SymmetricMatrix> {
    fn from(observed: SymmetricMatrix) -> Self {
        Self { observed, score_outer_product: None }
    }
}
