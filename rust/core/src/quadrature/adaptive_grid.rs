//! Adapts the spacing and range of a model's product grid to control the quadrature error.

use crate::linalg::small_matrix::SmallMatrix;
use crate::parameters::model::Model;
use crate::quadrature::grid::{Grid, InformationBound, NodeDensity};
use crate::quadrature::product_grid::ProductGrid;
use crate::simd::LANES;
use crate::{Error, Result};

/// The maximum change in the log-likelihood on a refined (finer and wider) grid.
pub const LOG_LIKELIHOOD_TOLERANCE: f64 = 0.004;
/// The maximum expected number of persons beyond one end of a grid.
pub const MAX_TAIL_MASS: f64 = 5e-4;
/// The maximum ratio of a grid's spacing to its target spacing before the grid is rebuilt.
const MAX_SPACING_RATIO: f64 = 1.1;
/// The maximum node count of a fit's initial grid.
const MAX_INITIAL_NODE_COUNT: usize = 2_500_000;
/// The maximum node count of any grid.
pub const MAX_NODE_COUNT: usize = 25_000_000;
/// The maximum number of elements in one item set's pattern table or score table.
const MAX_TABLE_SIZE: usize = 1 << 27;
/// The value of node_count * respondent_count above which a grid of three or more traits is refined
/// in small steps.
const REFINEMENT_COST_LIMIT: usize = 4_000_000;

/// The part of the tensor product of the traits' grids that a product grid retains.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Region {
    /// Every node. Each end of each trait's range widens separately.
    Rectangle,
    /// The nodes within a Mahalanobis radius. Every range is [-radius, radius].
    Ellipsoid,
}

/// The settings from which a product grid is built.
#[derive(Clone)]
pub struct GridSpec {
    pub region: Region,
    /// The range of each trait.
    pub ranges: Vec<[f64; 2]>,
    pub information_bounds: Vec<InformationBound>,
    /// The target node spacing of each trait, in posterior standard deviations.
    pub spacings: Vec<f64>,
    /// For each item set, the row count of the largest table that will be computed on the grid.
    pub table_row_counts: Vec<usize>,
}

impl GridSpec {
    fn compute_node_densities(&self, model: &Model, values: &[f64]) -> Vec<NodeDensity> {
        let precision = model
            .build_correlation_matrix(values)
            .compute_inverse()
            .expect("the correlation matrix is positive definite");
        (0..model.trait_count)
            .map(|t| {
                NodeDensity::new(
                    &model.compute_information_peaks(values, t),
                    self.information_bounds[t],
                    inflate_precision(precision.rows[t][t]),
                )
            })
            .collect()
    }

    /// Builds the grid for the parameters `values`, for use without adaptation.
    pub fn build_fixed_grid(self, model: &Model, values: &[f64]) -> Result<ProductGrid> {
        Ok(self.build_grid(model, values, MAX_NODE_COUNT)?.product_grid)
    }

    fn build_grid(self, model: &Model, values: &[f64], max_node_count: usize) -> Result<AdaptiveGrid> {
        let (densities, correlations) =
            (self.compute_node_densities(model, values), model.build_correlation_matrix(values));
        let is_padded = self.region == Region::Rectangle || model.trait_count == 1;
        let grids: Vec<Grid> = (0..model.trait_count)
            .map(|t| Grid::new(&densities[t], self.ranges[t], self.spacings[t], is_padded))
            .collect();
        let initial_spacings = compute_max_spacings(&grids, &densities);
        let product_grid = self.combine_grids(model, grids, &correlations, max_node_count)?;
        Ok(AdaptiveGrid { product_grid, spec: self, initial_spacings, correlations })
    }

    /// Builds the product of the traits' `grids`, or returns an error if it exceeds a size limit.
    fn combine_grids(
        &self,
        model: &Model,
        grids: Vec<Grid>,
        correlations: &SmallMatrix,
        max_node_count: usize,
    ) -> Result<ProductGrid> {
        let product_grid = match self.region {
            Region::Rectangle => Some(ProductGrid::build_full(model, grids)),
            Region::Ellipsoid => {
                ProductGrid::build_truncated(model, grids, correlations, self.ranges[0][1], max_node_count)
            }
        };
        let build_size_error =
            |cause: String| Error::ResourceLimit(format!("The model is too large to integrate: {cause}."));
        let product_grid = product_grid.ok_or_else(|| {
            build_size_error(format!(
                "its {} traits require more than the limit of {max_node_count} quadrature nodes. \
                 Fit fewer traits at a time",
                model.trait_count
            ))
        })?;
        for ((item_set, row_count), nodes) in
            model.item_sets.iter().zip(&self.table_row_counts).zip(&product_grid.item_set_nodes)
        {
            if row_count * nodes.coordinates.width() * LANES > MAX_TABLE_SIZE {
                let (item_count, trait_count) = (item_set.items.len(), item_set.traits.len());
                return Err(build_size_error(match trait_count {
                    1 => format!(
                        "{item_count} items with {} categories in total exceed the table limit of \
                         {MAX_TABLE_SIZE} elements. Use fewer items or categories",
                        item_set.category_row_count()
                    ),
                    _ => format!(
                        "{item_count} items each load on {trait_count} traits, which exceeds the table \
                         limit of {MAX_TABLE_SIZE} elements. Use fewer cross-loadings"
                    ),
                }));
            }
        }
        Ok(product_grid)
    }
}

/// Inflates a prior `precision` above 3. Where the prior determines the posterior standard deviation,
/// the quadrature errors of all persons have the same sign and do not cancel.
fn inflate_precision(precision: f64) -> f64 {
    precision + 0.7 * (precision - 3.0).max(0.0)
}

fn compute_max_spacings(grids: &[Grid], densities: &[NodeDensity]) -> Vec<f64> {
    grids.iter().zip(densities).map(|(grid, density)| grid.compute_max_spacing(density)).collect()
}

pub struct AdaptiveGrid {
    pub product_grid: ProductGrid,
    spec: GridSpec,
    /// The maximum spacing of each trait's grid, and the correlations, when `product_grid` was built.
    initial_spacings: Vec<f64>,
    correlations: SmallMatrix,
}

impl AdaptiveGrid {
    pub fn new(spec: GridSpec, model: &Model, values: &[f64]) -> Result<Self> {
        spec.build_grid(model, values, MAX_INITIAL_NODE_COUNT)
    }

    /// Rebuilds the grid if its spacing is too large for the slopes in `values`, or if `node_counts`, the
    /// expected number of persons at each node, implies too much tail mass. Returns whether it was rebuilt.
    pub fn adapt_nodes(&mut self, model: &Model, values: &[f64], node_counts: &[f64]) -> Result<bool> {
        let mut needs_rebuild = match self.spec.region {
            Region::Rectangle => self.widen_ranges(node_counts),
            Region::Ellipsoid => self.widen_ellipsoid(node_counts, &model.build_correlation_matrix(values)),
        };
        let spacings =
            compute_max_spacings(&self.product_grid.grids, &self.spec.compute_node_densities(model, values));
        needs_rebuild |= (0..model.trait_count)
            .any(|t| spacings[t] > self.spec.spacings[t].max(self.initial_spacings[t]) * MAX_SPACING_RATIO);
        if needs_rebuild {
            *self = self.spec.clone().build_grid(model, values, MAX_NODE_COUNT)?;
        }
        Ok(needs_rebuild)
    }

    fn widen_ranges(&mut self, node_counts: &[f64]) -> bool {
        let mut is_widened = false;
        for (t, range) in self.spec.ranges.iter_mut().enumerate() {
            let node_counts = self.product_grid.compute_marginal(node_counts, t);
            for (bound, (end, neighbor)) in
                range.iter_mut().zip([(0, 1), (node_counts.len() - 1, node_counts.len() - 2)])
            {
                let tail_mass = node_counts[end] * (node_counts[end] / node_counts[neighbor]).min(1.0);
                if tail_mass > MAX_TAIL_MASS && bound.abs() < Grid::MAX_ABS_NODE {
                    *bound *= 1.25;
                    is_widened = true;
                }
            }
        }
        is_widened
    }

    /// Returns whether the boundary mass requires a rebuild. The radius increases only if `correlations`
    /// is unchanged; otherwise the rebuild first reorients the ellipsoid.
    fn widen_ellipsoid(&mut self, node_counts: &[f64], correlations: &SmallMatrix) -> bool {
        // The mass in a normal tail is about 0.1 times the mass on the boundary nodes.
        let needs_widening = 0.1 * self.product_grid.compute_boundary_mass(node_counts) > 2.0 * MAX_TAIL_MASS
            && self.spec.ranges[0][1] < Grid::MAX_ABS_NODE;
        if needs_widening && correlations.rows == self.correlations.rows {
            self.spec.ranges.iter_mut().for_each(|range| *range = range.map(|end| 1.1 * end));
        }
        needs_widening
    }

    /// Builds a finer and wider grid for `respondent_count` persons.
    pub fn build_refined_grid(&self, model: &Model, values: &[f64], respondent_count: usize) -> Result<Self> {
        let spacings =
            compute_max_spacings(&self.product_grid.grids, &self.spec.compute_node_densities(model, values));
        // The factor 0.87 reduces the error severalfold, but with steep slopes the remaining error is large
        // enough for two grids to agree by chance. Use it only above REFINEMENT_COST_LIMIT.
        let is_expensive = model.trait_count > 2
            && self.product_grid.node_count() * respondent_count > REFINEMENT_COST_LIMIT;
        let factor = if is_expensive { 0.87 } else { [0.7, 0.75][model.trait_count.min(2) - 1] };
        let spacings = spacings
            .into_iter()
            .zip(&self.spec.spacings)
            .map(|(current, target)| factor * current.min(*target))
            .collect();
        let ranges = self.spec.ranges.iter().map(|[low, high]| [low - 0.4, high + 0.4]).collect();
        GridSpec { ranges, spacings, ..self.spec.clone() }.build_grid(model, values, MAX_NODE_COUNT)
    }

    /// Returns the state that adaptation and refinement have reached, for [`Self::restore_nodes`].
    pub fn save_nodes(&self) -> Vec<f64> {
        let trait_count = self.correlations.size;
        let mut state = vec![f64::from(self.spec.region as u8), trait_count as f64];
        for (t, grid) in self.product_grid.grids.iter().enumerate() {
            state.extend(self.spec.ranges[t]);
            state.extend([self.spec.spacings[t], self.initial_spacings[t], grid.nodes.len() as f64]);
            state.extend(
                self.correlations.rows[t][..trait_count].iter().chain(&grid.nodes).chain(&grid.widths),
            );
        }
        state
    }

    /// Resumes from a saved `state`, unless its region, trait count or size does not suit `model`.
    pub fn restore_nodes(&mut self, model: &Model, state: &[f64]) {
        if let Some(grid) = self.parse_state(model, state) {
            *self = grid;
        }
    }

    fn parse_state(&self, model: &Model, mut state: &[f64]) -> Option<Self> {
        let trait_count = model.trait_count;
        if state.split_off(..2)? != [f64::from(self.spec.region as u8), trait_count as f64] {
            return None;
        }
        let (mut spec, mut correlations) = (self.spec.clone(), self.correlations);
        let (mut grids, mut initial_spacings) = (Vec::new(), Vec::new());
        for t in 0..trait_count {
            let &[low, high, spacing, initial_spacing, node_count] = state.split_off(..5)?.as_array()?;
            (spec.ranges[t], spec.spacings[t]) = ([low, high], spacing);
            initial_spacings.push(initial_spacing);
            correlations.rows[t][..trait_count].copy_from_slice(state.split_off(..trait_count)?);
            let (nodes, widths) = state.split_off(..2 * node_count as usize)?.split_at(node_count as usize);
            grids.push(Grid { nodes: nodes.to_vec(), widths: widths.to_vec() });
        }
        let product_grid = spec.combine_grids(model, grids, &correlations, MAX_NODE_COUNT).ok()?;
        Some(Self { product_grid, spec, initial_spacings, correlations })
    }

    pub fn is_at_node_limit(&self) -> bool {
        self.product_grid.grids.iter().any(Grid::is_at_node_limit)
    }

    pub fn list_node_counts(&self) -> Vec<usize> {
        self.product_grid.grids.iter().map(|grid| grid.nodes.len()).collect()
    }
}

/// Returns the node spacing, in posterior standard deviations, at which `error_multiplier` times one
/// person's quadrature error is about `LOG_LIKELIHOOD_TOLERANCE`.
pub fn compute_spacing(error_multiplier: f64) -> f64 {
    // For a normal posterior the error is about exp(-2 pi^2 / spacing^2).
    // 4.2 is slightly less than sqrt(2) pi.
    4.2 / (error_multiplier / LOG_LIKELIHOOD_TOLERANCE).ln().sqrt()
}

/// Approximates the radius that `trait_count` standard normal traits exceed with a small `probability`,
/// by the Wilson-Hilferty (1931) transformation.
pub fn compute_tail_radius(trait_count: usize, probability: f64) -> f64 {
    let (df, z) = (trait_count as f64, (-2.0 * probability.ln()).sqrt() - 0.65);
    let variance = 2.0 / (9.0 * df);
    (df * (1.0 - variance + z * variance.sqrt()).powi(3)).sqrt()
}
