//! Maximum a posteriori (MAP) scores.

use crate::scoring::equations::EstimatingEquation;

/// The mode of the posterior of the reported traits, with any auxiliary trait integrated out.
pub struct MaximumAPosteriori;

impl EstimatingEquation for MaximumAPosteriori {
    const MAX_ABS_THETA: f64 = f64::INFINITY;
    const USES_PRIOR: bool = true;
}
