//! Conversion between intercepts and difficulties, for tables that give either or both.

use crate::items::item::ItemParameters;
use crate::items::registry::ItemFamily;

/// One item's parameters in both forms, by category from 1. NaN marks a value that is not determined.
pub struct CompletedParameters {
    pub discrimination: f64,
    pub intercepts: Vec<f64>,
    pub difficulties: Vec<f64>,
    /// The amount by which a given intercept exceeds the one that the given difficulty implies.
    pub discrepancies: Vec<f64>,
    /// Whether the intercepts are in the order that the item's model requires, if it requires one.
    pub has_valid_order: bool,
}

/// Completes `intercepts` and `difficulties` from each other. A slope of 0 or NaN is an absent loading.
pub fn complete_parameters(
    family: ItemFamily,
    slopes: &[f64],
    intercepts: &[f64],
    difficulties: &[f64],
) -> CompletedParameters {
    let mut loadings: Vec<f64> = slopes.iter().copied().filter(|slope| slope.abs() > 0.0).collect();
    if loadings.is_empty() {
        loadings.push(if slopes.contains(&0.0) { 0.0 } else { f64::NAN });
    }
    let a = ItemParameters::new(family, loadings.clone(), intercepts, 0.0).compute_discrimination().value;
    let (mut completed, mut discrepancies) = (Vec::new(), Vec::new());
    for (category, (&d, b)) in (1..).zip(intercepts.iter().zip(difficulties)) {
        let implied = match family.get_baseline_category(category) {
            0 => -a * b,
            baseline => completed[baseline - 1] - a * b,
        };
        completed.push(if d.is_nan() { implied } else { d });
        discrepancies.push(d - implied);
    }
    let item = ItemParameters::new(family, loadings, &completed, 0.0);
    CompletedParameters {
        discrimination: a,
        difficulties: (1..item.category_count()).map(|k| item.compute_difficulty(k).value).collect(),
        discrepancies,
        has_valid_order: !family.has_ordered_intercepts()
            || completed.iter().filter(|d| !d.is_nan()).is_sorted_by(|left, right| left >= right),
        intercepts: completed,
    }
}
