//! Solves a unidimensional estimating equation without weights.
//!
//! The estimating function is the derivative of an objective. One scan of its tabulated values at the
//! interval endpoints finds every local maximum, and integrating it between them selects the highest.

use std::marker::PhantomData;

use fearless_simd::prelude::*;

use crate::integration::unidimensional::classes::{Chunk, PersonClasses};
use crate::items::model::InformationPeak;
use crate::process::indexed_responses::LARGE_BANK_ITEM_COUNT;
use crate::quadrature::refinement::refine_until_resolved;
use crate::responses::BLOCK_SIZE;
use crate::runtime::Runtime;
use crate::scoring::equations::information::Information;
use crate::scoring::equations::{DEFAULT_MAX_ABS_THETA, EstimatingEquation};
use crate::scoring::intervals::{Intervals, Term, collect_category_rows, tabulate_category_terms};
use crate::scoring::pending::score_pending_persons;
use crate::scoring::polynomial::Polynomial;
use crate::scoring::prior::TraitPrior;
use crate::scoring::problem::ScoringProblem;
use crate::scoring::score::{MAX_STANDARD_ERROR, Score, Status};
use crate::simd::kernel;
use crate::simd::{AlignedVector, LANES, Table, vectorized};
use crate::{Result, simd};

pub fn compute_scores<E: EstimatingEquation>(
    problem: &ScoringProblem,
    classes: &PersonClasses,
    runtime: Runtime,
) -> Result<Vec<Score>> {
    let mut scores = vec![Score::from_status(Status::NoResponses); problem.data.person_count()];
    let prior = E::USES_PRIOR.then(|| TraitPrior::new(problem, 1));
    let peaks = problem.model.compute_information_peaks(&problem.parameters, 0);
    let ranges = compute_search_ranges(problem, &peaks, prior.as_ref(), E::MAX_ABS_THETA);
    // The log prior induced by an auxiliary trait has about the curvature of an item with slope 2.
    let min_slope = if prior.as_ref().is_some_and(TraitPrior::has_auxiliary_trait) { 2.0 } else { 0.0 };
    refine_until_resolved(
        (0..scores.len()).collect(),
        ranges.iter().enumerate(),
        |(stage, &range), pending, deferred| {
            let (intervals, is_widest_range) =
                (Intervals::new(&peaks, range, min_slope), stage + 1 == ranges.len());
            let scorer = ModalScorer::<E>::new(problem, prior.as_ref(), intervals, is_widest_range, pending);
            score_pending_persons(classes, &mut scores, pending, deferred, runtime, &|chunk, persons| {
                scorer.score_chunk(chunk, persons)
            })
        },
    )?;
    Ok(scores)
}

/// A local maximum at the local coordinate `t` in [-1, 1] of interval `interval_index`.
#[derive(Clone, Copy)]
struct LocalMaximum {
    interval_index: usize,
    t: f64,
    score: Score,
}

struct ModalScorer<'a, E> {
    problem: &'a ScoringProblem<'a>,
    prior: Option<&'a TraitPrior<'a>>,
    intervals: Intervals,
    /// If false, persons whose objective increases toward a bound are deferred to a wider range.
    is_widest_range: bool,
    /// The table of scores and, if `E` has a correction, those of the information and the correction.
    /// Rows are response patterns if `is_by_pattern` is true, and category rows otherwise.
    terms: Vec<Table>,
    is_by_pattern: bool,
    equation: PhantomData<fn() -> E>,
}

impl<'a, E: EstimatingEquation> ModalScorer<'a, E> {
    fn new(
        problem: &'a ScoringProblem<'a>,
        prior: Option<&'a TraitPrior<'a>>,
        intervals: Intervals,
        is_widest_range: bool,
        pending: &[usize],
    ) -> Self {
        let terms: &[Term] = if E::HAS_CORRECTION {
            &[Term::Score, Term::Information, Term::Correction]
        } else {
            &[Term::Score]
        };
        let mut terms = tabulate_category_terms::<E>(problem, &intervals.points, terms);
        let indexed = &problem.data.indexed_responses[0];
        // For a large item bank, pattern rows are cost-effective only above 20 lookups per row.
        let lookup_counts = pending.iter().map(|&person_index| indexed.responses.get_row(person_index).len());
        let is_by_pattern = problem.model.item_sets[0].items.len() <= LARGE_BANK_ITEM_COUNT
            || (indexed.responses.entry_count() < indexed.responses.observed_count()
                && lookup_counts.sum::<usize>() > 20 * indexed.pattern_category_rows.len());
        if is_by_pattern {
            terms = terms
                .iter()
                .map(|category_terms| sum_pattern_rows(category_terms, &indexed.pattern_category_rows))
                .collect();
        }
        Self { problem, prior, intervals, terms, is_by_pattern, is_widest_range, equation: PhantomData }
    }

    /// Returns the scores of `persons`, who are in `chunk`.
    fn score_chunk(&self, chunk: &Chunk, persons: &[usize]) -> Vec<Score> {
        let points = self.intervals.points.values(0);
        let priors = self.prior.map(|prior| prior.tabulate_derivatives(points, &chunk.representatives));
        let (indexed, mut category_rows) = (&self.problem.data.indexed_responses[0], Vec::new());
        let mut endpoint_derivatives = Table::zeros(3, self.intervals.endpoint_vector_count());
        let (mut maxima, mut scores) = (Vec::new(), Vec::with_capacity(persons.len()));
        vectorized!(simd => {
            for &person_index in persons {
                let class_index = chunk.get_class(person_index);
                let mut entries = indexed.responses.get_row(person_index);
                if !self.is_by_pattern {
                    collect_category_rows(self.problem, person_index, &mut category_rows);
                    entries = &category_rows;
                }
                let objective = PersonObjective {
                    scorer: self,
                    entries,
                    prior_derivatives: priors.as_ref().map(|priors| priors.row(class_index)),
                };
                objective.compute_derivatives(simd, 0, endpoint_derivatives.vectors_mut());
                objective.find_local_maxima(simd, endpoint_derivatives.values(0), &mut maxima);
                let boundary_maximum =
                    maxima.iter().find(|maximum| !self.is_widest_range && maximum.score.status != Status::Ok);
                let score = match boundary_maximum {
                    Some(boundary_maximum) => boundary_maximum.score,
                    None => objective.select_global_maximum(simd, &maxima),
                };
                // A maximum with zero curvature is a rounding artifact of a flat objective; report the
                // bound with the smaller absolute derivative.
                let [low, high] = [0, self.intervals.count].map(|k| endpoint_derivatives.values(0)[k].abs());
                let is_flat =
                    score.status == Status::Ok && !(0.0..MAX_STANDARD_ERROR).contains(&score.standard_error);
                scores.push(if is_flat {
                    Score::from_status(if low < high { Status::BelowRange } else { Status::AboveRange })
                } else {
                    score
                });
            }
        });
        scores
    }
}

/// The objective function of one person.
struct PersonObjective<'a, E> {
    scorer: &'a ModalScorer<'a, E>,
    entries: &'a [u32],
    prior_derivatives: Option<&'a [AlignedVector]>,
}

impl<E: EstimatingEquation> PersonObjective<'_, E> {
    /// Writes the derivative, starting at SIMD vector `offset`, to the first third of `workspace`.
    #[inline(always)]
    fn compute_derivatives<S: Simd>(&self, simd: S, offset: usize, workspace: &mut [AlignedVector]) {
        let vector_count = workspace.len() / 3;
        for (k, table) in self.scorer.terms.iter().enumerate() {
            kernel::gather_rows(
                simd,
                table,
                self.entries,
                offset,
                &mut workspace[k * vector_count..][..vector_count],
            );
        }
        if let Some(prior) = self.prior_derivatives {
            simd::add_vectors(simd, &mut workspace[..vector_count], &prior[offset..]);
        }
        if E::HAS_CORRECTION {
            for k in 0..vector_count {
                let (information, correction) =
                    (workspace[vector_count + k].load(simd), workspace[2 * vector_count + k].load(simd));
                workspace[k].add_vector(correction / (information + f64::MIN_POSITIVE));
            }
        }
    }

    #[inline(always)]
    fn compute_interval_derivatives<S: Simd>(&self, simd: S, interval_index: usize) -> AlignedVector {
        let mut workspace = [AlignedVector([0.0; LANES]); 3];
        self.compute_derivatives(
            simd,
            self.scorer.intervals.endpoint_vector_count() + interval_index,
            &mut workspace,
        );
        workspace[0]
    }

    /// Replaces `maxima` with all local maxima in ascending order of theta, including those at the bounds.
    #[inline(always)]
    fn find_local_maxima<S: Simd>(
        &self,
        simd: S,
        endpoint_derivatives: &[f64],
        maxima: &mut Vec<LocalMaximum>,
    ) {
        let Intervals { length, count, .. } = self.scorer.intervals;
        maxima.clear();
        if endpoint_derivatives[0] <= 0.0 {
            maxima.push(LocalMaximum {
                interval_index: 0,
                t: -1.0,
                score: Score::from_status(Status::BelowRange),
            });
        }
        for (interval_index, &[left, right]) in endpoint_derivatives.array_windows().enumerate() {
            if (left > 0.0) & (right <= 0.0) {
                let mut values = self.compute_interval_derivatives(simd, interval_index);
                (values.0[0], values.0[LANES - 1]) = (left, right);
                let (t, second_derivative) =
                    Polynomial::from_values(simd, &values).find_descending_root(&values);
                let theta = self.scorer.intervals.compute_theta(interval_index, t);
                let variance =
                    E::compute_covariance(&Information::from_observed(-2.0 * second_derivative / length));
                maxima.push(LocalMaximum {
                    interval_index,
                    t,
                    score: Score::new(theta, variance.map_or(f64::NAN, f64::sqrt)),
                });
            }
        }
        if endpoint_derivatives[count] > 0.0 {
            maxima.push(LocalMaximum {
                interval_index: count - 1,
                t: 1.0,
                score: Score::from_status(Status::AboveRange),
            });
        }
    }

    /// Selects the highest of the local `maxima` by integrating the derivative between them.
    #[inline(always)]
    fn select_global_maximum<S: Simd>(&self, simd: S, maxima: &[LocalMaximum]) -> Score {
        if let [maximum] = maxima {
            return maximum.score;
        }
        // Accumulating relative to the current best maximum preserves small differences on a flat objective.
        let (mut best, mut objective_difference) = (maxima[0], 0.0);
        for &[left, right] in maxima.array_windows() {
            for interval_index in left.interval_index..=right.interval_index {
                let derivative =
                    Polynomial::from_values(simd, &self.compute_interval_derivatives(simd, interval_index));
                objective_difference += derivative
                    .compute_integral(if interval_index == right.interval_index { right.t } else { 1.0 });
                if interval_index == left.interval_index {
                    objective_difference -= derivative.compute_integral(left.t);
                }
            }
            if objective_difference > 0.0 {
                (best, objective_difference) = (right, 0.0);
            }
        }
        best.score
    }
}

/// Returns a search range that contains most persons' maxima, followed by any wider fallback range.
fn compute_search_ranges(
    problem: &ScoringProblem,
    peaks: &[InformationPeak],
    prior: Option<&TraitPrior>,
    max_abs_theta: f64,
) -> Vec<[f64; 2]> {
    let [lower_limit, upper_limit] = problem.standardize_range(0, max_abs_theta);
    let default_range = problem.standardize_range(0, DEFAULT_MAX_ABS_THETA);
    let mut ranges = match prior {
        Some(prior) => vec![[-4.5, 4.5], prior.compute_posterior_range()],
        None => vec![default_range, extend_to_item_locations(default_range, peaks)],
    };
    ranges.iter_mut().for_each(|[low, high]| (*low, *high) = (low.max(lower_limit), high.min(upper_limit)));
    ranges.dedup();
    ranges
}

/// Extends `range` to the item locations plus a margin, within which a bias correction keeps every root.
fn extend_to_item_locations(range: [f64; 2], peaks: &[InformationPeak]) -> [f64; 2] {
    let margin = (4.0 * peaks.len() as f64).ln();
    let informative = peaks.iter().filter(|peak| peak.slope != 0.0);
    let extremes = informative.flat_map(|peak| [-margin, margin].map(|z| (z - peak.intercept) / peak.slope));
    extremes.fold(range, |[low, high], x| [low.min(x), high.max(x)])
}

fn sum_pattern_rows(category_terms: &Table, pattern_category_rows: &[[u32; BLOCK_SIZE]]) -> Table {
    let mut patterns = Table::zeros(pattern_category_rows.len(), category_terms.width());
    vectorized!(simd => for (row, category_rows) in pattern_category_rows.iter().enumerate() {
        kernel::gather_rows(simd, category_terms, category_rows, 0, patterns.row_mut(row));
    });
    patterns
}
