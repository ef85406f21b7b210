//! Rest scores: for each response, the person's mean normalized score on their other responses.

use crate::responses::packed::Responses;

/// The rest score of every observed cell of `responses`.
pub struct RestScores<'a> {
    responses: &'a Responses,
    /// Each person's sum of normalized scores over the reference responses.
    totals: Vec<f64>,
    /// Each person's number of reference responses, excluding the current response.
    other_counts: Vec<f64>,
    /// A response's own term in `totals`, by item and category, in rows of [`Responses::category_count`].
    contributions: Vec<f64>,
}

impl<'a> RestScores<'a> {
    /// Computes rest scores from `reference`, which must share no cell with `responses`, or from
    /// `responses` itself if `reference` is `None`.
    ///
    /// A normalized score is (score - item mean) / `score_ranges[item]`. Centering on the item mean
    /// makes booklets of unequal difficulty comparable.
    pub fn new(responses: &'a Responses, reference: Option<&Responses>, score_ranges: &[f64]) -> Self {
        let (source, self_weight) = (reference.unwrap_or(responses), f64::from(reference.is_none()));
        let means: Vec<f64> =
            (0..source.item_count).map(|item| compute_mean_score(source.get_item_counts(item))).collect();
        let normalize_score = |item: usize, score: usize| (score as f64 - means[item]) / score_ranges[item];
        let width = responses.category_count;
        Self {
            responses,
            totals: source.sum_by_person(normalize_score),
            other_counts: source.sum_by_person(|_, _| 1.0).iter().map(|count| count - self_weight).collect(),
            contributions: (0..responses.item_count * width)
                .map(|cell| self_weight * normalize_score(cell / width, cell % width))
                .collect(),
        }
    }

    /// In the order of [`Responses::to_cells`], with NaN where the person has no other response.
    pub fn compute_by_cell(&self) -> Vec<f64> {
        let mut rest_scores = Vec::with_capacity(self.responses.observed_count());
        for person in 0..self.responses.person_count() {
            self.visit_rest_scores(person, |_, rest_score| {
                rest_scores.push(if self.other_counts[person] > 0.0 { rest_score } else { f64::NAN })
            });
        }
        rest_scores
    }

    /// By item and category: the number of rest scores, their sum, and the sum of their squares.
    pub fn sum_by_category(&self) -> Vec<[f64; 3]> {
        let mut sums = vec![[0.0; 3]; self.contributions.len()];
        for person in (0..self.responses.person_count()).filter(|&person| self.other_counts[person] > 0.0) {
            self.visit_rest_scores(person, |cell, rest_score| {
                let [count, sum, squares] = sums[cell];
                sums[cell] = [count + 1.0, sum + rest_score, squares + rest_score * rest_score];
            });
        }
        sums
    }

    fn visit_rest_scores(&self, person: usize, mut visit: impl FnMut(usize, f64)) {
        let (total, other_count) = (self.totals[person], self.other_counts[person]);
        self.responses.iter_cells(person).for_each(|(item, category)| {
            let cell = item * self.responses.category_count + category;
            visit(cell, (total - self.contributions[cell]) / other_count);
        });
    }
}

fn compute_mean_score(counts: &[f64]) -> f64 {
    let total: f64 = counts.iter().enumerate().map(|(score, count)| score as f64 * count).sum();
    total / counts.iter().sum::<f64>().max(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rest_score_excludes_current_response() {
        // The item means are 0.5 and 1, and the second item's maximum score is 2.
        let reference = Responses::from_log(&[0, 0, 1, 2], &[0, 1, 0, 1], &[1, 2, 0, 0], (4, 2)).responses;
        let rest_scores = RestScores::new(&reference, None, &[1.0, 2.0]).compute_by_cell();
        assert!(
            rest_scores[..2] == [0.5, 0.5] && rest_scores[2..].iter().all(|rest_score| rest_score.is_nan())
        );
        let flagged = Responses::from_log(&[1, 3], &[1, 1], &[1, 1], (4, 2)).responses;
        let sums = RestScores::new(&flagged, Some(&reference), &[1.0, 2.0]).sum_by_category();
        assert_eq!(sums, [[0.0; 3], [0.0; 3], [0.0; 3], [1.0, -0.5, 0.25]]);
    }
}
