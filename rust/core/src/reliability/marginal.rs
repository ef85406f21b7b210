//! An item's marginal score distribution, as thresholds on a standard normal variable.

use crate::reliability::normal;
use crate::reliability::tables::ScoreFrequencies;

/// The threshold between two adjacent scores of a [`ScoreFrequencies`].
#[derive(Clone, Copy)]
pub struct Threshold {
    /// The proportion of responses above the threshold, its normal quantile, and the density there.
    pub proportion_above: f64,
    pub quantile: f64,
    pub density: f64,
    /// The difference between the scores above and below the threshold.
    pub score_increment: f64,
}

/// An item's score distribution over all its observed responses.
pub struct Marginal {
    pub response_count: f64,
    /// The proportion of each observed score.
    pub proportions: Vec<f64>,
    pub thresholds: Vec<Threshold>,
    pub variance: f64,
}

impl Marginal {
    pub fn new(frequencies: &ScoreFrequencies) -> Self {
        let response_count = frequencies.response_count();
        let build_threshold = |upper_index: usize| {
            let proportion_above = frequencies.counts[upper_index..].iter().sum::<f64>() / response_count;
            let score_increment =
                (frequencies.scores[upper_index] - frequencies.scores[upper_index - 1]) as f64;
            let quantile = normal::compute_quantile(proportion_above);
            Threshold {
                proportion_above,
                quantile,
                density: normal::compute_density(quantile),
                score_increment,
            }
        };
        Self {
            response_count,
            proportions: frequencies.counts.iter().map(|count| count / response_count).collect(),
            thresholds: (1..frequencies.scores.len()).map(build_threshold).collect(),
            variance: frequencies.compute_sum_of_squares() / response_count,
        }
    }

    /// The covariance of two items' scores if their underlying normal variables have correlation `r`.
    pub fn compute_covariance(&self, other: &Self, r: f64) -> f64 {
        let compute_term = |a: &Threshold, b: &Threshold| {
            a.score_increment
                * b.score_increment
                * normal::compute_indicator_covariance(a.quantile, b.quantile, r)
        };
        self.thresholds.iter().map(|a| other.thresholds.iter().map(|b| compute_term(a, b)).sum::<f64>()).sum()
    }
}
