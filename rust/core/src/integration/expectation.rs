//! The result of an E-step.

use crate::process::parameter::ProcessDerivatives;
use crate::simd::Table;

/// The log-likelihood and its gradient, with the expected counts that the integrator reuses.
pub struct Expectation {
    pub log_likelihood: f64,
    pub gradient: Vec<f64>,
    /// For each item set, the expected count of engaged responses by category row and node. Only the dense
    /// information reads them, so other callers may clear them.
    pub category_counts: Vec<Table>,
    /// The expected number of persons at each of the integrator's nodes.
    pub(super) node_counts: Vec<f64>,
}

/// The sums over a subset of persons from which an [`Expectation`] is computed.
pub(super) struct ExpectedCounts {
    pub log_likelihood: f64,
    pub category_counts: Vec<Table>,
    pub node_counts: Vec<f64>,
    pub process_derivatives: ProcessDerivatives,
}

impl ExpectedCounts {
    pub fn merge_counts(&mut self, other: Self) {
        self.log_likelihood += other.log_likelihood;
        self.category_counts
            .iter_mut()
            .zip(&other.category_counts)
            .for_each(|(sum, term)| sum.add_table(term));
        self.node_counts.iter_mut().zip(other.node_counts).for_each(|(sum, term)| *sum += term);
        self.process_derivatives
            .add_terms(&other.process_derivatives.gradient, &other.process_derivatives.information);
    }
}
