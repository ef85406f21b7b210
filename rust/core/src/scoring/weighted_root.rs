//! The rules by which both solvers follow and accept the root of an equation with weights.

use crate::scoring::score::{MAX_STANDARD_ERROR, Score, Status};

/// The maximum change of any item's linear predictor in one step. It is small relative to the scale on
/// which weights vary, so that the iteration stops at the first root on its path.
pub const MAX_PREDICTOR_STEP: f64 = 0.5;
/// Allows steps of [`MAX_PREDICTOR_STEP`] to cross the search range with slopes of up to 80.
pub const MAX_WEIGHTED_ITERATIONS: usize = 2000;
/// A root at which the weights retain a smaller share of the information is spurious: the equation holds
/// there because the weights vanish, whatever the responses.
const MIN_INFORMATION_RATIO: f64 = 1e-4;
/// The maximum absolute value of the estimating function at a root, in standardized units.
const MAX_RESIDUAL: f64 = 1e-4;

/// One trait at the last iterate.
pub struct WeightedRoot {
    pub theta: f64,
    /// The value of the estimating function.
    pub residual: f64,
    pub variance: f64,
    /// The ratio of the weighted to the unweighted expected information.
    pub information_ratio: f64,
}

impl WeightedRoot {
    /// Returns the score, given the maximum likelihood score `start`. If the iterate is not a genuine root,
    /// the status gives the direction in which the iteration left `start`, or is `NoResponses` if no
    /// response has weight at `start`.
    pub fn into_score(self, start: Score) -> Score {
        let standard_error = self.variance.sqrt();
        let is_genuine = self.residual.abs() < MAX_RESIDUAL
            && self.information_ratio > MIN_INFORMATION_RATIO
            && 0.0 < standard_error
            && standard_error < MAX_STANDARD_ERROR;
        match start.status {
            Status::Ok if is_genuine => Score::new(self.theta, standard_error),
            Status::Ok if self.theta < start.theta => Score::from_status(Status::BelowRange),
            Status::Ok if self.theta > start.theta => Score::from_status(Status::AboveRange),
            Status::Ok => Score::from_status(Status::NoResponses),
            _ => start,
        }
    }
}
