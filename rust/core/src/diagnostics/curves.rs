//! Item characteristic curves and item information functions on one trait.

use crate::items::derivatives::ItemDerivatives;
use crate::items::item::ItemParameters;
use crate::parameters::specification::{ItemRows, MeasurementModel};
use crate::simd;
use crate::simd::{Table, vectorized};

/// Returns the expected category and the Fisher information, each indexed by modelled item and then by
/// element of `thetas`, the values of trait `trait_index`. The other traits are at their `means`.
pub fn compute_item_curves(
    model: &MeasurementModel,
    trait_index: usize,
    means: &[f64],
    thetas: &[f64],
) -> [Vec<f64>; 2] {
    let items: Vec<_> =
        model.iter_items().map(|item| condition_on_traits(&item, trait_index, means)).collect();
    let (nodes, mut derivatives, mut curves) =
        (Table::from_values(thetas), ItemDerivatives::default(), [Vec::new(), Vec::new()]);
    let mut item_curves = Table::zeros(2, nodes.width());
    vectorized!(simd => for item in &items {
        derivatives.tabulate_item(simd, item, &nodes);
        item_curves.reset(2, nodes.width());
        for (category, probabilities) in derivatives.probabilities.chunks_exact(nodes.width()).enumerate() {
            simd::add_scaled_vectors(simd, item_curves.row_mut(0), category as f64, probabilities);
        }
        for k in 0..nodes.width() {
            let information = derivatives.sum_derivative_products(simd, &derivatives.first, k);
            item_curves.row_mut(1)[k].store(information * item.slopes[0].powi(2));
        }
        for (row, curve) in curves.iter_mut().enumerate() {
            curve.extend(&item_curves.values(row)[..thetas.len()]);
        }
    });
    curves
}

/// Returns `item` as a unidimensional item on trait `trait_index`, with the other traits at `means`.
fn condition_on_traits(item: &ItemRows, trait_index: usize, means: &[f64]) -> ItemParameters {
    let (parameters, family) = (item.to_parameters(), item.spec.family);
    let (mut slope, mut shift) = (0.0, 0.0);
    for (t, row) in item.iter_slopes() {
        if t == trait_index { slope = row.value } else { shift += row.value * means[t] }
    }
    let intercepts: Vec<f64> = (parameters.intercepts().iter().zip(1..))
        .map(|(intercept, category)| intercept + family.get_shift_multiplier(category) * shift)
        .collect();
    ItemParameters::new(family, vec![slope], &intercepts, parameters.lower_asymptote())
}
