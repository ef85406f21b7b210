//! The terms of the observed information that involve the auxiliary item set or the correlation.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, Par};

use crate::integration::likelihood::Likelihood;
use crate::integration::unidimensional::class_priors::{ClassPriors, get_joint_weights};
use crate::integration::unidimensional::classes::Chunk;
use crate::integration::unidimensional::pairs::{PatternAccumulator, subtract_score_products};
use crate::process::independent::PatternTables;
use crate::process::probability_tables::add_weighted_scores;
use crate::runtime::Runtime;
use crate::simd::{Table, vectorized};
use crate::{Result, simd};

/// Subtracts the products that involve the auxiliary trait or the correlation, and returns each
/// person's mean scores for those parameters.
pub fn subtract_auxiliary_products(
    likelihood: &Likelihood<PatternTables>,
    chunk: &Chunk,
    classes: &ClassPriors,
    [(focal_tables, focal_scores), (auxiliary_tables, auxiliary_scores)]: [(&PatternTables, &Table); 2],
    posteriors: &Table,
    unsymmetrized: &mut Mat<f64>,
    runtime: Runtime,
) -> Result<Mat<f64>> {
    let (focal_count, auxiliary_count) = (
        focal_tables.item_tables.item_set.parameter_indices.len(),
        auxiliary_tables.item_tables.item_set.parameter_indices.len() + 1,
    );
    let mut members = vec![Vec::new(); chunk.representatives.len()];
    let mut by_class = Table::zeros(chunk.representatives.len(), focal_tables.width());
    vectorized!(simd => {
        for (offset, &class) in chunk.class_indices.iter().enumerate() {
            members[class as usize].push(offset);
            simd::add_vectors(simd, by_class.row_mut(class as usize), posteriors.row(offset));
        }
    });
    let (ratios, weights) = (classes.divide_by_priors(by_class), get_joint_weights(likelihood));
    subtract_score_products(
        auxiliary_tables,
        auxiliary_scores,
        &chunk.representatives,
        &classes.marginalize_to_auxiliary_trait(weights, &ratios),
        unsymmetrized,
        runtime,
    )?;

    let tilted = Mat::from_fn(weights.nrows(), weights.ncols(), |i, j| {
        let mut score = [0.0];
        likelihood.prior.distribution.compute_scores(&likelihood.product_grid.get_point(j, i).0, &mut score);
        weights[(i, j)] * score[0]
    });
    let (tilted_focal, tilted_auxiliary) = (
        classes.likelihoods.transform_rows(tilted.as_ref()),
        classes.marginalize_to_auxiliary_trait(tilted.as_ref(), &ratios),
    );
    let mut accumulators = [PatternAccumulator::new(focal_tables), PatternAccumulator::new(auxiliary_tables)];
    let mut means = Mat::zeros(chunk.persons.len(), auxiliary_count);
    for (class, members) in members.iter().enumerate() {
        runtime.check_interrupt()?;
        let representative_row = auxiliary_tables.responses.get_row(chunk.representatives[class]);
        let mut sum_auxiliary_scores = |weights: &Table| {
            vectorized!(simd => {
                accumulators[1].add_posterior(simd, representative_row, weights.row(class))
            });
            sum_scores(auxiliary_tables, auxiliary_scores, &mut accumulators[1], auxiliary_count)
        };
        let correlation_products = sum_auxiliary_scores(&tilted_auxiliary);
        for p in 0..auxiliary_count - 1 {
            unsymmetrized[(focal_count + auxiliary_count - 1, focal_count + p)] -=
                correlation_products.values(p).iter().sum::<f64>();
        }
        // The mean scores of these parameters, given the class and the focal trait.
        let mut conditional = sum_auxiliary_scores(&classes.likelihoods).transform_rows(weights);
        conditional.row_mut(auxiliary_count - 1).copy_from_slice(tilted_focal.row(class));
        for p in 0..auxiliary_count {
            conditional
                .values_mut(p)
                .iter_mut()
                .zip(classes.priors.values(class))
                .for_each(|(value, prior)| *value /= prior);
        }
        vectorized!(simd => {
            for &offset in members {
                accumulators[0].add_posterior(
                    simd,
                    focal_tables.responses.get_row(chunk.persons.start + offset),
                    posteriors.row(offset),
                );
                for p in 0..auxiliary_count {
                    means[(offset, p)] =
                        simd::compute_dot_product(simd, posteriors.row(offset), conditional.row(p));
                }
            }
        });
        let focal_sums = sum_scores(focal_tables, focal_scores, &mut accumulators[0], focal_count);
        let cross_block: MatMut<f64> =
            unsymmetrized.submatrix_mut(focal_count, 0, auxiliary_count, focal_count);
        matmul(
            cross_block,
            Accum::Add,
            conditional.as_matrix().transpose(),
            focal_sums.as_matrix(),
            -1.0,
            Par::Seq,
        );
    }
    Ok(means)
}

/// Converts the rows of `means` from the auxiliary responses of the class representatives to those of
/// `persons`. An intercept's score differs by a constant, which affects only the outer product of the scores.
pub fn correct_intercept_scores(
    tables: &PatternTables,
    chunk: &Chunk,
    persons: &[usize],
    means: &Mat<f64>,
) -> Mat<f64> {
    let mut corrected = means.subrows(0, persons.len()).to_owned();
    for (row, &person) in persons.iter().enumerate() {
        for (source, sign) in [(person, 1.0), (chunk.representatives[chunk.get_class(person)], -1.0)] {
            let correct_cells = tables.responses.iter_cells(source).filter(|&(_, score)| score == 1);
            for item in correct_cells.filter_map(|(column, _)| tables.item_tables.item_set.get_item(column)) {
                corrected[(row, item.parameter_indices[1])] += sign;
            }
        }
    }
    corrected
}

/// Flushes `accumulator` and returns the weighted sum of its persons' scores by item parameter and node.
fn sum_scores(
    tables: &PatternTables,
    scores: &Table,
    accumulator: &mut PatternAccumulator,
    row_count: usize,
) -> Table {
    let (mut counts, mut sums) =
        (tables.item_tables.allocate_category_table(), Table::zeros(row_count, tables.width()));
    accumulator.flush_counts(&mut counts);
    vectorized!(simd => {
        for item in &tables.item_tables.item_set.items {
            for (p, parameter_index) in item.parameter_indices.iter().enumerate() {
                add_weighted_scores(
                    simd,
                    item,
                    p,
                    &counts,
                    scores,
                    sums.row_mut(parameter_index - tables.item_tables.item_set.parameter_indices.start),
                );
            }
        }
    });
    sums
}
