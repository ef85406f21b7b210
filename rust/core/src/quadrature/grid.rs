//! Unidimensional quadrature grids whose node density adapts to the test information.
//!
//! The trapezoid rule converges exponentially once its spacing is about the posterior standard
//! deviation. A grid applies that rule after a smooth change of variable that derives the spacing
//! from an upper bound on the test information, so nodes are dense near items with high slopes and
//! sparse in the tails.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::items::model::InformationPeak;
use crate::simd::{LANES, Table, vectorized};

/// The maximum node count of one trait's grid.
const MAX_NODES_PER_TRAIT: usize = 2048;

/// A bound on the proportion of the total item information that one person can have.
#[derive(Clone, Copy)]
pub enum InformationBound {
    /// Assumes that this proportion of the items is answered at random. A fit verifies its grid afterward.
    Typical(f64),
    /// At most this proportion of the summed peak information, even under adaptive item selection.
    AtMost(f64),
}

impl InformationBound {
    pub const MAX_STRATUM: u32 = 12;

    pub fn from_stratum(stratum: u32) -> Self {
        if stratum == 0 { Self::Typical(1.0) } else { Self::AtMost(0.5f64.powi(stratum as i32)) }
    }
}

/// The reciprocal of the minimum posterior standard deviation, as a function of the trait value.
pub struct NodeDensity {
    /// Three rows: the slope, intercept and maximum information of each information peak.
    peaks: Table,
    information_bound: InformationBound,
    /// The sum of `max_information` over all peaks.
    total_peak_information: f64,
    max_abs_slope: f64,
    /// The prior precision of the trait, conditional on the other traits.
    prior_precision: f64,
}

impl NodeDensity {
    pub fn new(peaks: &[InformationPeak], information_bound: InformationBound, prior_precision: f64) -> Self {
        let mut table = Table::zeros(3, peaks.len().div_ceil(LANES).max(1));
        for (index, peak) in peaks.iter().enumerate() {
            for (row, value) in [peak.slope, peak.intercept, peak.max_information].into_iter().enumerate() {
                table.values_mut(row)[index] = value;
            }
        }
        let max_abs_slope = peaks.iter().map(|peak| peak.slope.abs()).fold(0.0, f64::max);
        Self {
            peaks: table,
            information_bound,
            total_peak_information: peaks.iter().map(|peak| peak.max_information).sum(),
            max_abs_slope,
            prior_precision,
        }
    }

    pub fn evaluate_at(&self, x: f64) -> f64 {
        vectorized!(simd => {
            let (mut sum, mut squares) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
            for ((slope, intercept), peak) in
                self.peaks.row(0).iter().zip(self.peaks.row(1)).zip(self.peaks.row(2))
            {
                // 1 / (1 + z^2 / 4) bounds sech^2(z / 2), and its slow decay keeps the spacing smooth.
                let z = slope.load(simd) * x + intercept.load(simd);
                let information = peak.load(simd) / (z * z * 0.25 + 1.0);
                sum += information;
                squares += information * information;
            }
            let sum = sum.reduce_sum();
            let information = match self.information_bound {
                // An item with a high slope needs dense nodes even if few persons answer it.
                InformationBound::Typical(proportion) => {
                    proportion * sum + (1.0 - proportion) * squares.reduce_sum().sqrt()
                }
                // A smooth minimum of `sum` and `proportion * total_peak_information`.
                InformationBound::AtMost(proportion) => {
                    1.1 * (sum.powi(-4) + (proportion * self.total_peak_information).powi(-4))
                        .sqrt()
                        .sqrt()
                        .recip()
                }
            };
            (self.prior_precision + information).sqrt()
        })
    }

    /// Returns the point `distance` posterior standard deviations above `x`, by one Runge-Kutta step.
    fn advance_node(&self, x: f64, distance: f64) -> f64 {
        let k1 = distance / self.evaluate_at(x);
        let k2 = distance / self.evaluate_at(x + 0.5 * k1);
        let k3 = distance / self.evaluate_at(x + 0.5 * k2);
        let k4 = distance / self.evaluate_at(x + k3);
        x + (k1 + 2.0 * k2 + 2.0 * k3 + k4) / 6.0
    }

    /// Returns the length of the interval from `low` to `high` in posterior standard deviations.
    fn compute_length(&self, [low, high]: [f64; 2]) -> f64 {
        let (mut x, mut length) = (low, 0.0);
        loop {
            let next = self.advance_node(x, 1.0);
            if next >= high || next <= x || next.is_nan() {
                return length + (high - x) * self.evaluate_at(0.5 * (x + high));
            }
            (x, length) = (next, length + 1.0);
        }
    }
}

/// The nodes on one trait, and the width of the interval that each node represents.
#[derive(Clone, Debug)]
pub struct Grid {
    pub nodes: Vec<f64>,
    pub widths: Vec<f64>,
}

impl Grid {
    /// The maximum absolute node value. The normal density underflows not far beyond it.
    pub const MAX_ABS_NODE: f64 = 24.0;

    /// Builds a grid over `range` with nodes at most `spacing` posterior standard deviations apart. If
    /// `is_padded`, the nodes fill three or more complete vectors, which is cheap and makes the standard
    /// errors of a short test more accurate.
    pub fn new(density: &NodeDensity, range: [f64; 2], spacing: f64, is_padded: bool) -> Self {
        let length = density.compute_length(range);
        let node_count = ((length / spacing).ceil() as usize + 1).min(MAX_NODES_PER_TRAIT);
        let node_count =
            if is_padded { node_count.next_multiple_of(LANES).max(3 * LANES) } else { node_count };
        Self::generate_nodes(density, range[0], length / (node_count - 1) as f64, node_count)
    }

    fn generate_nodes(density: &NodeDensity, first_node: f64, step: f64, node_count: usize) -> Self {
        let (mut x, mut nodes, mut widths) = (first_node, Vec::new(), Vec::new());
        for _ in 0..node_count {
            let width = step / density.evaluate_at(x);
            nodes.push(x);
            widths.push(width);
            // The density varies on the scale 1 / max_abs_slope, which spans many nodes on a long test.
            let substep_count = if width * density.max_abs_slope < 0.4 { 1 } else { 3 };
            x = (0..substep_count).fold(x, |x, _| density.advance_node(x, step / f64::from(substep_count)));
        }
        Self { nodes, widths }
    }

    /// Returns whether the node count equals `MAX_NODES_PER_TRAIT`.
    pub fn is_at_node_limit(&self) -> bool {
        self.widths.len() == MAX_NODES_PER_TRAIT
    }

    /// Returns the maximum distance between adjacent nodes, in posterior standard deviations.
    pub fn compute_max_spacing(&self, density: &NodeDensity) -> f64 {
        let spacings = self
            .nodes
            .array_windows()
            .map(|[low, high]| (high - low) * density.evaluate_at(0.5 * (low + high)));
        spacings.fold(0.0, f64::max)
    }

    /// Returns standard normal quadrature weights, normalized to sum to one.
    pub fn compute_normal_weights(&self) -> Vec<f64> {
        let weights: Vec<f64> =
            self.nodes.iter().zip(&self.widths).map(|(x, width)| width * (-0.5 * x * x).exp()).collect();
        let total: f64 = weights.iter().sum();
        weights.iter().map(|weight| weight / total).collect()
    }
}

/// Returns a range that covers the posterior of every response pattern to the items with these `peaks`.
pub fn compute_posterior_range(peaks: &[InformationPeak]) -> [f64; 2] {
    /// The required decrease of the log posterior from its mode to each end of the range.
    const MIN_LOG_POSTERIOR_DECREASE: f64 = 18.0;
    const STEP_SIZE: f64 = 0.25;
    [-1.0, 1.0].map(|sign: f64| {
        let (mut distance, mut decrease) = (0.0, 0.0);
        while decrease < MIN_LOG_POSTERIOR_DECREASE && distance < Grid::MAX_ABS_NODE {
            // The outward gradient of any pattern is at most that of the extreme pattern under the 2PL.
            let compute_outward_gradient = |peak: &InformationPeak| {
                let z = peak.slope * sign * distance + peak.intercept;
                peak.slope.abs() / (1.0 + (z * (peak.slope * sign).signum()).exp())
            };
            let max_gradient: f64 = peaks.iter().map(compute_outward_gradient).sum();
            decrease += STEP_SIZE * (distance - max_gradient).max(0.0);
            distance += STEP_SIZE;
        }
        sign * distance
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grid_integrates_high_slope_item_with_at_most_32_nodes() {
        let peaks = [InformationPeak { slope: 10.0, intercept: -5.0, max_information: 25.0 }];
        let grid =
            Grid::new(&NodeDensity::new(&peaks, InformationBound::Typical(1.0), 1.0), [-6.5, 6.5], 0.7, true);
        let compute_probability = |x: f64| 1.0 / (1.0 + (5.0 - 10.0 * x).exp());
        let actual: f64 = grid
            .nodes
            .iter()
            .zip(grid.compute_normal_weights())
            .map(|(&x, w)| w * compute_probability(x))
            .sum();
        let reference_nodes = (-8000..=8000).map(|k| f64::from(k) / 1000.0);
        let expected: f64 =
            reference_nodes.map(|x| compute_probability(x) * (-0.5 * x * x).exp()).sum::<f64>()
                / 1000.0
                / std::f64::consts::TAU.sqrt();
        assert!(grid.nodes.len() <= 32);
        assert!((actual - expected).abs() < 1e-5, "actual {actual}, expected {expected}");
    }
}
