//! Quadrature grids that cover the posterior of every possible response pattern.

use crate::items::model::InformationPeak;
use crate::linalg::small_matrix::SmallMatrix;
use crate::quadrature::grid::{Grid, InformationBound, NodeDensity, compute_posterior_range};
use crate::quadrature::product_grid::ProductGrid;
use crate::scoring::problem::ScoringProblem;

/// The node spacing in posterior SDs, which gives an error of about 1e-6 in a posterior mean.
pub const NODE_SPACING: f64 = 0.85;

/// Builds the grid of a model with one or two traits. If `is_narrow` is true, the first trait is limited
/// to [-6, 6], which covers nearly all patterns.
pub fn build_scoring_grid(
    problem: &ScoringProblem,
    information_bound: InformationBound,
    spacing: f64,
    is_narrow: bool,
) -> ProductGrid {
    let extents = TraitExtents::new(problem, is_narrow);
    let grids = (0..problem.model.trait_count).map(|t| extents.build_grid(t, information_bound, spacing));
    ProductGrid::build_full(problem.model, grids.collect())
}

/// The information and the posterior range of each trait.
pub struct TraitExtents {
    peaks: Vec<Vec<InformationPeak>>,
    ranges: Vec<[f64; 2]>,
    precision: SmallMatrix,
}

impl TraitExtents {
    /// See [`build_scoring_grid`] for `is_narrow`.
    pub fn new(problem: &ScoringProblem, is_narrow: bool) -> Self {
        let ScoringProblem { model, parameters, .. } = problem;
        let peaks: Vec<_> =
            (0..model.trait_count).map(|t| model.compute_information_peaks(parameters, t)).collect();
        let compute_range =
            |t: usize| if is_narrow && t == 0 { [-6.0, 6.0] } else { compute_posterior_range(&peaks[t]) };
        let ranges = (0..model.trait_count).map(compute_range).collect();
        let precision = model.build_correlation_matrix(parameters).compute_inverse();
        Self { peaks, ranges, precision: precision.expect("the correlation matrix is positive definite") }
    }

    /// The inverse of the traits' correlation matrix.
    pub fn precision(&self) -> &SmallMatrix {
        &self.precision
    }

    /// Builds the grid of trait `t`.
    pub fn build_grid(&self, t: usize, information_bound: InformationBound, spacing: f64) -> Grid {
        // Extreme responses on the other traits shift this trait's posterior through its regression on them.
        let (precisions, [low, high]) = (self.precision.rows[t], self.ranges[t]);
        let compute_shift = |s: usize| {
            (precisions[s] / precisions[t]).abs() * (self.ranges[s][1].max(-self.ranges[s][0]) - 5.0)
        };
        let extension: f64 = (0..self.ranges.len()).filter(|&s| s != t).map(compute_shift).sum();
        let node_density = NodeDensity::new(&self.peaks[t], information_bound, precisions[t]);
        Grid::new(&node_density, [low - extension, high + extension], spacing, true)
    }
}
