//! Correlation matrices and their parameterization by partial correlations.
//!
//! The partial correlation of traits s < t given traits 0..s can take any value in (-1, 1), so box
//! constraints keep the matrix positive definite (Lewandowski, Kurowicka and Joe, 2009).

use crate::linalg::small_matrix::SmallMatrix;

/// Iterates over the trait pairs in the order (0, 1), (0, 2), (1, 2), (0, 3), ...
pub fn iter_trait_pairs(trait_count: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..trait_count).flat_map(|t| (0..t).map(move |s| (s, t)))
}

pub fn build_correlation_matrix(trait_count: usize, correlations: &[f64]) -> SmallMatrix {
    let mut matrix = SmallMatrix::from_fn(trait_count, |s, t| f64::from(s == t));
    for ((s, t), &value) in iter_trait_pairs(trait_count).zip(correlations) {
        (matrix.rows[s][t], matrix.rows[t][s]) = (value, value);
    }
    matrix
}

/// Builds the Cholesky factor pair by pair. `select_partial` receives the pair index, the correlation
/// explained by earlier traits, and the product of the residual SDs; it returns the partial correlation.
fn build_cholesky_factor(trait_count: usize, mut select_partial: impl FnMut(usize, f64, f64) -> f64) {
    let (mut factor, mut unexplained) = (SmallMatrix::zeros(trait_count), vec![1.0f64; trait_count]);
    for (pair_index, (s, t)) in iter_trait_pairs(trait_count).enumerate() {
        let explained = (0..s).map(|k| factor.rows[s][k] * factor.rows[t][k]).sum();
        let value = select_partial(pair_index, explained, (unexplained[s] * unexplained[t]).sqrt());
        factor.rows[t][s] = value * unexplained[t].sqrt();
        unexplained[t] *= 1.0 - value * value;
    }
}

/// Converts partial correlations to correlations.
pub fn from_partials(trait_count: usize, partials: &[f64]) -> Vec<f64> {
    let mut correlations = Vec::new();
    build_cholesky_factor(trait_count, |pair_index, explained, residual_scale| {
        correlations.push(explained + residual_scale * partials[pair_index]);
        partials[pair_index]
    });
    correlations
}

/// Converts correlations to partial correlations clamped to ±`max_abs_partial`. The clamping repairs a
/// matrix that is not positive definite.
pub fn to_partials(trait_count: usize, correlations: &[f64], max_abs_partial: f64) -> Vec<f64> {
    let mut partials = Vec::new();
    build_cholesky_factor(trait_count, |pair_index, explained, residual_scale| {
        partials.push(
            ((correlations[pair_index] - explained) / residual_scale)
                .clamp(-max_abs_partial, max_abs_partial),
        );
        partials[pair_index]
    });
    partials
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partial_correlations_round_trip_through_positive_definite_matrix() {
        let partials = [0.9, -0.9, 0.9, 0.3, -0.8, 0.95];
        let correlations = from_partials(4, &partials);
        assert!(build_correlation_matrix(4, &correlations).compute_cholesky().is_some());
        assert!(to_partials(4, &correlations, 1.0).iter().zip(partials).all(|(a, b)| (a - b).abs() < 1e-12));
    }
}
