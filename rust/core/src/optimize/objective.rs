//! The interface between the optimizer and the function that it maximizes.
//!
//! Throughout this module, *information* is the negative Hessian of the objective.

use std::borrow::Borrow;
use std::ops::Range;

use faer::Mat;

use crate::Result;
use crate::linalg::block_diagonal::BlockDiagonal;
use crate::linalg::curvature::SymmetricMatrix;

/// The finite-difference step, in units of the parameter scales.
const DIFFERENCE_STEP: f64 = 1e-5;

/// An objective and its derivatives at one parameter vector.
pub struct Evaluation<Details> {
    pub parameters: Vec<f64>,
    pub value: f64,
    pub gradient: Vec<f64>,
    /// An inexpensive, positive semidefinite approximation of the information, which preconditions the
    /// L-BFGS steps. The step length is limited separately in each of its blocks.
    pub approximate_information: BlockDiagonal,
    pub details: Details,
}

impl Evaluation<()> {
    /// Builds an evaluation whose approximate information is the identity matrix.
    pub fn from_gradient(parameters: Vec<f64>, value: f64, gradient: Vec<f64>) -> Self {
        let blocks: Vec<Range<usize>> = (0..parameters.len()).map(|index| index..index + 1).collect();
        let mut approximate_information = BlockDiagonal::zeros(&blocks);
        (0..parameters.len()).for_each(|index| approximate_information.add_entry(index, index, 1.0));
        Self { parameters, value, gradient, approximate_information, details: () }
    }
}

/// The optimizer's settings that depend on the shape and the cost of an objective.
#[derive(Clone, Copy, Debug)]
pub struct Strategy {
    /// The number of L-BFGS secant pairs. Use few if the curvature changes quickly.
    pub secant_count: usize,
    /// Whether [`Objective::compute_information`] returns a dense matrix, which is then used for Newton
    /// steps. A block-diagonal one is used only to check the second-order conditions.
    pub has_dense_information: bool,
    /// Whether to switch to Newton steps near the maximum, before the L-BFGS steps have converged.
    pub switch_to_newton_early: bool,
    /// Whether fast convergence may replace the check of the second-order conditions.
    pub accept_fast_convergence: bool,
}

impl Default for Strategy {
    fn default() -> Self {
        Self {
            secant_count: 8,
            has_dense_information: true,
            switch_to_newton_early: false,
            accept_fast_convergence: false,
        }
    }
}

/// A twice differentiable function to maximize within box constraints.
///
/// Only the bounds, the value and the gradient are required. The other methods let an implementation
/// supply cheaper curvature, or control the error of a value that it computes approximately.
pub trait Objective {
    /// Intermediate results of an evaluation, which the optimizer passes back to the other methods.
    type Details;
    /// The information, together with any results that are computed in the same pass.
    type Information: Borrow<SymmetricMatrix> + From<SymmetricMatrix>;

    /// Returns the [lower, upper] bounds of each parameter. Equal bounds fix a parameter.
    fn get_bounds(&self) -> &[[f64; 2]];

    /// Evaluates the objective at `parameters`, which are within the bounds. The optimizer rejects a
    /// step to a value of NaN or negative infinity.
    fn evaluate_at(&mut self, parameters: Vec<f64>) -> Result<Evaluation<Self::Details>>;

    /// Computes the information at `evaluation`. The default uses two evaluations per parameter: central
    /// differences of the gradient, which are one-sided on a bound.
    fn compute_information(&mut self, evaluation: &Evaluation<Self::Details>) -> Result<Self::Information> {
        let size = evaluation.parameters.len();
        let mut information = Mat::<f64>::zeros(size, size);
        for (index, scale) in self.compute_scales(&evaluation.parameters).into_iter().enumerate() {
            let ([low, high], value) = (self.get_bounds()[index], evaluation.parameters[index]);
            let [left, right] =
                [-1.0, 1.0].map(|sign| (value + sign * DIFFERENCE_STEP * scale).clamp(low, high));
            if left == right {
                continue;
            }
            for (value, sign) in [(left, 1.0), (right, -1.0)] {
                let mut parameters = evaluation.parameters.clone();
                parameters[index] = value;
                for (row, derivative) in self.evaluate_at(parameters)?.gradient.into_iter().enumerate() {
                    let half_entry = 0.5 * sign * derivative / (right - left);
                    information[(row, index)] += half_entry;
                    information[(index, row)] += half_entry;
                }
            }
        }
        Ok(SymmetricMatrix::Dense(information).into())
    }

    fn get_strategy(&self) -> Strategy {
        Strategy::default()
    }

    /// Returns a large but plausible change of each parameter. Damping, the maximum step length and the
    /// threshold for zero curvature are expressed in these units.
    fn compute_scales(&self, parameters: &[f64]) -> Vec<f64> {
        vec![1.0; parameters.len()]
    }

    /// Returns the [minimum, maximum] change of each parameter in one step, which must keep it within
    /// its bounds.
    fn compute_step_bounds(&self, parameters: &[f64]) -> Vec<[f64; 2]> {
        self.get_bounds()
            .iter()
            .zip(parameters)
            .map(|([low, high], value)| [low - value, high - value])
            .collect()
    }

    /// Scales down elements of the step `delta` where it would approach a barrier that is not a bound.
    fn shorten_step(&self, _parameters: &[f64], _delta: &mut [f64]) {}

    /// Returns vectors v whose outer products v v' are added to the inverse of the approximate
    /// information: directions of low curvature that span its blocks. `ridge` is the diagonal that
    /// damping adds to the information. Entries outside `free_mask` must be zero.
    fn compute_low_curvature_directions(
        &self,
        _evaluation: &Evaluation<Self::Details>,
        _free_mask: &[bool],
        _ridge: &[f64],
    ) -> Vec<Vec<f64>> {
        Vec::new()
    }

    /// Adapts the approximation of the objective to an accepted iterate, and returns the iterate's
    /// evaluation under the new approximation. No other approximation is used until the next call of
    /// this method or of [`Self::verify_accuracy`], so the values within a line search are comparable.
    fn adapt_approximation(
        &mut self,
        evaluation: Evaluation<Self::Details>,
    ) -> Result<Evaluation<Self::Details>> {
        Ok(evaluation)
    }

    /// Returns whether the approximation is accurate enough for `evaluation` to be the result, and may
    /// record its findings in the details. Otherwise refines the approximation, after which the optimizer
    /// evaluates the iterate again. Repeated calls must end in `true` or an error.
    fn verify_accuracy(&mut self, _evaluation: &mut Evaluation<Self::Details>) -> Result<bool> {
        Ok(true)
    }
}

impl<Details> Evaluation<Details> {
    /// Returns false for each parameter that is on a bound with a gradient that does not point inward.
    pub fn compute_free_mask(&self, bounds: &[[f64; 2]]) -> Vec<bool> {
        let is_free = |((&[low, high], &value), &derivative): ((&[f64; 2], &f64), &f64)| {
            !(value <= low && derivative <= 0.0 || value >= high && derivative >= 0.0)
        };
        bounds.iter().zip(&self.parameters).zip(&self.gradient).map(is_free).collect()
    }
}
