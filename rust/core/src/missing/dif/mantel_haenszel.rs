//! The Mantel-Haenszel test of an item, over strata of the matching score.

use crate::missing::dif::matching::{MatchingScore, PersonResponse};

/// The log odds ratio of the reference group to the focal group, its standard error (Robins,
/// Breslow and Greenland), and the continuity-corrected chi-square.
pub fn compute_mantel_haenszel(
    responses_by_group: &[Vec<PersonResponse>; 2],
    matching: &MatchingScore,
) -> [f64; 3] {
    let mut tables = vec![[0.0f64; 4]; matching.stratum_count];
    for (group, responses) in responses_by_group.iter().enumerate() {
        for &(person, y) in responses {
            tables[matching.strata[person]][2 * group + usize::from(y == 0.0)] += 1.0;
        }
    }
    let mut sums = [0.0; 7];
    for [a, b, c, d] in tables.into_iter().filter(|table| table.iter().sum::<f64>() > 1.0) {
        let n = a + b + c + d;
        let (r, s, p, q) = (a * d / n, b * c / n, (a + d) / n, (b + c) / n);
        let variance = (a + b) * (c + d) * (a + c) * (b + d) / (n * n * (n - 1.0));
        let terms = [r, s, p * r, p * s + q * r, q * s, a - (a + b) * (a + c) / n, variance];
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }
    let [r, s, pr, ps_qr, qs, excess, variance] = sums;
    let corrected = if excess.abs() >= 0.5 { excess.abs() - 0.5 } else { excess };
    let standard_error = ((pr / (r * r) + ps_qr / (r * s) + qs / (s * s)) / 2.0).sqrt();
    [(r / s).ln(), standard_error, corrected * corrected / variance]
        .map(|value| if value.is_finite() { value } else { f64::NAN })
}
