//! Newton-Raphson with Levenberg damping, preceded by quasi-Newton iterations.
//!
//! The exact information typically costs about 20 evaluations. The first iterations therefore use the
//! approximate information with L-BFGS corrections, and the exact information is computed when they
//! converge or reach `HESSIAN_REFRESH_INTERVALS[0]` steps. It is used to check the second-order
//! conditions, unless fast convergence already implies them.

use std::borrow::Borrow;

use faer::Mat;

use crate::Result;
use crate::linalg::curvature::{Curvature, SymmetricMatrix, compute_eigendecomposition, compute_ridge};
use crate::linalg::vector::compute_dot_product;
use crate::optimize::objective::{Evaluation, Objective, Strategy};
use crate::optimize::secants::SecantHistory;
use crate::optimize::step::{Step, propose_step};

/// Curvatures below this value, in units of the parameter scales, are treated as zero.
pub const MIN_CURVATURE: f64 = 1e-3;
/// The maximum step counts before the first information build, and between later builds.
const HESSIAN_REFRESH_INTERVALS: [usize; 2] = [50, 20];
/// The objective gain after which the information must be rebuilt for a convergence check.
const HESSIAN_STALE_GAIN: f64 = 1e-3;
/// The scaled parameter change after which the information must be rebuilt for the result.
const HESSIAN_STALE_STEP: f64 = 1e-4;
/// A predicted gain below this value indicates that the iterate is close enough to the maximum for
/// Newton steps.
const NEWTON_SWITCH_GAIN: f64 = 1e-4;
/// Convergence is *fast* if at most this many full steps gain more than 1 in total and reach the tolerance.
const MAX_FAST_CONVERGENCE_STEPS: usize = 12;
/// Multiplies the tolerance under fast convergence, as quasi-Newton steps only estimate the remaining gain.
const FAST_CONVERGENCE_TOLERANCE_FACTOR: f64 = 0.1;
const DAMPING_RANGE: std::ops::Range<f64> = 1e-6..1e12;

#[derive(Clone, Copy, Debug)]
pub struct StoppingCriteria {
    pub max_iterations: usize,
    /// The optimizer has converged when the predicted gain of a Newton step is below this value.
    pub tolerance: f64,
    /// If false, stops once the predicted gain is below `tolerance`, without second-order checks.
    pub verify_maximum: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    /// The Hessian is negative definite in the free parameters.
    Maximum,
    /// A maximum with a singular Hessian: some combination of parameters is not identified.
    FlatMaximum,
    /// The predicted gain is below the tolerance, and `verify_maximum` is false.
    Unverified,
    IterationLimit,
    /// No step increases the objective, but the iterate is not a maximum.
    Stalled,
}

/// The final iterate, at which the objective's accuracy has been verified.
pub struct Solution<O: Objective> {
    pub evaluation: Evaluation<O::Details>,
    pub information: Option<O::Information>,
}

pub struct Optimizer<'o, O: Objective> {
    objective: &'o mut O,
    strategy: Strategy,
    pub current: Evaluation<O::Details>,
    pub iteration_count: usize,
    /// Whether the objective has verified its accuracy at `current`.
    is_accuracy_verified: bool,
    information: Option<O::Information>,
    /// The step count, objective gain and scaled distance since the last information build.
    steps_since_build: usize,
    gain_since_build: f64,
    distance_since_build: f64,
    history: SecantHistory,
    damping: f64,
    /// The total objective gain, or `None` once fast convergence is ruled out.
    full_step_gain: Option<f64>,
}

impl<'o, O: Objective> Optimizer<'o, O> {
    /// Evaluates `objective` at `initial_parameters`, which must be within its bounds.
    pub fn new(objective: &'o mut O, initial_parameters: Vec<f64>) -> Result<Self> {
        let current = objective.evaluate_at(initial_parameters)?;
        let current = objective.adapt_approximation(current)?;
        let strategy = objective.get_strategy();
        Ok(Self {
            strategy,
            objective,
            current,
            iteration_count: 0,
            is_accuracy_verified: false,
            information: None,
            steps_since_build: 0,
            gain_since_build: f64::INFINITY,
            distance_since_build: 0.0,
            history: SecantHistory::new(strategy.secant_count),
            damping: 1.0,
            full_step_gain: strategy.accept_fast_convergence.then_some(0.0),
        })
    }

    /// Maximizes the objective. Skips the final Hessian check if `require_hessian_check` is false and
    /// [`Self::is_converging_fast`] holds.
    pub fn maximize_objective(
        &mut self,
        criteria: StoppingCriteria,
        require_hessian_check: bool,
    ) -> Result<StopReason> {
        if !criteria.verify_maximum {
            return self.maximize_unverified(criteria);
        }
        loop {
            let Some(mut step) = self.propose_step() else { return Ok(StopReason::Stalled) };
            let is_converging_fast = self.is_converging_fast();
            let is_below_tolerance = step.predicted_gain
                < criteria.tolerance
                    * if is_converging_fast { FAST_CONVERGENCE_TOLERANCE_FACTOR } else { 1.0 };
            if is_below_tolerance && !self.verify_accuracy()? {
                continue;
            }
            if is_below_tolerance && is_converging_fast && !require_hessian_check {
                return Ok(StopReason::Maximum);
            }
            if self.strategy.switch_to_newton_early
                && !is_below_tolerance
                && step.predicted_gain < NEWTON_SWITCH_GAIN
                && self.information.is_none()
                && self.strategy.has_dense_information
            {
                self.build_information()?;
                continue;
            }
            let is_refresh_due = self.strategy.has_dense_information
                && self.steps_since_build
                    >= HESSIAN_REFRESH_INTERVALS[usize::from(self.information.is_some())];
            if is_below_tolerance || is_refresh_due {
                let needs_rebuild = is_refresh_due || self.gain_since_build > HESSIAN_STALE_GAIN;
                if needs_rebuild {
                    self.build_information()?;
                }
                match self.check_second_order_conditions() {
                    Some((stop_reason, gain)) if gain < criteria.tolerance => {
                        if self.verify_accuracy()? {
                            return Ok(stop_reason);
                        }
                        continue;
                    }
                    None if is_below_tolerance && !needs_rebuild => {
                        step = self.propose_negative_curvature_step().unwrap_or(step)
                    }
                    _ if needs_rebuild => continue,
                    _ => {}
                }
            }
            if self.iteration_count >= criteria.max_iterations {
                return Ok(StopReason::IterationLimit);
            }
            self.iteration_count += 1;
            self.steps_since_build += 1;
            self.run_line_search(&step)?;
        }
    }

    fn maximize_unverified(&mut self, criteria: StoppingCriteria) -> Result<StopReason> {
        loop {
            let Some(step) = self.propose_step() else { return Ok(StopReason::Stalled) };
            if step.predicted_gain < criteria.tolerance {
                return Ok(StopReason::Unverified);
            }
            if self.iteration_count >= criteria.max_iterations {
                return Ok(StopReason::IterationLimit);
            }
            self.iteration_count += 1;
            self.run_line_search(&step)?;
        }
    }

    /// Returns the final iterate and, if `with_information` is true, its information.
    pub fn into_solution(mut self, with_information: bool) -> Result<Solution<O>> {
        while !self.verify_accuracy()? {}
        if with_information
            && (self.gain_since_build > HESSIAN_STALE_GAIN || self.distance_since_build > HESSIAN_STALE_STEP)
        {
            self.build_information()?;
        }
        Ok(Solution { evaluation: self.current, information: self.information.filter(|_| with_information) })
    }

    /// Whether the convergence rate implies a strict maximum. A direction of negative curvature would
    /// grow with each step, and one of near-zero curvature would slow convergence, so only starting
    /// values that are symmetric about a saddle point can give a false positive.
    fn is_converging_fast(&self) -> bool {
        let is_interior_or_fixed = |(is_free, [low, high]): (bool, &[f64; 2])| is_free || low == high;
        self.iteration_count <= MAX_FAST_CONVERGENCE_STEPS
            && self.full_step_gain.is_some_and(|total_gain| total_gain > 1.0)
            && self.compute_free_mask().into_iter().zip(self.objective.get_bounds()).all(is_interior_or_fixed)
    }

    fn build_information(&mut self) -> Result<()> {
        (self.steps_since_build, self.gain_since_build, self.distance_since_build) = (0, 0.0, 0.0);
        if self.strategy.has_dense_information {
            self.history.clear();
        }
        self.information = Some(self.objective.compute_information(&self.current)?);
        Ok(())
    }

    fn get_dense_information(&self) -> Option<&Mat<f64>> {
        match self.information.as_ref()?.borrow() {
            SymmetricMatrix::Dense(matrix) => Some(matrix),
            SymmetricMatrix::Blocks(_) => None,
        }
    }

    fn compute_free_mask(&self) -> Vec<bool> {
        self.current.compute_free_mask(self.objective.get_bounds())
    }

    fn compute_scales(&self) -> Vec<f64> {
        self.objective.compute_scales(&self.current.parameters)
    }

    /// Proposes a step, increasing `damping` until the damped curvature is positive definite. Returns
    /// `None` if `damping` reaches the end of [`DAMPING_RANGE`].
    fn propose_step(&mut self) -> Option<Step> {
        while self.damping < DAMPING_RANGE.end {
            let curvature = self
                .get_dense_information()
                .map_or(Curvature::Blocks(&self.current.approximate_information), Curvature::Dense);
            match propose_step(self.objective, &self.current, curvature, &self.history, self.damping) {
                Some(step) => return Some(step),
                None => self.damping = (4.0 * self.damping).max(MIN_CURVATURE),
            }
        }
        None
    }

    /// Returns whether the objective is accurate at `current`. If not, re-evaluates the refined objective.
    fn verify_accuracy(&mut self) -> Result<bool> {
        if !self.is_accuracy_verified {
            self.is_accuracy_verified = self.objective.verify_accuracy(&mut self.current)?;
            if !self.is_accuracy_verified {
                self.current = self.objective.evaluate_at(self.current.parameters.clone())?;
                self.gain_since_build = f64::INFINITY;
            }
        }
        Ok(self.is_accuracy_verified)
    }

    /// Returns the type of maximum that the information indicates and the predicted gain of a Newton
    /// step, or `None` if the information is indefinite.
    fn check_second_order_conditions(&self) -> Option<(StopReason, f64)> {
        let (free_mask, scales) = (self.compute_free_mask(), self.compute_scales());
        let curvature = self.information.as_ref()?.borrow().as_curvature();
        [(StopReason::Maximum, -0.5 * MIN_CURVATURE), (StopReason::FlatMaximum, MIN_CURVATURE)]
            .into_iter()
            .find_map(|(stop_reason, damping)| {
                let solver = curvature.factorize_damped(&free_mask, &compute_ridge(&scales, damping))?;
                Some((
                    stop_reason,
                    0.5 * compute_dot_product(
                        &solver.solve_system(&self.current.gradient),
                        &self.current.gradient,
                    ),
                ))
            })
    }

    /// Proposes a step along the eigenvector with the smallest eigenvalue, to leave a saddle point.
    fn propose_negative_curvature_step(&self) -> Option<Step> {
        let (_, directions) = compute_eigendecomposition(
            self.get_dense_information()?,
            &self.compute_free_mask(),
            &self.compute_scales(),
        )?;
        let direction = directions.col_as_slice(0);
        let sign = compute_dot_product(direction, &self.current.gradient).signum();
        Some(Step { delta: direction.iter().map(|value| sign * value).collect(), predicted_gain: 0.0 })
    }

    /// Runs a backtracking line search along `step`, and updates `damping` according to the result.
    fn run_line_search(&mut self, step: &Step) -> Result<()> {
        let directional_derivative = compute_dot_product(&self.current.gradient, &step.delta);
        let rounding_error = 1e-14 * self.current.value.abs();
        let mut step_length = 1.0;
        for _ in 0..if directional_derivative >= 0.0 { 4 } else { 0 } {
            let candidate = self.objective.evaluate_at(self.apply_step(&step.delta, step_length))?;
            let gain = candidate.value - self.current.value;
            // Cap the Armijo threshold: near a logarithmic singularity of the objective, the
            // directional derivative greatly overestimates the attainable gain.
            if gain + rounding_error >= (1e-4 * step_length * directional_derivative).min(HESSIAN_STALE_GAIN)
            {
                if step_length < 1.0 {
                    self.damping = (3.0 * self.damping).max(0.05);
                } else if gain + rounding_error > 0.25 * directional_derivative {
                    self.damping = (self.damping / 3.0).max(DAMPING_RANGE.start);
                }
                let changes = step.delta.iter().zip(self.compute_scales());
                self.distance_since_build += changes
                    .fold(0.0, |maximum, (change, scale)| (step_length * change / scale).abs().max(maximum));
                self.full_step_gain =
                    self.full_step_gain.filter(|_| step_length == 1.0).map(|total_gain| total_gain + gain);
                self.history.record_step(&self.current, &candidate);
                self.current = self.objective.adapt_approximation(candidate)?;
                (self.is_accuracy_verified, self.gain_since_build) =
                    (false, self.gain_since_build + gain.abs());
                return Ok(());
            }
            let interpolated_ratio =
                0.5 * step_length * directional_derivative / (step_length * directional_derivative - gain);
            step_length *= if interpolated_ratio > 0.1 { interpolated_ratio.min(0.5) } else { 0.1 };
        }
        self.history.clear();
        self.full_step_gain = None;
        // A failed search may indicate stale information; rebuild it before `damping` reaches its maximum.
        self.steps_since_build += 2;
        self.damping = (10.0 * self.damping).max(1.0);
        Ok(())
    }

    /// Returns the parameters plus `step_length * delta`. Values within 1e-12 of a bound are set to it.
    fn apply_step(&self, delta: &[f64], step_length: f64) -> Vec<f64> {
        let update_parameter =
            |((value, delta), &[low, high]): ((&f64, &f64), &[f64; 2])| match value + step_length * delta {
                value if value < low + 1e-12 => low,
                value if value > high - 1e-12 => high,
                value => value,
            };
        self.current
            .parameters
            .iter()
            .zip(delta)
            .zip(self.objective.get_bounds())
            .map(update_parameter)
            .collect()
    }
}
