//! The exact observed information, accumulated person by person with Louis's (1982) identity: the expected
//! complete-data information minus the posterior covariance of the score.
//!
//! An item set's scores depend only on its own nodes. The covariance of two item sets' scores therefore
//! needs one pass over the person's sparse posterior, which sums the first set's scores by node of the
//! second, followed by one small matrix product.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::integration::information::Information;
use crate::integration::likelihood::Likelihood;
use crate::integration::product_grid::sparse_posterior::SparsePosterior;
use crate::process::information::{InformationTerms, PersonScores};
use crate::process::probability_tables::add_score_products;
use crate::process::response_process::ResponseLikelihood;
use crate::quadrature::product_grid::ProductGrid;
use crate::runtime::Runtime;
use crate::simd::{AlignedVector, LANES, Table, vectorized};
use crate::{Result, simd};

/// An item set's centered scores at the nodes in the posterior's support, and the sums that they multiply.
struct PackedScores {
    /// For each node of the item set, its row index in `scores` and `sums`.
    row_indices: Vec<usize>,
    scores: Table,
    /// The posterior-weighted sums, by node, of the scores of the correlations and of the preceding item
    /// sets, followed by half the sums for this item set.
    sums: Table,
}

/// Computes the observed information, given the expected number of persons at each node. `terms` holds
/// an empty accumulator for each item set.
pub fn compute_information<L: ResponseLikelihood>(
    likelihood: &Likelihood<L>,
    terms: &[impl InformationTerms<L::Workspace>],
    node_counts: &[f64],
    needs_sandwich: bool,
    runtime: Runtime,
) -> Result<Information<Mat<f64>>> {
    let scores = likelihood.compute_score_tables();
    let row_coefficients = likelihood.prior.compute_row_coefficients(likelihood.product_grid);
    let mut total = likelihood.allocate_dense_information(needs_sandwich);
    runtime.map_tasks(
        &likelihood.partition_persons(16),
        |persons| {
            compute_task_information(likelihood, terms, persons, &scores, &row_coefficients, needs_sandwich)
        },
        |partial| total.merge_with(partial, |sum, term| *sum += term),
    )?;
    let mut total = total.symmetrize();
    likelihood.add_prior_hessian_term(node_counts, &mut total.observed);
    Ok(total)
}

/// Computes A such that A + A' is the information of `persons`, excluding the prior's Hessian term.
fn compute_task_information<L: ResponseLikelihood>(
    likelihood: &Likelihood<L>,
    terms: &[impl InformationTerms<L::Workspace>],
    persons: &Range<usize>,
    scores: &[Table],
    row_coefficients: &Table,
    needs_sandwich: bool,
) -> Information<Mat<f64>> {
    let (Information { observed: mut unsymmetrized, score_outer_product: mut outer_product }, mut posterior) =
        (likelihood.allocate_dense_information(needs_sandwich), SparsePosterior::new(likelihood));
    let create_empty =
        |_| PackedScores { row_indices: Vec::new(), scores: Table::zeros(0, 1), sums: Table::zeros(0, 1) };
    let mut packed: Vec<PackedScores> = terms.iter().map(create_empty).collect();
    let (correlations, mut product) = (likelihood.model.correlation_indices.clone(), Table::zeros(0, 1));
    let (correlation_width, mut sums) = (row_coefficients.width(), Table::zeros(0, 1));
    // The inner item sets come first, so that their scores are summed once per grid row.
    let order: Vec<usize> = likelihood
        .product_grid
        .inner_item_sets
        .iter()
        .chain(&likelihood.product_grid.outer_item_sets)
        .copied()
        .collect();
    let (mut terms, mut person_scores) = (terms.to_vec(), vec![PersonScores::default(); order.len()]);
    vectorized!(simd => {
        for person in persons.clone() {
            posterior.load_person(simd, person);
            posterior.compute_marginals();
            let (weight, mut prefix_width) = (likelihood.data.weight(person), correlation_width);
            for ((set_scores, packed), &set_index) in
                person_scores.iter_mut().zip(&mut packed).zip(&order)
            {
                set_scores.load_person(
                    simd,
                    &posterior.build_person_input(set_index, &scores[set_index]),
                    &mut terms[set_index],
                    &mut |row, column, value| unsymmetrized[(row, column)] += 0.5 * value,
                );
                packed.pack_scores(
                    simd,
                    set_scores,
                    bytemuck::cast_slice(posterior.marginal(set_index)),
                    prefix_width,
                );
                prefix_width += packed.scores.width();
            }
            let product_grid = likelihood.product_grid;
            accumulate_cross_sums(simd, product_grid, &posterior, row_coefficients, &mut packed, &mut sums);
            for (set_index, current) in packed.iter().enumerate() {
                product.reset(current.scores.width() * LANES, current.sums.width());
                matmul(
                    product.as_matrix_mut(),
                    Accum::Replace,
                    current.sums.as_matrix(),
                    current.scores.as_matrix().transpose(),
                    weight,
                    Par::Seq,
                );
                for (k, &parameter_index) in person_scores[set_index].parameter_indices.iter().enumerate()
                {
                    let (column, (correlation_terms, mut remaining)) = (
                        unsymmetrized.col_as_slice_mut(parameter_index),
                        product.values(k).split_at(correlation_width * LANES),
                    );
                    column[correlations.clone()]
                        .iter_mut()
                        .zip(correlation_terms)
                        .for_each(|(sum, value)| *sum -= value);
                    for (set_scores, other) in person_scores.iter().zip(&packed[..=set_index]) {
                        for range in &set_scores.contiguous_ranges {
                            let sums =
                                &mut column[set_scores.parameter_indices[range.start]..][..range.len()];
                            sums.iter_mut()
                                .zip(&remaining[range.clone()])
                                .for_each(|(sum, value)| *sum -= value);
                        }
                        remaining = &remaining[other.scores.width() * LANES..];
                    }
                }
            }
            let correlation_means = correlations.clone().zip(sums.values(0).iter().copied());
            add_outer_product(&mut unsymmetrized, 0.5 * weight, correlation_means.clone());
            if let Some(outer_product) = &mut outer_product {
                let means = person_scores.iter().flat_map(|set_scores| {
                    set_scores.parameter_indices.iter().copied().zip(set_scores.means.iter().copied())
                });
                add_outer_product(outer_product, 0.5 * weight * weight, means.chain(correlation_means));
            }
        }
    });
    let mut add_entry = |row, column, value: f64| unsymmetrized[(row, column)] += 0.5 * value;
    for ((tables, terms), scores) in likelihood.iter_item_tables().zip(&terms).zip(scores) {
        tables.add_hessian_term(terms.counts(), scores, &mut add_entry);
        let squared_counts = terms.squared_counts();
        vectorized!(simd => {
            for item in &tables.item_set.items {
                add_score_products(
                    simd,
                    item,
                    squared_counts.row_slice(&item.category_rows),
                    scores.row_slice(&item.score_rows),
                    &mut add_entry,
                );
            }
        });
    }
    Information { observed: unsymmetrized, score_outer_product: outer_product }
}

/// Completes `sums` in each element of `packed`. On return, the first row of `workspace` contains the
/// mean scores of the correlations.
#[inline(always)]
fn accumulate_cross_sums<S: Simd>(
    simd: S,
    product_grid: &ProductGrid,
    posterior: &SparsePosterior<impl ResponseLikelihood>,
    row_coefficients: &Table,
    packed: &mut [PackedScores],
    workspace: &mut Table,
) {
    let correlation_width = row_coefficients.width();
    let (inner_sets, outer_sets) = packed.split_at_mut(product_grid.inner_item_sets.len());
    workspace.reset(3, inner_sets[inner_sets.len() - 1].sums.width());
    let [means, row_sums, node_terms] = workspace.split_rows();
    for posterior_row in if correlation_width == 0 { &[][..] } else { &posterior.rows } {
        let get_offset = |set_index: usize| {
            product_grid.item_set_nodes[set_index].offsets[posterior_row.row_index] as usize
        };
        let coefficients =
            row_coefficients.row_slice(&(3 * posterior_row.row_index..3 * posterior_row.row_index + 3));
        let nodes = posterior
            .row_weights(posterior_row)
            .iter()
            .zip(product_grid.inner_values(&product_grid.rows[posterior_row.row_index]));
        row_sums.fill(AlignedVector::ZERO);
        for (step, (&weight, &x)) in nodes.enumerate().filter(|(_, (weight, _))| **weight > 0.0) {
            for k in 0..correlation_width {
                let [a, b, c] = [
                    coefficients[k],
                    coefficients[correlation_width + k],
                    coefficients[2 * correlation_width + k],
                ];
                node_terms[k].store(((c.load(simd) * x + b.load(simd)) * x + a.load(simd)) * weight);
            }
            let mut filled_width = correlation_width;
            for (current, &set_index) in inner_sets.iter_mut().zip(&product_grid.inner_item_sets) {
                let row = current.row_indices[get_offset(set_index) + step];
                simd::add_vectors(simd, current.sums.row_mut(row), &node_terms[..filled_width]);
                for (term, score) in node_terms[filled_width..].iter_mut().zip(current.scores.row(row)) {
                    term.store(score.load(simd) * weight);
                }
                filled_width += current.scores.width();
            }
            simd::add_vectors(simd, row_sums, node_terms);
        }
        simd::add_vectors(simd, &mut means[..correlation_width], row_sums);
        for outer_index in 0..outer_sets.len() {
            let (earlier, [current, ..]) = outer_sets.split_at_mut(outer_index) else { unreachable!() };
            let mut sums = current
                .sums
                .row_mut(current.row_indices[get_offset(product_grid.outer_item_sets[outer_index])]);
            simd::add_vectors(simd, sums, row_sums);
            sums = &mut sums[row_sums.len()..];
            for (other, &set_index) in earlier.iter().zip(&product_grid.outer_item_sets) {
                simd::add_scaled_vectors(
                    simd,
                    sums,
                    posterior_row.moments[0],
                    other.scores.row(other.row_indices[get_offset(set_index)]),
                );
                sums = &mut sums[other.scores.width()..];
            }
        }
    }
}

impl PackedScores {
    /// `prefix_width` is the number of vectors that precede this item set's vectors in a row of `sums`.
    #[inline(always)]
    fn pack_scores<S: Simd>(
        &mut self,
        simd: S,
        set_scores: &PersonScores,
        posterior: &[f64],
        prefix_width: usize,
    ) {
        let (support_size, width) = (
            posterior.iter().filter(|mass| **mass > 0.0).count(),
            set_scores.parameter_indices.len().div_ceil(LANES).max(1),
        );
        let (vector_count, mut block_vectors, mut first_row) =
            (set_scores.support.len(), [f64x8::splat(simd, 0.0); LANES], 0);
        self.row_indices.resize(posterior.len(), 0);
        self.scores.reset(support_size, width);
        self.sums.reset(support_size, prefix_width + width);
        for (vector_index, masses) in posterior
            .as_chunks::<LANES>()
            .0
            .iter()
            .enumerate()
            .filter(|(_, masses)| masses.iter().any(|mass| *mass > 0.0))
        {
            for (block, means) in set_scores.means.chunks(LANES).enumerate() {
                for (k, (centered, &mean)) in block_vectors.iter_mut().zip(means).enumerate() {
                    *centered = set_scores.scores
                        [(block * LANES + k) * vector_count + vector_index - set_scores.support.start]
                        .load(simd)
                        - mean;
                }
                let mut row = first_row;
                for (centered, &mass) in simd::transpose_block(block_vectors).into_iter().zip(masses) {
                    if mass > 0.0 {
                        self.scores.row_mut(row)[block].store(centered);
                        self.sums.row_mut(row)[prefix_width + block].store(centered * (0.5 * mass));
                        row += 1;
                    }
                }
            }
            for (row_index, mass) in self.row_indices[vector_index * LANES..].iter_mut().zip(masses) {
                *row_index = first_row;
                first_row += usize::from(*mass > 0.0);
            }
        }
    }
}

#[inline(always)]
fn add_outer_product(sum: &mut Mat<f64>, scale: f64, entries: impl Iterator<Item = (usize, f64)> + Clone) {
    for (column, right) in entries.clone() {
        let sums = sum.col_as_slice_mut(column);
        entries.clone().for_each(|(row, left)| sums[row] += scale * left * right);
    }
}
