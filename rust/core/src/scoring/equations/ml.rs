//! Maximum likelihood (ML) scores.

use crate::scoring::equations::EstimatingEquation;

/// The derivative of the log-likelihood, without weights, a correction or a prior.
pub struct MaximumLikelihood;

impl EstimatingEquation for MaximumLikelihood {}
