//! One item set's category probabilities at its nodes, and the derivatives with respect to its parameters.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::items::item::ItemParameters;
use crate::items::item_set::{Item, ItemSet};
use crate::linalg::block_diagonal::BlockDiagonal;
use crate::process::indexed_responses::IndexedResponses;
use crate::simd;
use crate::simd::{AlignedVector, Table, vectorized};

pub struct ProbabilityTables<'a> {
    pub item_set: &'a ItemSet,
    pub indexed_responses: &'a IndexedResponses<'a>,
    /// The nodes, with one row for each trait of the item set.
    pub coordinates: &'a Table,
    /// One at a node, and zero in the padding.
    pub node_mask: &'a Table,
    pub item_parameters: Vec<ItemParameters>,
    /// The probability of each item category, followed by a row of ones.
    pub categories: Table,
}

impl<'a> ProbabilityTables<'a> {
    pub fn new(
        item_set: &'a ItemSet,
        indexed_responses: &'a IndexedResponses,
        coordinates: &'a Table,
        node_mask: &'a Table,
        values: &[f64],
    ) -> Self {
        let (item_parameters, width) = (item_set.read_item_parameters(values), coordinates.width());
        let mut categories = Table::from_element(item_set.category_row_count() + 1, width, 1.0);
        vectorized!(simd => {
            for (item, parameters) in item_set.items.iter().zip(&item_parameters) {
                parameters.tabulate_probabilities(
                    simd,
                    coordinates,
                    categories.row_slice_mut(&item.category_rows),
                );
            }
        });
        Self { item_set, indexed_responses, coordinates, node_mask, item_parameters, categories }
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.categories.width()
    }

    pub fn allocate_category_table(&self) -> Table {
        Table::zeros(self.categories.row_count(), self.width())
    }

    /// Adds the items' contributions to `gradient` and to the complete-data information.
    pub fn add_derivatives(
        &self,
        counts: &Table,
        gradient: &mut [f64],
        complete_information: &mut BlockDiagonal,
    ) {
        let (width, mut scores, mut expected) = (self.width(), Vec::new(), Vec::new());
        vectorized!(simd => {
            for (item, parameters) in self.item_set.items.iter().zip(&self.item_parameters) {
                let (probabilities, counts) =
                    (self.categories.row_slice(&item.category_rows), counts.row_slice(&item.category_rows));
                scores.resize(item.score_rows.len() * width, AlignedVector::ZERO);
                expected.resize(counts.len(), AlignedVector::ZERO);
                parameters.compute_parameter_scores(
                    simd,
                    self.coordinates,
                    probabilities,
                    &mut scores,
                );
                for k in 0..width {
                    let mut total = f64x8::splat(simd, 0.0);
                    for category in 0..item.category_count() {
                        total += counts[category * width + k].load(simd);
                    }
                    for category in 0..item.category_count() {
                        expected[category * width + k]
                            .store(total * probabilities[category * width + k].load(simd));
                    }
                }
                for (p, &index) in item.parameter_indices.iter().enumerate() {
                    gradient[index] += simd::compute_dot_product(simd, counts, &scores[p * counts.len()..]);
                }
                add_score_products(simd, item, &expected, &scores, &mut |row, column, value| {
                    complete_information.add_entry(row, column, value)
                });
            }
        });
    }

    /// Calls `add_entry(row, column, value)` with each item's sum of -count * P'' / P.
    pub fn add_hessian_term(
        &self,
        counts: &Table,
        scores: &Table,
        add_entry: &mut dyn FnMut(usize, usize, f64),
    ) {
        vectorized!(simd => {
            for (item, parameters) in self.item_set.items.iter().zip(&self.item_parameters) {
                let category_tables = [
                    self.categories.row_slice(&item.category_rows),
                    counts.row_slice(&item.category_rows),
                    scores.row_slice(&item.score_rows),
                ];
                for (p, &row) in item.parameter_indices.iter().enumerate() {
                    for (q, &column) in item.parameter_indices.iter().enumerate() {
                        add_entry(
                            row,
                            column,
                            parameters.compute_hessian_term(
                                simd,
                                self.coordinates,
                                category_tables,
                                [p, q],
                            ),
                        );
                    }
                }
            }
        });
    }

    /// Tabulates the gradient of each category's log probability in the items' `score_rows`.
    pub fn compute_scores(&self) -> Table {
        let mut table =
            Table::zeros(self.item_set.items.last().map_or(0, |item| item.score_rows.end), self.width());
        vectorized!(simd => {
            for (item, parameters) in self.item_set.items.iter().zip(&self.item_parameters) {
                parameters.compute_parameter_scores(
                    simd,
                    self.coordinates,
                    self.categories.row_slice(&item.category_rows),
                    table.row_slice_mut(&item.score_rows),
                );
            }
        });
        table
    }
}

/// Returns the row index in [`ProbabilityTables::compute_scores`] for `parameter` and `category`.
#[inline(always)]
pub fn get_score_row(item: &Item, parameter: usize, category: usize) -> usize {
    item.score_rows.start + parameter * item.category_count() + category
}

/// Calls `add_entry(row, column, value)` with the weighted products of the scores of `item`.
#[inline(always)]
pub fn add_score_products<S: Simd>(
    simd: S,
    item: &Item,
    weights: &[AlignedVector],
    scores: &[AlignedVector],
    add_entry: &mut impl FnMut(usize, usize, f64),
) {
    for (p, &row) in item.parameter_indices.iter().enumerate() {
        for (q, &column) in item.parameter_indices[..=p].iter().enumerate() {
            let value = simd::compute_weighted_dot_product(
                simd,
                weights,
                &scores[p * weights.len()..],
                &scores[q * weights.len()..],
            );
            add_entry(row, column, value);
            if p != q {
                add_entry(column, row, value);
            }
        }
    }
}

/// Adds a parameter's scores over an item's categories, weighted by `counts`, to `sum`.
#[inline(always)]
pub fn add_weighted_scores<S: Simd>(
    simd: S,
    item: &Item,
    parameter: usize,
    counts: &Table,
    scores: &Table,
    sum: &mut [AlignedVector],
) {
    let width = sum.len();
    for category in 0..item.category_count() {
        let counts = counts.row_with_width(item.category_rows.start + category, width);
        let scores = scores.row_with_width(get_score_row(item, parameter, category), width);
        for k in 0..width {
            sum[k].add_vector(counts[k].load(simd) * scores[k].load(simd));
        }
    }
}
