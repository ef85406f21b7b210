//! Compares the analytic gradient and information of each model type with central finite differences.

use crate::estimation::objective::MarginalObjective;
use crate::estimation::*;
use crate::fixtures::{Fixture, GRADED_ITEMS, ItemSets, ItemType, MIXED_ITEMS, RASCH_ITEMS, draw_parameters};
use crate::optimize::objective::Objective;

fn assert_derivatives_match(item_sets: ItemSets, group_count: usize, is_weighted: bool, is_mixture: bool) {
    let fixture = Fixture::new(item_sets, group_count, is_weighted, is_mixture);
    let (spec, data) = (&fixture.spec, fixture.borrow_data());
    let model = Model::new(spec);
    let parameter_map = ParameterMap::new(&model, spec);
    let constraints = Constraints::new(&model, &parameter_map, spec);
    let partition = Partition::new(&model, &data, group_count);
    let groups = partition.borrow_groups(&model, &data);
    let parameters = draw_parameters(&parameter_map.roles, &constraints.values);
    let fixed_mask = &constraints.fixed_mask;
    let group_data: Vec<IndexedGroupData> =
        groups.iter().map(|group| IndexedGroupData::new(&model, group)).collect();
    let mut objective = MarginalObjective::new(
        (&model, &parameter_map),
        &group_data,
        &constraints,
        &parameters,
        Runtime::SERIAL,
    )
    .unwrap();
    objective.use_sandwich = groups[0].weights.is_some();

    let evaluation = objective.evaluate_at(parameters.clone()).unwrap();
    let information = objective.compute_information(&evaluation).unwrap();
    let blocks = objective.compute_item_information(&evaluation).unwrap();
    let is_close = |actual: f64, expected: f64| (actual - expected).abs() < 2e-3 + 1e-4 * expected.abs();
    let free_indices: Vec<usize> = (0..parameters.len()).filter(|&index| !fixed_mask[index]).collect();
    for &index in &free_indices {
        let [low, high] = [-1e-4, 1e-4].map(|step| {
            let mut perturbed = parameters.clone();
            perturbed[index] += step;
            objective.evaluate_at(perturbed).unwrap()
        });
        assert!(
            is_close(evaluation.gradient[index], (high.value - low.value) / 2e-4),
            "gradient of {:?}",
            parameter_map.roles[index]
        );
        for &other_index in &free_indices {
            let (actual, expected) = (
                information.observed.get_entry(index, other_index),
                (low.gradient[other_index] - high.gradient[other_index]) / 2e-4,
            );
            assert!(
                is_close(actual, expected),
                "information entry ({:?}, {:?}) is {actual}, expected {expected}",
                parameter_map.roles[index],
                parameter_map.roles[other_index]
            );
        }
        // The diagonal blocks omit the covariances between the items of an equality class.
        let is_tied = parameter_map.source_indices.iter().filter(|&&source| source == index).count() > 1;
        if index < model.item_parameter_count() && !is_tied {
            assert!(is_close(
                blocks.observed.get_entry(index, index),
                information.observed.get_entry(index, index)
            ));
            let outer_products =
                blocks.score_outer_product.as_ref().zip(information.score_outer_product.as_ref());
            assert!(outer_products.is_none_or(|(block, dense)| is_close(
                block.get_entry(index, index),
                dense.get_entry(index, index)
            )));
        }
    }
}

#[test]
fn derivatives_match_finite_differences_with_groups_and_weights() {
    assert_derivatives_match(&[(&[0], MIXED_ITEMS)], 1, false, false);
    assert_derivatives_match(&[(&[0], MIXED_ITEMS)], 3, true, false);
}

#[test]
fn derivatives_match_finite_differences_with_rasch_second_trait() {
    assert_derivatives_match(&[(&[0], MIXED_ITEMS), (&[1], RASCH_ITEMS)], 2, false, false);
    assert_derivatives_match(&[(&[0], MIXED_ITEMS), (&[1], RASCH_ITEMS)], 1, true, false);
}

#[test]
fn derivatives_match_finite_differences_with_graded_items() {
    assert_derivatives_match(&[(&[0], GRADED_ITEMS)], 2, true, false);
    assert_derivatives_match(&[(&[0], GRADED_ITEMS)], 1, false, true);
    assert_derivatives_match(&[(&[0], GRADED_ITEMS), (&[0, 1], GRADED_ITEMS)], 1, false, false);
}

#[test]
fn derivatives_match_finite_differences_with_cross_loadings() {
    assert_derivatives_match(
        &[
            (&[0], MIXED_ITEMS),
            (&[1], MIXED_ITEMS),
            (&[2], RASCH_ITEMS),
            (&[0, 1], &MIXED_ITEMS[..3]),
            (&[1, 2], &MIXED_ITEMS[..2]),
            (&[0, 2], &MIXED_ITEMS[..1]),
        ],
        2,
        true,
        false,
    );
}

#[test]
fn derivatives_match_finite_differences_with_time_mixture() {
    assert_derivatives_match(&[(&[0], MIXED_ITEMS)], 2, true, true);
    assert_derivatives_match(
        &[(&[0], MIXED_ITEMS), (&[1], MIXED_ITEMS), (&[0, 1], &MIXED_ITEMS[..2])],
        1,
        false,
        true,
    );
}

#[test]
fn derivatives_match_finite_differences_with_equality_classes() {
    let items = [(ItemType::Rasch, 2), (ItemType::Tied, 2), (ItemType::Tied, 3), (ItemType::ThreePl, 2)];
    assert_derivatives_match(&[(&[0], &items), (&[1], RASCH_ITEMS), (&[0, 1], &items[..2])], 3, false, false);
}
