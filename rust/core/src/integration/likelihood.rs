//! A standardized model tabulated on a product grid, and the derivatives that its expected counts imply.

use std::ops::Range;

use faer::Mat;

use crate::Result;
use crate::integration::expectation::{Expectation, ExpectedCounts};
use crate::integration::grid_prior::GridPrior;
use crate::integration::indexed_data::{IndexedGroupData, partition_range};
use crate::integration::information::Information;
use crate::latent::normal::Normal;
use crate::linalg::block_diagonal::BlockDiagonal;
use crate::linalg::small_matrix::MAX_TRAIT_COUNT;
use crate::parameters::model::{Model, ParameterRole};
use crate::process::information::InformationTerms;
use crate::process::probability_tables::ProbabilityTables;
use crate::process::response_process::{ResponseLikelihood, ResponseProcess};
use crate::quadrature::product_grid::{ItemSetNodes, ProductGrid};
use crate::runtime::Runtime;
use crate::simd::{LANES, Table};

/// Task sizes are multiples of this number of persons, which the product-grid E-step processes together.
pub(super) const PERSONS_PER_TILE: usize = 4 * LANES;

/// The likelihood of one group's data at one parameter vector, tabulated for summation over persons.
pub struct Likelihood<'a, L> {
    pub(super) model: &'a Model,
    pub(super) data: &'a IndexedGroupData<'a>,
    pub(super) product_grid: &'a ProductGrid,
    values: &'a [f64],
    /// The likelihood of each item set at its own nodes.
    pub(crate) item_sets: Vec<L>,
    pub(super) prior: GridPrior,
}

impl<'a, L: ResponseLikelihood> Likelihood<'a, L> {
    /// `process` must be the response process of `data`.
    pub fn new<P: ResponseProcess<Likelihood<'a> = L>>(
        model: &'a Model,
        data: &'a IndexedGroupData<'a>,
        process: &'a P,
        product_grid: &'a ProductGrid,
        values: &'a [f64],
    ) -> Self {
        let tabulate_item_set = |(set_index, nodes): (usize, &'a ItemSetNodes)| {
            let (item_set, responses) = (&model.item_sets[set_index], &data.indexed_responses[set_index]);
            let item_tables =
                ProbabilityTables::new(item_set, responses, &nodes.coordinates, &nodes.node_mask, values);
            process.tabulate_likelihood(set_index, item_tables, values)
        };
        let item_sets = product_grid.item_set_nodes.iter().enumerate().map(tabulate_item_set).collect();
        Self {
            model,
            data,
            product_grid,
            values,
            item_sets,
            prior: GridPrior::new(product_grid, Normal::new(model.build_correlation_matrix(values))),
        }
    }

    pub(super) fn iter_item_tables(&self) -> impl Iterator<Item = &ProbabilityTables<'_>> {
        self.item_sets.iter().map(L::item_tables)
    }

    /// Returns each item set's accumulator for the exact information, if the process has one.
    pub(super) fn create_information_terms(&self) -> Option<Vec<impl InformationTerms<L::Workspace>>> {
        self.item_sets.iter().map(L::create_information_terms).collect()
    }

    /// Sums `compute_counts` over `tasks`, which must not be empty. Returns the resulting expectation and the
    /// complete-data information.
    pub(super) fn run_e_step<T: Sync>(
        &self,
        tasks: &[T],
        compute_counts: impl Fn(&T) -> ExpectedCounts + Sync,
        runtime: Runtime,
    ) -> Result<(Expectation, BlockDiagonal)> {
        let mut total: Option<ExpectedCounts> = None;
        runtime.map_tasks(tasks, compute_counts, |partial| match &mut total {
            Some(total) => total.merge_counts(partial),
            None => total = Some(partial),
        })?;
        let counts = total.expect("at least one person");
        let (gradient, complete_information) = self.compute_derivatives(&counts);
        let ExpectedCounts { log_likelihood, category_counts, node_counts, .. } = counts;
        Ok((Expectation { log_likelihood, gradient, category_counts, node_counts }, complete_information))
    }

    /// Returns the lower bound on an item set's normalized likelihood that keeps the product over item
    /// sets from underflowing.
    pub(super) fn compute_min_likelihood(&self) -> f64 {
        1e-200f64.powf((self.item_sets.len() as f64).recip())
    }

    /// Returns the number of persons per task: large enough to amortize the count tables, and small enough
    /// for load balancing and interruption. `relative_cost` is the work per node relative to an E-step.
    pub(super) fn compute_task_size(&self, relative_cost: usize) -> usize {
        let row_count: usize = self.item_sets.iter().map(L::count_table_rows).sum();
        let max_task_size = (1 << 26) / (relative_cost * self.product_grid.node_count());
        row_count.clamp(512, 4096).min(max_task_size).max(1).next_multiple_of(PERSONS_PER_TILE)
    }

    pub(super) fn partition_persons(&self, relative_cost: usize) -> Vec<Range<usize>> {
        partition_range(self.data.person_count(), self.compute_task_size(relative_cost))
    }

    /// Returns the gradient and the complete-data information, which approximates the observed information.
    fn compute_derivatives(&self, expected: &ExpectedCounts) -> (Vec<f64>, BlockDiagonal) {
        let mut gradient = vec![0.0; self.model.parameter_count()];
        let mut complete_information = BlockDiagonal::zeros(&self.model.blocks);
        for (tables, counts) in self.iter_item_tables().zip(&expected.category_counts) {
            tables.add_derivatives(counts, &mut gradient, &mut complete_information);
        }
        let (indices, derivatives) = (self.model.process_indices.clone(), &expected.process_derivatives);
        gradient[indices.clone()].copy_from_slice(&derivatives.gradient);
        for (k, &value) in derivatives.information.iter().enumerate() {
            complete_information.add_entry(
                indices.start + k / indices.len(),
                indices.start + k % indices.len(),
                value,
            );
        }
        let indices = self.model.correlation_indices.clone();
        if !indices.is_empty() {
            let moments = self.prior.compute_moments(self.product_grid, &expected.node_counts);
            gradient[indices.clone()].copy_from_slice(&self.prior.distribution.compute_gradient(&moments));
            // The information about the slopes approximates the measurement precision of each trait.
            let mut precisions = [f64::MIN_POSITIVE; MAX_TRAIT_COUNT];
            for (index, role) in self.model.roles.iter().enumerate() {
                if let ParameterRole::Slope(t) = role {
                    precisions[*t] +=
                        1.5 * complete_information.get_entry(index, index) * self.values[index].powi(2)
                            / self.data.total_weight;
                }
            }
            let error_variances = precisions.map(|precision| precision.recip().min(2.0));
            let information = self.prior.distribution.compute_expected_information(&error_variances);
            for (i, row) in indices.clone().enumerate() {
                for (j, column) in indices.clone().enumerate() {
                    complete_information.add_entry(row, column, self.data.total_weight * information[(i, j)]);
                }
            }
        }
        (gradient, complete_information)
    }

    pub(super) fn compute_score_tables(&self) -> Vec<Table> {
        self.iter_item_tables().map(|tables| tables.compute_scores()).collect()
    }

    /// Adds the sum of -count * p'' / p over the nodes to `information`, where p is the prior density.
    pub(super) fn add_prior_hessian_term(&self, node_counts: &[f64], information: &mut Mat<f64>) {
        let indices = &self.model.correlation_indices;
        if !indices.is_empty() {
            let mut block =
                information.submatrix_mut(indices.start, indices.start, indices.len(), indices.len());
            block += self.prior.compute_hessian_term(self.product_grid, node_counts);
        }
    }

    pub(super) fn allocate_dense_information(&self, needs_sandwich: bool) -> Information<Mat<f64>> {
        let size = self.model.parameter_count();
        Information::new(needs_sandwich, || Mat::zeros(size, size))
    }
}
