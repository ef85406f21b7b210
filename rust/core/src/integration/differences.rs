//! Finite differences with respect to the parameters of a standardized model.

use faer::Mat;

use crate::Result;
use crate::parameters::bounds::get_bounds;
use crate::parameters::model::Model;

/// The step relative to max(1, abs(value)). It balances the truncation and rounding errors.
const RELATIVE_STEP: f64 = 1e-5;

/// Returns the Jacobian of `function`, which has `output_count` outputs, at `values`. Differences are
/// central, but a step does not cross a parameter's bound, beyond which `function` may be undefined.
pub fn compute_jacobian(
    model: &Model,
    values: &[f64],
    output_count: usize,
    function: impl Fn(&[f64]) -> Result<Vec<f64>>,
) -> Result<Mat<f64>> {
    let (mut jacobian, mut perturbed) = (Mat::zeros(output_count, values.len()), values.to_vec());
    for (index, (&value, &role)) in values.iter().zip(&model.roles).enumerate() {
        let ([low, high], step) = (get_bounds(role), RELATIVE_STEP * value.abs().max(1.0));
        // Standardization can move a slope or an intercept outside the bounds of the reported parameter.
        let restrict = |x: f64| if (low..=high).contains(&value) { x.clamp(low, high) } else { x };
        let (left, right) = (restrict(value - step), restrict(value + step));
        for (point, sign) in [(left, -1.0), (right, 1.0)] {
            perturbed[index] = point;
            for (derivative, output) in jacobian.col_as_slice_mut(index).iter_mut().zip(function(&perturbed)?)
            {
                *derivative += sign * output / (right - left);
            }
        }
        perturbed[index] = value;
    }
    Ok(jacobian)
}
