//! Multiple imputation by data augmentation (Tanner and Wong), with one chain per imputation.

mod batched;
mod rng;
mod step;
mod unplanned;

use faer::Mat;

use crate::Result;
use crate::missing::data::IncompleteData;
use crate::missing::em::EmFit;
use crate::missing::normal::{SINGULARITY_TOLERANCE, Stream, impute_from_precision};
use crate::missing::sampler::batched::BatchedMatrix;
use crate::missing::sampler::rng::BatchedRng;
use crate::missing::sampler::step::StepWorkspace;
use crate::runtime::Runtime;
use crate::simd::{AlignedVector, LANES};

/// The sampler's output. Both fields are ordered by chain.
pub struct Imputations {
    /// The imputed value of every missing cell, in row-major order.
    pub values: Vec<f64>,
    /// The value of the worst linear function at each step.
    pub traces: Vec<f64>,
}

/// Eight chains that advance in lockstep, one per SIMD lane.
struct ChainBatch {
    precision: BatchedMatrix,
    rng: BatchedRng,
    /// The number of lanes in use.
    chain_count: usize,
    trace: Vec<AlignedVector>,
}

/// Runs one chain per stream from `start`. Returns `None` if any chain draws a singular covariance.
/// The row count plus `ridge` must exceed the variable count.
pub fn draw_imputations(
    data: &IncompleteData,
    start: &EmFit,
    ridge: f64,
    step_count: usize,
    streams: &[Stream],
    runtime: Runtime,
) -> Result<Option<Imputations>> {
    let worst_function = WorstLinearFunction::new(start);
    let run_batch = |streams: &&[Stream], runtime: Runtime| {
        let (mut batch, mut workspace) = (ChainBatch::new(start, streams), StepWorkspace::default());
        for _ in 0..step_count {
            if !batch.run_step(data, ridge, &worst_function, &mut workspace, runtime)? {
                return Ok(None);
            }
        }
        Ok(Some(batch))
    };
    let mut batches = Vec::new();
    runtime.map_interruptible_tasks(&streams.chunks(LANES).collect::<Vec<_>>(), run_batch, |batch| {
        batches.push(batch)
    })?;
    let Some(batches) = batches.into_iter().collect::<Option<Vec<ChainBatch>>>() else { return Ok(None) };
    let chains: Vec<(&ChainBatch, usize)> =
        batches.iter().flat_map(|batch| (0..batch.chain_count).map(move |lane| (batch, lane))).collect();
    let impute_chain = |&(batch, lane): &(&ChainBatch, usize), runtime: Runtime| {
        let precision =
            Mat::from_fn(data.width, data.width, |i, j| batch.precision[(i.max(j), i.min(j))].0[lane]);
        impute_from_precision(data, &precision, Some(&mut batch.rng.0[lane].clone()), runtime)
    };
    let mut values = Vec::with_capacity(chains.len() * data.missing_count());
    runtime.map_interruptible_tasks(&chains, impute_chain, |imputed| values.extend(imputed))?;
    let traces =
        chains.iter().flat_map(|&(batch, lane)| batch.trace.iter().map(move |vector| vector.0[lane]));
    Ok(values.iter().all(|value| value.is_finite()).then(|| Imputations { values, traces: traces.collect() }))
}

impl ChainBatch {
    fn new(start: &EmFit, streams: &[Stream]) -> Self {
        let (width, mut precision) = (start.normal.precision.nrows(), BatchedMatrix::default());
        precision.set_shape(width, width);
        for (i, j) in (0..width).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            precision[(i, j)] = AlignedVector([start.normal.precision[(i, j)]; LANES]);
        }
        // Unused lanes duplicate a chain, so they become singular only if that chain does.
        let rng = BatchedRng(std::array::from_fn(|lane| streams[lane % streams.len()].clone()));
        Self { precision, rng, chain_count: streams.len(), trace: Vec::new() }
    }

    /// Runs one I-step and one P-step. Returns whether every chain's covariance is nonsingular.
    fn run_step(
        &mut self,
        data: &IncompleteData,
        ridge: f64,
        worst_function: &WorstLinearFunction,
        workspace: &mut StepWorkspace,
        runtime: Runtime,
    ) -> Result<bool> {
        workspace.impute_cross_products(data, &mut self.precision, &mut self.rng, runtime)?;
        self.trace.push(worst_function.evaluate_at_sums(&workspace.sums));
        let min_variances = workspace.draw_parameters(data, ridge, &mut self.precision, &mut self.rng);
        Ok(min_variances.0.iter().all(|&variance| variance > SINGULARITY_TOLERANCE))
    }
}

/// Schafer's worst linear function, with weights proportional to the last EM update. It is applied to
/// the completed data's means and mean cross-products, which mix at the same rate as the parameters.
struct WorstLinearFunction(Mat<f64>);

impl WorstLinearFunction {
    fn new(fit: &EmFit) -> Self {
        let (new, old, width) = (&fit.normal, &fit.previous, fit.normal.precision.nrows());
        let change = Mat::from_fn(width, width, |j, i| match (j, i) {
            _ if i == 0 || j > i => 0.0,
            (0, _) => new.mean[i - 1] - old.mean[i - 1],
            _ => new.covariance[(i - 1, j - 1)] - old.covariance[(i - 1, j - 1)],
        });
        Self(&change * faer::Scale(change.norm_l2().max(f64::MIN_POSITIVE).recip()))
    }

    fn evaluate_at_sums(&self, sums: &BatchedMatrix) -> AlignedVector {
        let mut total = [0.0; LANES];
        for i in 0..self.0.ncols() {
            for (sum, weight) in sums.get_row(i)[..=i].iter().zip(self.0.col_as_slice(i)) {
                (0..LANES).for_each(|lane| total[lane] += weight * sum.0[lane]);
            }
        }
        AlignedVector(total.map(|total| total / sums[(0, 0)].0[0]))
    }
}
