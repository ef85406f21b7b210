//! A scoring problem: one group's responses to calibrated items, with a fixed population distribution.

use crate::Result;
use crate::integration::accuracy::integrate_to_tolerance;
use crate::integration::indexed_data::IndexedGroupData;
use crate::integration::selection::build_integrator;
use crate::parameters::model::Model;
use crate::parameters::parameter_map::ParameterMap;
use crate::parameters::partition::Group;
use crate::runtime::Runtime;

/// The mean and the standard deviation of each trait.
pub(crate) struct Population {
    pub(crate) means: Vec<f64>,
    pub(crate) sds: Vec<f64>,
}

/// The standardized model, its data, and the population that maps its traits to the reporting scale.
pub struct ScoringProblem<'a> {
    pub(crate) model: &'a Model,
    pub(crate) data: IndexedGroupData<'a>,
    pub(crate) parameters: Vec<f64>,
    pub(crate) population: Population,
}

impl<'a> ScoringProblem<'a> {
    /// `parameters` is the full parameter vector, and `group` holds the data of group `group_index`.
    pub fn new(
        model: &'a Model,
        parameter_map: &ParameterMap,
        parameters: &[f64],
        group_index: usize,
        group: &Group<'a>,
    ) -> Self {
        let [means, sds] = parameter_map.read_moments(group_index, parameters);
        Self {
            data: IndexedGroupData::new(model, group),
            model,
            parameters: parameter_map.standardize_parameters(group_index, parameters),
            population: Population { means, sds },
        }
    }

    pub fn compute_log_likelihood(&self, runtime: Runtime) -> Result<f64> {
        integrate_to_tolerance(
            build_integrator(self.model, &self.data, &self.parameters)?,
            &self.parameters,
            runtime,
        )
    }

    /// Converts the value `x` of standardized trait `t` to the reporting scale.
    pub(crate) fn unstandardize_trait(&self, t: usize, x: f64) -> f64 {
        self.population.means[t] + self.population.sds[t] * x
    }

    /// Converts the range [-`limit`, `limit`] of trait `t` from the reporting scale to standardized units.
    pub(crate) fn standardize_range(&self, t: usize, limit: f64) -> [f64; 2] {
        [-limit, limit].map(|bound| (bound - self.population.means[t]) / self.population.sds[t])
    }
}
