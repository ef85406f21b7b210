//! The estimating equations whose roots are ability estimates.

pub mod information;
pub mod map;
pub mod ml;
pub mod robust;
pub mod wle;

use std::ops::Mul;

use crate::scoring::equations::information::{Information, InformationMatrix};

/// The default search range is ±`DEFAULT_MAX_ABS_THETA` on the reporting scale.
pub const DEFAULT_MAX_ABS_THETA: f64 = 6.0;

/// The weight of a response, and its derivative in the item's distance.
#[derive(Clone, Copy)]
pub struct Weight {
    pub value: f64,
    pub derivative: f64,
}

/// An equation in a person's traits θ, with a sum over the person's responses j:
///
/// ```text
/// sum_j a_j [w(r_j) P_j' / P_j + c_j a_j' I^-1 a_j] + d log p(θ) / dθ = 0
/// ```
///
/// P_j is the probability of the response, with derivatives in the linear predictor a_j' θ, and I is the
/// Fisher information. An equation selects the weights w, the corrections c_j and the prior p, and
/// defines the covariance of its root. The defaults give maximum likelihood.
///
/// Without weights, the estimate is the root that maximizes the integral of the left-hand side. With
/// weights, it is the root that is reached by ascending that integral from the maximum likelihood
/// estimate; such an equation has neither a prior nor a correction.
///
/// The solvers call these methods in their innermost loops, so they must be `#[inline(always)]`.
pub trait EstimatingEquation {
    /// The search range is at most ±`MAX_ABS_THETA` on the reporting scale.
    const MAX_ABS_THETA: f64 = DEFAULT_MAX_ABS_THETA;
    /// Whether the equation includes the population density of the reported traits, conditional on the
    /// responses to any auxiliary trait.
    const USES_PRIOR: bool = false;
    /// Whether the equation includes [`Self::compute_weight`].
    const HAS_WEIGHTS: bool = false;
    /// Whether the equation includes [`Self::compute_correction`].
    const HAS_CORRECTION: bool = false;

    /// Returns w, a continuous function with values in [0, 1], at the `distance` r_j = a_j (θ - b_j),
    /// where b_j is the mean of the item's difficulties. As r_j does not depend on the response, the
    /// equation remains unbiased.
    #[inline(always)]
    fn compute_weight(_distance: f64) -> Weight {
        Weight { value: 1.0, derivative: 0.0 }
    }

    /// Returns the function of a category's P' / P and P'' / P whose expectation over the item's
    /// categories is c_j. `T` is a scalar or a SIMD vector.
    #[inline(always)]
    fn compute_correction<T: Mul<Output = T> + Mul<f64, Output = T>>(first: T, _second: T) -> T {
        first * 0.0
    }

    /// Returns the covariance of the estimate, or `None` if `information` is singular.
    #[inline(always)]
    fn compute_covariance<M: InformationMatrix>(information: &Information<M>) -> Option<M> {
        information.invert_curvature()
    }
}
