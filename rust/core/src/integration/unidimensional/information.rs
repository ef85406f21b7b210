//! The observed information under unidimensional quadrature, from expected counts of response pairs.
//!
//! A person's complete-data likelihood is a product of factors: the items and the trait
//! distribution. With s for a factor's score, Louis's (1982) identity rearranges to
//!
//! information = sum of E[s] E[s]' - E[s s'] over different factors - E[P'' / P] within each.
//!
//! This form avoids the product s s' of a factor with itself, which is very large where P is near zero.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, MatRef, Par};

use crate::Result;
use crate::integration::expectation::Expectation;
use crate::integration::information::Information;
use crate::integration::likelihood::Likelihood;
use crate::integration::unidimensional::auxiliary_information::{
    correct_intercept_scores, subtract_auxiliary_products,
};
use crate::integration::unidimensional::class_priors::ClassPriors;
use crate::integration::unidimensional::classes::{Chunk, split_item_sets};
use crate::integration::unidimensional::e_step::compute_posteriors;
use crate::integration::unidimensional::pairs::subtract_score_products;
use crate::process::independent::PatternTables;
use crate::process::probability_tables::get_score_row;
use crate::responses::{BLOCK_SIZE, MISSING};
use crate::runtime::Runtime;
use crate::simd::{Table, vectorized};

/// The number of persons whose mean scores are stored at a time.
const BATCH_SIZE: usize = 192;

pub fn compute_information(
    likelihood: &Likelihood<PatternTables>,
    chunks: &[Chunk],
    expectation: &Expectation,
    needs_sandwich: bool,
    runtime: Runtime,
) -> Result<Information<Mat<f64>>> {
    let (scores, mut total) =
        (likelihood.compute_score_tables(), likelihood.allocate_dense_information(needs_sandwich));
    runtime.map_interruptible_tasks(
        chunks,
        |chunk, runtime| compute_chunk_information(likelihood, chunk, &scores, needs_sandwich, runtime),
        |partial| total.merge_with(partial, |sum, term| *sum += term),
    )?;
    let mut total = total.symmetrize();
    for ((tables, counts), scores) in
        likelihood.iter_item_tables().zip(&expectation.category_counts).zip(&scores)
    {
        tables.add_hessian_term(counts, scores, &mut |row, column, value| {
            total.observed[(row, column)] += value
        });
    }
    likelihood.add_prior_hessian_term(&expectation.node_counts, &mut total.observed);
    Ok(total)
}

/// Computes A such that A + A' is the contribution of `chunk` to the first two terms of the identity.
fn compute_chunk_information(
    likelihood: &Likelihood<PatternTables>,
    chunk: &Chunk,
    scores: &[Table],
    needs_sandwich: bool,
    runtime: Runtime,
) -> Result<Information<Mat<f64>>> {
    let ((focal_tables, auxiliary_tables), (focal_scores, auxiliary_scores)) =
        (split_item_sets(&likelihood.item_sets), split_item_sets(scores));
    let parameter_count = likelihood.model.parameter_count();
    let classes = ClassPriors::new(likelihood, chunk);
    let posteriors = compute_posteriors(likelihood, chunk, &classes);
    let persons: Vec<usize> = chunk.persons.clone().collect();
    let (mut unsymmetrized, mut outer_products) = (
        likelihood.allocate_dense_information(needs_sandwich),
        likelihood.allocate_dense_information(needs_sandwich),
    );
    subtract_score_products(
        focal_tables,
        focal_scores,
        &persons,
        &posteriors,
        &mut unsymmetrized.observed,
        runtime,
    )?;
    let auxiliary_means = match auxiliary_tables.zip(auxiliary_scores) {
        None => Mat::zeros(persons.len(), 0),
        Some(auxiliary) => subtract_auxiliary_products(
            likelihood,
            chunk,
            &classes,
            [(focal_tables, focal_scores), auxiliary],
            &posteriors,
            &mut unsymmetrized.observed,
            runtime,
        )?,
    };

    let (mut category_means, mut means) =
        (Mat::zeros(BATCH_SIZE, focal_scores.row_count()), Mat::zeros(BATCH_SIZE, parameter_count));
    let by_person = posteriors.as_matrix().transpose().to_owned();
    for (batch, members) in persons.chunks(BATCH_SIZE).enumerate() {
        runtime.check_interrupt()?;
        let (start, count) = (batch * BATCH_SIZE, members.len());
        let weights = by_person.subrows(start, count);
        matmul(
            category_means.subrows_mut(0, count),
            Accum::Replace,
            weights,
            focal_scores.as_matrix(),
            1.0,
            Par::Seq,
        );
        select_observed_scores(focal_tables, members, &category_means, &mut means);
        means
            .submatrix_mut(0, parameter_count - auxiliary_means.ncols(), count, auxiliary_means.ncols())
            .copy_from(auxiliary_means.subrows(start, count));
        if let Some(outer_product) = &mut outer_products.score_outer_product {
            match auxiliary_tables {
                Some(tables) => add_lower_gram_matrix(
                    outer_product,
                    correct_intercept_scores(tables, chunk, members, &means).as_ref(),
                ),
                None => add_lower_gram_matrix(outer_product, means.subrows(0, count)),
            }
        }
        // `means` is scaled by the person weights, but the information requires their square roots.
        if likelihood.data.weights.is_some() {
            let scales: Vec<f64> =
                members.iter().map(|&k| likelihood.data.weight(k).max(1e-100).sqrt().recip()).collect();
            for parameter_index in 0..parameter_count {
                means
                    .col_as_slice_mut(parameter_index)
                    .iter_mut()
                    .zip(&scales)
                    .for_each(|(mean, scale)| *mean *= scale);
            }
        }
        add_lower_gram_matrix(&mut outer_products.observed, means.subrows(0, count));
    }
    outer_products.iter_mut().for_each(|lower| {
        (0..parameter_count).for_each(|parameter_index| lower[(parameter_index, parameter_index)] *= 0.5)
    });
    unsymmetrized.merge_with(outer_products, |sum, term| *sum += term);
    Ok(unsymmetrized)
}

/// Adds the lower triangle of `matrix`' * `matrix` to `sum`.
fn add_lower_gram_matrix(sum: &mut Mat<f64>, matrix: MatRef<'_, f64>) {
    let (lower, rectangular) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    triangular::matmul(
        sum,
        lower,
        Accum::Add,
        matrix.transpose(),
        rectangular,
        matrix,
        rectangular,
        1.0,
        Par::Seq,
    );
}

/// Writes each person's mean score for every item parameter to `means`: the element of `category_means`
/// for the observed category, or zero for a missing response.
fn select_observed_scores(
    tables: &PatternTables,
    persons: &[usize],
    category_means: &Mat<f64>,
    means: &mut Mat<f64>,
) {
    let responses = tables.responses;
    let mut observed_categories = vec![
        [u32::from_le_bytes([MISSING; BLOCK_SIZE]); BATCH_SIZE];
        responses.item_count().div_ceil(BLOCK_SIZE)
    ];
    for (k, &person) in persons.iter().enumerate() {
        for pattern in responses
            .get_row(person)
            .iter()
            .map(|&pattern_index| responses.patterns()[pattern_index as usize])
        {
            observed_categories[pattern.block as usize][k] &= u32::from_le_bytes(pattern.categories);
        }
    }
    tables
        .item_tables
        .item_set
        .parameter_indices
        .clone()
        .for_each(|parameter_index| means.col_as_slice_mut(parameter_index).fill(0.0));
    vectorized!(_ => {
        for item in &tables.item_tables.item_set.items {
            let (observed_categories, shift) =
                (&observed_categories[item.column / BLOCK_SIZE], 8 * (item.column % BLOCK_SIZE));
            for score in (0..responses.category_count())
                .filter(|&score| responses.get_item_counts(item.column)[score] > 0.0)
            {
                for (p, &parameter_index) in item.parameter_indices.iter().enumerate() {
                    let entries = category_means
                        .col_as_slice(get_score_row(item, p, item.get_category(score)))
                        .iter()
                        .zip(observed_categories);
                    for (mean, (&value, block)) in
                        means.col_as_slice_mut(parameter_index).iter_mut().zip(entries)
                    {
                        *mean += if block >> shift & 0xff == score as u32 { value } else { 0.0 };
                    }
                }
            }
        }
    });
}
