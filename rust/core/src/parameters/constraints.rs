//! The constraints and priors of a parameter table, indexed and scaled as the optimizer's parameters.

use crate::parameters::model::Model;
use crate::parameters::ordering::InterceptOrder;
use crate::parameters::parameter_map::{ParameterMap, encode_value};
use crate::parameters::prior::Prior;
use crate::parameters::specification::ModelSpec;

/// A starting value within this distance of a bound is set to it, which undoes the rounding error of
/// the conversion to the reported scale and back.
const BOUND_TOLERANCE: f64 = 1e-12;

pub struct Constraints {
    /// The fixed values and starting values. NaN where the starting value remains to be computed.
    pub values: Vec<f64>,
    /// Also true for the intercept of an absent category, and for all but the first of an equality class.
    pub fixed_mask: Vec<bool>,
    /// Unbounded for fixed parameters.
    pub bounds: Vec<[f64; 2]>,
    pub priors: Vec<Prior>,
    pub intercept_order: InterceptOrder,
}

impl Constraints {
    pub fn new(model: &Model, parameter_map: &ParameterMap, spec: &ModelSpec) -> Self {
        let mut values = parameter_map.encode_values(model, spec);
        let mut fixed_mask = vec![true; values.len()];
        let mut bounds = vec![[f64::NEG_INFINITY, f64::INFINITY]; values.len()];
        let mut priors = vec![Prior::Flat; values.len()];
        let mut is_specified = vec![false; values.len()];
        for (row_index, row) in spec.iter_rows().enumerate() {
            let index = parameter_map.get_row_parameter(row_index);
            if std::mem::replace(&mut is_specified[index], true) || !row.is_free {
                continue;
            }
            let [low, high] = row.bounds.map(|bound| encode_value(parameter_map.roles[index], bound));
            (fixed_mask[index], bounds[index], priors[index]) = (false, [low, high], row.prior);
            values[index] = match values[index] {
                // The prior density is 0 there, so the value cannot be a starting value.
                value if value < BOUND_TOLERANCE && row.prior.has_barrier() => f64::NAN,
                value if value < low + BOUND_TOLERANCE => low,
                value if value > high - BOUND_TOLERANCE => high,
                value => value,
            };
        }
        let intercept_order = InterceptOrder::new(model, parameter_map, &fixed_mask);
        Self { values, fixed_mask, bounds, priors, intercept_order }
    }

    /// Iterates over the indices of the free parameters that have a starting value.
    pub fn iter_started_indices(&self) -> impl Iterator<Item = usize> {
        (0..self.values.len()).filter(|&index| !self.fixed_mask[index] && !self.values[index].is_nan())
    }
}
