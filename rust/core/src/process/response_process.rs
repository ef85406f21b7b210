//! The interface that integration, scoring and diagnostics use for every response process.

use std::convert::Infallible;

use fearless_simd::Simd;

use crate::items::item_set::ItemSet;
use crate::process::information::InformationTerms;
use crate::process::parameter::{ProcessDerivatives, ProcessParameter};
use crate::process::probability_tables::ProbabilityTables;
use crate::responses::Responses;
use crate::simd::kernel::ScaledFloat;
use crate::simd::{AlignedVector, Table};

/// A response process, bound to one group's data.
///
/// Item sets are independent given the traits. Within an item set, a process may have latent variables of
/// its own, which it integrates out. `values` is the parameter vector of the standardized model.
pub trait ResponseProcess: Sync {
    /// The process's parameters, which follow the item parameters.
    const PARAMETERS: &'static [ProcessParameter];

    type Likelihood<'t>: ResponseLikelihood
    where
        Self: 't;

    /// Prepares the likelihood of item set `set_index` at the nodes of `item_tables`.
    fn tabulate_likelihood<'t>(
        &'t self,
        set_index: usize,
        item_tables: ProbabilityTables<'t>,
        values: &[f64],
    ) -> Self::Likelihood<'t>;

    /// Appends the responses of `person` to the modeled items of `item_set`, which has index `set_index`.
    fn append_responses<'s>(
        &'s self,
        set_index: usize,
        item_set: &ItemSet,
        responses: &Responses,
        values: &[f64],
        person: usize,
        out: &mut Vec<Response<'s>>,
    );
}

/// An observed response, and its distribution for scoring and diagnostics.
pub struct Response<'a> {
    /// The index of the item in its item set.
    pub item_index: usize,
    pub category: usize,
    /// The probability, given any data other than the scores, that the response follows the item model.
    pub engaged_probability: f64,
    /// 1 - `engaged_probability`, without cancellation.
    pub disengaged_probability: f64,
    /// The probability of each category if the response is disengaged. Omitted elements are zero.
    pub guess_probabilities: &'a [f64],
}

impl Response<'_> {
    /// Returns the probability of a guess in `category`. The category's probability is this term plus
    /// `engaged_probability` times its probability under the item model.
    #[inline(always)]
    pub fn compute_guess_term(&self, category: usize) -> f64 {
        self.guess_probabilities.get(category).map_or(0.0, |guess| self.disengaged_probability * guess)
    }
}

/// The likelihood of one item set's responses at its nodes, for one parameter vector.
///
/// Methods that take a SIMD token run once per person and must be `#[inline(always)]`.
pub trait ResponseLikelihood: Sync {
    /// Memory that one thread reuses for each person.
    type Workspace: Default;
    /// The sums over persons of one E-step task.
    type Sums;

    fn item_tables(&self) -> &ProbabilityTables<'_>;

    /// Writes the likelihood of `person` at the nodes to `out`, with zeros in the padding and normalized to
    /// sum to one. Returns the normalizing constant, and leaves the person's terms in `workspace`.
    fn compute_likelihood<S: Simd>(
        &self,
        simd: S,
        person: usize,
        workspace: &mut Self::Workspace,
        out: &mut [AlignedVector],
    ) -> ScaledFloat;

    fn allocate_sums(&self) -> Self::Sums;

    /// Returns the row count of the largest table of an E-step task, which the task's size should amortize.
    fn count_table_rows(&self) -> usize;

    /// Adds `person` to `sums`. `posterior` sums to `weight`; `workspace` may hold another person's terms.
    fn add_posterior<S: Simd>(
        &self,
        simd: S,
        person: usize,
        weight: f64,
        posterior: &[AlignedVector],
        workspace: &mut Self::Workspace,
        sums: &mut Self::Sums,
    );

    /// Returns the expected count of engaged responses by category row and node, which determines the
    /// gradient of the item parameters. Adds the terms of the process's own parameters to `derivatives`.
    fn compute_expected_counts(&self, sums: Self::Sums, derivatives: &mut ProcessDerivatives) -> Table;

    /// Appends the probability that each observed response of `person` is a guess. `posterior` sums to one,
    /// and `workspace` holds the person's terms.
    fn append_guess_probabilities<S: Simd>(
        &self,
        simd: S,
        person: usize,
        posterior: &[AlignedVector],
        workspace: &Self::Workspace,
        out: &mut Vec<f64>,
    );

    /// Returns an empty accumulator of the process's terms in the exact information. Without one, the
    /// information is computed by finite differences.
    fn create_information_terms(&self) -> Option<impl InformationTerms<Self::Workspace>> {
        None::<Infallible>
    }
}
