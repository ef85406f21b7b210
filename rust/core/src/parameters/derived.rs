//! Discriminations and difficulties, which are functions of an item's rows in the parameter table.

use crate::items::item::DerivedParameter;
use crate::parameters::specification::MeasurementModel;
use crate::parameters::table::ParameterKind;

/// A value and its standard error. Either is NaN if it is undefined.
#[derive(Clone, Copy, Debug)]
pub struct DerivedEstimate {
    pub value: f64,
    pub standard_error: f64,
}

#[derive(Clone, Debug)]
pub struct DerivedEstimates {
    /// One element per item.
    pub discriminations: Vec<DerivedEstimate>,
    /// One element per row of the table, defined for the intercepts.
    pub difficulties: Vec<DerivedEstimate>,
}

/// Computes the derived parameters from the values in `model`. `compute_standard_error` receives the
/// (row index, derivative) pairs of each. One that depends on an absent category is undefined.
pub fn compute_derived_estimates(
    model: &MeasurementModel,
    compute_standard_error: impl Fn(&[(usize, f64)]) -> f64,
) -> DerivedEstimates {
    let undefined = DerivedEstimate { value: f64::NAN, standard_error: f64::NAN };
    let mut estimates = DerivedEstimates {
        discriminations: vec![undefined; model.items.len()],
        difficulties: vec![undefined; model.parameters.len()],
    };
    for item in model.iter_items() {
        let parameters = item.to_parameters();
        let find_row_index = |position: usize| match position.checked_sub(parameters.slopes.len()) {
            None => Some(position),
            Some(step) => item.rows.iter().position(|row| row.kind == ParameterKind::Intercept(step + 1)),
        };
        let build_estimate = |DerivedParameter { value, mut gradient }| {
            for (position, _) in &mut gradient {
                let Some(index) = find_row_index(*position) else { return undefined };
                *position = item.row_indices.start + index;
            }
            DerivedEstimate { value, standard_error: compute_standard_error(&gradient) }
        };
        estimates.discriminations[item.column] = build_estimate(parameters.compute_discrimination());
        for (row_index, row) in item.row_indices.clone().zip(item.rows) {
            if let ParameterKind::Intercept(category) = row.kind {
                estimates.difficulties[row_index] = build_estimate(parameters.compute_difficulty(category));
            }
        }
    }
    estimates
}
