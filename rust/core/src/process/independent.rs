//! Local independence: every response follows its item model, so the likelihood is a product of table rows.

use fearless_simd::prelude::*;

use crate::items::item_set::ItemSet;
use crate::process::information::{InformationTerms, PersonInput, PersonScores};
use crate::process::parameter::{ProcessDerivatives, ProcessParameter};
use crate::process::probability_tables::ProbabilityTables;
use crate::process::response_process::{Response, ResponseLikelihood, ResponseProcess};
use crate::responses::Responses;
use crate::simd;
use crate::simd::kernel::{self, ScaledFloat};
use crate::simd::{AlignedVector, Table, unrolled};

pub struct Independent;

impl ResponseProcess for Independent {
    const PARAMETERS: &'static [ProcessParameter] = &[];

    type Likelihood<'t> = PatternTables<'t>;

    fn tabulate_likelihood<'t>(
        &'t self,
        _: usize,
        item_tables: ProbabilityTables<'t>,
        _: &[f64],
    ) -> PatternTables<'t> {
        PatternTables::new(item_tables)
    }

    fn append_responses<'s>(
        &'s self,
        _: usize,
        item_set: &ItemSet,
        responses: &Responses,
        _: &[f64],
        person: usize,
        out: &mut Vec<Response<'s>>,
    ) {
        responses.iter_cells(person).for_each(|(column, score)| {
            let Some(item_index) = item_set.get_item_index(column) else { return };
            out.push(Response {
                item_index,
                category: item_set.items[item_index].get_category(score),
                engaged_probability: 1.0,
                disengaged_probability: 0.0,
                guess_probabilities: &[],
            });
        });
    }
}

pub struct PatternTables<'a> {
    pub item_tables: ProbabilityTables<'a>,
    pub responses: &'a Responses,
    /// The probability of each response pattern at the nodes.
    pub patterns: Table,
}

impl<'a> PatternTables<'a> {
    pub fn new(item_tables: ProbabilityTables<'a>) -> Self {
        let (categories, pattern_rows) =
            (&item_tables.categories, &item_tables.indexed_responses.pattern_category_rows);
        let mut patterns = Table::zeros(pattern_rows.len(), categories.width());
        unrolled!(simd, width = categories.width() => {
            for (row, category_rows) in pattern_rows.iter().enumerate() {
                let [a, b, c, d] = [0, 1, 2, 3].map(|k| category_rows[k] as usize);
                let (a, b, c, d) = (
                    categories.row_with_width(a, width),
                    categories.row_with_width(b, width),
                    categories.row_with_width(c, width),
                    categories.row_with_width(d, width),
                );
                for (k, product) in patterns.row_with_width_mut(row, width).iter_mut().enumerate() {
                    product.store(a[k].load(simd) * b[k].load(simd) * (c[k].load(simd) * d[k].load(simd)));
                }
            }
        });
        Self { responses: &item_tables.indexed_responses.responses, item_tables, patterns }
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.patterns.width()
    }

    /// Adds `weights` to each category row of `pattern` in `category_counts`.
    #[inline(always)]
    pub fn add_pattern_weights<S: Simd>(
        &self,
        simd: S,
        pattern: usize,
        weights: &[AlignedVector],
        category_counts: &mut Table,
    ) {
        let ProbabilityTables { item_set, indexed_responses, .. } = self.item_tables;
        let sentinel_row = item_set.category_row_count() as u32;
        for &category_row in
            indexed_responses.pattern_category_rows[pattern].iter().take_while(|&&row| row != sentinel_row)
        {
            simd::add_vectors(
                simd,
                category_counts.row_with_width_mut(category_row as usize, weights.len()),
                weights,
            );
        }
    }

    /// Sums the rows of `pattern_counts` by category row.
    pub fn compute_category_counts(&self, pattern_counts: &Table) -> Table {
        let mut category_counts = self.item_tables.allocate_category_table();
        unrolled!(simd, width = self.width() => {
            for pattern in 0..pattern_counts.row_count() {
                let weights = pattern_counts.row_with_width(pattern, width);
                self.add_pattern_weights(simd, pattern, weights, &mut category_counts);
            }
        });
        category_counts
    }
}

impl ResponseLikelihood for PatternTables<'_> {
    type Workspace = ();
    /// The expected count of each pattern at the nodes.
    type Sums = Table;

    #[inline(always)]
    fn item_tables(&self) -> &ProbabilityTables<'_> {
        &self.item_tables
    }

    #[inline(always)]
    fn compute_likelihood<S: Simd>(
        &self,
        simd: S,
        person: usize,
        _: &mut (),
        out: &mut [AlignedVector],
    ) -> ScaledFloat {
        let node_mask = self.item_tables.node_mask.row(0);
        kernel::compute_posterior(simd, &self.patterns, self.responses.get_row(person), node_mask, 1.0, out)
    }

    fn allocate_sums(&self) -> Table {
        Table::zeros(self.patterns.row_count(), self.width())
    }

    fn count_table_rows(&self) -> usize {
        self.item_tables.categories.row_count().max(self.patterns.row_count())
    }

    #[inline(always)]
    fn add_posterior<S: Simd>(
        &self,
        simd: S,
        person: usize,
        _: f64,
        posterior: &[AlignedVector],
        _: &mut (),
        sums: &mut Table,
    ) {
        kernel::scatter_weights(simd, sums, self.responses.get_row(person), posterior);
    }

    fn compute_expected_counts(&self, sums: Table, _: &mut ProcessDerivatives) -> Table {
        self.compute_category_counts(&sums)
    }

    #[inline(always)]
    fn append_guess_probabilities<S: Simd>(
        &self,
        _: S,
        person: usize,
        _: &[AlignedVector],
        _: &(),
        out: &mut Vec<f64>,
    ) {
        out.extend(self.responses.iter_cells(person).map(|_| 0.0));
    }

    fn create_information_terms(&self) -> Option<impl InformationTerms<()>> {
        Some(IndependentTerms::new(self))
    }
}

#[derive(Clone)]
pub struct IndependentTerms<'a> {
    tables: &'a PatternTables<'a>,
    counts: Table,
}

impl<'a> IndependentTerms<'a> {
    pub fn new(tables: &'a PatternTables<'a>) -> Self {
        Self { tables, counts: tables.item_tables.allocate_category_table() }
    }
}

impl InformationTerms<()> for IndependentTerms<'_> {
    #[inline(always)]
    fn add_person<S: Simd>(
        &mut self,
        simd: S,
        person: &PersonInput<()>,
        scores: &mut PersonScores,
        _: &mut impl FnMut(usize, usize, f64),
    ) {
        for (column, score) in self.tables.responses.iter_cells(person.index) {
            let Some(item) = self.tables.item_tables.item_set.get_item(column) else { continue };
            let category = item.get_category(score);
            scores.push_item_scores(item, category, person.score_table);
            let counts =
                &mut self.counts.row_mut(item.category_rows.start + category)[scores.support.clone()];
            simd::add_vectors(simd, counts, &scores.weighted_posterior);
        }
    }

    fn counts(&self) -> &Table {
        &self.counts
    }

    fn squared_counts(&self) -> &Table {
        &self.counts
    }
}
