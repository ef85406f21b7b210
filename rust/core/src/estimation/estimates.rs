//! Estimates by row of the parameter table, with their delta-method covariance.

use crate::estimation::covariance::Covariance;
use crate::estimation::objective::MarginalObjective;
use crate::parameters::derived::{DerivedEstimates, compute_derived_estimates};
use crate::parameters::specification::ModelSpec;

#[derive(Clone, Debug)]
pub struct Estimates {
    /// One element per row of the specification, as are `standard_errors` and `bound_mask`.
    pub values: Vec<f64>,
    /// NaN for a parameter that is fixed, on a bound or unidentified.
    pub standard_errors: Vec<f64>,
    /// Whether each row is free and on a bound.
    pub bound_mask: Vec<bool>,
    /// The covariance matrix of the free rows, with NaN wherever a standard error is NaN. `None` unless
    /// the dense information was inverted.
    pub covariance: Option<Vec<f64>>,
    /// The derived parameters of the first measurement model.
    pub derived: DerivedEstimates,
}

impl Estimates {
    pub fn new(
        spec: &ModelSpec,
        objective: &MarginalObjective,
        parameters: &[f64],
        covariance: Option<&Covariance>,
    ) -> Self {
        let parameter_map = objective.parameter_map;
        let (mut values, jacobian) = parameter_map.decode_rows(parameters);
        let free_rows: Vec<usize> = (0..values.len())
            .filter(|&row_index| !objective.fixed_mask[parameter_map.get_row_parameter(row_index)])
            .collect();
        let (mut standard_errors, mut bound_mask) = (vec![f64::NAN; values.len()], vec![false; values.len()]);
        for &row_index in &free_rows {
            let index = parameter_map.get_row_parameter(row_index);
            let [low, high] = objective.bounds[index];
            bound_mask[row_index] = !(low < parameters[index] && parameters[index] < high);
            if let Some(covariance) = covariance {
                standard_errors[row_index] = covariance.compute_standard_error(&jacobian[row_index]);
            }
        }
        // A fixed value is returned exactly, without the rounding error of its encoding.
        for (value, row) in values.iter_mut().zip(spec.iter_rows()) {
            if !row.is_free && row.equality_class.is_none() {
                *value = row.value;
            }
        }

        let mut first_model = spec.measurement_models[0].clone();
        first_model.parameters.iter_mut().zip(&values).for_each(|(row, &value)| row.value = value);
        let derived = compute_derived_estimates(&first_model, |row_derivatives| {
            let Some(covariance) = covariance else { return f64::NAN };
            let derivatives = row_derivatives.iter().flat_map(|&(row_index, outer)| {
                jacobian[row_index].iter().map(move |&(index, inner)| (index, outer * inner))
            });
            covariance.compute_standard_error(&derivatives.collect::<Vec<_>>())
        });

        let covariance = covariance.filter(|_| objective.is_dense()).map(|covariance| {
            let size = free_rows.len();
            let mut matrix = vec![f64::NAN; size * size];
            let rows = free_rows.iter().enumerate().filter(|(_, row)| !standard_errors[**row].is_nan());
            for (i, &left) in rows.clone() {
                for (j, &right) in rows.clone().take_while(|(j, _)| *j <= i) {
                    let entry = covariance.compute_covariance(&jacobian[left], &jacobian[right]);
                    (matrix[i * size + j], matrix[j * size + i]) = (entry, entry);
                }
            }
            matrix
        });
        Self { values, standard_errors, bound_mask, covariance, derived }
    }
}
