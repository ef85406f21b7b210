//! The interface between a method of integration and the estimation and scoring code.

use faer::Mat;

use crate::Result;
use crate::integration::differences::compute_jacobian;
use crate::integration::expectation::Expectation;
use crate::integration::indexed_data::IndexedGroupData;
use crate::integration::information::Information;
use crate::integration::posterior::Posterior;
use crate::linalg::block_diagonal::BlockDiagonal;
use crate::parameters::model::Model;
use crate::runtime::Runtime;

/// The number of log-likelihoods in one partial sum, which limits the rounding error of their total.
const SUM_CHUNK_SIZE: usize = 512;

/// Integrates the traits out of one group's likelihood, on nodes that it owns.
///
/// `values` is always a parameter vector of the standardized model, and sums over persons use their weights.
/// Results must not depend on the thread count, and two integrators that support a model must agree up to
/// their quadrature error. Each method is a whole pass over the persons, so trait objects cost nothing.
pub trait Integrator {
    fn model(&self) -> &Model;

    fn data(&self) -> &IndexedGroupData<'_>;

    /// Returns each person's log marginal likelihood, without weights.
    fn compute_person_log_likelihoods(&self, values: &[f64], runtime: Runtime) -> Result<Vec<f64>>;

    /// Returns the log-likelihood with its analytic gradient, and a positive semidefinite approximation of
    /// the observed information in the model's diagonal blocks. The group must have at least one person.
    fn run_e_step(&self, values: &[f64], runtime: Runtime) -> Result<(Expectation, BlockDiagonal)>;

    /// Moves the nodes if they no longer suit `values` and its `expectation`, which this invalidates.
    /// Returns whether they moved. Repeated calls at the same `values` must eventually return false.
    fn adapt_nodes(&mut self, values: &[f64], expectation: &Expectation) -> Result<bool>;

    /// Builds an integrator whose quadrature error at `values` is several times smaller.
    fn build_refinement<'s>(&self, values: &[f64]) -> Result<Box<dyn Integrator + 's>>
    where
        Self: 's;

    /// Returns whether a refinement cannot add nodes.
    fn is_at_node_limit(&self) -> bool;

    /// Returns the number of nodes on each trait.
    fn list_node_counts(&self) -> Vec<usize>;

    /// Returns an opaque record of the nodes. The default records nothing.
    fn save_nodes(&self) -> Vec<f64> {
        Vec::new()
    }

    /// Resumes from the nodes that any integrator saved, and ignores a record that does not suit this one.
    fn restore_nodes(&mut self, _record: &[f64]) {}

    /// Calls `visit_person(batch, person, posterior)` once per person, in unspecified order. Each batch of
    /// persons starts from `create_batch` and ends in `merge_batch`. A posterior must not depend on the other
    /// persons, so this function chooses its own nodes and needs no instance.
    fn visit_posteriors<B: Send>(
        model: &Model,
        data: &IndexedGroupData,
        values: &[f64],
        create_batch: impl Fn() -> B + Sync,
        visit_person: impl Fn(&mut B, usize, &mut dyn Posterior) + Sync,
        merge_batch: impl FnMut(B),
        runtime: Runtime,
    ) -> Result<()>
    where
        Self: Sized;

    fn compute_log_likelihood(&self, values: &[f64], runtime: Runtime) -> Result<f64> {
        let terms = self.data().apply_weights(self.compute_person_log_likelihoods(values, runtime)?);
        Ok(terms.chunks(SUM_CHUNK_SIZE).map(|chunk| chunk.iter().sum::<f64>()).sum())
    }

    /// Returns the observed information and, if `needs_sandwich`, the outer product of the persons' scores.
    /// The expectation must be that of `values` on the current nodes.
    ///
    /// The default is [`Self::approximate_information`].
    fn compute_information(
        &self,
        values: &[f64],
        _expectation: &Expectation,
        needs_sandwich: bool,
        runtime: Runtime,
    ) -> Result<Information<Mat<f64>>> {
        self.approximate_information(values, needs_sandwich, runtime)
    }

    /// Returns the items' diagonal blocks of [`Self::compute_information`], for models too large for the
    /// dense matrix. Other blocks are unspecified. The default selects them from the dense approximation.
    fn compute_item_information(
        &self,
        values: &[f64],
        needs_sandwich: bool,
        runtime: Runtime,
    ) -> Result<Information<BlockDiagonal>> {
        let dense = self.approximate_information(values, needs_sandwich, runtime)?;
        Ok(dense.select_blocks(&self.model().blocks))
    }

    /// Computes the information from finite differences of the analytic gradient, and the persons' scores
    /// from finite differences of their log-likelihoods. Each takes two passes per parameter.
    fn approximate_information(
        &self,
        values: &[f64],
        needs_sandwich: bool,
        runtime: Runtime,
    ) -> Result<Information<Mat<f64>>> {
        let (model, data) = (self.model(), self.data());
        let hessian = compute_jacobian(model, values, values.len(), |values| {
            Ok(self.run_e_step(values, runtime)?.0.gradient)
        })?;
        let compute_outer_product = || -> Result<Mat<f64>> {
            let scores = compute_jacobian(model, values, data.person_count(), |values| {
                Ok(data.apply_weights(self.compute_person_log_likelihoods(values, runtime)?))
            })?;
            Ok(scores.transpose() * &scores)
        };
        Ok(Information {
            observed: (&hessian + hessian.transpose()) * -0.5,
            score_outer_product: needs_sandwich.then(compute_outer_product).transpose()?,
        })
    }
}
