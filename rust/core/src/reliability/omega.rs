//! Green and Yang's (2009) omega for items with two or more ordered scores.

use faer::Mat;

use crate::Result;
use crate::reliability::marginal::Marginal;
use crate::reliability::polychoric::{ContingencyTable, MAX_ABS_CORRELATION};
use crate::reliability::tables::{ScoreFrequencies, UncoveredPairs, visit_item_pairs};
use crate::responses::Responses;
use crate::runtime::Runtime;

const MAX_SWEEPS: usize = 5000;

pub struct Omega {
    /// The variance of the sum score that the factor explains.
    pub true_variance: f64,
    /// The variance of the sum score, from the sample polychoric correlations and from the model.
    pub sample_variance: f64,
    pub model_variance: f64,
    pub loadings: Vec<f64>,
    pub converged: bool,
    /// Pairs without a polychoric correlation. Both variances use the model-implied value for them.
    pub uncovered_pairs: UncoveredPairs,
    pub degenerate_pair_count: usize,
}

/// Fits a one-factor model to the polychoric correlations of `columns`, none of which may be constant.
pub fn compute_omega(responses: &Responses, columns: &[usize], runtime: Runtime) -> Result<Omega> {
    let item_count = columns.len();
    let frequencies: Vec<ScoreFrequencies> =
        columns.iter().map(|&column| ScoreFrequencies::new(responses, column)).collect();
    let marginals: Vec<Marginal> = frequencies.iter().map(Marginal::new).collect();
    let mut polychorics = Vec::new();
    let (mut uncovered_pairs, mut degenerate_pair_count) = (UncoveredPairs::default(), 0);
    let estimate_pair = |j: usize, k: usize, counts: &[f64], cells: &mut _| {
        let table = ContingencyTable { first: &marginals[j], second: &marginals[k], counts };
        (table.estimate_polychoric(cells), counts.iter().all(|count| *count == 0.0))
    };
    visit_item_pairs(responses, &frequencies, runtime, estimate_pair, |j, k, (polychoric, is_empty)| {
        if is_empty {
            uncovered_pairs.record_pair(columns[k], columns[j]);
        }
        degenerate_pair_count += usize::from(polychoric.is_none() && !is_empty);
        polychorics.push((j, k, polychoric));
    })?;

    let (mut weights, mut targets) = (Mat::zeros(item_count, item_count), Mat::zeros(item_count, item_count));
    for (j, k, polychoric) in polychorics.iter().filter_map(|&(j, k, polychoric)| Some((j, k, polychoric?))) {
        for index in [(j, k), (k, j)] {
            (weights[index], targets[index]) =
                (polychoric.weight, polychoric.weight * polychoric.correlation);
        }
    }
    let (loadings, converged) = fit_factor(&weights, &targets, runtime)?;

    let compute_implied_covariance =
        |j: usize, k: usize| marginals[j].compute_covariance(&marginals[k], loadings[j] * loadings[k]);
    let item_variances: f64 = marginals.iter().map(|marginal| marginal.variance).sum();
    let (mut sample_covariance_sum, mut model_covariance_sum) = (0.0, 0.0);
    for (j, k, polychoric) in polychorics {
        let implied_covariance = compute_implied_covariance(j, k);
        model_covariance_sum += 2.0 * implied_covariance;
        sample_covariance_sum +=
            2.0 * polychoric.map_or(implied_covariance, |polychoric| polychoric.covariance);
    }
    Ok(Omega {
        true_variance: model_covariance_sum
            + (0..item_count).map(|j| compute_implied_covariance(j, j)).sum::<f64>(),
        sample_variance: sample_covariance_sum + item_variances,
        model_variance: model_covariance_sum + item_variances,
        loadings,
        converged,
        uncovered_pairs,
        degenerate_pair_count,
    })
}

/// Diagonally weighted least squares by coordinate descent. `targets` are weight x correlation.
fn fit_factor(weights: &Mat<f64>, targets: &Mat<f64>, runtime: Runtime) -> Result<(Vec<f64>, bool)> {
    // Initial signs are taken from the item with the largest weighted correlations.
    let compute_squared_norm = |j: &usize| targets.col(*j).squared_norm_l2();
    let anchor = (0..weights.ncols())
        .max_by(|a, b| compute_squared_norm(a).total_cmp(&compute_squared_norm(b)))
        .expect("there is at least one item");
    let mut loadings: Vec<f64> =
        targets.col(anchor).iter().map(|target| if *target < 0.0 { -0.5 } else { 0.5 }).collect();
    let mut converged = false;
    for _ in 0..MAX_SWEEPS {
        runtime.check_interrupt()?;
        let mut max_change: f64 = 0.0;
        for j in 0..loadings.len() {
            let terms = targets.col_as_slice(j).iter().zip(weights.col_as_slice(j)).zip(&loadings);
            let (numerator, denominator) =
                terms.fold((0.0, 0.0), |(numerator, denominator), ((target, weight), loading)| {
                    (numerator + target * loading, denominator + weight * loading * loading)
                });
            let loading = if denominator > 0.0 {
                (numerator / denominator).clamp(-MAX_ABS_CORRELATION, MAX_ABS_CORRELATION)
            } else {
                0.0
            };
            max_change = max_change.max((loading - std::mem::replace(&mut loadings[j], loading)).abs());
        }
        converged = max_change < 1e-8;
        if converged {
            break;
        }
    }
    let sign = loadings.iter().sum::<f64>().signum();
    Ok((loadings.iter().map(|loading| sign * loading).collect(), converged))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reliability::normal;
    use crate::responses::MemoryOrder;

    /// Four items with loading 0.7 and threshold 0, each pattern in proportion to its probability.
    #[test]
    fn omega_matches_published_population_value() {
        let compute_correct_probability = |x: f64| normal::compute_cdf(0.7 * x / 0.51f64.sqrt());
        let mut cells = Vec::new();
        for pattern in 0..16u8 {
            let score = pattern.count_ones() as i32;
            let compute_joint_density = |x: f64| {
                normal::compute_density(x)
                    * compute_correct_probability(x).powi(score)
                    * (1.0 - compute_correct_probability(x)).powi(4 - score)
            };
            let proportion: f64 =
                (-800..800).map(|k| compute_joint_density(f64::from(k) / 100.0) / 100.0).sum();
            cells.extend(
                [0, 1, 2, 3].map(|item| pattern >> item & 1).repeat((proportion * 2e5).round() as usize),
            );
        }
        let responses =
            Responses::from_dense(&cells, [cells.len() / 4, 4], MemoryOrder::ByPerson, 1).unwrap();
        let omega = compute_omega(&responses, &[0, 1, 2, 3], Runtime::SERIAL).unwrap();
        assert!((omega.true_variance / omega.sample_variance - 0.6593).abs() < 1e-4);
        assert!(omega.loadings.iter().all(|loading| (loading - 0.7).abs() < 1e-4));
    }
}
