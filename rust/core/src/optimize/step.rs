//! One damped, bound-constrained Newton step with L-BFGS corrections.

use crate::linalg::curvature::{Curvature, compute_ridge};
use crate::linalg::vector::compute_dot_product;
use crate::optimize::objective::{Evaluation, Objective};
use crate::optimize::secants::{SecantHistory, solve_two_loop};

pub struct Step {
    pub delta: Vec<f64>,
    /// The objective gain predicted by the quadratic model, assuming no further bound becomes active.
    pub predicted_gain: f64,
}

/// Computes a step within the step bounds. Returns `None` if the damped curvature is not positive definite.
pub fn propose_step<O: Objective>(
    objective: &O,
    evaluation: &Evaluation<O::Details>,
    curvature: Curvature,
    history: &SecantHistory,
    damping: f64,
) -> Option<Step> {
    let (scales, step_bounds) = (
        objective.compute_scales(&evaluation.parameters),
        objective.compute_step_bounds(&evaluation.parameters),
    );
    let ridge = compute_ridge(&scales, damping);
    let (mut free_mask, mut gradient) =
        (evaluation.compute_free_mask(objective.get_bounds()), evaluation.gradient.clone());
    let (mut delta, mut gain) = (vec![0.0; free_mask.len()], None);
    // Parameters can be strongly correlated, so when one is clamped to its bound, the system
    // is solved again for the remaining free parameters.
    let mut is_feasible = false;
    while !is_feasible {
        let solver = curvature.factorize_damped(&free_mask, &ridge)?;
        let low_curvature_directions = match curvature {
            Curvature::Blocks(_) => {
                objective.compute_low_curvature_directions(evaluation, &free_mask, &ridge)
            }
            Curvature::Dense(_) => Vec::new(),
        };
        let unconstrained_step = solve_two_loop(
            &history.restrict_secants(curvature, &ridge, &free_mask),
            &solver,
            &low_curvature_directions,
            &gradient,
        );
        gain.get_or_insert(0.5 * compute_dot_product(&unconstrained_step, &gradient));
        is_feasible = true;
        for (index, &[low, high]) in step_bounds.iter().enumerate() {
            if free_mask[index] {
                delta[index] = unconstrained_step[index].clamp(low, high);
                if delta[index] != unconstrained_step[index] {
                    (free_mask[index], is_feasible) = (false, false);
                    curvature.add_column(index, -delta[index], &mut gradient);
                }
            }
        }
    }
    // Limit the step length per block, so that one block's large step does not shorten the others.
    for block in evaluation.approximate_information.iter_blocks() {
        let overshoot_ratio =
            block.clone().map(|index| delta[index].abs() / scales[index]).fold(1.0, f64::max);
        delta[block].iter_mut().for_each(|value| *value /= overshoot_ratio);
    }
    objective.shorten_step(&evaluation.parameters, &mut delta);
    Some(Step { delta, predicted_gain: gain? })
}
