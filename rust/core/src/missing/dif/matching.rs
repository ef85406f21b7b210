//! The score on which the DIF tests match persons.

/// A person index and that person's response to an item.
pub(super) type PersonResponse = (usize, f64);

/// A standardized matching score and its strata.
pub(super) struct MatchingScore {
    pub scores: Vec<f64>,
    pub scale: f64,
    pub strata: Vec<usize>,
    pub stratum_count: usize,
}

impl MatchingScore {
    pub fn new(totals: &[f64]) -> Self {
        let n = totals.len() as f64;
        let mean = totals.iter().sum::<f64>() / n;
        let scale = (totals.iter().map(|total| (total - mean).powi(2)).sum::<f64>() / n).sqrt();
        let mut levels: Vec<f64> = totals.iter().map(|total| total.round()).collect();
        levels.sort_unstable_by(f64::total_cmp);
        levels.dedup();
        let strata =
            totals.iter().map(|total| levels.partition_point(|&level| level < total.round())).collect();
        let scores = totals.iter().map(|total| (total - mean) / scale).collect();
        Self { scores, scale, strata, stratum_count: levels.len() }
    }
}
