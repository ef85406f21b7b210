//! A model whose parameters are all known, applied to the data of all its groups.

use crate::Result;
use crate::diagnostics::{self, BIN_COUNT, ResidualBin};
use crate::parameters::model::Model;
use crate::parameters::parameter_map::ParameterMap;
use crate::parameters::partition::{ModelData, Partition, merge_responses};
use crate::parameters::specification::ModelSpec;
use crate::runtime::Runtime;
use crate::scoring::methods::Method;
use crate::scoring::plausible;
use crate::scoring::problem::ScoringProblem;
use crate::scoring::score::Score;

/// A specification and the partition of one data set. Methods must receive that data set, optionally
/// without its weights, and return results in the order of its persons, items or responses.
pub struct CalibratedModel {
    spec: ModelSpec,
    model: Model,
    parameter_map: ParameterMap,
    parameters: Vec<f64>,
    partition: Partition,
}

impl CalibratedModel {
    pub fn new(spec: ModelSpec, data: &ModelData) -> Self {
        let model = Model::new(&spec);
        let parameter_map = ParameterMap::new(&model, &spec);
        let parameters = parameter_map.encode_values(&model, &spec);
        let partition = Partition::new(&model, data, spec.group_count);
        Self { spec, model, parameter_map, parameters, partition }
    }

    /// The number of traits of the first measurement model.
    pub fn reported_trait_count(&self) -> usize {
        self.spec.measurement_models[0].trait_count
    }

    /// Runs `task` on each group. A group without persons gets the default result.
    fn map_groups<T: Default>(
        &self,
        data: &ModelData,
        parameters: &[f64],
        mut task: impl FnMut(&ScoringProblem) -> Result<T>,
    ) -> Result<Vec<T>> {
        let groups = self.partition.borrow_groups(&self.model, data);
        (groups.iter().enumerate())
            .map(|(index, group)| match group.responses[0].person_count() {
                0 => Ok(T::default()),
                _ => task(&ScoringProblem::new(&self.model, &self.parameter_map, parameters, index, group)),
            })
            .collect()
    }

    pub fn compute_log_likelihood(&self, data: &ModelData, runtime: Runtime) -> Result<f64> {
        let terms =
            self.map_groups(data, &self.parameters, |problem| problem.compute_log_likelihood(runtime))?;
        Ok(terms.iter().sum())
    }

    /// Returns the scores by person and reported trait.
    pub fn score_persons(&self, data: &ModelData, method: Method, runtime: Runtime) -> Result<Vec<Score>> {
        let trait_count = self.reported_trait_count();
        let scores = self.map_groups(data, &self.parameters, |problem| {
            method.score_persons(problem, trait_count, runtime)
        })?;
        Ok(self.partition.merge_persons(scores, trait_count))
    }

    /// Returns each person's lz, lz*, infit and outfit.
    pub fn compute_person_fit(&self, data: &ModelData, runtime: Runtime) -> Result<Vec<[f64; 4]>> {
        let statistics = self.map_groups(data, &self.parameters, |problem| {
            diagnostics::compute_person_fit(problem, self.reported_trait_count(), runtime)
        })?;
        Ok(self.partition.merge_persons(statistics, 1))
    }

    /// Returns one posterior draw by person and trait, with `latent_values` in place of the values of
    /// the latent table. `uniforms` holds `trait_count + 1` variates per person, ordered by group.
    pub fn draw_plausible_values(
        &self,
        data: &ModelData,
        latent_values: &[f64],
        mut uniforms: &[f64],
        runtime: Runtime,
    ) -> Result<Vec<f64>> {
        let mut parameters = self.parameters.clone();
        self.parameter_map.encode_latent_values(latent_values, &mut parameters);
        let draws = self.map_groups(data, &parameters, |problem| {
            let variate_count = problem.data.person_count() * (self.model.trait_count + 1);
            let uniforms =
                uniforms.split_off(..variate_count).expect("uniforms has variates for every person");
            plausible::draw_plausible_values(problem, uniforms, runtime)
        })?;
        Ok(self.partition.merge_persons(draws, self.model.trait_count))
    }

    /// Returns the posterior probability that each observed response is a guess, under the time mixture.
    pub fn compute_guess_probabilities(&self, data: &ModelData, runtime: Runtime) -> Result<Vec<f64>> {
        let probabilities = self.map_groups(data, &self.parameters, |problem| {
            plausible::compute_guess_probabilities(problem, runtime)
        })?;
        Ok(merge_responses(&self.model, data, &probabilities))
    }

    /// Returns the residual bins of each column of the first matrix, summed over the groups.
    pub fn compute_item_residuals(
        &self,
        data: &ModelData,
        runtime: Runtime,
    ) -> Result<Vec<[ResidualBin; BIN_COUNT]>> {
        let mut totals = vec![[ResidualBin::default(); BIN_COUNT]; data.responses[0].item_count()];
        self.map_groups(data, &self.parameters, |problem| {
            let item_sets =
                self.model.item_sets.iter().take_while(|item_set| item_set.measurement_index == 0);
            for (item_set, set_bins) in item_sets.zip(diagnostics::compute_item_residuals(problem, runtime)?)
            {
                for (item, bins) in item_set.items.iter().zip(set_bins) {
                    let sums = totals[item_set.get_source_column(item)].as_flattened_mut();
                    sums.iter_mut().zip(bins.as_flattened()).for_each(|(sum, term)| *sum += term);
                }
            }
            Ok(())
        })?;
        Ok(totals)
    }
}
