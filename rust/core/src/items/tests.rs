//! Checks every registered model against the contract of `ItemModel`.

use crate::items::derivatives::ItemDerivatives;
use crate::items::item::ItemParameters;
use crate::items::registry::ItemFamily;
use crate::simd::{AlignedVector, Table, vectorized};

const THETAS: [f64; 8] = [-40.0, -6.0, -1.3, 0.0, 0.4, 2.0, 7.0, 40.0];
const STEP: f64 = 1e-5;

/// Returns a family and its slope and intercepts, for each registered family and both signs of the slope.
fn list_cases() -> impl Iterator<Item = (ItemFamily, Vec<f64>)> {
    ItemFamily::ALL.iter().flat_map(|&family| {
        let intercepts: &[f64] =
            if family == ItemFamily::Dichotomous { &[0.7] } else { &[1.5, 0.3, 0.2, -2.0] };
        [1.4, -0.8].map(|slope| (family, [&[slope], intercepts].concat()))
    })
}

fn build_item(family: ItemFamily, values: &[f64]) -> ItemParameters {
    ItemParameters::new(family, values[..1].to_vec(), &values[1..], 0.0)
}

fn perturb_value(values: &[f64], position: usize, step: f64) -> Vec<f64> {
    values.iter().enumerate().map(|(k, value)| value + step * f64::from(k == position)).collect()
}

fn tabulate_derivatives(item: &ItemParameters) -> ItemDerivatives {
    let mut derivatives = ItemDerivatives::default();
    vectorized!(simd => derivatives.tabulate_item(simd, item, &Table::from_values(&THETAS)));
    derivatives
}

fn flatten_table(table: &[AlignedVector]) -> Vec<f64> {
    table.iter().flat_map(|vector| vector.0).collect()
}

fn compute_log_probabilities(item: &ItemParameters) -> Vec<f64> {
    flatten_table(&tabulate_derivatives(item).probabilities).into_iter().map(f64::ln).collect()
}

/// Returns the central difference of `f` at 0.
fn differentiate_numerically(f: impl Fn(f64) -> Vec<f64>) -> Vec<f64> {
    f(STEP).iter().zip(f(-STEP)).map(|(high, low)| (high - low) / (2.0 * STEP)).collect()
}

/// Compares two category tables, except where `item` has a probability at the floor.
fn assert_tables_match(item: &ItemParameters, actual: &[f64], expected: &[f64]) {
    assert_eq!(actual.len(), expected.len());
    for ((actual, expected), log_probability) in
        actual.iter().zip(expected).zip(compute_log_probabilities(item))
    {
        let is_close = (actual - expected).abs() < 1e-6 * (1.0 + expected.abs());
        assert!(is_close || log_probability < -125.0, "{item:?}: {actual} differs from {expected}");
    }
}

#[test]
fn probabilities_are_positive_and_sum_to_one() {
    for (family, values) in list_cases() {
        let probabilities = tabulate_derivatives(&build_item(family, &values)).probabilities;
        assert!(flatten_table(&probabilities).iter().all(|&probability| probability > 0.0));
        for lane in 0..THETAS.len() {
            assert!((probabilities.iter().map(|vector| vector.0[lane]).sum::<f64>() - 1.0).abs() < 1e-14);
        }
    }
}

#[test]
fn derivatives_in_z_match_finite_differences_of_a_shift() {
    for (family, values) in list_cases() {
        let item = build_item(family, &values);
        let ItemDerivatives { first, second, .. } = tabulate_derivatives(&item);
        let expected =
            differentiate_numerically(|step| compute_log_probabilities(&item.clone().absorb_shift(step)));
        assert_tables_match(&item, &flatten_table(&first), &expected);
        let curvatures = differentiate_numerically(|step| {
            flatten_table(&tabulate_derivatives(&item.clone().absorb_shift(step)).first)
        });
        let expected: Vec<f64> =
            curvatures.iter().zip(expected).map(|(curvature, first)| curvature + first * first).collect();
        assert_tables_match(&item, &flatten_table(&second), &expected);
    }
}

#[test]
fn parameter_scores_match_finite_differences() {
    for (family, values) in list_cases() {
        let item = build_item(family, &values);
        let (nodes, probabilities) = (Table::from_values(&THETAS), tabulate_derivatives(&item).probabilities);
        let mut scores = vec![AlignedVector::ZERO; values.len() * probabilities.len()];
        vectorized!(simd => item.compute_parameter_scores(simd, &nodes, &probabilities, &mut scores));
        for (position, table) in scores.chunks(probabilities.len()).enumerate() {
            let expected = differentiate_numerically(|step| {
                compute_log_probabilities(&build_item(family, &perturb_value(&values, position, step)))
            });
            assert_tables_match(&item, &flatten_table(table), &expected);
        }
    }
}

#[test]
fn difficulties_move_with_a_shift_and_average_to_the_location() {
    for (family, values) in list_cases() {
        let (item, categories) = (build_item(family, &values), 1..values.len());
        let shifted = item.clone().absorb_shift(values[0]);
        for category in categories.clone() {
            let change = shifted.compute_difficulty(category).value - item.compute_difficulty(category).value;
            assert!((change + 1.0).abs() < 1e-12);
        }
        let sum: f64 = categories.clone().map(|category| item.compute_difficulty(category).value).sum();
        assert!((sum / categories.len() as f64 - item.compute_location()).abs() < 1e-12);
    }
}

#[test]
fn difficulty_gradients_match_finite_differences() {
    for (family, values) in list_cases() {
        for category in 1..values.len() {
            let gradient = build_item(family, &values).compute_difficulty(category).gradient;
            for position in 0..values.len() {
                let expected = differentiate_numerically(|step| {
                    let item = build_item(family, &perturb_value(&values, position, step));
                    vec![item.compute_difficulty(category).value]
                });
                let actual = gradient.iter().find(|entry| entry.0 == position).map_or(0.0, |entry| entry.1);
                assert!((actual - expected[0]).abs() < 1e-7);
            }
        }
    }
}

#[test]
fn from_name_inverts_name_and_rejects_an_unknown_name() {
    assert!(ItemFamily::ALL.iter().all(|&family| ItemFamily::from_name(family.name()) == Ok(family)));
    assert!(ItemFamily::from_name("nominal").is_err());
}
