//! The reported parameters, and the chain rule between them and each group's standardized model.
//!
//! If theta = mean + sd x, an item has slope a sd and intercepts d_k + m_k a mean on x, where m_k is its
//! model's shift multiplier. Multiple groups, anchored scales and Rasch variances therefore all reduce to
//! one likelihood with standard normal traits.

use std::ops::Range;

use faer::Mat;
use rustc_hash::FxHashMap;

use crate::items::dichotomous::{decode_lower_asymptote, encode_lower_asymptote};
use crate::latent::correlations::{from_partials, to_partials};
use crate::linalg::block_diagonal::BlockDiagonal;
use crate::parameters::model::{Model, ParameterRole};
use crate::parameters::specification::ModelSpec;
use crate::parameters::table::ParameterKind;

/// Converts a value of the parameter table to the optimizer's scale. Correlations are unchanged, as
/// their conversion to partial correlations involves the whole matrix.
pub fn encode_value(role: ParameterRole, value: f64) -> f64 {
    match role {
        ParameterRole::LowerAsymptote => encode_lower_asymptote(value),
        ParameterRole::Sd(_) => value.sqrt(),
        _ => value,
    }
}

/// Returns the inverse of [`encode_value`] and its derivative.
fn decode_value(role: ParameterRole, x: f64) -> (f64, f64) {
    match role {
        ParameterRole::LowerAsymptote => (decode_lower_asymptote(x), (-x).exp()),
        ParameterRole::Sd(_) => (x * x, 2.0 * x),
        _ => (x, 1.0),
    }
}

/// One additive term of a standardized parameter: `coefficient` times the parameter at `shared_index`,
/// optionally times the group's population parameter at `group_offset`.
struct Term {
    standardized_index: usize,
    coefficient: f64,
    shared_index: usize,
    group_offset: Option<usize>,
}

/// The layout of the full parameter vector: the model's parameters except its correlations, followed
/// by each group's partial correlations, means and standard deviations.
pub struct ParameterMap {
    pub roles: Vec<ParameterRole>,
    pub blocks: Vec<Range<usize>>,
    trait_count: usize,
    group_count: usize,
    /// The index range of the correlations in the standardized model, and of the first group's partials.
    correlation_indices: Range<usize>,
    /// Sorted by `standardized_index`.
    terms: Vec<Term>,
    /// The parameter index of each row of the specification.
    row_indices: Vec<usize>,
    first_latent_row: usize,
    /// For each parameter, the first one of its equality class. The other members' own values are unused.
    pub source_indices: Vec<usize>,
}

impl ParameterMap {
    pub fn new(model: &Model, spec: &ModelSpec) -> Self {
        let (trait_count, correlation_indices) = (model.trait_count, model.correlation_indices.clone());
        let mut roles = model.roles[..correlation_indices.start].to_vec();
        let mut blocks: Vec<_> =
            model.blocks.iter().filter(|block| **block != correlation_indices).cloned().collect();
        for _ in 0..spec.group_count {
            blocks.extend((trait_count > 1).then(|| roles.len()..roles.len() + correlation_indices.len()));
            roles.extend(&model.roles[correlation_indices.clone()]);
            blocks.extend((roles.len()..roles.len() + 2 * trait_count).map(|index| index..index + 1));
            roles.extend(
                (0..trait_count).map(ParameterRole::Mean).chain((0..trait_count).map(ParameterRole::Sd)),
            );
        }
        let build_direct_term = |(index, role): (usize, &ParameterRole)| {
            let group_offset = if let ParameterRole::Slope(t) = role {
                Some(correlation_indices.len() + trait_count + t)
            } else {
                None
            };
            Term { standardized_index: index, coefficient: 1.0, shared_index: index, group_offset }
        };
        let mut terms: Vec<Term> =
            model.roles[..correlation_indices.start].iter().enumerate().map(build_direct_term).collect();
        for item_set in &model.item_sets {
            for item in &item_set.items {
                let (slopes, intercepts, _) = item.split_parameter_indices();
                for (step, &standardized_index) in intercepts.iter().enumerate() {
                    terms.extend(slopes.iter().zip(&item_set.traits).map(|(&shared_index, t)| Term {
                        standardized_index,
                        coefficient: item.family.get_shift_multiplier(step + 1),
                        shared_index,
                        group_offset: Some(correlation_indices.len() + t),
                    }));
                }
            }
        }
        terms.sort_by_key(|term| term.standardized_index);
        let mut map = Self {
            source_indices: (0..roles.len()).collect(),
            roles,
            blocks,
            trait_count,
            group_count: spec.group_count,
            correlation_indices,
            terms,
            row_indices: model.item_row_indices.clone(),
            first_latent_row: model.item_row_indices.len(),
        };
        map.index_non_item_rows(model, spec);
        map.link_equality_classes(model, spec);
        map
    }

    fn index_non_item_rows(&mut self, model: &Model, spec: &ModelSpec) {
        for row in &spec.latent_parameters {
            let [partials, means, sds] = self.get_population_indices(row.group.unwrap_or(0));
            self.row_indices.push(match row.kind {
                ParameterKind::Mean(t) => means.start + t,
                ParameterKind::Variance(t) => sds.start + t,
                ParameterKind::Correlation(pair) => partials.start + pair,

                kind => unreachable!("{kind:?} is not a latent parameter"),
            });
        }
        self.row_indices.extend(model.process_indices.clone());
    }

    fn link_equality_classes(&mut self, model: &Model, spec: &ModelSpec) {
        let mut row_indices = self.row_indices.iter();
        for table in spec.iter_tables() {
            let mut first_indices = FxHashMap::default();
            for (row, &index) in table.iter().zip(&mut row_indices) {
                if let Some(class) = row.equality_class {
                    self.source_indices[index] = *first_indices.entry(class).or_insert(index);
                }
            }
        }
        for &(index, other_index) in &model.tied_intercepts {
            self.source_indices[index] = self.source_indices[other_index];
        }
        self.terms.iter_mut().for_each(|term| term.shared_index = self.source_indices[term.shared_index]);
    }

    /// Returns the index of the parameter that holds the value of row `row_index`.
    pub fn get_row_parameter(&self, row_index: usize) -> usize {
        self.source_indices[self.row_indices[row_index]]
    }

    /// Returns the index ranges of a group's partial correlations, means and standard deviations.
    pub fn get_population_indices(&self, group_index: usize) -> [Range<usize>; 3] {
        let start_index = self.correlation_indices.start
            + group_index * (self.correlation_indices.len() + 2 * self.trait_count);
        let means = start_index + self.correlation_indices.len();
        [
            start_index..means,
            means..means + self.trait_count,
            means + self.trait_count..means + 2 * self.trait_count,
        ]
    }

    /// Returns the values of `spec` as a parameter vector.
    pub fn encode_values(&self, model: &Model, spec: &ModelSpec) -> Vec<f64> {
        let mut parameters = vec![f64::NAN; self.roles.len()];
        model.absent_intercepts.iter().for_each(|&(index, value)| parameters[index] = value);
        let values: Vec<f64> = spec.iter_rows().map(|row| row.value).collect();
        self.encode_rows(0, &values, &mut parameters);
        parameters
    }

    /// Replaces the latent parameters in `parameters`, given one value per row of the latent table.
    pub fn encode_latent_values(&self, values: &[f64], parameters: &mut [f64]) {
        self.encode_rows(self.first_latent_row, values, parameters);
    }

    /// Writes the `values` of the rows from `first_row`, which must include every correlation.
    fn encode_rows(&self, first_row: usize, values: &[f64], parameters: &mut [f64]) {
        // In reverse order, so that the first row of an equality class determines its value.
        for (offset, &value) in values.iter().enumerate().rev() {
            let index = self.get_row_parameter(first_row + offset);
            parameters[index] = encode_value(self.roles[index], value);
        }
        (0..parameters.len()).for_each(|index| parameters[index] = parameters[self.source_indices[index]]);
        for group_index in 0..self.group_count {
            let [indices, ..] = self.get_population_indices(group_index);
            let partials = to_partials(self.trait_count, &parameters[indices.clone()], 1.0);
            parameters[indices].copy_from_slice(&partials);
        }
    }

    /// Returns the value of each row of the specification, and its (parameter index, derivative) pairs.
    /// The first pair is that of the row's own parameter.
    pub fn decode_rows(&self, parameters: &[f64]) -> (Vec<f64>, Vec<Vec<(usize, f64)>>) {
        let mut decoded: Vec<_> = (self.roles.iter().zip(parameters).enumerate())
            .map(|(index, (&role, &x))| {
                let (value, derivative) = decode_value(role, x);
                (value, vec![(index, derivative)])
            })
            .collect();
        for group_index in 0..self.group_count {
            let [indices, ..] = self.get_population_indices(group_index);
            let partials = &parameters[indices.clone()];
            let derivatives: Vec<_> =
                (0..partials.len()).map(|k| self.differentiate_correlations(partials, k)).collect();
            for (pair, correlation) in from_partials(self.trait_count, partials).into_iter().enumerate() {
                // A correlation depends only on its own partial correlation and on earlier ones.
                let pairs = (0..=pair).rev().map(|k| (indices.start + k, derivatives[k][pair]));
                let pairs = pairs.filter(|&(index, value)| value != 0.0 || index == indices.start + pair);
                decoded[indices.start + pair] = (correlation, pairs.collect());
            }
        }
        (0..self.row_indices.len())
            .map(|row_index| decoded[self.get_row_parameter(row_index)].clone())
            .unzip()
    }

    /// Returns the means and the standard deviations of the traits in group `group_index`.
    pub fn read_moments(&self, group_index: usize, parameters: &[f64]) -> [Vec<f64>; 2] {
        let [_, means, sds] = self.get_population_indices(group_index);
        [means, sds].map(|indices| indices.map(|index| parameters[self.source_indices[index]]).collect())
    }

    /// Returns the parameter vector of the standardized model of group `group_index`.
    pub fn standardize_parameters(&self, group_index: usize, parameters: &[f64]) -> Vec<f64> {
        let [partials, ..] = self.get_population_indices(group_index);
        let mut standardized = vec![0.0; self.correlation_indices.start];
        for &Term { standardized_index, coefficient, shared_index, group_offset } in &self.terms {
            standardized[standardized_index] += coefficient
                * parameters[shared_index]
                * group_offset.map_or(1.0, |offset| parameters[self.source_indices[partials.start + offset]]);
        }
        standardized.extend(from_partials(self.trait_count, &parameters[partials]));
        standardized
    }

    /// Returns the Jacobian of [`Self::standardize_parameters`], omitting the columns in `fixed_mask`.
    pub fn compute_jacobian(&self, group_index: usize, parameters: &[f64], fixed_mask: &[bool]) -> Jacobian {
        let [partials, ..] = self.get_population_indices(group_index);
        let mut entries = Vec::with_capacity(self.terms.len());
        for &Term { standardized_index, coefficient, shared_index, group_offset } in &self.terms {
            let population_index = group_offset.map(|offset| self.source_indices[partials.start + offset]);
            let group_factor = population_index.map_or(1.0, |index| parameters[index]);
            entries.push((standardized_index, shared_index, coefficient * group_factor));
            entries.extend(
                population_index
                    .map(|index| (standardized_index, index, coefficient * parameters[shared_index])),
            );
        }
        let correlation_derivatives: Vec<_> = (0..partials.len())
            .map(|k| self.differentiate_correlations(&parameters[partials.clone()], k))
            .collect();
        for (row, standardized_index) in self.correlation_indices.clone().enumerate() {
            entries.extend(
                partials
                    .clone()
                    .zip(&correlation_derivatives)
                    .map(|(index, derivative)| (standardized_index, index, derivative[row])),
            );
        }
        entries.retain(|&(_, index, value)| value != 0.0 && !fixed_mask[index]);
        let mut row_starts = vec![0; self.correlation_indices.end + 1];
        entries.iter().for_each(|&(standardized_index, ..)| row_starts[standardized_index + 1] += 1);
        (1..row_starts.len()).for_each(|row| row_starts[row] += row_starts[row - 1]);
        Jacobian { entries, row_starts }
    }

    /// Returns the parameter direction that shifts trait `t`, or rescales it if `is_scaling` is true.
    /// The standardized model of every group with a free mean or SD is invariant along it.
    pub fn compute_invariance_direction(&self, t: usize, is_scaling: bool, parameters: &[f64]) -> Vec<f64> {
        let mut direction = vec![0.0; parameters.len()];
        for (index, role) in self.roles.iter().enumerate() {
            direction[index] = match *role {
                ParameterRole::Slope(trait_index) if trait_index == t && is_scaling => parameters[index],
                ParameterRole::Mean(trait_index) | ParameterRole::Sd(trait_index)
                    if trait_index == t && is_scaling =>
                {
                    -parameters[index]
                }
                ParameterRole::Mean(trait_index) if trait_index == t => -1.0,
                _ => 0.0,
            };
        }
        let shift_terms = self
            .terms
            .iter()
            .filter(|term| !is_scaling && term.group_offset == Some(self.correlation_indices.len() + t));
        shift_terms.for_each(|term| {
            direction[term.standardized_index] += term.coefficient * parameters[term.shared_index]
        });
        direction
    }

    /// Returns the derivatives of the correlations with respect to `partials[k]`. The map is
    /// low-dimensional and smooth, so a central difference is accurate to about ten digits.
    fn differentiate_correlations(&self, partials: &[f64], k: usize) -> Vec<f64> {
        compute_central_difference(partials, k, 1e-6, |partials| from_partials(self.trait_count, partials))
    }

    /// Applies the second-order term of the chain rule: subtracts from `information` the standardized
    /// `gradient` times the second derivatives of the standardized parameters.
    pub fn add_hessian_term(
        &self,
        group_index: usize,
        parameters: &[f64],
        gradient: &[f64],
        information: &mut Mat<f64>,
    ) {
        let [partials, ..] = self.get_population_indices(group_index);
        for &Term { standardized_index, coefficient, shared_index, group_offset } in &self.terms {
            let Some(population_index) =
                group_offset.map(|offset| self.source_indices[partials.start + offset])
            else {
                continue;
            };
            information[(shared_index, population_index)] -= coefficient * gradient[standardized_index];
            information[(population_index, shared_index)] -= coefficient * gradient[standardized_index];
        }
        for (j, row) in partials.clone().enumerate() {
            for (k, column) in partials.clone().enumerate() {
                let second_derivatives =
                    compute_central_difference(&parameters[partials.clone()], j, 1e-4, |partials| {
                        self.differentiate_correlations(partials, k)
                    });
                let factors = second_derivatives.iter().zip(&gradient[self.correlation_indices.clone()]);
                information[(row, column)] -= factors.map(|(second, first)| second * first).sum::<f64>();
            }
        }
    }
}

fn compute_central_difference(x: &[f64], k: usize, step: f64, f: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    let [low, high] = [-step, step].map(|step| {
        let mut perturbed = x.to_vec();
        perturbed[k] += step;
        f(&perturbed)
    });
    low.iter().zip(high).map(|(low, high)| (high - low) / (2.0 * step)).collect()
}

/// A sparse Jacobian J in compressed row format, with one row per standardized parameter.
pub struct Jacobian {
    entries: Vec<(usize, usize, f64)>,
    row_starts: Vec<usize>,
}

impl Jacobian {
    /// Iterates over the (parameter index, derivative) pairs in row `standardized_index`.
    pub fn iter_row(&self, standardized_index: usize) -> impl Iterator<Item = (usize, f64)> {
        self.entries[self.row_starts[standardized_index]..self.row_starts[standardized_index + 1]]
            .iter()
            .map(|&(_, index, value)| (index, value))
    }

    /// Adds J' g to `sum`, where g is `gradient`.
    pub fn add_gradient(&self, gradient: &[f64], sum: &mut [f64]) {
        self.entries.iter().for_each(|&(standardized_index, index, value)| {
            sum[index] += value * gradient[standardized_index]
        });
    }

    /// Adds the diagonal blocks of J' A J to `sum`, where A is `matrix`.
    pub fn add_blocks(&self, matrix: &BlockDiagonal, sum: &mut BlockDiagonal) {
        for &(standardized_index, row, left) in &self.entries {
            for (other, value) in matrix.iter_row(standardized_index) {
                self.iter_row(other)
                    .for_each(|(column, right)| sum.add_entry(row, column, left * value * right));
            }
        }
    }

    /// Adds J' A J to `sum`, where A is `matrix`.
    pub fn add_dense(&self, matrix: &Mat<f64>, sum: &mut Mat<f64>) {
        for &(standardized_index, column, right) in &self.entries {
            let (source, target) = (matrix.col_as_slice(standardized_index), sum.col_as_slice_mut(column));
            self.entries.iter().for_each(|&(other, row, left)| target[row] += left * right * source[other]);
        }
    }
}
