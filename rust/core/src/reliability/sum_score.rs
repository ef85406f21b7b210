//! The variance of the sum score, from available-case covariances.

use crate::Result;
use crate::reliability::tables::{ScoreFrequencies, UncoveredPairs, visit_item_pairs};
use crate::responses::Responses;
use crate::runtime::Runtime;

/// The variances that determine coefficient alpha.
pub struct SumScoreVariance {
    pub item_variance_sum: f64,
    pub total_variance: f64,
    /// The pairs whose covariances `total_variance` omits.
    pub uncovered_pairs: UncoveredPairs,
}

/// Each of `columns` must have at least two responses. Covariances are centered on each item's mean over
/// all its responses.
pub fn compute_sum_score_variance(
    responses: &Responses,
    columns: &[usize],
    runtime: Runtime,
) -> Result<SumScoreVariance> {
    let frequencies: Vec<ScoreFrequencies> =
        columns.iter().map(|&column| ScoreFrequencies::new(responses, column)).collect();
    let deviations: Vec<Vec<f64>> = frequencies.iter().map(|item| item.iter_deviations().collect()).collect();
    let compute_covariance = |j: usize, k: usize, counts: &[f64], _: &mut ()| {
        let n: f64 = counts.iter().sum();
        let products = deviations[j].iter().flat_map(|x| deviations[k].iter().map(move |y| x * y));
        (n >= 2.0)
            .then(|| products.zip(counts).map(|(product, count)| product * count).sum::<f64>() / (n - 1.0))
    };
    let item_variance_sum: f64 =
        frequencies.iter().map(|item| item.compute_sum_of_squares() / (item.response_count() - 1.0)).sum();
    let (mut total_variance, mut uncovered_pairs) = (item_variance_sum, UncoveredPairs::default());
    visit_item_pairs(
        responses,
        &frequencies,
        runtime,
        compute_covariance,
        |j, k, covariance| match covariance {
            Some(covariance) => total_variance += 2.0 * covariance,
            None => uncovered_pairs.record_pair(columns[k], columns[j]),
        },
    )?;
    Ok(SumScoreVariance { item_variance_sum, total_variance, uncovered_pairs })
}
