//! The contract of an item response model.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::simd::{AlignedVector, Table};

/// Logits are clamped to ±`MAX_LOGIT`, so that the product of a block's probabilities cannot underflow.
pub const MAX_LOGIT: f64 = 130.0;

/// An intercept that gives its category a negligible probability, whatever the item's other intercepts.
pub const NEGLIGIBLE_INTERCEPT: f64 = -1e4;

/// The intercept of a category that the specification omits, because nobody had that score.
#[derive(Clone, Copy, Debug)]
pub enum AbsentIntercept {
    Fixed(f64),
    /// Constrained to equal the intercept of this category, which is not absent.
    EqualTo(usize),
}

/// A logistic approximation of one step of an item's expected score, used to bound its information.
#[derive(Clone, Copy)]
pub struct InformationPeak {
    pub slope: f64,
    pub intercept: f64,
    /// The Fisher information at the inflection point.
    pub max_information: f64,
}

/// One item's category tables at the nodes of a grid, after an E-step.
#[derive(Clone, Copy)]
pub struct ExpectedTables<'a> {
    /// One row per slope.
    pub nodes: &'a Table,
    pub slope_count: usize,
    pub probabilities: &'a [AlignedVector],
    pub counts: &'a [AlignedVector],
    /// One category table of log-probability derivatives per item parameter.
    pub scores: &'a [AlignedVector],
}

/// The probabilities of an item's categories 0, 1, ... as functions of the linear predictor z, the dot
/// product of its slopes and the traits.
///
/// An item's parameters are, in order, its slopes, one intercept d_k per category k >= 1, and
/// optionally a lower asymptote. A *category table* is a row-major array with one row per category and
/// one column per node. Methods that take a SIMD token or vector must be `#[inline(always)]`.
pub trait ItemModel: Sized {
    /// The name by which a model specification selects this model.
    const NAME: &str;
    /// Whether the probabilities are valid only if d_1 >= d_2 >= ... They must be finite in any case.
    const HAS_ORDERED_INTERCEPTS: bool = false;

    /// Builds the model from its parameter values, any of which may be NaN if no probability is
    /// requested. A model without a lower asymptote ignores `lower_asymptote`.
    fn new(intercepts: &[f64], lower_asymptote: f64) -> Self;

    fn intercepts(&self) -> &[f64];

    fn lower_asymptote(&self) -> f64 {
        0.0
    }

    /// Returns the m for which adding s to z is equivalent to adding m s to the intercept of `category`.
    /// That intercept is then -a times the sum of the m difficulties that end at `category`.
    fn get_shift_multiplier(category: usize) -> f64;

    /// Returns the category j that defines the difficulty b = -(d_category - d_j) / a, where d_0 = 0.
    fn get_baseline_category(category: usize) -> usize;

    /// Returns an intercept that gives the absent `category` a negligible probability. `intercepts` has
    /// the category and value of the others, in order, with NaN for those that are free. If none is free,
    /// the likelihood of a response in `category` must still depend on z, so that it can be scored.
    fn fill_absent_intercept(_category: usize, _intercepts: &[(usize, f64)]) -> AbsentIntercept {
        AbsentIntercept::Fixed(NEGLIGIBLE_INTERCEPT)
    }

    /// Writes the probability of category k at `z` to `output[k * stride]`. Each probability has a small
    /// relative error, until it reaches a positive floor near exp(-[`MAX_LOGIT`]).
    fn compute_probabilities<S: Simd>(&self, z: f64x8<S>, output: &mut [AlignedVector], stride: usize);

    /// Writes the category table of P' / P, with derivatives in z, to `first`.
    fn compute_first_derivatives<S: Simd>(
        &self,
        simd: S,
        probabilities: &[AlignedVector],
        first: &mut [AlignedVector],
    );

    /// Writes the category table of P'' / P, with derivatives in z, to `second`.
    fn compute_second_derivatives<S: Simd>(
        &self,
        simd: S,
        probabilities: &[AlignedVector],
        first: &[AlignedVector],
        second: &mut [AlignedVector],
    );

    /// Writes one category table of log-probability derivatives per parameter other than the slopes to
    /// `scores`. On entry, its first table holds P' / P.
    fn compute_non_slope_scores<S: Simd>(
        &self,
        simd: S,
        probabilities: &[AlignedVector],
        scores: &mut [AlignedVector],
    );

    /// Returns -sum(count * P'' / P) over categories and nodes, where P'' is the second derivative with
    /// respect to the two item parameters at `positions`.
    fn compute_hessian_term<S: Simd>(&self, simd: S, tables: ExpectedTables, positions: [usize; 2]) -> f64;

    /// Appends peaks whose sum approximates the Fisher information about z from above.
    fn append_information_peaks(&self, peaks: &mut Vec<InformationPeak>);

    /// Returns a starting slope on a standard normal trait, which has the sign of `item_rest_correlation`
    /// or is a positive default if that is `None`.
    fn estimate_slope(&self, category_counts: &[f64], item_rest_correlation: Option<f64>) -> f64;

    /// Returns a model that approximately reproduces `category_counts` if z is normal with mean 0 and
    /// variance `predictor_variance`. It keeps this model's lower asymptote unless that is NaN.
    fn match_category_counts(&self, category_counts: &[f64], predictor_variance: f64) -> Self;
}
