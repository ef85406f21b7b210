//! Solves a unidimensional equation with weights, starting from the maximum likelihood scores.
//!
//! Weights may have kinks, which no polynomial resolves. Only the items' smooth terms are therefore
//! interpolated from tables, and the weights are evaluated exactly at each iterate.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::Result;
use crate::integration::unidimensional::classes::{Chunk, PersonClasses};
use crate::runtime::Runtime;
use crate::scoring::equations::EstimatingEquation;
use crate::scoring::equations::information::Information;
use crate::scoring::intervals::{Intervals, Term, collect_category_rows, tabulate_category_terms};
use crate::scoring::pending::score_pending_persons;
use crate::scoring::polynomial::Polynomial;
use crate::scoring::problem::ScoringProblem;
use crate::scoring::score::{Score, Status};
use crate::scoring::weighted_root::{MAX_PREDICTOR_STEP, MAX_WEIGHTED_ITERATIONS, WeightedRoot};
use crate::simd::{AlignedVector, Table, vectorized};

/// The iteration has converged when the absolute estimating function is below this value.
const TOLERANCE: f64 = 1e-8;

/// Returns the roots of `E` that are reached from the maximum likelihood scores `starts`.
pub fn compute_scores<E: EstimatingEquation>(
    problem: &ScoringProblem,
    classes: &PersonClasses,
    starts: &[Score],
    runtime: Runtime,
) -> Result<Vec<Score>> {
    let tables = ItemTables::new::<E>(problem);
    let score_chunk = |_: &Chunk, persons: &[usize]| {
        let (mut category_rows, mut scores) = (Vec::new(), Vec::with_capacity(persons.len()));
        vectorized!(simd => for &person_index in persons {
            collect_category_rows(problem, person_index, &mut category_rows);
            let start = starts[person_index];
            scores.push(tables.find_root::<E, _>(simd, &category_rows, start.theta).into_score(start));
        });
        scores
    };
    let pending: Vec<usize> = (0..starts.len()).filter(|&index| starts[index].status == Status::Ok).collect();
    let mut scores = starts.to_vec();
    score_pending_persons(classes, &mut scores, &pending, &mut Vec::new(), runtime, &score_chunk)?;
    Ok(scores)
}

/// The terms of the equation, indexed by category row.
struct ItemTables {
    range: [f64; 2],
    intervals: Intervals,
    scores: Table,
    information: Table,
    /// The slope and the intercept of the item's distance as a function of theta.
    distances: Vec<[f64; 2]>,
}

impl ItemTables {
    fn new<E: EstimatingEquation>(problem: &ScoringProblem) -> Self {
        let range = problem.standardize_range(0, E::MAX_ABS_THETA);
        let peaks = problem.model.compute_information_peaks(&problem.parameters, 0);
        let intervals = Intervals::new(&peaks, range, 0.0);
        let terms =
            tabulate_category_terms::<E>(problem, &intervals.points, &[Term::Score, Term::Information]);
        let Ok([scores, information]) = <[Table; 2]>::try_from(terms) else {
            unreachable!("two terms were requested")
        };
        let mut distances = Vec::new();
        for item in &problem.model.item_sets[0].items {
            let parameters = item.read_parameters(&problem.parameters);
            distances.resize(
                item.category_rows.end,
                [parameters.slopes[0], parameters.compute_mean_step_intercept()],
            );
        }
        Self { range, intervals, scores, information, distances }
    }

    /// Runs Newton's method from `theta`, with bisection once the root is bracketed.
    #[inline(always)]
    fn find_root<E: EstimatingEquation, S: Simd>(
        &self,
        simd: S,
        rows: &[u32],
        mut theta: f64,
    ) -> WeightedRoot {
        let max_slope = rows.iter().map(|&row| self.distances[row as usize][0].abs()).fold(0.0, f64::max);
        let max_step = MAX_PREDICTOR_STEP / max_slope;
        let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
        let (mut value, mut curvature) = self.evaluate_equation::<E, S>(simd, rows, theta);
        for _ in 0..MAX_WEIGHTED_ITERATIONS {
            if value.abs() < TOLERANCE {
                break;
            }
            (low, high) = if value > 0.0 { (theta, high) } else { (low, theta) };
            let step_length =
                if curvature > 0.0 { (value.abs() / curvature).min(max_step) } else { max_step };
            let proposal = theta + step_length.copysign(value);
            let proposal = if low < proposal && proposal < high { proposal } else { 0.5 * (low + high) };
            let next_theta = proposal.clamp(self.range[0], self.range[1]);
            if next_theta == theta {
                // The estimating function points out of the range, so there is no root to evaluate.
                return WeightedRoot {
                    theta,
                    residual: value,
                    variance: f64::NAN,
                    information_ratio: f64::NAN,
                };
            }
            theta = next_theta;
            (value, curvature) = self.evaluate_equation::<E, S>(simd, rows, theta);
        }
        let [unweighted, expected, score_variance] = self.sum_information::<E, S>(simd, rows, theta);
        let variance = E::compute_covariance(&Information { observed: curvature, expected, score_variance });
        WeightedRoot {
            theta,
            residual: value,
            variance: variance.unwrap_or(f64::NAN),
            information_ratio: expected / unweighted,
        }
    }

    /// Returns the estimating function and its negative derivative at `theta`.
    #[inline(always)]
    fn evaluate_equation<E: EstimatingEquation, S: Simd>(
        &self,
        simd: S,
        rows: &[u32],
        theta: f64,
    ) -> (f64, f64) {
        let (vector_index, t) = self.intervals.locate_theta(theta);
        let [mut weighted_scores, mut weight_changes] = [f64x8::splat(simd, 0.0); 2];
        for &row in rows {
            let [slope, intercept] = self.distances[row as usize];
            let weight = E::compute_weight(slope * theta + intercept);
            let scores = self.scores.row(row as usize)[vector_index].load(simd);
            weighted_scores += scores * weight.value;
            weight_changes += scores * (slope * weight.derivative);
        }
        let (value, derivative) = interpolate_at(weighted_scores, t);
        (value, -2.0 / self.intervals.length * derivative - interpolate_at(weight_changes, t).0)
    }

    /// Returns the sums of I_j, w_j I_j and w_j^2 I_j at `theta`.
    #[inline(always)]
    fn sum_information<E: EstimatingEquation, S: Simd>(&self, simd: S, rows: &[u32], theta: f64) -> [f64; 3] {
        let (vector_index, t) = self.intervals.locate_theta(theta);
        let [mut unweighted, mut weighted, mut squared] = [f64x8::splat(simd, 0.0); 3];
        for &row in rows {
            let [slope, intercept] = self.distances[row as usize];
            let weight = E::compute_weight(slope * theta + intercept).value;
            let information = self.information.row(row as usize)[vector_index].load(simd);
            unweighted += information;
            weighted += information * weight;
            squared += information * (weight * weight);
        }
        [interpolate_at(unweighted, t).0, interpolate_at(weighted, t).0, interpolate_at(squared, t).0]
    }
}

/// Returns the value and the derivative at `t` of the polynomial with `values` at the Chebyshev points.
#[inline(always)]
fn interpolate_at<S: Simd>(values: f64x8<S>, t: f64) -> (f64, f64) {
    Polynomial::from_values(values.simd, &AlignedVector(*values)).evaluate_with_derivative(t)
}
