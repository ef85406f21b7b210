//! Standard errors from the observed information.
//!
//! With K the inverse covariance of a pattern's variables and E the derivative of the covariance, the
//! pattern's term for two covariances is tr(E K E' Q). That is a sum of products of an entry of K and
//! one of Q, so the sum over many patterns is one matrix product.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::solvers::DenseSolveCore;
use faer::{Accum, Col, Mat, Par, Scale};

use crate::Result;
use crate::missing::cholesky::compute_inverse_cholesky;
use crate::missing::conditional::compute_dot_product;
use crate::missing::data::IncompleteData;
use crate::missing::inference::{iter_observed_variables, unstandardize_matrix};
use crate::missing::normal::MultivariateNormal;
use crate::missing::pattern::Pattern;
use crate::runtime::Runtime;

/// Limits on the information matrix: its order, and its entry count times the pattern count.
const MAX_PARAMETER_COUNT: usize = 5_200;
const MAX_TERM_COUNT: usize = 400_000_000_000;
const PATTERNS_PER_PRODUCT: usize = 128;

/// A subset of the variable pairs, indexed in row-major order of the lower triangle.
struct PairIndex {
    pairs: Vec<(usize, usize)>,
    indices: Vec<Option<usize>>,
    variable_count: usize,
}

impl PairIndex {
    /// `pair_mask` is a symmetric row-major matrix that selects the pairs.
    fn new(pair_mask: &[bool], variable_count: usize) -> Self {
        let all_pairs = (0..variable_count).flat_map(|a| (0..=a).map(move |b| (a, b)));
        let pairs: Vec<_> = all_pairs.filter(|&(a, b)| pair_mask[a * variable_count + b]).collect();
        let mut indices = vec![None; variable_count * variable_count];
        for (index, &(a, b)) in pairs.iter().enumerate() {
            (indices[a * variable_count + b], indices[b * variable_count + a]) = (Some(index), Some(index));
        }
        Self { pairs, indices, variable_count }
    }

    fn get_index(&self, a: usize, b: usize) -> Option<usize> {
        self.indices[a * self.variable_count + b]
    }
}

/// Sums over the patterns, with one row per pair of variables that is jointly observed at least once.
struct InformationSums {
    covered_pairs: PairIndex,
    /// K times the pattern's row count.
    mean_terms: Col<f64>,
    /// K times the score of each mean.
    cross_terms: Mat<f64>,
    /// In the lower triangle, K times Q plus its transpose.
    covariance_terms: Mat<f64>,
}

/// Both matrices are row-major.
pub struct ObservedStandardErrors {
    /// The covariance matrix of the estimated means.
    pub mean_covariance: Vec<f64>,
    pub covariance_standard_errors: Vec<f64>,
}

/// Only pairs with `pair_counts` >= `min_pair_count` are free parameters. Returns `None` if the
/// information matrix exceeds the size limits or is not positive definite.
pub fn compute_standard_errors(
    data: &IncompleteData,
    normal: &MultivariateNormal,
    pair_counts: &[f64],
    min_pair_count: f64,
    runtime: Runtime,
) -> Result<Option<ObservedStandardErrors>> {
    let variable_count = data.variable_count();
    let [covered_pairs, free_pairs] = [1.0, min_pair_count].map(|min_pair_count| {
        PairIndex::new(
            &pair_counts.iter().map(|&count| count >= min_pair_count).collect::<Vec<_>>(),
            variable_count,
        )
    });
    let order = variable_count + covered_pairs.pairs.len();
    if order > MAX_PARAMETER_COUNT || order.pow(2).saturating_mul(data.patterns.len()) > MAX_TERM_COUNT {
        return Ok(None);
    }
    let information = InformationSums::new(data, normal, covered_pairs, runtime)?
        .build_information(&free_pairs, runtime)?;
    let Some(inverse_factor) = compute_inverse_cholesky(information, runtime)? else { return Ok(None) };
    let compute_covariance = |i: usize, j: usize| {
        compute_dot_product(
            &inverse_factor.col_as_slice(i)[i.max(j)..],
            &inverse_factor.col_as_slice(j)[i.max(j)..],
        )
    };
    let compute_standard_error = |a, b| {
        free_pairs.get_index(a, b).map_or(f64::NAN, |index| {
            compute_covariance(variable_count + index, variable_count + index).sqrt()
        })
    };
    Ok(Some(ObservedStandardErrors {
        mean_covariance: unstandardize_matrix(data, compute_covariance),
        covariance_standard_errors: unstandardize_matrix(data, compute_standard_error),
    }))
}

impl InformationSums {
    fn new(
        data: &IncompleteData,
        normal: &MultivariateNormal,
        covered_pairs: PairIndex,
        runtime: Runtime,
    ) -> Result<Self> {
        let (variable_count, pair_count) = (data.variable_count(), covered_pairs.pairs.len());
        let (mut mean_terms, mut cross_terms) =
            (Col::zeros(pair_count), Mat::zeros(pair_count, variable_count));
        let mut covariance_terms = Mat::zeros(pair_count, pair_count);
        for patterns in data.patterns.chunks(PATTERNS_PER_PRODUCT) {
            let [mut ks, mut qs, mut us] = [pair_count, pair_count, variable_count]
                .map(|row_count| Mat::zeros(row_count, patterns.len()));
            for (column, pattern) in patterns.iter().enumerate() {
                runtime.check_interrupt()?;
                let observed_variables: Vec<usize> =
                    iter_observed_variables(pattern, variable_count).collect();
                let (k, q, u) = compute_pattern_terms(data, normal, pattern, &observed_variables);
                for (i, &a) in observed_variables.iter().enumerate() {
                    us[(a, column)] = u[i];
                    for (j, &b) in observed_variables[..=i].iter().enumerate() {
                        let index =
                            covered_pairs.get_index(a, b).expect("the pattern observes both variables");
                        (ks[(index, column)], qs[(index, column)]) = (k[(j, i)], q[(j, i)]);
                    }
                }
            }
            mean_terms +=
                &ks * Col::from_fn(patterns.len(), |column| patterns[column].row_indices.len() as f64);
            cross_terms += &ks * us.transpose();
            let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
            for (left, right) in [(&ks, &qs), (&qs, &ks)] {
                matmul(
                    &mut covariance_terms,
                    lower,
                    Accum::Add,
                    left,
                    full,
                    right.transpose(),
                    full,
                    1.0,
                    Par::Seq,
                );
            }
        }
        Ok(Self { covered_pairs, mean_terms, cross_terms, covariance_terms })
    }

    /// The lower triangle of the information, for the means and then the covariances of `free_pairs`.
    fn build_information(self, free_pairs: &PairIndex, runtime: Runtime) -> Result<Mat<f64>> {
        let (variable_count, covered_pairs) = (free_pairs.variable_count, &self.covered_pairs);
        let get_weight = |a: usize, b: usize| if a == b { 0.5 } else { 1.0 };
        let get_cross_term =
            |j, a, b| covered_pairs.get_index(j, a).map_or(0.0, |index| self.cross_terms[(index, b)]);
        let get_covariance_term = |left: Option<usize>, right: Option<usize>| {
            left.zip(right).map_or(0.0, |(i, j)| self.covariance_terms[(i.max(j), i.min(j))])
        };
        let mut information =
            Mat::zeros(variable_count + free_pairs.pairs.len(), variable_count + free_pairs.pairs.len());
        for j in 0..variable_count {
            let (means, covariances) = information.col_as_slice_mut(j).split_at_mut(variable_count);
            (j..variable_count).for_each(|i| {
                means[i] = covered_pairs.get_index(i, j).map_or(0.0, |index| self.mean_terms[index])
            });
            for (entry, &(a, b)) in covariances.iter_mut().zip(&free_pairs.pairs) {
                *entry = get_weight(a, b) * (get_cross_term(j, a, b) + get_cross_term(j, b, a));
            }
        }
        for (first, &(a, b)) in free_pairs.pairs.iter().enumerate() {
            runtime.check_interrupt()?;
            let column = &mut information.col_as_slice_mut(variable_count + first)[variable_count + first..];
            for (entry, &(c, d)) in column.iter_mut().zip(&free_pairs.pairs[first..]) {
                let sum = get_covariance_term(covered_pairs.get_index(b, c), covered_pairs.get_index(a, d))
                    + get_covariance_term(covered_pairs.get_index(b, d), covered_pairs.get_index(a, c));
                *entry = get_weight(a, b) * get_weight(c, d) * sum;
            }
        }
        Ok(information)
    }
}

/// A pattern's K and Q, and the scores of its means.
fn compute_pattern_terms(
    data: &IncompleteData,
    normal: &MultivariateNormal,
    pattern: &Pattern,
    observed_variables: &[usize],
) -> (Mat<f64>, Mat<f64>, Col<f64>) {
    let (observed_count, n) = (observed_variables.len(), pattern.row_indices.len());
    let k = Mat::from_fn(observed_count, observed_count, |i, j| {
        normal.covariance[(observed_variables[i], observed_variables[j])]
    })
    .partial_piv_lu()
    .inverse();
    let (mut q, mut u) = (&k * Scale(-(n as f64) / 2.0), Col::zeros(observed_count));
    // Chunks of 256 rows fit in the cache.
    for rows in pattern.row_indices.chunks(256) {
        let compute_residual = |j: usize, row: usize| {
            data.get_row(rows[row])[observed_variables[j] + 1] - normal.mean[observed_variables[j]]
        };
        let scores = &k * Mat::from_fn(observed_count, rows.len(), compute_residual);
        u += &scores * Col::<f64>::ones(rows.len());
        q += &scores * scores.transpose();
    }
    (k, q, u)
}
