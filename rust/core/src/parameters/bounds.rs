//! Box constraints and step scales of the parameters.

use crate::parameters::model::ParameterRole;
use crate::parameters::parameter_map::ParameterMap;

pub const MAX_ABS_MEAN: f64 = 20.0;

/// Returns the default [lower, upper] bounds of a parameter, on the scale of the parameter table.
pub fn get_bounds(role: ParameterRole) -> [f64; 2] {
    match role {
        ParameterRole::Slope(_) => [-10.0, 10.0],
        ParameterRole::Intercept { multiplier } => [-60.0 * multiplier, 60.0 * multiplier],
        ParameterRole::LowerAsymptote => [0.0, 0.999],
        ParameterRole::Process(parameter) => parameter.bounds,
        ParameterRole::Correlation(0, _) => [-0.99, 0.99],
        // Partial correlations. Successive values near 1 give a nearly singular matrix, which would
        // require a very fine product grid.
        ParameterRole::Correlation(..) => [-0.95, 0.95],
        ParameterRole::Mean(_) => [-MAX_ABS_MEAN, MAX_ABS_MEAN],
        // Bounds on the variance. The gradient at sd = 0 is zero for any data, so the lower one is positive.
        ParameterRole::Sd(_) => [1e-4, 100.0],
    }
}

/// Returns the step scale of each parameter: a large but plausible change. Damping and the maximum
/// step length are expressed in these units.
pub fn compute_scales(parameter_map: &ParameterMap, parameters: &[f64]) -> Vec<f64> {
    let mut scales = Vec::with_capacity(parameters.len());
    for block in &parameter_map.blocks {
        // The intercept scale grows with the item's largest slope; slopes precede intercepts in a block.
        let mut max_abs_slope: f64 = 0.0;
        for (role, value) in parameter_map.roles[block.clone()].iter().zip(&parameters[block.clone()]) {
            scales.push(match *role {
                ParameterRole::Slope(_) | ParameterRole::Sd(_) => {
                    max_abs_slope = max_abs_slope.max(value.abs());
                    0.5 + 0.5 * value.abs()
                }
                ParameterRole::Intercept { multiplier } => {
                    multiplier * (1.0 + 0.25 * max_abs_slope) + 0.5 * value.abs()
                }
                ParameterRole::LowerAsymptote => 0.3,
                ParameterRole::Process(parameter) => parameter.compute_scale(*value),
                ParameterRole::Correlation(..) => 0.02 + 0.4 * (1.0 - value * value),
                ParameterRole::Mean(_) => 1.0,
            });
        }
    }
    scales
}
