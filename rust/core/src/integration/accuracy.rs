//! Verifies an integrator's accuracy by comparing it with its refinement.

use crate::Result;
use crate::integration::integrator::Integrator;
use crate::quadrature::adaptive_grid::LOG_LIKELIHOOD_TOLERANCE;
use crate::runtime::Runtime;

/// The maximum change per unit of person weight at which the estimates are still accepted.
const PER_PERSON_TOLERANCE: f64 = 2e-5;
/// The maximum predicted gain of an optimizer step from the gradient on the refined grid.
const GRADIENT_ERROR_TOLERANCE: f64 = 1e-4;

/// Repeats the integration with refined nodes. Returns the refined log-likelihood if it is within
/// tolerance of `log_likelihood` and `compute_gain(gradient)` is at most `GRADIENT_ERROR_TOLERANCE`.
/// Otherwise replaces `integrator` with its refinement and returns `None`.
pub fn verify_accuracy<'a>(
    integrator: &mut Box<dyn Integrator + 'a>,
    values: &[f64],
    log_likelihood: f64,
    compute_gain: impl Fn(Vec<f64>) -> f64,
    runtime: Runtime,
) -> Result<Option<f64>> {
    let mut refined = integrator.build_refinement(values)?;
    let (expectation, _) = refined.run_e_step(values, runtime)?;
    let (mut previous, mut current) = (log_likelihood, expectation.log_likelihood);
    let tolerance = LOG_LIKELIHOOD_TOLERANCE.max(PER_PERSON_TOLERANCE * integrator.data().total_weight);
    if !integrator.is_at_node_limit()
        && (compute_gain(expectation.gradient) > GRADIENT_ERROR_TOLERANCE
            || (current - previous).abs() > tolerance)
    {
        *integrator = refined;
        return Ok(None);
    }
    // In a large sample, errors too small to affect the estimates still accumulate in the log-likelihood.
    while (current - previous).abs() > LOG_LIKELIHOOD_TOLERANCE && !refined.is_at_node_limit() {
        let Ok(next) = refined.build_refinement(values) else { break };
        refined = next;
        (previous, current) = (current, refined.compute_log_likelihood(values, runtime)?);
    }
    Ok(Some(current))
}

/// Computes the log-likelihood at fixed `values`, refining `integrator` until it meets the tolerance.
pub fn integrate_to_tolerance(
    mut integrator: Box<dyn Integrator + '_>,
    values: &[f64],
    runtime: Runtime,
) -> Result<f64> {
    loop {
        let (expectation, _) = integrator.run_e_step(values, runtime)?;
        if !integrator.adapt_nodes(values, &expectation)?
            && let Some(log_likelihood) =
                verify_accuracy(&mut integrator, values, expectation.log_likelihood, |_| 0.0, runtime)?
        {
            return Ok(log_likelihood);
        }
    }
}
