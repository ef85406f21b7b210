//! Two-step polychoric correlations (Olsson, 1979) and their variances (Muthén, 1984).

use crate::reliability::marginal::Marginal;
use crate::reliability::normal;
use crate::responses::MAX_SCORE;

/// The maximum absolute value of a correlation or a loading.
pub const MAX_ABS_CORRELATION: f64 = 0.999;
/// A cell probability is a difference of integrals, so a smaller value is rounding error.
const MIN_CELL_PROBABILITY: f64 = 1e-14;
/// The derivatives of cells 00, 01, 10 and 11 with respect to their thresholds' indicator covariance.
const SIGNS: [f64; 4] = [1.0, -1.0, -1.0, 1.0];

#[derive(Clone, Copy)]
pub struct Polychoric {
    pub correlation: f64,
    /// The reciprocal of the sampling variance of `correlation`.
    pub weight: f64,
    /// The covariance of the two item scores implied by `correlation`.
    pub covariance: f64,
}

/// A cell's probability, and its first two derivatives with respect to the correlation.
#[derive(Clone, Copy)]
pub struct CellProbability {
    probability: f64,
    first_derivative: f64,
    second_derivative: f64,
}

/// The joint counts of two items, with one row per score of `first`.
pub struct ContingencyTable<'a> {
    pub first: &'a Marginal,
    pub second: &'a Marginal,
    pub counts: &'a [f64],
}

impl ContingencyTable<'_> {
    /// Returns `None` if either item is constant among the joint responses. `cells` is a scratch buffer.
    pub fn estimate_polychoric(&self, cells: &mut Vec<CellProbability>) -> Option<Polychoric> {
        if !self.has_variance_on_both_items() {
            return None;
        }
        let (correlation, covariance) = if let Ok(counts) = self.counts.try_into() {
            let (r, covariance) = self.estimate_tetrachoric(counts);
            self.compute_cell_probabilities(r, |_, _| covariance, cells);
            (
                r,
                covariance
                    * self.first.thresholds[0].score_increment
                    * self.second.thresholds[0].score_increment,
            )
        } else {
            let r = find_increasing_root([-MAX_ABS_CORRELATION, MAX_ABS_CORRELATION], 0.0, 1e-6, |r| {
                self.compute_objective_derivatives(r, cells)
            });
            (
                r,
                self.compute_cell_probabilities(
                    r,
                    |h, k| normal::compute_indicator_covariance(h, k, r),
                    cells,
                ),
            )
        };
        let weight = self.compute_variance(correlation, cells).recip();
        Some(Polychoric {
            correlation,
            weight: if weight.is_finite() { weight.max(0.0) } else { 0.0 },
            covariance,
        })
    }

    fn has_variance_on_both_items(&self) -> bool {
        let (mut row_mask, mut column_mask) = (0u32, 0u32);
        for (x, row) in self.counts.chunks(self.second.proportions.len()).enumerate() {
            for (y, count) in row.iter().enumerate() {
                row_mask |= u32::from(*count > 0.0) << x;
                column_mask |= u32::from(*count > 0.0) << y;
            }
        }
        row_mask.count_ones() > 1 && column_mask.count_ones() > 1
    }

    /// Fills `cells` at the correlation `r`, where `compute_covariance(h, k)` is the indicator covariance of
    /// thresholds with quantiles h and k. Returns the covariance of the scores.
    fn compute_cell_probabilities(
        &self,
        r: f64,
        compute_covariance: impl Fn(f64, f64) -> f64,
        cells: &mut Vec<CellProbability>,
    ) -> f64 {
        cells.clear();
        for p in &self.first.proportions {
            cells.extend(self.second.proportions.iter().map(|q| CellProbability {
                probability: p * q,
                first_derivative: 0.0,
                second_derivative: 0.0,
            }));
        }
        let (width, residual_variance, mut total) = (self.second.proportions.len(), 1.0 - r * r, 0.0);
        for (x, a) in self.first.thresholds.iter().enumerate() {
            for (y, b) in self.second.thresholds.iter().enumerate() {
                let (h, k) = (a.quantile, b.quantile);
                let (indicator_covariance, density) =
                    (compute_covariance(h, k), normal::compute_bivariate_density(h, k, r));
                let density_derivative = density * (r * residual_variance + (h - r * k) * (k - r * h))
                    / (residual_variance * residual_variance);
                for (offset, sign) in [0, 1, width, width + 1].into_iter().zip(SIGNS) {
                    let cell = &mut cells[x * width + y + offset];
                    cell.probability += sign * indicator_covariance;
                    cell.first_derivative += sign * density;
                    cell.second_derivative += sign * density_derivative;
                }
                total += a.score_increment * b.score_increment * indicator_covariance;
            }
        }
        total
    }

    /// The first two derivatives of the table's negative log-likelihood with respect to `r`.
    fn compute_objective_derivatives(&self, r: f64, cells: &mut Vec<CellProbability>) -> (f64, f64) {
        self.compute_cell_probabilities(r, |h, k| normal::compute_indicator_covariance(h, k, r), cells);
        let (mut value, mut slope) = (0.0, 0.0);
        for (n, cell) in self.counts.iter().zip(cells).filter(|(n, _)| **n > 0.0) {
            if cell.probability < MIN_CELL_PROBABILITY {
                // An observed cell has zero probability at this `r`: force bisection toward zero.
                return (r.signum(), 0.0);
            }
            let score = cell.first_derivative / cell.probability;
            value -= n * score;
            slope += n * (score * score - cell.second_derivative / cell.probability);
        }
        (value, slope.max(0.0))
    }

    /// The correlation of a 2 x 2 table, and the indicator covariance of its two thresholds. The table has
    /// one degree of freedom, so its likelihood can be maximized before any integral is evaluated.
    fn estimate_tetrachoric(&self, counts: [f64; 4]) -> (f64, f64) {
        // An empty cell would give |r| = 1, so apply a margin-preserving continuity correction of 0.5.
        let shift =
            counts.iter().position(|count| *count == 0.0).map_or(0.0, |empty_index| 0.5 * SIGNS[empty_index]);
        let corrected_counts: [f64; 4] = std::array::from_fn(|cell| counts[cell] + shift * SIGNS[cell]);
        let independent: [f64; 4] =
            std::array::from_fn(|cell| self.first.proportions[cell / 2] * self.second.proportions[cell % 2]);

        // With the margins fixed, the table's likelihood is concave in the covariance.
        let range = [-independent[0].min(independent[3]), independent[1].min(independent[2])];
        let observed = (corrected_counts[0] * corrected_counts[3]
            - corrected_counts[1] * corrected_counts[2])
            / corrected_counts.iter().sum::<f64>().powi(2);
        let target_covariance = find_increasing_root(range, observed, 1e-10, |covariance| {
            (0..4).fold((0.0, 0.0), |(value, slope), cell| {
                let (n, p) = (corrected_counts[cell], independent[cell] + SIGNS[cell] * covariance);
                (value - SIGNS[cell] * n / p, slope + n / (p * p))
            })
        });
        let (a, b) = (self.first.thresholds[0], self.second.thresholds[0]);
        let mut attained_covariance = target_covariance;
        let r = find_increasing_root(
            [-MAX_ABS_CORRELATION, MAX_ABS_CORRELATION],
            target_covariance / (a.density * b.density),
            1e-6,
            |r| {
                attained_covariance = normal::compute_indicator_covariance(a.quantile, b.quantile, r);
                (
                    attained_covariance - target_covariance,
                    normal::compute_bivariate_density(a.quantile, b.quantile, r),
                )
            },
        );
        (r, if r.abs() < MAX_ABS_CORRELATION - 1e-5 { target_covariance } else { attained_covariance })
    }

    /// The sandwich variance of the correlation, corrected for the estimation of the thresholds.
    fn compute_variance(&self, r: f64, cells: &[CellProbability]) -> f64 {
        let width = self.second.proportions.len();
        let compute_sensitivity = |x: usize, y: usize| {
            let (n, cell) = (self.counts[x * width + y], cells[x * width + y]);
            if n > 0.0 { n * cell.first_derivative / (cell.probability * cell.probability) } else { 0.0 }
        };
        let (mut u, mut v) = ([0.0; MAX_SCORE as usize + 1], [0.0; MAX_SCORE as usize + 1]);
        let mut threshold_correction =
            add_threshold_influence(self.first, self.second, r, compute_sensitivity, &mut u)
                + add_threshold_influence(
                    self.second,
                    self.first,
                    r,
                    |y, x| compute_sensitivity(x, y),
                    &mut v,
                );
        let mut information = 0.0;
        for ((counts, cells), u) in self.counts.chunks(width).zip(cells.chunks(width)).zip(&u) {
            for ((n, cell), v) in counts.iter().zip(cells).zip(&v).filter(|((n, _), _)| **n > 0.0) {
                let score = cell.first_derivative / cell.probability;
                information += n * score * score;
                threshold_correction += 2.0 * n * (u * v - score * (u + v));
            }
        }
        (information + threshold_correction) / (information * information)
    }
}

/// Adds to `influences`, for each score of `marginal`, one response's influence on the correlation's
/// estimating equation through that item's thresholds. Returns the sum of squared influences over its
/// responses. `compute_sensitivity(x, y)` is count * first derivative / probability^2 for the cell with
/// score x on `marginal` and score y on `other`.
#[inline(always)]
fn add_threshold_influence(
    marginal: &Marginal,
    other: &Marginal,
    r: f64,
    compute_sensitivity: impl Fn(usize, usize) -> f64,
    influences: &mut [f64],
) -> f64 {
    let (residual_sd, influences) = ((1.0 - r * r).sqrt(), &mut influences[..marginal.proportions.len()]);
    for (x, threshold) in marginal.thresholds.iter().enumerate() {
        // Shifting the threshold transfers probability from row x to row x + 1, distributed over the
        // columns by the conditional distribution at the threshold.
        let (mut previous_tail, mut sum) = (1.0, 0.0);
        for y in 0..other.proportions.len() {
            let tail = other
                .thresholds
                .get(y)
                .map_or(0.0, |b| normal::compute_cdf((b.quantile - r * threshold.quantile) / residual_sd));
            sum += (previous_tail - tail) * (compute_sensitivity(x + 1, y) - compute_sensitivity(x, y));
            previous_tail = tail;
        }
        for (score, influence) in influences.iter_mut().enumerate() {
            *influence += sum / marginal.response_count * (f64::from(score > x) - threshold.proportion_above);
        }
    }
    marginal.response_count
        * influences
            .iter()
            .zip(&marginal.proportions)
            .map(|(influence, proportion)| proportion * influence * influence)
            .sum::<f64>()
}

/// The root of an increasing `function` that returns its value and derivative, or the nearer bound if
/// no root lies in [`low`, `high`]. Uses Newton's method, with bisection if a step leaves the bracket.
fn find_increasing_root(
    [mut low, mut high]: [f64; 2],
    start: f64,
    tolerance: f64,
    mut function: impl FnMut(f64) -> (f64, f64),
) -> f64 {
    let mut x = start;
    while high - low > tolerance {
        if !(low < x && x < high) {
            x = 0.5 * (low + high);
        }
        let (value, slope) = function(x);
        let step = -value / slope;
        if step.abs() < tolerance {
            return (x + step).clamp(low, high);
        }
        (low, high) = if value < 0.0 { (x, high) } else { (low, x) };
        x += step;
    }
    0.5 * (low + high)
}
