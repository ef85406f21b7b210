//! The classical statistics from which item models compute starting values.

/// The classical statistics of one item.
#[derive(Clone, Copy)]
pub struct ItemStatistics<'a> {
    pub category_counts: &'a [f64],
    /// `None` if the correlation says nothing about the slope, as in an adaptive test.
    pub item_rest_correlation: Option<f64>,
}

/// Returns the mean and variance of an item's category, after adding 0.5 to each of the `category_counts`.
pub fn compute_moments(category_counts: &[f64]) -> (f64, f64) {
    let sum_powers = |power| {
        let terms =
            category_counts.iter().enumerate().map(|(k, count)| (count + 0.5) * (k as f64).powi(power));
        terms.sum::<f64>()
    };
    let mean = sum_powers(1) / sum_powers(0);
    (mean, sum_powers(2) / sum_powers(0) - mean * mean)
}

/// Returns the d for which logistic(z + d) has approximately the mean `proportion`, where z is normal
/// with mean 0 and variance `predictor_variance`.
pub fn estimate_logistic_intercept(proportion: f64, predictor_variance: f64) -> f64 {
    (proportion / (1.0 - proportion)).ln() * (1.0 + 0.35 * predictor_variance).sqrt()
}
