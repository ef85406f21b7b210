//! Standard errors from the observed information.

use faer::Mat;

use crate::estimation::objective::{MarginalEvaluation, MarginalObjective};
use crate::integration::information::Information;
use crate::linalg::curvature::{SymmetricMatrix, compute_eigendecomposition, compute_ridge};
use crate::optimize::objective::Objective;
use crate::optimize::optimizer::MIN_CURVATURE;

/// The covariance matrix of the estimates, treating parameters on a bound as fixed. With sampling
/// weights it is the sandwich estimator of pseudo maximum likelihood.
pub struct Covariance {
    matrix: SymmetricMatrix,
    /// Whether each parameter is free and identified, so that its variance is valid.
    has_variance: Vec<bool>,
    is_on_bound: Vec<bool>,
}

impl Covariance {
    pub fn new(
        objective: &MarginalObjective,
        evaluation: &MarginalEvaluation,
        information: &Information<SymmetricMatrix>,
    ) -> Option<Self> {
        let Information { observed: information, score_outer_product } = information;
        let scales = objective.compute_scales(&evaluation.parameters);
        let free_mask: Vec<bool> = objective
            .bounds
            .iter()
            .zip(&evaluation.parameters)
            .map(|([low, high], x)| low < x && x < high)
            .collect();
        let invert_damped = |damping| {
            Some(
                information
                    .as_curvature()
                    .factorize_damped(&free_mask, &compute_ridge(&scales, damping))?
                    .into_inverse(free_mask.len()),
            )
        };
        // If the information is singular, unidentified parameters get a very large variance, which
        // `has_variance` rejects.
        let matrix = invert_damped(0.0).or_else(|| match information {
            SymmetricMatrix::Blocks(_) => invert_damped(MIN_CURVATURE),
            SymmetricMatrix::Dense(matrix) => {
                let (eigenvalues, eigenvectors) = compute_eigendecomposition(matrix, &free_mask, &scales)?;
                let scaled = Mat::from_fn(eigenvectors.nrows(), eigenvectors.ncols(), |i, j| {
                    eigenvectors[(i, j)] / eigenvalues[j].max(MIN_CURVATURE * MIN_CURVATURE)
                });
                Some(SymmetricMatrix::Dense(scaled * eigenvectors.transpose()))
            }
        })?;
        let has_information = |index: usize| match information {
            SymmetricMatrix::Blocks(_) => index < objective.model.item_parameter_count(),
            SymmetricMatrix::Dense(_) => true,
        };
        let has_variance = |index: usize| {
            free_mask[index]
                && has_information(index)
                && matrix.get_entry(index, index) < 0.25 * scales[index].powi(2) / MIN_CURVATURE
        };
        Some(Self {
            has_variance: (0..free_mask.len()).map(has_variance).collect(),
            is_on_bound: free_mask.iter().map(|is_free| !is_free).collect(),
            matrix: match score_outer_product {
                Some(score_outer_product) => matrix.compute_sandwich(score_outer_product),
                None => matrix,
            },
        })
    }

    /// Returns the delta-method standard error of a function, given its (parameter index, derivative)
    /// pairs. Returns NaN if the first parameter is on a bound or any parameter is unidentified.
    pub fn compute_standard_error(&self, derivatives: &[(usize, f64)]) -> f64 {
        if self.is_on_bound[derivatives[0].0]
            || derivatives.iter().any(|&(index, _)| !self.has_variance[index] && !self.is_on_bound[index])
        {
            return f64::NAN;
        }
        self.compute_covariance(derivatives, derivatives).sqrt()
    }

    /// Returns the delta-method covariance of two functions, given their (parameter index, derivative) pairs.
    pub fn compute_covariance(&self, left: &[(usize, f64)], right: &[(usize, f64)]) -> f64 {
        let sum_row = |&(p, left): &(usize, f64)| {
            right.iter().map(|&(q, right)| left * right * self.matrix.get_entry(q, p)).sum::<f64>()
        };
        left.iter().map(sum_row).sum()
    }
}
