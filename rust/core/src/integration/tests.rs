//! Compares each integrator with the default information of the trait, and the integrators with each other.

use crate::fixtures::{Fixture, ItemSets, MIXED_ITEMS, RASCH_ITEMS, draw_parameters};
use crate::integration::indexed_data::IndexedGroupData;
use crate::integration::integrator::Integrator;
use crate::integration::product_grid::integrator::ProductGridIntegrator;
use crate::integration::selection::build_integrator;
use crate::integration::unidimensional::integrator::UnidimensionalIntegrator;
use crate::parameters::model::{Model, ParameterRole};
use crate::parameters::partition::Partition;
use crate::runtime::Runtime;

const ONE_TRAIT: ItemSets = &[(&[0], MIXED_ITEMS)];
const RASCH_SECOND_TRAIT: ItemSets = &[(&[0], MIXED_ITEMS), (&[1], RASCH_ITEMS)];
const CROSS_LOADINGS: ItemSets = &[(&[0], MIXED_ITEMS), (&[1], MIXED_ITEMS), (&[0, 1], RASCH_ITEMS)];

/// Calls `check(model, data, values)` on one group with random data and random standardized parameters.
fn run_check(
    item_sets: ItemSets,
    is_weighted: bool,
    is_mixture: bool,
    check: impl FnOnce(&Model, &IndexedGroupData, &[f64]),
) {
    let fixture = Fixture::new(item_sets, 1, is_weighted, is_mixture);
    let (model, data) = (Model::new(&fixture.spec), fixture.borrow_data());
    let partition = Partition::new(&model, &data, 1);
    let groups = partition.borrow_groups(&model, &data);
    let values = draw_parameters(&model.roles, &vec![f64::NAN; model.parameter_count()]);
    check(&model, &IndexedGroupData::new(&model, &groups[0]), &values);
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() < tolerance * (1.0 + expected.abs()),
        "actual {actual}, expected {expected}"
    );
}

fn assert_information_matches_default(integrator: &dyn Integrator, values: &[f64]) {
    let (expectation, _) = integrator.run_e_step(values, Runtime::SERIAL).unwrap();
    let mut exact = integrator.compute_information(values, &expectation, true, Runtime::SERIAL).unwrap();
    let mut default = integrator.approximate_information(values, true, Runtime::SERIAL).unwrap();
    for (exact, default) in exact.iter_mut().zip(default.iter_mut()) {
        for row in 0..values.len() {
            (0..values.len())
                .for_each(|column| assert_close(exact[(row, column)], default[(row, column)], 1e-3));
        }
    }
    let model = integrator.model();
    let mut exact = integrator.compute_item_information(values, true, Runtime::SERIAL).unwrap();
    for (exact, default) in exact.iter_mut().zip(default.select_blocks(&model.blocks).iter_mut()) {
        // Items that share a slope have no block for it.
        let items = model.item_sets.iter().flat_map(|item_set| &item_set.items);
        for row in items.flat_map(|item| item.split_parameter_indices().1) {
            exact
                .iter_row(*row)
                .for_each(|(column, value)| assert_close(value, default.get_entry(*row, column), 1e-3));
        }
    }
}

#[test]
fn unidimensional_information_matches_default() {
    for (item_sets, is_weighted) in [(ONE_TRAIT, true), (RASCH_SECOND_TRAIT, false)] {
        run_check(item_sets, is_weighted, false, |model, data, values| {
            assert_information_matches_default(
                &UnidimensionalIntegrator::new(model, data, values).unwrap(),
                values,
            );
        });
    }
}

#[test]
fn product_grid_information_matches_default() {
    for (item_sets, is_mixture) in [(CROSS_LOADINGS, false), (ONE_TRAIT, true)] {
        run_check(item_sets, true, is_mixture, |model, data, values| {
            assert_information_matches_default(
                &ProductGridIntegrator::new(model, data, values).unwrap(),
                values,
            );
        });
    }
}

#[test]
fn default_information_is_one_sided_at_a_bound() {
    run_check(ONE_TRAIT, false, false, |model, data, values| {
        // With a steep slope, a negative lower asymptote would give negative probabilities.
        let (slope_indices, _, asymptote_index) = model.item_sets[0].items[0].split_parameter_indices();
        let (index, mut values) = (asymptote_index.unwrap(), values.to_vec());
        assert_eq!(model.roles[index], ParameterRole::LowerAsymptote);
        (values[slope_indices[0]], values[index]) = (3.0, 0.0);
        let integrator = build_integrator(model, data, &values).unwrap();
        let (expectation, _) = integrator.run_e_step(&values, Runtime::SERIAL).unwrap();
        let exact = integrator.compute_information(&values, &expectation, false, Runtime::SERIAL).unwrap();
        let default = integrator.approximate_information(&values, false, Runtime::SERIAL).unwrap();
        assert_close(default.observed[(index, index)], exact.observed[(index, index)], 1e-3);
    });
}

#[test]
fn integrators_agree_on_likelihoods_and_gradient() {
    for (item_sets, is_weighted) in [(ONE_TRAIT, true), (RASCH_SECOND_TRAIT, false)] {
        run_check(item_sets, is_weighted, false, |model, data, values| {
            let integrators: [&dyn Integrator; 2] = [
                &UnidimensionalIntegrator::new(model, data, values).unwrap(),
                &ProductGridIntegrator::new(model, data, values).unwrap(),
            ];
            let [first, second] = integrators.map(|integrator| {
                let (expectation, _) = integrator.run_e_step(values, Runtime::SERIAL).unwrap();
                let total = integrator.compute_log_likelihood(values, Runtime::SERIAL).unwrap();
                assert_close(total, expectation.log_likelihood, 1e-12);
                [
                    integrator.compute_person_log_likelihoods(values, Runtime::SERIAL).unwrap(),
                    expectation.gradient,
                ]
                .concat()
            });
            first.into_iter().zip(second).for_each(|(actual, expected)| assert_close(actual, expected, 1e-3));
        });
    }
}

#[test]
fn unidimensional_integrator_applies_only_with_a_sufficient_sum_score() {
    let two_traits: ItemSets = &[(&[0], RASCH_ITEMS), (&[1], MIXED_ITEMS)];
    for (item_sets, is_weighted, is_mixture, expected) in [
        (ONE_TRAIT, true, false, true),
        (ONE_TRAIT, false, true, false),
        (RASCH_SECOND_TRAIT, false, false, true),
        (RASCH_SECOND_TRAIT, true, false, false),
        (two_traits, false, false, false),
        (CROSS_LOADINGS, false, false, false),
    ] {
        run_check(item_sets, is_weighted, is_mixture, |model, data, _| {
            assert_eq!(UnidimensionalIntegrator::is_applicable(model, data), expected);
        });
    }
}
