//! A response process's terms in the exact observed information.

use std::convert::Infallible;
use std::ops::Range;

use fearless_simd::Simd;

use crate::items::item_set::Item;
use crate::process::probability_tables::get_score_row;
use crate::simd;
use crate::simd::{AlignedVector, LANES, Table};

/// Accumulates, over persons, the derivatives of one item set's log-likelihood given the traits. `W` is the
/// workspace of the process's likelihood.
///
/// With s for the score of an item's category, the posterior expectation of the negative Hessian is the sum
/// of `squared_counts` * s s' - `counts` * P'' / P and of the entries passed to `add_entry`.
pub trait InformationTerms<W>: Clone + Sync {
    /// Appends the first derivatives of `person` to `scores`, and accumulates the second derivatives.
    /// `add_entry(row, column, value)` takes both triangles, and no entry within an item's diagonal block.
    fn add_person<S: Simd>(
        &mut self,
        simd: S,
        person: &PersonInput<W>,
        scores: &mut PersonScores,
        add_entry: &mut impl FnMut(usize, usize, f64),
    );

    /// The sums, by category row and node, of the weighted posterior times the probability of engagement.
    fn counts(&self) -> &Table;

    /// Like [`Self::counts`], with the square of the probability of engagement.
    fn squared_counts(&self) -> &Table;
}

/// The type of the terms of a process that has none.
impl<W> InformationTerms<W> for Infallible {
    fn add_person<S: Simd>(
        &mut self,
        _: S,
        _: &PersonInput<W>,
        _: &mut PersonScores,
        _: &mut impl FnMut(usize, usize, f64),
    ) {
    }

    fn counts(&self) -> &Table {
        match *self {}
    }

    fn squared_counts(&self) -> &Table {
        match *self {}
    }
}

/// One person's posterior on the nodes of one item set.
pub struct PersonInput<'a, W> {
    pub index: usize,
    pub weight: f64,
    pub posterior: &'a [AlignedVector],
    /// The workspace in which the person's likelihood was computed.
    pub workspace: &'a W,
    /// The scores of the item set's categories.
    pub score_table: &'a Table,
}

/// One person's score functions for the parameters of one item set and of the process.
#[derive(Clone, Default)]
pub struct PersonScores {
    pub parameter_indices: Vec<usize>,
    /// The ranges within `parameter_indices` whose values are consecutive.
    pub contiguous_ranges: Vec<Range<usize>>,
    /// The posterior mean of each score.
    pub means: Vec<f64>,
    /// The vectors in the posterior's support. `scores` covers this range, with one row per parameter index.
    pub support: Range<usize>,
    pub scores: Vec<AlignedVector>,
    /// The posterior on `support`, times the person's weight.
    pub(super) weighted_posterior: Vec<AlignedVector>,
}

impl PersonScores {
    /// Computes the scores of `person`, and adds the person to `terms`.
    #[inline(always)]
    pub fn load_person<S: Simd, W>(
        &mut self,
        simd: S,
        person: &PersonInput<W>,
        terms: &mut impl InformationTerms<W>,
        add_entry: &mut impl FnMut(usize, usize, f64),
    ) {
        let (posterior, is_zero) = (person.posterior, |vector: &&AlignedVector| vector.0 == [0.0; LANES]);
        self.support = posterior.iter().take_while(is_zero).count()
            ..posterior.len() - posterior.iter().rev().take_while(is_zero).count();
        let posterior = &posterior[self.support.clone()];
        self.parameter_indices.clear();
        self.scores.clear();
        self.weighted_posterior.clear();
        self.weighted_posterior.resize(posterior.len(), AlignedVector::ZERO);
        simd::add_scaled_vectors(simd, &mut self.weighted_posterior, person.weight, posterior);
        terms.add_person(simd, person, self, add_entry);
        self.contiguous_ranges.clear();
        for run in self.parameter_indices.chunk_by(|a, b| a + 1 == *b) {
            let start = self.contiguous_ranges.last().map_or(0, |last| last.end);
            self.contiguous_ranges.push(start..start + run.len());
        }
        self.means.clear();
        for scores in self.scores.chunks_exact(posterior.len()) {
            self.means.push(simd::compute_dot_product(simd, posterior, scores));
        }
    }

    /// Appends the scores of an engaged response in `category` of `item`.
    #[inline(always)]
    pub(super) fn push_item_scores(&mut self, item: &Item, category: usize, score_table: &Table) {
        for (p, &parameter_index) in item.parameter_indices.iter().enumerate() {
            self.parameter_indices.push(parameter_index);
            for &vector in &score_table.row(get_score_row(item, p, category))[self.support.clone()] {
                self.scores.push(vector);
            }
        }
    }
}
