//! One person's posterior, stored only on the grid rows where it is not negligible.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::integration::likelihood::Likelihood;
use crate::integration::posterior::Posterior;
use crate::linalg::small_matrix::{SmallMatrix, TraitVector};
use crate::process::information::PersonInput;
use crate::process::probability_tables::ProbabilityTables;
use crate::process::response_process::ResponseLikelihood;
use crate::simd;
use crate::simd::{AlignedVector, LANES, Table, vectorized};

/// Nodes below this proportion of a reference row's mass are omitted. Their total mass is about 1e-6.
const MIN_RELATIVE_WEIGHT: f64 = 1e-8;

/// The posterior on one row of the product grid.
#[derive(Clone, Copy)]
pub struct PosteriorRow {
    pub row_index: usize,
    /// The index of the row's first vector in `SparsePosterior::weights`.
    weight_offset: usize,
    /// The sums of the row's weights times 1, x and x^2, where x is the inner trait.
    pub moments: [f64; 3],
}

pub struct SparsePosterior<'a, L: ResponseLikelihood> {
    likelihood: &'a Likelihood<'a, L>,
    person: usize,
    /// For each grid row, the maximum prior weight and the product of the outer item sets' likelihoods.
    max_prior_weights: Vec<f64>,
    outer_likelihoods: Vec<f64>,
    min_likelihood: f64,
    /// In the order of the product grid. The weights sum to one.
    pub rows: Vec<PosteriorRow>,
    weights: Vec<AlignedVector>,
    /// For each item set, the likelihood at its nodes, which `compute_marginals` replaces with the
    /// posterior. A padding row keeps unaligned loads in bounds.
    marginals: Vec<Table>,
    /// The workspace of each item set's likelihood.
    workspaces: Vec<L::Workspace>,
}

impl<'a, L: ResponseLikelihood> SparsePosterior<'a, L> {
    pub fn new(likelihood: &'a Likelihood<'a, L>) -> Self {
        let (rows, weights) = (&likelihood.product_grid.rows, likelihood.prior.weights.values(0));
        Self {
            likelihood,
            person: 0,
            max_prior_weights: rows
                .iter()
                .map(|row| weights[row.node_range()].iter().copied().fold(0.0, f64::max))
                .collect(),
            outer_likelihoods: vec![0.0; rows.len()],
            min_likelihood: likelihood.compute_min_likelihood(),
            rows: Vec::new(),
            weights: Vec::new(),
            marginals: likelihood.iter_item_tables().map(|tables| Table::zeros(2, tables.width())).collect(),
            workspaces: likelihood.item_sets.iter().map(|_| L::Workspace::default()).collect(),
        }
    }

    #[inline(always)]
    pub fn load_person<S: Simd>(&mut self, simd: S, person: usize) {
        let product_grid = self.likelihood.product_grid;
        self.person = person;
        for ((item_set, workspace), marginal) in
            self.likelihood.item_sets.iter().zip(&mut self.workspaces).zip(&mut self.marginals)
        {
            item_set.compute_likelihood(simd, person, workspace, marginal.row_mut(0));
            for vector in marginal.row_mut(0) {
                vector.store(vector.load(simd).max(self.min_likelihood));
            }
        }
        self.outer_likelihoods.fill(1.0);
        for &set_index in &product_grid.outer_item_sets {
            let (marginal, offsets) =
                (self.marginals[set_index].values(0), &product_grid.item_set_nodes[set_index].offsets);
            for (product, &offset) in self.outer_likelihoods.iter_mut().zip(offsets) {
                *product *= marginal[offset as usize];
            }
        }
        let mut best = (0, 0.0);
        for (row, (outer_likelihood, max_prior_weight)) in
            self.outer_likelihoods.iter().zip(&self.max_prior_weights).enumerate()
        {
            if outer_likelihood * max_prior_weight > best.1 {
                best = (row, outer_likelihood * max_prior_weight);
            }
        }
        let (threshold, mut total) = (MIN_RELATIVE_WEIGHT * self.push_row(simd, best.0, 0.0)[0], 0.0);
        self.rows.clear();
        self.weights.clear();
        for row_index in 0..product_grid.rows.len() {
            if self.outer_likelihoods[row_index] * self.max_prior_weights[row_index] >= threshold {
                let (weight_offset, moments) =
                    (self.weights.len(), self.push_row(simd, row_index, threshold));
                if moments[0] > 0.0 {
                    self.rows.push(PosteriorRow { row_index, weight_offset, moments });
                    total += moments[0];
                }
            }
        }
        let scale = total.recip();
        for vector in &mut self.weights {
            vector.store(vector.load(simd) * scale);
        }
        for moment in self.rows.iter_mut().flat_map(|posterior_row| &mut posterior_row.moments) {
            *moment *= scale;
        }
    }

    /// Appends the prior times the likelihood on grid row `index` to `weights`, and returns its moments.
    #[inline(always)]
    fn push_row<S: Simd>(&mut self, simd: S, index: usize, threshold: f64) -> [f64; 3] {
        let Likelihood { product_grid, prior, .. } = self.likelihood;
        let (row, zero) = (&product_grid.rows[index], f64x8::splat(simd, 0.0));
        let (steps, mut sums) = (f64x8::simd_from(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]), [zero; 3]);
        for step in (0..row.length).step_by(LANES) {
            let mut term =
                prior.weights.load_unaligned(simd, row.first_node + step) * self.outer_likelihoods[index];
            for &set_index in &product_grid.inner_item_sets {
                term *= self.marginals[set_index].load_unaligned(
                    simd,
                    product_grid.item_set_nodes[set_index].offsets[index] as usize + step,
                );
            }
            let term =
                (steps.simd_lt((row.length - step) as f64) & term.simd_ge(threshold)).select(term, zero);
            let x = product_grid
                .inner_nodes
                .load_unaligned(simd, product_grid.grid_index(row, step, product_grid.inner_trait));
            sums = [sums[0] + term, sums[1] + term * x, sums[2] + term * x * x];
            self.weights.push(AlignedVector(*term));
        }
        [sums[0].reduce_sum(), sums[1].reduce_sum(), sums[2].reduce_sum()]
    }

    /// The posterior weight of each node in `posterior_row`.
    #[inline(always)]
    pub fn row_weights(&self, posterior_row: &PosteriorRow) -> &[f64] {
        &bytemuck::cast_slice(&self.weights[posterior_row.weight_offset..])
            [..self.likelihood.product_grid.rows[posterior_row.row_index].length]
    }

    /// Computes the values that [`Self::marginal`] returns. Call it after [`Self::load_person`].
    #[inline(always)]
    pub fn compute_marginals(&mut self) {
        for set_index in 0..self.marginals.len() {
            self.marginalize_to_item_set(set_index);
        }
    }

    #[inline(always)]
    fn marginalize_to_item_set(&mut self, set_index: usize) {
        let (product_grid, mut marginals) =
            (self.likelihood.product_grid, std::mem::take(&mut self.marginals));
        let (marginal, offsets, is_inner) = (
            marginals[set_index].values_mut(0),
            &product_grid.item_set_nodes[set_index].offsets,
            product_grid.inner_item_sets.contains(&set_index),
        );
        marginal.fill(0.0);
        for posterior_row in &self.rows {
            let sums = &mut marginal[offsets[posterior_row.row_index] as usize..];
            if is_inner {
                sums.iter_mut().zip(self.row_weights(posterior_row)).for_each(|(sum, weight)| *sum += weight);
            } else {
                sums[0] += posterior_row.moments[0];
            }
        }
        self.marginals = marginals;
    }

    /// The marginal posterior at the nodes of item set `set_index`.
    #[inline(always)]
    pub fn marginal(&self, set_index: usize) -> &[AlignedVector] {
        self.marginals[set_index].row(0)
    }

    /// Describes the person to item set `set_index`, whose categories have the scores `score_table`.
    #[inline(always)]
    pub fn build_person_input<'p>(
        &'p self,
        set_index: usize,
        score_table: &'p Table,
    ) -> PersonInput<'p, L::Workspace> {
        PersonInput {
            index: self.person,
            weight: self.likelihood.data.weight(self.person),
            posterior: self.marginal(set_index),
            workspace: &self.workspaces[set_index],
            score_table,
        }
    }

    /// Returns the posterior mean and covariance.
    #[inline(always)]
    fn sum_moments<S: Simd>(&self, simd: S) -> (AlignedVector, SmallMatrix) {
        let Likelihood { product_grid, model, .. } = self.likelihood;
        let (mut outer, mut squares, mut inner) =
            ([AlignedVector::ZERO; 2], [AlignedVector::ZERO; LANES], [0.0; 2]);
        for &PosteriorRow { row_index, moments: [mass, first_moment, second_moment], .. } in &self.rows {
            let origin = std::slice::from_ref(&product_grid.row_origins[row_index]);
            simd::add_scaled_vectors(simd, &mut outer[..1], mass, origin);
            simd::add_scaled_vectors(simd, &mut outer[1..], first_moment, origin);
            for (sum, x) in squares.iter_mut().zip(&origin[0].0).take(model.trait_count) {
                sum.add_vector(origin[0].load(simd) * (mass * x));
            }
            inner = [inner[0] + first_moment, inner[1] + second_moment];
        }
        let [mut mean, mut inner_products] = outer;
        (mean.0[product_grid.inner_trait], inner_products.0[product_grid.inner_trait]) = (inner[0], inner[1]);
        squares[product_grid.inner_trait] = inner_products;
        let get_second_moment = |s: usize, t: usize| {
            if t == product_grid.inner_trait { inner_products.0[s] } else { squares[s].0[t] }
        };
        let covariance =
            SmallMatrix::from_fn(model.trait_count, |s, t| get_second_moment(s, t) - mean.0[s] * mean.0[t]);
        (mean, covariance)
    }

    /// Returns the coordinates of the first node whose cumulative weight exceeds the draw `uniform`.
    #[inline(always)]
    fn sample_point(&self, mut uniform: f64) -> AlignedVector {
        let mut is_selected = |weight: f64| {
            uniform < weight || {
                uniform -= weight;
                false
            }
        };
        let posterior_row = self
            .rows
            .iter()
            .find(|posterior_row| is_selected(posterior_row.moments[0]))
            .unwrap_or(&self.rows[0]);
        let step =
            self.row_weights(posterior_row).iter().position(|&weight| is_selected(weight)).unwrap_or(0);
        self.likelihood.product_grid.get_point(posterior_row.row_index, step)
    }

    /// Sums the weights of the first and last node of each row: the posterior mass on the grid's boundary.
    #[inline(always)]
    pub fn compute_boundary_mass(&self) -> f64 {
        self.rows
            .iter()
            .map(|posterior_row| self.row_weights(posterior_row))
            .map(|weights| weights[0] + weights[weights.len() - 1])
            .sum()
    }
}

impl<L: ResponseLikelihood> Posterior for SparsePosterior<'_, L> {
    fn compute_moments(&self) -> (TraitVector, SmallMatrix) {
        let (AlignedVector(mean), covariance) = vectorized!(simd => self.sum_moments(simd));
        (mean, covariance)
    }

    /// Samples a node and then a uniform point in its grid cell. The jitter inflates the variance, so the
    /// point is shrunk toward the mean to match the posterior mean and covariance.
    fn draw_point(&self, uniforms: &[f64]) -> TraitVector {
        let (product_grid, trait_count) = (self.likelihood.product_grid, self.likelihood.model.trait_count);
        let (mean, covariance) = self.compute_moments();
        let (mut offset, mut jittered_covariance) = (TraitVector::default(), covariance);
        let AlignedVector(point) = self.sample_point(uniforms[trait_count]);
        for (t, grid) in product_grid.grids.iter().enumerate() {
            // Use the cell width at the posterior mean for every node, so the added variance is known.
            let width = grid.widths[grid.nodes.partition_point(|&x| x < mean[t]).min(grid.widths.len() - 1)];
            offset[t] = point[t] - mean[t] + width * (uniforms[t] - 0.5);
            jittered_covariance.rows[t][t] += width * width / 12.0;
        }
        if trait_count == 1 {
            offset[0] *= (covariance.rows[0][0].max(0.0) / jittered_covariance.rows[0][0]).sqrt();
        } else if let (Some(target_factor), Some(jittered_factor)) =
            (&covariance.compute_cholesky(), &jittered_covariance.compute_cholesky())
        {
            offset = target_factor.multiply_transposed(&jittered_factor.solve_transposed(&offset));
        }
        std::array::from_fn(|t| mean[t] + offset[t])
    }

    fn compute_marginal(&mut self, set_index: usize) -> (&ProbabilityTables<'_>, &[AlignedVector]) {
        self.marginalize_to_item_set(set_index);
        (self.likelihood.item_sets[set_index].item_tables(), self.marginal(set_index))
    }

    fn append_guess_probabilities(&mut self, set_index: usize, out: &mut Vec<f64>) {
        self.marginalize_to_item_set(set_index);
        let (item_set, workspace) = (&self.likelihood.item_sets[set_index], &self.workspaces[set_index]);
        vectorized!(simd => {
            item_set.append_guess_probabilities(simd, self.person, self.marginal(set_index), workspace, out)
        });
    }
}
