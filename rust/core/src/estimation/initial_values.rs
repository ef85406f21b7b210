//! Starting values from classical item statistics.

use crate::items::item::ItemParameters;
use crate::items::item_set::{Item, ItemSet};
use crate::items::statistics::{ItemStatistics, compute_moments};
use crate::latent::correlations::{iter_trait_pairs, to_partials};
use crate::parameters::bounds::MAX_ABS_MEAN;
use crate::parameters::constraints::Constraints;
use crate::parameters::model::{Model, ParameterRole};
use crate::parameters::parameter_map::ParameterMap;
use crate::parameters::partition::Group;
use crate::responses::Responses;

/// Item-rest correlations initialize the slopes only if their median is at least this value.
const MIN_INFORMATIVE_CORRELATION: f64 = 0.1;

pub struct InitialValues {
    pub parameters: Vec<f64>,
    /// Whether the slopes are data-independent defaults, so the intercepts should be fitted first. In an
    /// adaptive test, proportions correct are all near 0.5 and item-rest correlations are uninformative.
    pub is_uninformative: bool,
    /// Whether two items have equal absolute item-rest correlations. Their parameters may remain
    /// symmetric at every iteration and converge to a saddle point.
    pub has_tied_items: bool,
}

/// Computes the starting values that `constraints` lacks. Item parameters are matched to each item's
/// category counts and item-rest correlation, so a miskeyed item starts with a negative slope.
pub fn compute_initial_values(
    model: &Model,
    parameter_map: &ParameterMap,
    groups: &[Group],
    constraints: &Constraints,
) -> InitialValues {
    let specified = &constraints.values;
    let mut parameters: Vec<f64> = parameter_map
        .roles
        .iter()
        .map(|role| match role {
            ParameterRole::Process(parameter) => parameter.starting_values[0],
            _ => 0.0,
        })
        .collect();
    let set_statistics: Vec<ClassicalStatistics> = (model.item_sets.iter().enumerate())
        .map(|(k, item_set)| {
            ClassicalStatistics::new(item_set, groups.iter().map(|group| group.responses[k]).collect())
        })
        .collect();
    let find_item_set = |t: usize| model.item_sets.iter().position(|item_set| item_set.traits == [t]);
    let [_, means, sds] = parameter_map.get_population_indices(0);
    let estimate_scale = |(t, (mean, sd)): (usize, (usize, usize))| match find_item_set(t) {
        Some(k) => set_statistics[k].estimate_scale(
            &model.item_sets[k],
            specified,
            TraitScale { mean: specified[mean], sd: specified[sd] },
        ),
        None => TraitScale::STANDARD,
    };
    let scales: Vec<TraitScale> = means.zip(sds).enumerate().map(estimate_scale).collect();
    for (item_set, statistics) in model.item_sets.iter().zip(&set_statistics) {
        let scale = if let [t] = item_set.traits[..] { scales[t] } else { TraitScale::STANDARD };
        for (item_index, item) in item_set.items.iter().enumerate() {
            item.write_parameters(
                &statistics.estimate_item_parameters(
                    item_index,
                    item,
                    item.read_parameters(specified),
                    scale,
                ),
                &mut parameters,
            );
        }
    }
    let estimate_correlation = |(s, t)| {
        find_item_set(s)
            .zip(find_item_set(t))
            .map_or(0.0, |(j, k)| set_statistics[j].estimate_trait_correlation(&set_statistics[k]))
    };
    let partials = to_partials(
        model.trait_count,
        &iter_trait_pairs(model.trait_count).map(estimate_correlation).collect::<Vec<_>>(),
        0.8,
    );
    for group_index in 0..groups.len() {
        let [correlations, means, sds] = parameter_map.get_population_indices(group_index);
        parameters[correlations].copy_from_slice(&partials);
        for ((mean, sd), scale) in means.zip(sds).zip(&scales) {
            (parameters[mean], parameters[sd]) = (scale.mean, scale.sd);
        }
    }
    let select_value = |((value, &specified), &[low, high]): ((f64, &f64), &[f64; 2])| {
        if specified.is_nan() { value.clamp(low, high) } else { specified }
    };
    let mut parameters: Vec<f64> =
        parameters.into_iter().zip(specified).zip(&constraints.bounds).map(select_value).collect();
    constraints.intercept_order.repair_start(&mut parameters, &constraints.fixed_mask, &constraints.bounds);
    InitialValues {
        parameters,
        is_uninformative: set_statistics[0].is_uninformative,
        has_tied_items: set_statistics[0].has_tied_items(),
    }
}

/// The mean and standard deviation of one trait.
#[derive(Clone, Copy)]
struct TraitScale {
    mean: f64,
    sd: f64,
}

impl TraitScale {
    const STANDARD: Self = Self { mean: 0.0, sd: 1.0 };
}

/// The classical item statistics of one item set, pooled over all groups.
struct ClassicalStatistics {
    /// Response counts, indexed by category row.
    category_counts: Vec<f64>,
    /// Per item, the correlation between its residual and the sum of the person's other residuals.
    item_rest_correlations: Vec<f64>,
    /// Per person, the sum of the residuals (category minus item mean).
    residual_totals: Vec<f64>,
    /// The sum of squares of `residual_totals` minus the items' sums of squares.
    cross_product_sum: f64,
    is_uninformative: bool,
}

impl ClassicalStatistics {
    fn new(item_set: &ItemSet, groups: Vec<&Responses>) -> Self {
        let sum_by_category = |value: &dyn Fn(usize) -> f64| {
            let (mut category_sums, mut person_offset) = (vec![0.0; item_set.category_row_count()], 0);
            for responses in &groups {
                let sums = responses.sum_by_item(|person_index| value(person_offset + person_index));
                for item in &item_set.items {
                    for (score, sum) in sums[item.column * responses.category_count()..]
                        [..responses.category_count()]
                        .iter()
                        .enumerate()
                    {
                        category_sums[item.category_rows.start + item.get_category(score)] += sum;
                    }
                }
                person_offset += responses.person_count();
            }
            category_sums
        };
        let counts = sum_by_category(&|_| 1.0);
        let means: Vec<f64> = item_set
            .items
            .iter()
            .map(|item| compute_moments(&counts[item.category_rows.clone()]).0)
            .collect();
        let compute_residual = |column, score| {
            item_set
                .get_item_index(column)
                .map_or(0.0, |k| item_set.items[k].get_category(score) as f64 - means[k])
        };
        let residual_totals: Vec<f64> =
            groups.iter().flat_map(|responses| responses.sum_by_person(compute_residual)).collect();
        let (sums, squares) = (
            sum_by_category(&|person_index| residual_totals[person_index]),
            sum_by_category(&|person_index| residual_totals[person_index].powi(2)),
        );
        let mut cross_product_sum = 0.0;
        let compute_correlation = |(item, mean): (&Item, &f64)| {
            let sum = |category_sums: &[f64], power| {
                category_sums[item.category_rows.clone()]
                    .iter()
                    .enumerate()
                    .map(|(k, value)| value * (k as f64 - mean).powi(power))
                    .sum::<f64>()
            };
            let (item_sum_of_squares, item_total_product) = (sum(&counts, 2), sum(&sums, 1));
            let rest_variance = sum(&squares, 0) - 2.0 * item_total_product + item_sum_of_squares;
            cross_product_sum += item_total_product - item_sum_of_squares;
            (item_total_product - item_sum_of_squares)
                / (item_sum_of_squares * rest_variance.max(0.01 * sum(&counts, 0)))
                    .sqrt()
                    .max(f64::MIN_POSITIVE)
        };
        let correlations: Vec<f64> = item_set.items.iter().zip(&means).map(compute_correlation).collect();
        let respondent_count = residual_totals.iter().filter(|total| **total != 0.0).count();
        let is_sparse = 2.0 * counts.iter().sum::<f64>() < (respondent_count * correlations.len()) as f64;
        let is_uninformative = item_set.traits.len() > 1
            || compute_median(correlations.iter().copied())
                .is_none_or(|median| median < MIN_INFORMATIVE_CORRELATION)
            || (is_sparse && correlations.iter().any(|r| *r < 0.0));
        Self {
            category_counts: counts,
            item_rest_correlations: correlations,
            residual_totals,
            cross_product_sum,
            is_uninformative,
        }
    }

    fn has_tied_items(&self) -> bool {
        let mut magnitudes: Vec<f64> = self.item_rest_correlations.iter().map(|r| r.abs()).collect();
        magnitudes.sort_by(f64::total_cmp);
        magnitudes.array_windows().any(|[low, high]| high - low < 1e-9)
    }

    /// Returns the correlation between the residual totals of two item sets, corrected for attenuation.
    fn estimate_trait_correlation(&self, other: &Self) -> f64 {
        let product: f64 = self.residual_totals.iter().zip(&other.residual_totals).map(|(a, b)| a * b).sum();
        if self.is_uninformative || other.is_uninformative {
            0.0
        } else {
            0.85 * product / (self.cross_product_sum.abs() * other.cross_product_sum.abs() + 1.0).sqrt()
        }
    }

    /// Replaces each NaN in `scale` with the median, over the items of a unidimensional `item_set` that
    /// have a `specified` slope, of the value that reproduces the item's classical statistics.
    fn estimate_scale(&self, item_set: &ItemSet, specified: &[f64], mut scale: TraitScale) -> TraitScale {
        let iter_anchor_items = || {
            let items = item_set
                .items
                .iter()
                .enumerate()
                .map(|(item_index, item)| (item_index, item, item.read_parameters(specified)));
            items.filter(|(.., item_parameters)| {
                !self.is_uninformative && item_parameters.slopes[0].is_finite()
            })
        };
        if scale.sd.is_nan() {
            let ratios = iter_anchor_items().map(|(item_index, item, mut item_parameters)| {
                let slope = std::mem::replace(&mut item_parameters.slopes[0], f64::NAN);
                self.estimate_item_parameters(item_index, item, item_parameters, TraitScale::STANDARD).slopes
                    [0]
                    / slope
            });
            scale.sd = compute_median(ratios).map_or(1.0, |sd| sd.clamp(0.3, 4.0));
        }
        if scale.mean.is_nan() {
            let shifts = iter_anchor_items().map(|(item_index, item, item_parameters)| {
                let (slope, intercept) = (item_parameters.slopes[0], item_parameters.intercepts()[0]);
                (self
                    .estimate_item_parameters(
                        item_index,
                        item,
                        item_parameters,
                        TraitScale { mean: 0.0, ..scale },
                    )
                    .intercepts()[0]
                    - intercept)
                    / slope
            });
            // Shifts beyond `MAX_ABS_MEAN` come from placeholder intercepts of unobserved categories.
            scale.mean = compute_median(shifts.filter(|shift| shift.abs() < MAX_ABS_MEAN)).unwrap_or(0.0);
        }
        scale
    }

    /// Returns starting parameters for a trait distributed as `scale`. Slopes and a lower asymptote
    /// that are not NaN in `specified` are retained.
    fn estimate_item_parameters(
        &self,
        item_index: usize,
        item: &Item,
        specified: ItemParameters,
        scale: TraitScale,
    ) -> ItemParameters {
        let statistics = ItemStatistics {
            category_counts: &self.category_counts[item.category_rows.clone()],
            item_rest_correlation: (!self.is_uninformative).then(|| self.item_rest_correlations[item_index]),
        };
        specified.estimate_initial_values(&statistics, scale.mean, scale.sd)
    }
}

/// Returns the upper median of the finite `values`, or `None` if there are none.
fn compute_median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut sorted: Vec<f64> = values.filter(|value| value.is_finite()).collect();
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len() / 2).copied()
}
