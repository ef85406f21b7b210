//! Locates the support of a long test's narrow posterior by evaluating one node per SIMD vector.

use crate::simd::kernel;
use crate::simd::{AlignedVector, LANES, Table, vectorized};

/// Nodes are at most 1.2 posterior standard deviations apart, so between two coarse nodes the posterior
/// exceeds both by at most a factor of exp(4.8^2 / 2), or 1e5. A vector is skipped if the normalized
/// weights at both of its endpoints are below this threshold.
const MIN_RELATIVE_WEIGHT: f64 = 1e-16;

/// The pattern probabilities at the first node of each vector and at the last node of the grid.
pub struct CoarseGrid(Table);

impl CoarseGrid {
    /// Returns whether the coarse pass saves time for `pattern_count` patterns on `width` vectors.
    pub fn is_cost_effective(pattern_count: usize, width: usize) -> bool {
        pattern_count >= 100 && width > LANES
    }

    pub fn new(patterns: &Table) -> Self {
        let mut coarse = Table::zeros(patterns.row_count(), (patterns.width() + 1).div_ceil(LANES));
        (0..patterns.row_count()).for_each(|row| subsample_nodes(patterns.row(row), coarse.values_mut(row)));
        Self(coarse)
    }

    /// Writes the normalized product of `prior` and the rows `pattern_indices` of `patterns` to `out`.
    pub fn compute_posterior(
        &self,
        patterns: &Table,
        pattern_indices: &[u32],
        prior: &[AlignedVector],
        out: &mut [AlignedVector],
    ) {
        let [mut coarse_prior, mut coarse_posterior] = [0, 1].map(|_| Table::zeros(1, self.0.width()));
        subsample_nodes(prior, coarse_prior.values_mut(0));
        compute_normalized_product(
            &self.0,
            pattern_indices,
            coarse_prior.row(0),
            0,
            coarse_posterior.row_mut(0),
        );
        let (endpoints, is_significant) =
            (&coarse_posterior.values(0)[..=out.len()], |weight: &f64| *weight > MIN_RELATIVE_WEIGHT);
        let first =
            endpoints.iter().position(is_significant).map_or(0, |endpoint| endpoint.saturating_sub(1));
        let last = endpoints
            .iter()
            .rposition(is_significant)
            .map_or(out.len(), |endpoint| out.len().min(endpoint + 1));
        out.fill(AlignedVector::ZERO);
        compute_normalized_product(patterns, pattern_indices, &prior[first..], first, &mut out[first..last]);
    }
}

fn subsample_nodes(vectors: &[AlignedVector], endpoints: &mut [f64]) {
    endpoints.iter_mut().zip(vectors).for_each(|(endpoint, vector)| *endpoint = vector.0[0]);
    endpoints[vectors.len()] = vectors[vectors.len() - 1].0[LANES - 1];
}

/// Writes the normalized posterior to `out`, starting at vector `offset` of `table`.
fn compute_normalized_product(
    table: &Table,
    pattern_indices: &[u32],
    prior: &[AlignedVector],
    offset: usize,
    out: &mut [AlignedVector],
) {
    let (total, _) =
        vectorized!(simd => kernel::compute_scaled_product(simd, table, pattern_indices, prior, offset, out));
    out.iter_mut().flat_map(|vector| &mut vector.0).for_each(|value| *value /= total);
}
