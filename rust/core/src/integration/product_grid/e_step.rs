//! The E-step over a product grid. SIMD lanes index persons, so grid rows of any length need no padding.

use std::ops::Range;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::integration::expectation::ExpectedCounts;
use crate::integration::likelihood::{Likelihood, PERSONS_PER_TILE};
use crate::process::parameter::ProcessDerivatives;
use crate::process::response_process::ResponseLikelihood;
use crate::simd::kernel::{LogLikelihoodSum, ScaledFloat};
use crate::simd::{AlignedVector, LANES, Table, transpose_block, vectorized};

/// The number of vectors of persons processed in one pass over the grid.
const VECTORS_PER_TILE: usize = PERSONS_PER_TILE / LANES;

/// One value for each person in a tile.
type StoredTile = [AlignedVector; VECTORS_PER_TILE];
type Tile<S> = [f64x8<S>; VECTORS_PER_TILE];

#[inline(always)]
fn multiply_tile<S: Simd>(simd: S, product: &mut Tile<S>, factor: &StoredTile) {
    for k in 0..VECTORS_PER_TILE {
        product[k] *= factor[k].load(simd);
    }
}

#[inline(always)]
fn add_tile<S: Simd>(sum: &mut StoredTile, term: &Tile<S>) {
    for k in 0..VECTORS_PER_TILE {
        sum[k].add_vector(term[k]);
    }
}

#[inline(always)]
fn lane_mut(lanes: &mut StoredTile, person: usize) -> &mut f64 {
    &mut lanes[person / LANES].0[person % LANES]
}

/// Transposes `rows` (one per person) into one tile per node, clamping values below `min_likelihood`.
#[inline(always)]
fn transpose_to_tiles<S: Simd>(simd: S, rows: &Table, min_likelihood: f64, by_node: &mut [StoredTile]) {
    let mut block = [f64x8::splat(simd, 0.0); LANES];
    for (vector_index, nodes) in by_node.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        for tile in 0..VECTORS_PER_TILE {
            for (k, row) in block.iter_mut().enumerate() {
                *row = rows.row(tile * LANES + k)[vector_index].load(simd).max(min_likelihood);
            }
            for (lanes, column) in nodes.iter_mut().zip(transpose_block(block)) {
                lanes[tile].store(column);
            }
        }
    }
}

/// Transposes the tiles `by_node` into one row per person, and zeroes the tiles.
#[inline(always)]
fn drain_tiles<S: Simd>(simd: S, by_node: &mut [StoredTile], rows: &mut Table) {
    let mut block = [f64x8::splat(simd, 0.0); LANES];
    for (vector_index, nodes) in by_node.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        for tile in 0..VECTORS_PER_TILE {
            for (column, lanes) in block.iter_mut().zip(&mut *nodes) {
                *column = std::mem::replace(&mut lanes[tile], AlignedVector::ZERO).load(simd);
            }
            for (k, row) in transpose_block(block).into_iter().enumerate() {
                rows.row_mut(tile * LANES + k)[vector_index].store(row);
            }
        }
    }
}

/// Allocates one tile per node of each item set.
fn allocate_tiles(likelihood: &Likelihood<impl ResponseLikelihood>) -> Vec<Vec<StoredTile>> {
    (likelihood.iter_item_tables())
        .map(|tables| vec![[AlignedVector::ZERO; VECTORS_PER_TILE]; tables.width() * LANES])
        .collect()
}

/// The normalized likelihoods of one tile of persons, for each item set.
struct TileLikelihoods<L: ResponseLikelihood> {
    by_node: Vec<Vec<StoredTile>>,
    by_person: Vec<Table>,
    workspace: L::Workspace,
    min_likelihood: f64,
}

impl<L: ResponseLikelihood> TileLikelihoods<L> {
    fn new(likelihood: &Likelihood<L>) -> Self {
        Self {
            by_node: allocate_tiles(likelihood),
            by_person: likelihood
                .iter_item_tables()
                .map(|tables| Table::zeros(PERSONS_PER_TILE, tables.width()))
                .collect(),
            workspace: L::Workspace::default(),
            min_likelihood: likelihood.compute_min_likelihood(),
        }
    }

    /// Loads `persons` and returns the two factors of their marginal likelihoods: the product of the
    /// normalizing constants, and the integral of the normalized likelihoods.
    #[inline(always)]
    fn load_persons<S: Simd>(
        &mut self,
        simd: S,
        likelihood: &Likelihood<L>,
        persons: Range<usize>,
    ) -> ([ScaledFloat; PERSONS_PER_TILE], StoredTile) {
        let mut scales = [ScaledFloat::ONE; PERSONS_PER_TILE];
        for ((item_set, rows), by_node) in
            likelihood.item_sets.iter().zip(&mut self.by_person).zip(&mut self.by_node)
        {
            for (k, person) in persons.clone().enumerate() {
                scales[k] = scales[k].multiply_by(item_set.compute_likelihood(
                    simd,
                    person,
                    &mut self.workspace,
                    rows.row_mut(k),
                ));
            }
            transpose_to_tiles(simd, rows, self.min_likelihood, by_node);
        }
        (scales, compute_marginal_likelihoods(simd, likelihood, &self.by_node))
    }
}

/// Returns the log marginal likelihood of each of `persons`.
pub fn compute_log_likelihoods(
    likelihood: &Likelihood<impl ResponseLikelihood>,
    persons: &Range<usize>,
) -> Vec<f64> {
    let (mut tile, mut log_likelihoods) =
        (TileLikelihoods::new(likelihood), Vec::with_capacity(persons.len()));
    vectorized!(simd => {
        for start in persons.clone().step_by(PERSONS_PER_TILE) {
            let members = start..persons.end.min(start + PERSONS_PER_TILE);
            let (scales, mut totals) = tile.load_persons(simd, likelihood, members.clone());
            for (k, scale) in scales[..members.len()].iter().enumerate() {
                log_likelihoods.push(scale.multiply_by(ScaledFloat::new(*lane_mut(&mut totals, k))).ln());
            }
        }
    });
    log_likelihoods
}

pub fn compute_expected_counts<L: ResponseLikelihood>(
    likelihood: &Likelihood<L>,
    persons: &Range<usize>,
) -> ExpectedCounts {
    let (mut tile, mut marginals) = (TileLikelihoods::new(likelihood), allocate_tiles(likelihood));
    let mut sums: Vec<L::Sums> = likelihood.item_sets.iter().map(L::allocate_sums).collect();
    let (mut sum, mut node_counts) =
        (LogLikelihoodSum::ZERO, vec![0.0; likelihood.product_grid.node_count()]);
    vectorized!(simd => {
        for start in persons.clone().step_by(PERSONS_PER_TILE) {
            let members = start..persons.end.min(start + PERSONS_PER_TILE);
            let (scales, mut totals) = tile.load_persons(simd, likelihood, members.clone());
            let mut posterior_scales = [AlignedVector::ZERO; VECTORS_PER_TILE];
            for (k, person) in members.clone().enumerate() {
                let (weight, total) = (likelihood.data.weight(person), *lane_mut(&mut totals, k));
                sum.add_likelihood(weight, scales[k].multiply_by(ScaledFloat::new(total)));
                *lane_mut(&mut posterior_scales, k) = weight / total;
            }
            let TileLikelihoods { by_node, by_person, workspace, .. } = &mut tile;
            accumulate_posterior(
                simd,
                likelihood,
                by_node,
                &posterior_scales,
                &mut marginals,
                &mut node_counts,
            );
            for (set_index, (item_set, sums)) in likelihood.item_sets.iter().zip(&mut sums).enumerate() {
                drain_tiles(simd, &mut marginals[set_index], &mut by_person[set_index]);
                for (k, person) in members.clone().enumerate() {
                    let (posterior, weight) = (by_person[set_index].row(k), likelihood.data.weight(person));
                    item_set.add_posterior(simd, person, weight, posterior, workspace, sums);
                }
            }
        }
    });
    let mut process_derivatives = ProcessDerivatives::zeros(likelihood.model.process_indices.len());
    let category_counts = (likelihood.item_sets.iter().zip(sums))
        .map(|(item_set, sums)| item_set.compute_expected_counts(sums, &mut process_derivatives))
        .collect();
    ExpectedCounts { log_likelihood: sum.compute_total(), category_counts, node_counts, process_derivatives }
}

/// Multiplies `product` by the likelihoods of the outer item sets, which are constant along `row`.
#[inline(always)]
fn multiply_outer_likelihoods<S: Simd>(
    simd: S,
    likelihood: &Likelihood<impl ResponseLikelihood>,
    likelihoods: &[Vec<StoredTile>],
    row: usize,
    mut product: Tile<S>,
) -> Tile<S> {
    for &set_index in &likelihood.product_grid.outer_item_sets {
        multiply_tile(
            simd,
            &mut product,
            &likelihoods[set_index][likelihood.product_grid.item_set_nodes[set_index].offsets[row] as usize],
        );
    }
    product
}

/// Returns each person's sum over all nodes of the prior times the item sets' likelihoods.
#[inline(always)]
fn compute_marginal_likelihoods<S: Simd>(
    simd: S,
    likelihood: &Likelihood<impl ResponseLikelihood>,
    likelihoods: &[Vec<StoredTile>],
) -> StoredTile {
    let (product_grid, weights, mut totals) = (
        likelihood.product_grid,
        likelihood.prior.weights.values(0),
        [AlignedVector::ZERO; VECTORS_PER_TILE],
    );
    let (&first_set, other_sets) =
        product_grid.inner_item_sets.split_first().expect("the inner trait has items");
    for (index, row) in product_grid.rows.iter().enumerate() {
        let get_offset = |set_index: usize| product_grid.item_set_nodes[set_index].offsets[index] as usize;
        let mut sum = [f64x8::splat(simd, 0.0); VECTORS_PER_TILE];
        for (step, (&weight, factor)) in
            weights[row.node_range()].iter().zip(&likelihoods[first_set][get_offset(first_set)..]).enumerate()
        {
            let mut term = [f64x8::splat(simd, weight); VECTORS_PER_TILE];
            multiply_tile(simd, &mut term, factor);
            for &set_index in other_sets {
                multiply_tile(simd, &mut term, &likelihoods[set_index][get_offset(set_index) + step]);
            }
            for k in 0..VECTORS_PER_TILE {
                sum[k] += term[k];
            }
        }
        add_tile(&mut totals, &multiply_outer_likelihoods(simd, likelihood, likelihoods, index, sum));
    }
    totals
}

/// Adds the prior times the likelihoods times `posterior_scales` to `marginals` and `node_counts`.
#[inline(always)]
fn accumulate_posterior<S: Simd>(
    simd: S,
    likelihood: &Likelihood<impl ResponseLikelihood>,
    likelihoods: &[Vec<StoredTile>],
    posterior_scales: &StoredTile,
    marginals: &mut [Vec<StoredTile>],
    node_counts: &mut [f64],
) {
    let (product_grid, weights) = (likelihood.product_grid, likelihood.prior.weights.values(0));
    let (&first_set, other_sets) =
        product_grid.inner_item_sets.split_first().expect("the inner trait has items");
    let (mut initial_product, mut first_marginals) =
        ([f64x8::splat(simd, 1.0); VECTORS_PER_TILE], std::mem::take(&mut marginals[first_set]));
    multiply_tile(simd, &mut initial_product, posterior_scales);
    for (index, row) in product_grid.rows.iter().enumerate() {
        let get_offset = |set_index: usize| product_grid.item_set_nodes[set_index].offsets[index] as usize;
        let (outer_product, mut sum) = (
            multiply_outer_likelihoods(simd, likelihood, likelihoods, index, initial_product),
            [f64x8::splat(simd, 0.0); VECTORS_PER_TILE],
        );
        let first_terms = likelihoods[first_set][get_offset(first_set)..]
            .iter()
            .zip(&mut first_marginals[get_offset(first_set)..]);
        let nodes = weights[row.node_range()].iter().zip(&mut node_counts[row.node_range()]);
        for (step, ((&weight, node_count), (factor, marginal))) in nodes.zip(first_terms).enumerate() {
            let mut term = outer_product;
            for k in 0..VECTORS_PER_TILE {
                term[k] *= factor[k].load(simd) * weight;
            }
            for &set_index in other_sets {
                multiply_tile(simd, &mut term, &likelihoods[set_index][get_offset(set_index) + step]);
            }
            for &set_index in other_sets {
                add_tile(&mut marginals[set_index][get_offset(set_index) + step], &term);
            }
            add_tile(marginal, &term);
            for k in 0..VECTORS_PER_TILE {
                sum[k] += term[k];
            }
            *node_count += (term[0] + term[1] + (term[2] + term[3])).reduce_sum();
        }
        for &set_index in &product_grid.outer_item_sets {
            add_tile(&mut marginals[set_index][get_offset(set_index)], &sum);
        }
    }
    marginals[first_set] = first_marginals;
}
