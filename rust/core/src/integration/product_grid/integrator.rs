//! The integrator over a product grid that is truncated to the prior's ellipsoid.

use faer::Mat;

use crate::Result;
use crate::integration::expectation::Expectation;
use crate::integration::indexed_data::IndexedGroupData;
use crate::integration::information::Information;
use crate::integration::integrator::Integrator;
use crate::integration::likelihood::Likelihood;
use crate::integration::posterior::Posterior;
use crate::integration::product_grid::{e_step, information, item_blocks, posteriors};
use crate::linalg::block_diagonal::BlockDiagonal;
use crate::parameters::model::Model;
use crate::process::registry::dispatch_process;
use crate::process::response_process::ResponseProcess;
use crate::quadrature::adaptive_grid::{
    AdaptiveGrid, GridSpec, MAX_TAIL_MASS, Region, compute_spacing, compute_tail_radius,
};
use crate::runtime::Runtime;

pub struct ProductGridIntegrator<'a> {
    model: &'a Model,
    data: &'a IndexedGroupData<'a>,
    grid: AdaptiveGrid,
}

impl<'a> ProductGridIntegrator<'a> {
    pub fn new(model: &'a Model, data: &'a IndexedGroupData<'a>, values: &[f64]) -> Result<Self> {
        let person_count = data.respondent_count.max(if model.trait_count > 2 { 100 } else { 1000 }) as f64;
        let radius = compute_tail_radius(model.trait_count, MAX_TAIL_MASS / person_count);
        let spec = GridSpec {
            region: Region::Ellipsoid,
            ranges: vec![[-radius, radius]; model.trait_count],
            information_bounds: data.compute_information_bounds(model),
            // The sign of the quadrature error varies between persons.
            spacings: vec![compute_spacing(person_count.sqrt()); model.trait_count],
            table_row_counts: data.count_table_rows(model, true),
        };
        Ok(Self { model, data, grid: AdaptiveGrid::new(spec, model, values)? })
    }

    fn tabulate_likelihood<'b, P: ResponseProcess>(
        &'b self,
        process: &'b P,
        values: &'b [f64],
    ) -> Likelihood<'b, P::Likelihood<'b>> {
        Likelihood::new(self.model, self.data, process, &self.grid.product_grid, values)
    }
}

impl Integrator for ProductGridIntegrator<'_> {
    fn model(&self) -> &Model {
        self.model
    }

    fn data(&self) -> &IndexedGroupData<'_> {
        self.data
    }

    fn compute_person_log_likelihoods(&self, values: &[f64], runtime: Runtime) -> Result<Vec<f64>> {
        let mut log_likelihoods = Vec::with_capacity(self.data.person_count());
        dispatch_process!(&self.data.process, process => {
            let likelihood = self.tabulate_likelihood(process, values);
            runtime.map_tasks(
                &likelihood.partition_persons(1),
                |persons| e_step::compute_log_likelihoods(&likelihood, persons),
                |terms| log_likelihoods.extend(terms),
            )
        })?;
        Ok(log_likelihoods)
    }

    fn run_e_step(&self, values: &[f64], runtime: Runtime) -> Result<(Expectation, BlockDiagonal)> {
        dispatch_process!(&self.data.process, process => {
            let likelihood = self.tabulate_likelihood(process, values);
            let tasks = likelihood.partition_persons(1);
            likelihood.run_e_step(&tasks, |task| e_step::compute_expected_counts(&likelihood, task), runtime)
        })
    }

    fn adapt_nodes(&mut self, values: &[f64], expectation: &Expectation) -> Result<bool> {
        self.grid.adapt_nodes(self.model, values, &expectation.node_counts)
    }

    fn build_refinement<'s>(&self, values: &[f64]) -> Result<Box<dyn Integrator + 's>>
    where
        Self: 's,
    {
        let grid = self.grid.build_refined_grid(self.model, values, self.data.respondent_count)?;
        Ok(Box::new(Self { grid, ..*self }))
    }

    fn is_at_node_limit(&self) -> bool {
        self.grid.is_at_node_limit()
    }

    fn list_node_counts(&self) -> Vec<usize> {
        self.grid.list_node_counts()
    }

    fn save_nodes(&self) -> Vec<f64> {
        self.grid.save_nodes()
    }

    fn restore_nodes(&mut self, record: &[f64]) {
        self.grid.restore_nodes(self.model, record);
    }

    fn visit_posteriors<B: Send>(
        model: &Model,
        data: &IndexedGroupData,
        values: &[f64],
        create_batch: impl Fn() -> B + Sync,
        visit_person: impl Fn(&mut B, usize, &mut dyn Posterior) + Sync,
        merge_batch: impl FnMut(B),
        runtime: Runtime,
    ) -> Result<()> {
        dispatch_process!(&data.process, process => {
            posteriors::visit_posteriors(
                model,
                (data, process),
                values,
                create_batch,
                visit_person,
                merge_batch,
                runtime,
            )
        })
    }

    fn compute_information(
        &self,
        values: &[f64],
        expectation: &Expectation,
        needs_sandwich: bool,
        runtime: Runtime,
    ) -> Result<Information<Mat<f64>>> {
        dispatch_process!(&self.data.process, process => {
            let likelihood = self.tabulate_likelihood(process, values);
            let Some(terms) = likelihood.create_information_terms() else {
                return self.approximate_information(values, needs_sandwich, runtime);
            };
            let node_counts = &expectation.node_counts;
            information::compute_information(&likelihood, &terms, node_counts, needs_sandwich, runtime)
        })
    }

    fn compute_item_information(
        &self,
        values: &[f64],
        needs_sandwich: bool,
        runtime: Runtime,
    ) -> Result<Information<BlockDiagonal>> {
        dispatch_process!(&self.data.process, process => {
            let likelihood = self.tabulate_likelihood(process, values);
            let Some(terms) = likelihood.create_information_terms() else {
                let dense = self.approximate_information(values, needs_sandwich, runtime)?;
                return Ok(dense.select_blocks(&self.model.blocks));
            };
            item_blocks::compute_item_blocks(&likelihood, &terms, needs_sandwich, runtime)
        })
    }
}
