//! Model structure: the items' loading patterns and the indices of their parameters.
//!
//! A [`Model`] has standard normal traits. [`ParameterMap`] adds each group's means and standard
//! deviations, and absorbs them into the item parameters before the likelihood is evaluated.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::items::item_set::{Item, ItemSet};
use crate::items::model::{AbsentIntercept, InformationPeak};
use crate::items::registry::ItemFamily;
use crate::latent::correlations::{build_correlation_matrix, iter_trait_pairs};
use crate::linalg::small_matrix::{MAX_TRAIT_COUNT, SmallMatrix};
use crate::parameters::specification::{ItemRows, MeasurementModel, ModelSpec};
use crate::parameters::table::{Parameter, ParameterKind};
use crate::process::parameter::ProcessParameter;
use crate::process::registry::Process;

/// The role of a parameter, which determines its encoding, default bounds and step scale. An intercept
/// holds its shift multiplier, and a process parameter its description; the other variants hold trait indices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParameterRole {
    Slope(usize),
    Intercept { multiplier: f64 },
    LowerAsymptote,
    Process(&'static ProcessParameter),
    Correlation(usize, usize),
    Mean(usize),
    Sd(usize),
}

impl ParameterRole {
    /// Returns the role of an item's parameter. `first_trait` is that of its measurement model.
    pub fn from_item_parameter(kind: ParameterKind, family: ItemFamily, first_trait: usize) -> Self {
        match kind {
            ParameterKind::Slope(t) => Self::Slope(first_trait + t),
            ParameterKind::Intercept(k) => Self::Intercept { multiplier: family.get_shift_multiplier(k) },
            ParameterKind::LowerAsymptote => Self::LowerAsymptote,
            _ => unreachable!("{kind:?} is not an item parameter"),
        }
    }
}

/// The standardized model. The parameter order is item parameters by item set, the response process's
/// parameters, and the trait correlations.
#[derive(Clone, Debug)]
pub struct Model {
    pub item_sets: Vec<ItemSet>,
    pub trait_count: usize,
    pub process: Process,
    /// One index for each row of the process's table, in its order.
    pub process_indices: Range<usize>,
    pub correlation_indices: Range<usize>,
    pub roles: Vec<ParameterRole>,
    /// Index ranges of the diagonal blocks: one per item, and one per other group of related parameters.
    pub blocks: Vec<Range<usize>>,
    /// The parameter index of each row of the measurement models' tables.
    pub item_row_indices: Vec<usize>,
    /// The index and the value of each intercept that has no row and is fixed.
    pub absent_intercepts: Vec<(usize, f64)>,
    /// The index of each other intercept that has no row, and of the intercept that it equals.
    pub tied_intercepts: Vec<(usize, usize)>,
}

impl Model {
    pub fn new(spec: &ModelSpec) -> Self {
        let mut model = Self {
            item_sets: Vec::new(),
            trait_count: 0,
            process: spec.process,
            process_indices: 0..0,
            correlation_indices: 0..0,
            roles: Vec::new(),
            blocks: Vec::new(),
            item_row_indices: Vec::new(),
            absent_intercepts: Vec::new(),
            tied_intercepts: Vec::new(),
        };
        for (index, measurement_model) in spec.measurement_models.iter().enumerate() {
            let first_row = model.item_row_indices.len();
            model.item_row_indices.resize(first_row + measurement_model.parameters.len(), 0);
            for (traits, items) in group_by_loading_pattern(measurement_model) {
                model.add_item_set((index, measurement_model), first_row, &traits, &items);
            }
            model.trait_count += measurement_model.trait_count;
        }
        assert!((1..=MAX_TRAIT_COUNT).contains(&model.trait_count));
        let get_process_role = |row: &Parameter| match row.kind {
            ParameterKind::Process(k) => ParameterRole::Process(&spec.process.list_parameters()[k]),
            kind => unreachable!("{kind:?} is not a process parameter"),
        };
        model.process_indices = model.allocate_block(spec.process_parameters.iter().map(get_process_role));
        model.correlation_indices = model.allocate_block(
            iter_trait_pairs(model.trait_count).map(|(s, t)| ParameterRole::Correlation(s, t)),
        );
        model
    }

    /// Adds `members`, which load on `traits` of a measurement model whose rows start at `first_row`.
    fn add_item_set(
        &mut self,
        (measurement_index, measurement_model): (usize, &MeasurementModel),
        first_row: usize,
        traits: &[usize],
        members: &[ItemRows],
    ) {
        let (start_index, first_trait) = (self.roles.len(), self.trait_count);
        let slopes = || traits.iter().map(|&t| ParameterRole::Slope(first_trait + t));
        // Items whose slopes are in the same equality classes, as Rasch items are, also have equal slopes
        // after standardization. They share one block, which reduces the size of the information matrix.
        fn iter_classes(item: &ItemRows) -> impl Iterator<Item = Option<usize>> {
            item.iter_slopes().map(|(_, row)| row.equality_class)
        }
        let representative = members.iter().find(|item| iter_classes(item).all(|class| class.is_some()));
        let shares_slopes =
            |item: &ItemRows| representative.is_some_and(|other| iter_classes(item).eq(iter_classes(other)));
        let shared_slopes = self.allocate_block(slopes().filter(|_| representative.is_some()));
        let source_columns = (measurement_model.trait_count > 1)
            .then(|| members.iter().map(|item| item.column as u32).collect::<Vec<_>>());
        let column_count = source_columns.as_ref().map_or(measurement_model.items.len(), Vec::len);
        let (mut items, mut item_index_by_column) = (Vec::<Item>::new(), vec![None; column_count]);
        for (item_index, member) in members.iter().enumerate() {
            let category_count = member.spec.category_count;
            let asymptote = member.find_row(ParameterKind::LowerAsymptote).map(|row| row.kind);
            let non_slope_kinds = (1..category_count).map(ParameterKind::Intercept).chain(asymptote);
            let non_slope_roles = (non_slope_kinds.clone())
                .map(|kind| ParameterRole::from_item_parameter(kind, member.spec.family, first_trait));
            let parameter_indices: Vec<usize> = match shares_slopes(member) {
                true => shared_slopes.clone().chain(self.allocate_block(non_slope_roles)).collect(),
                false => self.allocate_block(slopes().chain(non_slope_roles)).collect(),
            };
            let mut absent_category_bits = 0;
            let mut rows = member.row_indices.clone().zip(member.rows).peekable();
            let kinds = traits.iter().map(|&t| ParameterKind::Slope(t)).chain(non_slope_kinds);
            for (kind, &index) in kinds.zip(&parameter_indices) {
                match (rows.next_if(|(_, row)| row.kind == kind), kind) {
                    (Some((row_index, _)), _) => self.item_row_indices[first_row + row_index] = index,
                    (None, ParameterKind::Intercept(k)) => {
                        absent_category_bits |= 1 << k;
                        match member.fill_absent_intercept(k) {
                            AbsentIntercept::Fixed(value) => self.absent_intercepts.push((index, value)),
                            AbsentIntercept::EqualTo(other) => {
                                self.tied_intercepts.push((index, index + other - k))
                            }
                        }
                    }
                    (None, _) => unreachable!("the rows of item {} are not in order", member.column),
                }
            }
            let (category_row, score_row) =
                items.last().map_or((0, 0), |last| (last.category_rows.end, last.score_rows.end));
            let column = if source_columns.is_some() { item_index } else { member.column };
            item_index_by_column[column] = Some(item_index);
            items.push(Item {
                column,
                family: member.spec.family,
                slope_count: traits.len(),
                min_score: member.spec.min_score,
                absent_category_bits,
                guess_probability: member.spec.guess_probability,
                category_rows: category_row..category_row + category_count,
                score_rows: score_row..score_row + category_count * parameter_indices.len(),
                parameter_indices,
            });
        }
        let has_sufficient_sum_score = members.iter().all(|item| {
            shares_slopes(item)
                && item.spec.family == ItemFamily::Dichotomous
                && item.spec.min_score == 0
                && item.find_row(ParameterKind::LowerAsymptote).is_none()
        });
        self.item_sets.push(ItemSet {
            measurement_index,
            source_columns,
            traits: traits.iter().map(|t| first_trait + t).collect(),
            items,
            item_index_by_column,
            parameter_indices: start_index..self.roles.len(),
            has_sufficient_sum_score,
        });
    }

    fn allocate_block(&mut self, roles: impl IntoIterator<Item = ParameterRole>) -> Range<usize> {
        let start_index = self.roles.len();
        self.roles.extend(roles);
        let block = start_index..self.roles.len();
        self.blocks.extend((!block.is_empty()).then(|| block.clone()));
        block
    }

    pub fn parameter_count(&self) -> usize {
        self.roles.len()
    }

    /// The number of item parameters, which precede all other parameters.
    pub fn item_parameter_count(&self) -> usize {
        self.process_indices.start
    }

    pub fn build_correlation_matrix(&self, parameters: &[f64]) -> SmallMatrix {
        build_correlation_matrix(self.trait_count, &parameters[self.correlation_indices.clone()])
    }

    /// Returns the information peaks of all items that load on trait `trait_index`.
    pub fn compute_information_peaks(&self, parameters: &[f64], trait_index: usize) -> Vec<InformationPeak> {
        let mut peaks = Vec::new();
        for item_set in &self.item_sets {
            if let Some(slope_index) = item_set.traits.iter().position(|&t| t == trait_index) {
                item_set.items.iter().for_each(|item| {
                    item.read_parameters(parameters).append_information_peaks(slope_index, &mut peaks)
                });
            }
        }
        peaks
    }
}

/// Returns the traits and the items of each loading pattern, ordered by trait count and then by traits.
/// A trait without items gets an empty pattern, so that every trait has an item set.
fn group_by_loading_pattern(model: &MeasurementModel) -> Vec<(Vec<usize>, Vec<ItemRows<'_>>)> {
    let mut patterns = BTreeMap::<Vec<usize>, Vec<ItemRows>>::new();
    for item in model.iter_items() {
        patterns.entry(item.iter_slopes().map(|(t, _)| t).collect()).or_default().push(item);
    }
    for t in 0..model.trait_count {
        if !patterns.keys().any(|traits| traits.contains(&t)) {
            patterns.insert(vec![t], Vec::new());
        }
    }
    let mut patterns: Vec<_> = patterns.into_iter().collect();
    patterns.sort_by_key(|(traits, _)| traits.len());
    patterns
}
