//! The items' diagonal blocks of the observed information, in time proportional to the response count.

use std::ops::Range;

use crate::Result;
use crate::integration::information::Information;
use crate::integration::likelihood::Likelihood;
use crate::integration::product_grid::sparse_posterior::SparsePosterior;
use crate::linalg::block_diagonal::BlockDiagonal;
use crate::process::information::{InformationTerms, PersonScores};
use crate::process::response_process::ResponseLikelihood;
use crate::runtime::Runtime;
use crate::simd::{Table, vectorized};

/// `terms` holds an empty accumulator for each item set.
pub fn compute_item_blocks<L: ResponseLikelihood>(
    likelihood: &Likelihood<L>,
    terms: &[impl InformationTerms<L::Workspace>],
    needs_sandwich: bool,
    runtime: Runtime,
) -> Result<Information<BlockDiagonal>> {
    let scores = likelihood.compute_score_tables();
    let mut total = Information::new(needs_sandwich, || BlockDiagonal::zeros(&likelihood.model.blocks));
    runtime.map_tasks(
        &likelihood.partition_persons(4),
        |persons| compute_task_blocks(likelihood, terms, persons, &scores, needs_sandwich),
        |partial| total.merge_with(partial, BlockDiagonal::add_matrix),
    )?;
    Ok(total)
}

/// Computes the diagonal item blocks of the information for `persons`. Within an item the expected
/// score products cancel, so only the products of the mean scores and the Hessian term remain.
fn compute_task_blocks<L: ResponseLikelihood>(
    likelihood: &Likelihood<L>,
    terms: &[impl InformationTerms<L::Workspace>],
    persons: &Range<usize>,
    scores: &[Table],
    needs_sandwich: bool,
) -> Information<BlockDiagonal> {
    let mut total = Information::new(needs_sandwich, || BlockDiagonal::zeros(&likelihood.model.blocks));
    let (mut posterior, mut terms, mut set_scores) =
        (SparsePosterior::new(likelihood), terms.to_vec(), PersonScores::default());
    vectorized!(simd => {
        for person in persons.clone() {
            posterior.load_person(simd, person);
            posterior.compute_marginals();
            let weight = likelihood.data.weight(person);
            for (set_index, terms) in terms.iter_mut().enumerate() {
                set_scores.load_person(
                    simd,
                    &posterior.build_person_input(set_index, &scores[set_index]),
                    terms,
                    &mut |_, _, _| (),
                );
                total.observed.add_outer_product(
                    weight,
                    &set_scores.parameter_indices,
                    &set_scores.means,
                );
                if let Some(outer_product) = &mut total.score_outer_product {
                    outer_product.add_outer_product(
                        weight * weight,
                        &set_scores.parameter_indices,
                        &set_scores.means,
                    );
                }
            }
        }
    });
    for ((tables, terms), scores) in likelihood.iter_item_tables().zip(&terms).zip(scores) {
        tables.add_hessian_term(terms.counts(), scores, &mut |row, column, value| {
            total.observed.add_entry(row, column, value)
        });
    }
    total
}
