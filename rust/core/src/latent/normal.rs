//! The multivariate normal distribution with unit variances, and its derivatives in the correlations.
//!
//! With W for the precision matrix and v = W x, the score of the correlation of s and t is
//! v_s v_t - W_st.

use std::f64::consts::TAU;

use faer::Mat;

use crate::latent::correlations::iter_trait_pairs;
use crate::linalg::small_matrix::{SmallMatrix, TraitVector};

pub struct Normal {
    correlations: SmallMatrix,
    pub precision: SmallMatrix,
    /// The density at the origin.
    pub max_density: f64,
    /// The traits of each correlation, in parameter order.
    pub trait_pairs: Vec<(usize, usize)>,
}

/// The sum of the weights of a set of points x, and the weighted sum of x x'.
pub struct Moments {
    pub total_weight: f64,
    pub squares: SmallMatrix,
}

impl Normal {
    pub fn new(correlations: SmallMatrix) -> Self {
        let (cholesky_factor, precision) = correlations
            .compute_cholesky()
            .zip(correlations.compute_inverse())
            .expect("the correlation matrix is positive definite");
        let max_density =
            (0..correlations.size).map(|t| (cholesky_factor.rows[t][t] * TAU.sqrt()).recip()).product();
        Self {
            trait_pairs: iter_trait_pairs(correlations.size).collect(),
            correlations,
            precision,
            max_density,
        }
    }

    /// Writes the score function of each correlation at `point` to `scores`.
    #[inline(always)]
    pub fn compute_scores(&self, point: &TraitVector, scores: &mut [f64]) {
        let v = self.precision.multiply_transposed(point);
        for (score, &(s, t)) in scores.iter_mut().zip(&self.trait_pairs) {
            *score = v[s] * v[t] - self.precision.rows[s][t];
        }
    }

    /// Returns the weighted sum of v v' over the points of `moments`.
    fn transform_squares(&self, moments: &Moments) -> SmallMatrix {
        SmallMatrix::from_fn(self.precision.size, |s, t| {
            let product = moments.squares.multiply_transposed(&self.precision.rows[s]);
            product.iter().zip(self.precision.rows[t]).map(|(a, b)| a * b).sum()
        })
    }

    /// Returns the weighted sum of the scores over the points of `moments`.
    pub fn compute_gradient(&self, moments: &Moments) -> Vec<f64> {
        let squares = self.transform_squares(moments);
        (self.trait_pairs.iter())
            .map(|&(s, t)| squares.rows[s][t] - moments.total_weight * self.precision.rows[s][t])
            .collect()
    }

    /// Returns the weighted sum of the negative Hessian of the log density over the points of `moments`.
    pub fn compute_observed_information(&self, moments: &Moments) -> Mat<f64> {
        self.compute_trace_products(&self.precision, &self.transform_squares(moments)) * 2.0
            - self.compute_trace_products(&self.precision, &self.precision) * moments.total_weight
    }

    /// Returns the Fisher information about the correlations in one observation with `error_variances`.
    pub fn compute_expected_information(&self, error_variances: &TraitVector) -> Mat<f64> {
        let observed_covariance = SmallMatrix::from_fn(self.correlations.size, |s, t| {
            self.correlations.rows[s][t] + f64::from(s == t) * error_variances[s]
        });
        let precision =
            observed_covariance.compute_inverse().expect("the correlation matrix is positive definite");
        self.compute_trace_products(&precision, &precision)
    }

    /// Returns trace(A E B F) / 2 for each pair of correlations, with symmetric indicator matrices E and F.
    fn compute_trace_products(&self, a: &SmallMatrix, b: &SmallMatrix) -> Mat<f64> {
        Mat::from_fn(self.trait_pairs.len(), self.trait_pairs.len(), |first, second| {
            let ((s, t), (u, w), a, b) =
                (self.trait_pairs[first], self.trait_pairs[second], &a.rows, &b.rows);
            0.5 * (a[s][u] * b[t][w] + a[s][w] * b[t][u] + a[t][u] * b[s][w] + a[t][w] * b[s][u])
        })
    }
}
