//! The E-step by unidimensional quadrature, with a separate prior for each class of persons.

use crate::integration::expectation::ExpectedCounts;
use crate::integration::likelihood::Likelihood;
use crate::integration::unidimensional::class_priors::{ClassPriors, get_joint_weights};
use crate::integration::unidimensional::classes::{Chunk, split_item_sets};
use crate::process::independent::PatternTables;
use crate::process::parameter::ProcessDerivatives;
use crate::process::response_process::ResponseLikelihood;
use crate::simd;
use crate::simd::kernel;
use crate::simd::kernel::LogLikelihoodSum;
use crate::simd::{Table, unrolled, vectorized};

/// The number of posteriors computed before any is accumulated, so that the probability table and the
/// count table do not compete for the L1 cache.
const BATCH_SIZE: usize = 128;

/// Returns the posterior of each person in `chunk` on the focal grid, multiplied by the person's weight.
pub fn compute_posteriors(
    likelihood: &Likelihood<PatternTables>,
    chunk: &Chunk,
    classes: &ClassPriors,
) -> Table {
    let (focal_tables, _) = split_item_sets(&likelihood.item_sets);
    let mut posteriors = Table::zeros(chunk.persons.len(), focal_tables.width());
    unrolled!(simd, width = focal_tables.width() => {
        for (offset, (person, class)) in chunk.iter_members().enumerate() {
            let (pattern_indices, prior) =
                (focal_tables.responses.get_row(person), classes.priors.row_with_width(class, width));
            let weight = likelihood.data.weight(person);
            kernel::compute_posterior(
                simd,
                &focal_tables.patterns,
                pattern_indices,
                prior,
                weight,
                posteriors.row_with_width_mut(offset, width),
            );
        }
    });
    posteriors
}

/// Returns the log marginal likelihood of each person in `chunk`, with the auxiliary responses of the
/// class representative.
pub fn compute_log_likelihoods(likelihood: &Likelihood<PatternTables>, chunk: &Chunk) -> Vec<f64> {
    let ((focal_tables, _), classes) =
        (split_item_sets(&likelihood.item_sets), ClassPriors::new(likelihood, chunk));
    let (mut posterior, mut log_likelihoods) =
        (Table::zeros(1, focal_tables.width()), Vec::with_capacity(chunk.persons.len()));
    unrolled!(simd, width = focal_tables.width() => {
        for (person, class) in chunk.iter_members() {
            let (pattern_indices, prior) =
                (focal_tables.responses.get_row(person), classes.priors.row_with_width(class, width));
            let out = posterior.row_with_width_mut(0, width);
            let total =
                kernel::compute_posterior(simd, &focal_tables.patterns, pattern_indices, prior, 1.0, out);
            log_likelihoods.push(total.multiply_by(classes.normalizers[class]).ln());
        }
    });
    log_likelihoods
}

/// Computes the expected counts of `chunk`, with the auxiliary responses of the class representatives.
pub fn compute_expected_counts(likelihood: &Likelihood<PatternTables>, chunk: &Chunk) -> ExpectedCounts {
    let (focal_tables, auxiliary_tables) = split_item_sets(&likelihood.item_sets);
    let (classes, mut by_pattern) = (ClassPriors::new(likelihood, chunk), focal_tables.allocate_sums());
    let mut by_class = Table::zeros(chunk.representatives.len(), focal_tables.width());
    let mut posteriors = Table::zeros(BATCH_SIZE, focal_tables.width());
    let log_likelihood = unrolled!(simd, width = focal_tables.width() => {
        let mut sum = LogLikelihoodSum::ZERO;
        for (batch, members) in chunk.class_indices.chunks(BATCH_SIZE).enumerate() {
            let start = chunk.persons.start + batch * BATCH_SIZE;
            for (k, &class) in members.iter().enumerate() {
                let (pattern_indices, prior) = (
                    focal_tables.responses.get_row(start + k),
                    classes.priors.row_with_width(class as usize, width),
                );
                let (weight, out) =
                    (likelihood.data.weight(start + k), posteriors.row_with_width_mut(k, width));
                let total = kernel::compute_posterior(
                    simd,
                    &focal_tables.patterns,
                    pattern_indices,
                    prior,
                    weight,
                    out,
                );
                sum.add_likelihood(weight, total.multiply_by(classes.normalizers[class as usize]));
            }
            for (k, &class) in members.iter().enumerate() {
                let posterior = posteriors.row_with_width(k, width);
                kernel::scatter_weights(
                    simd,
                    &mut by_pattern,
                    focal_tables.responses.get_row(start + k),
                    posterior,
                );
                simd::add_vectors(simd, by_class.row_with_width_mut(class as usize, width), posterior);
            }
        }
        sum.compute_total()
    });
    let process_derivatives = ProcessDerivatives::zeros(0);
    let mut category_counts = vec![focal_tables.compute_category_counts(&by_pattern)];
    let Some(auxiliary_tables) = auxiliary_tables else {
        let node_counts = by_class.values(0).to_vec();
        return ExpectedCounts { log_likelihood, category_counts, node_counts, process_derivatives };
    };
    let ratios = classes.divide_by_priors(by_class);
    let (by_class, mut by_pattern) = (
        classes.marginalize_to_auxiliary_trait(get_joint_weights(likelihood), &ratios),
        auxiliary_tables.allocate_sums(),
    );
    vectorized!(simd => {
        for (class, &representative) in chunk.representatives.iter().enumerate() {
            kernel::scatter_weights(
                simd,
                &mut by_pattern,
                auxiliary_tables.responses.get_row(representative),
                by_class.row(class),
            );
        }
    });
    category_counts.push(auxiliary_tables.compute_category_counts(&by_pattern));
    let joint = ratios.as_matrix() * classes.likelihoods.as_matrix().transpose();
    let by_node = (0..joint.ncols()).flat_map(|column| joint.col_as_slice(column));
    let node_counts =
        by_node.zip(likelihood.prior.weights.values(0)).map(|(ratio, weight)| ratio * weight).collect();
    ExpectedCounts { log_likelihood, category_counts, node_counts, process_derivatives }
}
