//! The prior of the reported traits, conditional on a person's responses to an auxiliary trait.
//!
//! An auxiliary trait, such as the Holman-Glas propensity, is the model's last trait if that is not
//! reported. With the precision matrix Λ of all traits, integrating it out gives the log prior the
//! gradient -Λ (θ, E[φ]), where the expectation of the auxiliary trait φ is given θ and its responses.

use faer::Mat;
use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::linalg::small_matrix::{SmallMatrix, TraitVector};
use crate::process::independent::PatternTables;
use crate::process::probability_tables::ProbabilityTables;
use crate::quadrature::grid::{Grid, InformationBound};
use crate::responses::Responses;
use crate::scoring::grids::{NODE_SPACING, TraitExtents};
use crate::scoring::problem::ScoringProblem;
use crate::simd::kernel;
use crate::simd::{AlignedVector, Table, exp, vectorized};

/// The floor of the logarithm of a conditional density, which prevents division by zero.
const MIN_LOG_DENSITY: f64 = -460.0;

pub struct TraitPrior<'a> {
    reported_trait_count: usize,
    extents: TraitExtents,
    auxiliary_trait: Option<AuxiliaryTrait<'a>>,
}

struct AuxiliaryTrait<'a> {
    responses: &'a Responses,
    nodes: Table,
    node_widths: Table,
    /// The probability of each response pattern at the nodes.
    patterns: Table,
    /// The trait's row of the precision matrix, divided by `residual_precision`, its diagonal entry.
    relative_precisions: TraitVector,
    residual_precision: f64,
}

impl<'a> TraitPrior<'a> {
    pub fn new(problem: &'a ScoringProblem<'a>, reported_trait_count: usize) -> Self {
        let extents = TraitExtents::new(problem, false);
        let auxiliary_trait = (reported_trait_count < problem.model.trait_count)
            .then(|| AuxiliaryTrait::new(problem, &extents));
        Self { reported_trait_count, extents, auxiliary_trait }
    }

    /// Returns a range that contains every posterior mode of the first trait.
    pub fn compute_posterior_range(&self) -> [f64; 2] {
        let nodes = build_trait_grid(&self.extents, 0).nodes;
        [nodes[0], nodes[nodes.len() - 1]]
    }

    pub fn has_auxiliary_trait(&self) -> bool {
        self.auxiliary_trait.is_some()
    }

    /// Tabulates the derivative of a unidimensional log prior at `points`: one row for each of
    /// `person_indices`, or a single row if there is no auxiliary trait.
    pub fn tabulate_derivatives(&self, points: &[f64], person_indices: &[usize]) -> Table {
        let Some(auxiliary) = &self.auxiliary_trait else {
            return Table::from_values(&points.iter().map(|x| -x).collect::<Vec<_>>());
        };
        let (nodes, width) = (auxiliary.nodes.values(0), auxiliary.nodes.width());
        let (mut likelihoods, mut densities) =
            (Table::zeros(person_indices.len(), width), Table::zeros(points.len(), width));
        vectorized!(simd => {
            for (row, &person_index) in person_indices.iter().enumerate() {
                auxiliary.compute_likelihood(simd, person_index, likelihoods.row_mut(row));
            }
            for (row, &x) in points.iter().enumerate() {
                for (density, nodes) in densities.row_mut(row).iter_mut().zip(auxiliary.nodes.row(0)) {
                    density.store(auxiliary.compute_density(nodes.load(simd), auxiliary.predict_mean(&[x])));
                }
            }
        });
        let moments = Mat::from_fn(points.len(), nodes.len(), |i, j| densities.values(i)[j] * nodes[j]);
        let totals = likelihoods.transform_rows(densities.as_matrix().transpose());
        let mut derivatives = likelihoods.transform_rows(moments.as_ref());
        let [own_precision, cross_precision, ..] = self.extents.precision().rows[0];
        for row in 0..derivatives.row_count() {
            for ((derivative, total), x) in
                derivatives.values_mut(row).iter_mut().zip(totals.values(row)).zip(points)
            {
                *derivative = -own_precision * x - cross_precision * *derivative / total;
            }
        }
        derivatives
    }
}

fn build_trait_grid(extents: &TraitExtents, t: usize) -> Grid {
    extents.build_grid(t, InformationBound::from_stratum(0), NODE_SPACING)
}

impl<'a> AuxiliaryTrait<'a> {
    fn new(problem: &'a ScoringProblem<'a>, extents: &TraitExtents) -> Self {
        let precision = extents.precision();
        let (trait_index, set_index) = (precision.size - 1, problem.model.item_sets.len() - 1);
        let (item_set, indexed) =
            (&problem.model.item_sets[set_index], &problem.data.indexed_responses[set_index]);
        debug_assert_eq!(item_set.traits, [trait_index]);
        let residual_precision = precision.rows[trait_index][trait_index];
        let grid = build_trait_grid(extents, trait_index);
        let (nodes, node_mask) =
            (Table::from_values(&grid.nodes), Table::from_values(&vec![1.0; grid.nodes.len()]));
        let item_tables = ProbabilityTables::new(item_set, indexed, &nodes, &node_mask, &problem.parameters);
        Self {
            responses: &indexed.responses,
            patterns: PatternTables::new(item_tables).patterns,
            nodes,
            node_widths: Table::from_values(&grid.widths),
            relative_precisions: precision.rows[trait_index].map(|entry| entry / residual_precision),
            residual_precision,
        }
    }

    /// Writes the person's likelihood times the node widths, up to a constant factor, to `output`.
    #[inline(always)]
    fn compute_likelihood<S: Simd>(&self, simd: S, person_index: usize, output: &mut [AlignedVector]) {
        let pattern_indices = self.responses.get_row(person_index);
        kernel::compute_posterior(
            simd,
            &self.patterns,
            pattern_indices,
            self.node_widths.row(0),
            1.0,
            output,
        );
    }

    /// Returns the regression of the auxiliary trait on the reported traits `theta`.
    #[inline(always)]
    fn predict_mean(&self, theta: &[f64]) -> f64 {
        -theta.iter().zip(self.relative_precisions).map(|(theta, entry)| theta * entry).sum::<f64>()
    }

    /// Returns the conditional density at `nodes`, up to a constant factor, given the predicted `mean`.
    #[inline(always)]
    fn compute_density<S: Simd>(&self, nodes: f64x8<S>, mean: f64) -> f64x8<S> {
        let residuals = nodes - mean;
        exp((residuals * residuals * (-0.5 * self.residual_precision)).max(MIN_LOG_DENSITY))
    }

    /// Returns the mean and the variance of the auxiliary trait, given `theta` and a person's `likelihood`.
    fn compute_moments(&self, theta: &[f64], likelihood: &[AlignedVector]) -> (f64, f64) {
        let predicted_mean = self.predict_mean(theta);
        vectorized!(simd => {
            let [mut total, mut first, mut second] = [f64x8::splat(simd, 0.0); 3];
            for (nodes, likelihood) in self.nodes.row(0).iter().zip(likelihood) {
                let nodes = nodes.load(simd);
                let mass = likelihood.load(simd) * self.compute_density(nodes, predicted_mean);
                total += mass;
                first += mass * nodes;
                second += mass * nodes * nodes;
            }
            let mean = first.reduce_sum() / total.reduce_sum();
            (mean, second.reduce_sum() / total.reduce_sum() - mean * mean)
        })
    }
}

/// The prior of the person that was loaded last.
pub struct PersonPrior<'a> {
    prior: &'a TraitPrior<'a>,
    auxiliary_likelihood: Vec<AlignedVector>,
}

impl<'a> PersonPrior<'a> {
    pub fn new(prior: &'a TraitPrior<'a>) -> Self {
        let width = prior.auxiliary_trait.as_ref().map_or(0, |auxiliary| auxiliary.nodes.width());
        Self { prior, auxiliary_likelihood: vec![AlignedVector::ZERO; width] }
    }

    pub fn load_person(&mut self, person_index: usize) {
        if let Some(auxiliary) = &self.prior.auxiliary_trait {
            let output = &mut self.auxiliary_likelihood;
            vectorized!(simd => auxiliary.compute_likelihood(simd, person_index, output));
        }
    }

    /// Returns the gradient and the negative Hessian of the log prior at `theta`.
    pub fn compute_derivatives(&self, theta: &TraitVector) -> (TraitVector, SmallMatrix) {
        let TraitPrior { reported_trait_count: size, extents, auxiliary_trait } = self.prior;
        let precision = extents.precision();
        let (mut point, mut variance) = (*theta, 0.0);
        if let Some(auxiliary) = auxiliary_trait {
            (point[*size], variance) = auxiliary.compute_moments(&theta[..*size], &self.auxiliary_likelihood);
        }
        let (product, last_row) = (precision.multiply_transposed(&point), precision.rows[precision.size - 1]);
        (
            std::array::from_fn(|t| if t < *size { -product[t] } else { 0.0 }),
            SmallMatrix::from_fn(*size, |s, t| precision.rows[s][t] - last_row[s] * last_row[t] * variance),
        )
    }
}
