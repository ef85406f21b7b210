//! Weighted likelihood estimates (WLE).

use std::ops::Mul;

use crate::scoring::equations::EstimatingEquation;

/// Warm's (1989) correction of the first-order bias of maximum likelihood, in the multidimensional form
/// of Wang (2015). On one trait it is J / 2I, where J is the sum of P' P'' / P over items and categories.
pub struct WeightedLikelihood;

impl EstimatingEquation for WeightedLikelihood {
    const MAX_ABS_THETA: f64 = 20.0;
    const HAS_CORRECTION: bool = true;

    #[inline(always)]
    fn compute_correction<T: Mul<Output = T> + Mul<f64, Output = T>>(first: T, second: T) -> T {
        first * second * 0.5
    }
}
