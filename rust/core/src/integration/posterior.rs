//! The interface to one person's posterior distribution, for scoring and diagnostics.

use crate::linalg::small_matrix::{SmallMatrix, TraitVector};
use crate::process::probability_tables::ProbabilityTables;
use crate::simd::AlignedVector;

/// One person's posterior distribution of the standardized traits. Each method selects the SIMD level
/// itself, so a call through a trait object costs one indirection per person.
pub trait Posterior {
    /// Returns the mean and the covariance matrix.
    fn compute_moments(&self) -> (TraitVector, SmallMatrix);

    /// Transforms `uniforms`, which holds one variate per trait and one more, into a draw.
    fn draw_point(&self, uniforms: &[f64]) -> TraitVector;

    /// Returns the tables of item set `set_index`, and the posterior probability of each of their nodes.
    fn compute_marginal(&mut self, set_index: usize) -> (&ProbabilityTables<'_>, &[AlignedVector]);

    /// Appends the posterior probability that each observed response in item set `set_index` is a guess.
    fn append_guess_probabilities(&mut self, set_index: usize, out: &mut Vec<f64>);
}
