//! The prior on the focal trait for each class of persons, conditional on their auxiliary responses.

use faer::MatRef;

use crate::integration::likelihood::Likelihood;
use crate::integration::unidimensional::classes::{Chunk, split_item_sets};
use crate::process::independent::PatternTables;
use crate::process::response_process::ResponseLikelihood;
use crate::quadrature::grid::Grid;
use crate::simd;
use crate::simd::kernel::ScaledFloat;
use crate::simd::{LANES, Table, vectorized};

/// The minimum prior weight of a node, which prevents division by zero.
const MIN_PRIOR_WEIGHT: f64 = 1e-200;

/// The prior weights, with a row per node of the focal trait and a column per node of the auxiliary.
pub(super) fn get_joint_weights<'a>(likelihood: &'a Likelihood<PatternTables>) -> MatRef<'a, f64> {
    let row_count = split_item_sets(&likelihood.item_sets).0.width() * LANES;
    MatRef::from_column_major_slice(
        &likelihood.prior.weights.values(0)[..likelihood.product_grid.node_count()],
        row_count,
        likelihood.product_grid.rows.len(),
    )
}

/// The auxiliary likelihood and the resulting focal prior of each class in a chunk.
pub struct ClassPriors {
    /// The likelihoods on the auxiliary grid, each divided by its sum, which is stored in `normalizers`.
    pub(super) likelihoods: Table,
    pub(super) normalizers: Vec<ScaledFloat>,
    /// The likelihoods integrated over the auxiliary trait: each class's prior on the focal grid.
    pub priors: Table,
}

impl ClassPriors {
    /// Returns each class's normalized auxiliary likelihood and its normalizing constant.
    fn compute_likelihoods(auxiliary_tables: &PatternTables, chunk: &Chunk) -> (Table, Vec<ScaledFloat>) {
        let mut likelihoods = Table::zeros(chunk.representatives.len(), auxiliary_tables.width());
        let mut normalizers = Vec::with_capacity(chunk.representatives.len());
        vectorized!(simd => {
            for (class, &representative) in chunk.representatives.iter().enumerate() {
                let out = likelihoods.row_mut(class);
                normalizers.push(auxiliary_tables.compute_likelihood(simd, representative, &mut (), out));
            }
        });
        (likelihoods, normalizers)
    }

    pub fn new(likelihood: &Likelihood<PatternTables>, chunk: &Chunk) -> Self {
        let (_, Some(auxiliary_tables)) = split_item_sets(&likelihood.item_sets) else {
            return Self::from_single_grid(&likelihood.product_grid.grids[0]);
        };
        let (likelihoods, normalizers) = Self::compute_likelihoods(auxiliary_tables, chunk);
        let mut priors = likelihoods.transform_rows(get_joint_weights(likelihood));
        for vector in priors.vectors_mut() {
            vector.0 = vector.0.map(|weight| weight.max(MIN_PRIOR_WEIGHT));
        }
        Self { likelihoods, normalizers, priors }
    }

    /// Builds the single class of a unidimensional model.
    fn from_single_grid(grid: &Grid) -> Self {
        let weights: Vec<f64> =
            grid.compute_normal_weights().iter().map(|weight| weight.max(MIN_PRIOR_WEIGHT)).collect();
        Self {
            likelihoods: Table::zeros(0, 1),
            normalizers: vec![ScaledFloat::ONE],
            priors: Table::from_values(&weights),
        }
    }

    /// Divides each class's summed `posteriors` on the focal grid by its prior.
    pub(super) fn divide_by_priors(&self, mut posteriors: Table) -> Table {
        for (posterior, prior) in posteriors.vectors_mut().iter_mut().zip(self.priors.vectors()) {
            posterior.0 = std::array::from_fn(|k| posterior.0[k] / prior.0[k]);
        }
        posteriors
    }

    /// Returns each class's summed posteriors on the auxiliary grid, for the joint prior weights `matrix`.
    pub(super) fn marginalize_to_auxiliary_trait(&self, matrix: MatRef<'_, f64>, ratios: &Table) -> Table {
        let mut posteriors = ratios.transform_rows(matrix.transpose());
        vectorized!(simd => {
            simd::multiply_vectors(simd, posteriors.vectors_mut(), self.likelihoods.vectors())
        });
        posteriors
    }
}
