//! The quadrature nodes of a model: a tensor product of grids, truncated to the prior's ellipsoid.
//!
//! Nodes are stored in *rows* along one inner trait. Each item set is tabulated only at the nodes of its
//! own traits, so with simple structure every item is evaluated in one dimension.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::linalg::small_matrix::{MAX_TRAIT_COUNT, SmallMatrix, TraitVector};
use crate::parameters::model::Model;
use crate::quadrature::grid::Grid;
use crate::simd::{AlignedVector, LANES, Table};

#[derive(Clone)]
pub struct GridRow {
    /// The index of the row's first node in the product grid.
    pub first_node: usize,
    pub length: usize,
    /// The index of the row's first node in each trait's grid.
    grid_indices: [u16; MAX_TRAIT_COUNT],
}

impl GridRow {
    #[inline(always)]
    pub fn node_range(&self) -> Range<usize> {
        self.first_node..self.first_node + self.length
    }
}

/// The nodes of one item set, zero-padded to a multiple of `LANES`.
#[derive(Clone)]
pub struct ItemSetNodes {
    /// One row for each trait of the item set.
    pub coordinates: Table,
    /// One at a node, and zero in the padding.
    pub node_mask: Table,
    /// For each row of the product grid, the index of its first node among the item set's nodes.
    pub offsets: Vec<u32>,
}

#[derive(Clone)]
pub struct ProductGrid {
    pub grids: Vec<Grid>,
    pub inner_trait: usize,
    pub rows: Vec<GridRow>,
    /// The coordinates of each row, with the inner trait set to zero.
    pub row_origins: Vec<AlignedVector>,
    pub inner_nodes: Table,
    pub item_set_nodes: Vec<ItemSetNodes>,
    /// The indices of the item sets that load on the inner trait, and of those that do not.
    pub inner_item_sets: Vec<usize>,
    pub outer_item_sets: Vec<usize>,
}

impl ProductGrid {
    /// Builds the untruncated tensor product, with rows along the first trait.
    pub fn build_full(model: &Model, grids: Vec<Grid>) -> Self {
        let identity = SmallMatrix::from_fn(grids.len(), |s, t| f64::from(s == t));
        let rows = RowSearch::find_rows(&grids, 0, &identity, f64::INFINITY, usize::MAX)
            .expect("the node count is unlimited");
        Self::from_rows(model, grids, 0, rows)
    }

    /// Builds the nodes within a Mahalanobis `radius`. Returns `None` if they exceed `max_node_count`.
    pub fn build_truncated(
        model: &Model,
        grids: Vec<Grid>,
        correlations: &SmallMatrix,
        radius: f64,
        max_node_count: usize,
    ) -> Option<Self> {
        let compute_cost = |&t: &usize| {
            let item_set_count =
                model.item_sets.iter().filter(|item_set| item_set.traits.contains(&t)).count();
            (item_set_count, usize::MAX - grids[t].nodes.len())
        };
        let inner_trait =
            (0..model.trait_count).min_by_key(compute_cost).expect("the model has at least one trait");
        let rows = RowSearch::find_rows(&grids, inner_trait, correlations, radius, max_node_count)?;
        Some(Self::from_rows(model, grids, inner_trait, rows))
    }

    fn from_rows(model: &Model, grids: Vec<Grid>, inner_trait: usize, rows: Vec<GridRow>) -> Self {
        let item_set_nodes = model
            .item_sets
            .iter()
            .map(|item_set| ItemSetNodes::new(&item_set.traits, &grids, inner_trait, &rows))
            .collect();
        let (inner_item_sets, outer_item_sets) =
            (0..model.item_sets.len()).partition(|&k| model.item_sets[k].traits.contains(&inner_trait));
        let get_coordinate = |row: &GridRow, t: usize| {
            grids
                .get(t)
                .filter(|_| t != inner_trait)
                .map_or(0.0, |grid| grid.nodes[usize::from(row.grid_indices[t])])
        };
        let row_origins =
            rows.iter().map(|row| AlignedVector(std::array::from_fn(|t| get_coordinate(row, t)))).collect();
        Self {
            inner_nodes: Table::from_values_with_padding(&grids[inner_trait].nodes),
            grids,
            inner_trait,
            rows,
            row_origins,
            item_set_nodes,
            inner_item_sets,
            outer_item_sets,
        }
    }

    pub fn node_count(&self) -> usize {
        self.rows.last().map_or(0, |row| row.node_range().end)
    }

    /// The index in the grid of trait `t` of node `step` of `row`.
    #[inline(always)]
    pub fn grid_index(&self, row: &GridRow, step: usize, t: usize) -> usize {
        usize::from(row.grid_indices[t]) + if t == self.inner_trait { step } else { 0 }
    }

    /// Returns the trait values at node `step` of `row`.
    #[inline(always)]
    pub fn get_point(&self, row: usize, step: usize) -> AlignedVector {
        let mut point = self.row_origins[row];
        point.0[self.inner_trait] = self.inner_values(&self.rows[row])[step];
        point
    }

    #[inline(always)]
    pub fn inner_values(&self, row: &GridRow) -> &[f64] {
        &self.inner_nodes.values(0)[self.grid_index(row, 0, self.inner_trait)..][..row.length]
    }

    /// Sums per-node `values` over all traits except `t`.
    pub fn compute_marginal(&self, values: &[f64], t: usize) -> Vec<f64> {
        let mut sums = vec![0.0; self.grids[t].nodes.len()];
        for row in &self.rows {
            values[row.node_range()]
                .iter()
                .enumerate()
                .for_each(|(step, value)| sums[self.grid_index(row, step, t)] += value);
        }
        sums
    }

    /// Sums per-node `values` over the first and last node of every row.
    pub fn compute_boundary_mass(&self, values: &[f64]) -> f64 {
        self.rows.iter().map(|row| values[row.first_node] + values[row.node_range().end - 1]).sum()
    }
}

/// A depth-first search for the grid rows within an ellipsoid, with one level per trait.
struct RowSearch<'a> {
    grids: &'a [Grid],
    /// The traits, with the inner trait last. `cholesky_factor` factors their correlations in this order.
    trait_order: Vec<usize>,
    cholesky_factor: SmallMatrix,
    max_node_count: usize,
    rows: Vec<GridRow>,
}

impl<'a> RowSearch<'a> {
    fn find_rows(
        grids: &'a [Grid],
        inner_trait: usize,
        correlations: &SmallMatrix,
        radius: f64,
        max_node_count: usize,
    ) -> Option<Vec<GridRow>> {
        let trait_order: Vec<usize> =
            (0..grids.len()).filter(|&t| t != inner_trait).chain([inner_trait]).collect();
        let cholesky_factor =
            SmallMatrix::from_fn(trait_order.len(), |i, j| correlations.rows[trait_order[i]][trait_order[j]])
                .compute_cholesky()?;
        let mut search = Self { grids, trait_order, cholesky_factor, max_node_count, rows: Vec::new() };
        search.search_trait(0, [0; MAX_TRAIT_COUNT], [0.0; MAX_TRAIT_COUNT], radius * radius)?;
        Some(search.rows)
    }

    /// Enumerates the nodes of the trait at `depth`. `conditional_means` are the means of the remaining
    /// traits given the preceding ones.
    fn search_trait(
        &mut self,
        depth: usize,
        mut grid_indices: [u16; MAX_TRAIT_COUNT],
        conditional_means: TraitVector,
        remaining_squared_radius: f64,
    ) -> Option<()> {
        let (t, loadings) = (self.trait_order[depth], self.cholesky_factor.rows[depth]);
        let (nodes, half_width) =
            (&self.grids[t].nodes, loadings[depth] * remaining_squared_radius.max(0.0).sqrt());
        let [start, end] = [-half_width, half_width]
            .map(|half_width| nodes.partition_point(|&x| x < conditional_means[depth] + half_width));
        if depth + 1 < self.trait_order.len() {
            for (index, x) in nodes.iter().enumerate().take(end).skip(start) {
                let z = (x - conditional_means[depth]) / loadings[depth];
                grid_indices[t] = index as u16;
                self.search_trait(
                    depth + 1,
                    grid_indices,
                    std::array::from_fn(|k| conditional_means[k] + z * loadings[k]),
                    remaining_squared_radius - z * z,
                )?;
            }
        } else if start < end {
            let first_node = self.rows.last().map_or(0, |row| row.node_range().end);
            grid_indices[t] = start as u16;
            self.rows.push((first_node < self.max_node_count).then_some(GridRow {
                first_node,
                length: end - start,
                grid_indices,
            })?);
        }
        Some(())
    }
}

impl ItemSetNodes {
    fn new(traits: &[usize], grids: &[Grid], inner_trait: usize, rows: &[GridRow]) -> Self {
        // Rows with equal indices on the item set's outer traits share one contiguous run of its nodes.
        let (mut run_by_key, mut runs) =
            (FxHashMap::default(), Vec::<([u16; MAX_TRAIT_COUNT], Range<usize>)>::new());
        let get_inner_range = |row: &GridRow| {
            let start = usize::from(row.grid_indices[inner_trait]);
            if traits.contains(&inner_trait) { start..start + row.length } else { 0..1 }
        };
        let mut find_run = |row: &GridRow| {
            let key: [u16; MAX_TRAIT_COUNT] = std::array::from_fn(|t| {
                if t != inner_trait && traits.contains(&t) { row.grid_indices[t] } else { 0 }
            });
            let (index, row_range) = (*run_by_key.entry(key).or_insert(runs.len()), get_inner_range(row));
            match runs.get_mut(index) {
                Some((_, run)) => *run = run.start.min(row_range.start)..run.end.max(row_range.end),
                None => runs.push((key, row_range)),
            }
            index
        };
        let indices: Vec<usize> = rows.iter().map(&mut find_run).collect();
        let node_count: usize = runs.iter().map(|(_, run)| run.len()).sum();
        let (mut coordinates, mut run_starts, mut node) =
            (Table::zeros(traits.len(), node_count.div_ceil(LANES)), Vec::new(), 0);
        for (grid_indices, run) in &runs {
            run_starts.push(node);
            for step in run.clone() {
                for (k, &t) in traits.iter().enumerate() {
                    coordinates.values_mut(k)[node] =
                        grids[t].nodes[if t == inner_trait { step } else { grid_indices[t].into() }];
                }
                node += 1;
            }
        }
        let compute_offset = |(row, index): (&GridRow, usize)| {
            (run_starts[index] + get_inner_range(row).start - runs[index].1.start) as u32
        };
        Self {
            coordinates,
            node_mask: Table::from_values(&vec![1.0; node_count]),
            offsets: rows.iter().zip(indices).map(compute_offset).collect(),
        }
    }
}
