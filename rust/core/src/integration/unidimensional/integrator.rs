//! The integrator over the focal trait.

use std::rc::Rc;

use faer::Mat;

use crate::Result;
use crate::integration::expectation::Expectation;
use crate::integration::indexed_data::IndexedGroupData;
use crate::integration::information::Information;
use crate::integration::integrator::Integrator;
use crate::integration::likelihood::Likelihood;
use crate::integration::posterior::Posterior;
use crate::integration::product_grid::integrator::ProductGridIntegrator;
use crate::integration::product_grid::item_blocks;
use crate::integration::unidimensional::classes::PersonClasses;
use crate::integration::unidimensional::{e_step, information};
use crate::linalg::block_diagonal::BlockDiagonal;
use crate::parameters::model::Model;
use crate::process::independent::{Independent, IndependentTerms, PatternTables};
use crate::quadrature::adaptive_grid::{AdaptiveGrid, GridSpec, Region, compute_spacing};
use crate::runtime::Runtime;

/// The initial range of each trait.
const INITIAL_RANGE: [f64; 2] = [-5.5, 5.5];

pub struct UnidimensionalIntegrator<'a> {
    model: &'a Model,
    data: &'a IndexedGroupData<'a>,
    grid: AdaptiveGrid,
    classes: Rc<PersonClasses>,
    /// See [`PersonClasses::compute_intercept_corrections`].
    intercept_corrections: Vec<(usize, f64)>,
}

impl<'a> UnidimensionalIntegrator<'a> {
    /// The terms of an auxiliary item set are summed by class, which requires equal person weights.
    pub fn is_applicable(model: &Model, data: &IndexedGroupData) -> bool {
        PersonClasses::is_applicable(model) && (model.trait_count == 1 || data.weights.is_none())
    }

    pub fn new(model: &'a Model, data: &'a IndexedGroupData<'a>, values: &[f64]) -> Result<Self> {
        // The sign of the quadrature error varies between persons, but on the auxiliary trait it is the
        // same for all persons in a class.
        let person_count = data.respondent_count.max(1000) as f64;
        let error_multipliers = [person_count.sqrt(), person_count.sqrt().max(person_count / 50.0)];
        let spec = GridSpec {
            region: Region::Rectangle,
            ranges: vec![INITIAL_RANGE; model.trait_count],
            information_bounds: data.compute_information_bounds(model),
            spacings: error_multipliers.into_iter().take(model.trait_count).map(compute_spacing).collect(),
            table_row_counts: data.count_table_rows(model, true),
        };
        let (grid, classes) =
            (AdaptiveGrid::new(spec, model, values)?, Rc::new(PersonClasses::new(model, data)));
        Ok(Self {
            model,
            data,
            grid,
            intercept_corrections: classes.compute_intercept_corrections(model, data),
            classes,
        })
    }

    fn tabulate_likelihood<'b>(&'b self, values: &'b [f64]) -> Likelihood<'b, PatternTables<'b>> {
        Likelihood::new(self.model, self.data, &Independent, &self.grid.product_grid, values)
    }
}

impl Integrator for UnidimensionalIntegrator<'_> {
    fn model(&self) -> &Model {
        self.model
    }

    fn data(&self) -> &IndexedGroupData<'_> {
        self.data
    }

    fn compute_person_log_likelihoods(&self, values: &[f64], runtime: Runtime) -> Result<Vec<f64>> {
        let (likelihood, mut log_likelihoods) =
            (self.tabulate_likelihood(values), Vec::with_capacity(self.data.person_count()));
        runtime.map_tasks(
            &self.classes.chunks,
            |chunk| e_step::compute_log_likelihoods(&likelihood, chunk),
            |terms| log_likelihoods.extend(terms),
        )?;
        self.classes.correct_log_likelihoods(self.model, self.data, values, &mut log_likelihoods);
        Ok(log_likelihoods)
    }

    fn run_e_step(&self, values: &[f64], runtime: Runtime) -> Result<(Expectation, BlockDiagonal)> {
        let likelihood = self.tabulate_likelihood(values);
        let (mut expectation, complete_information) = likelihood.run_e_step(
            &self.classes.chunks,
            |chunk| e_step::compute_expected_counts(&likelihood, chunk),
            runtime,
        )?;
        let corrections = &self.intercept_corrections;
        expectation.log_likelihood +=
            corrections.iter().map(|&(index, count)| values[index] * count).sum::<f64>();
        corrections.iter().for_each(|&(index, count)| expectation.gradient[index] += count);
        Ok((expectation, complete_information))
    }

    fn adapt_nodes(&mut self, values: &[f64], expectation: &Expectation) -> Result<bool> {
        self.grid.adapt_nodes(self.model, values, &expectation.node_counts)
    }

    fn build_refinement<'s>(&self, values: &[f64]) -> Result<Box<dyn Integrator + 's>>
    where
        Self: 's,
    {
        let grid = self.grid.build_refined_grid(self.model, values, self.data.respondent_count)?;
        Ok(Box::new(Self {
            grid,
            classes: self.classes.clone(),
            intercept_corrections: self.intercept_corrections.clone(),
            ..*self
        }))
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
        ProductGridIntegrator::visit_posteriors(
            model,
            data,
            values,
            create_batch,
            visit_person,
            merge_batch,
            runtime,
        )
    }

    fn compute_information(
        &self,
        values: &[f64],
        expectation: &Expectation,
        needs_sandwich: bool,
        runtime: Runtime,
    ) -> Result<Information<Mat<f64>>> {
        information::compute_information(
            &self.tabulate_likelihood(values),
            &self.classes.chunks,
            expectation,
            needs_sandwich,
            runtime,
        )
    }

    fn compute_item_information(
        &self,
        values: &[f64],
        needs_sandwich: bool,
        runtime: Runtime,
    ) -> Result<Information<BlockDiagonal>> {
        let likelihood = self.tabulate_likelihood(values);
        let terms: Vec<_> = likelihood.item_sets.iter().map(IndependentTerms::new).collect();
        item_blocks::compute_item_blocks(&likelihood, &terms, needs_sandwich, runtime)
    }
}
