//! The derivatives and moments of an estimating equation, from which it computes a covariance.

use crate::linalg::small_matrix::SmallMatrix;

/// Three matrices that all estimate the Fisher information if the equation is that of maximum likelihood.
#[derive(Clone, Copy)]
pub struct Information<M> {
    /// The negative derivative of the estimating function.
    pub observed: M,
    /// The sum of w_j I_j over the responses, plus the curvature of any log prior.
    pub expected: M,
    /// The variance of the estimating function: the sum of w_j^2 I_j.
    pub score_variance: M,
}

impl<M: InformationMatrix> Information<M> {
    /// Uses `observed` as the estimate of all three matrices, which requires an equation without weights.
    pub fn from_observed(observed: M) -> Self {
        Self { observed, expected: observed, score_variance: observed }
    }

    /// Inverts the observed information or, if that is not positive definite, the expected information.
    pub fn invert_curvature(&self) -> Option<M> {
        self.observed.invert_information().or_else(|| self.expected.invert_information())
    }
}

/// A symmetric matrix over the traits; `f64` if there is one trait.
pub trait InformationMatrix: Copy {
    /// Returns the inverse, or `None` if `self` is not positive definite.
    fn invert_information(&self) -> Option<Self>;

    /// Returns A B A, where A is `self` and B is `middle`.
    fn compute_sandwich(&self, middle: &Self) -> Self;
}

impl InformationMatrix for f64 {
    fn invert_information(&self) -> Option<Self> {
        (*self > 0.0).then(|| self.recip())
    }

    fn compute_sandwich(&self, middle: &Self) -> Self {
        self * middle * self
    }
}

impl InformationMatrix for SmallMatrix {
    /// Omits the traits whose diagonal entry is zero; their rows and columns of the result are zero. A
    /// relative ridge of 1e-10 gives the other unidentified traits a very large variance.
    fn invert_information(&self) -> Option<Self> {
        let is_included = |t: usize| self.rows[t][t] != 0.0;
        let entry = |s: usize, t: usize| match is_included(s) && is_included(t) {
            true => self.rows[s][t] * if s == t { 1.0 + 1e-10 } else { 1.0 },
            false => f64::from(s == t),
        };
        let inverse = Self::from_fn(self.size, entry).compute_inverse()?;
        Some(Self::from_fn(self.size, |s, t| if is_included(s) { inverse.rows[s][t] } else { 0.0 }))
    }

    fn compute_sandwich(&self, middle: &Self) -> Self {
        let rows = self.rows.map(|row| self.multiply_transposed(&middle.multiply_transposed(&row)));
        Self { size: self.size, rows }
    }
}
