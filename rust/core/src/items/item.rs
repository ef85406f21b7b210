//! An item: its slopes on the traits and its [`ItemModel`]. Holds the formulas that all models share.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::items::model::{ExpectedTables, InformationPeak, ItemModel};
use crate::items::registry::{AnyItemModel, ItemFamily, dispatch};
use crate::items::statistics::ItemStatistics;
use crate::simd::{AlignedVector, Table, multiply_vectors};

/// The parameter values of one item.
#[derive(Clone, Debug)]
pub struct ItemParameters {
    pub slopes: Vec<f64>,
    /// Bit k is set if category k is absent, so that its intercept only makes its probability negligible.
    pub absent_category_bits: u32,
    model: AnyItemModel,
}

/// A function of an item's parameters.
pub struct DerivedParameter {
    pub value: f64,
    /// Pairs of a position in the item's parameters and a derivative, with the primary parameter first.
    pub gradient: Vec<(usize, f64)>,
}

impl ItemParameters {
    /// `intercepts` are those of categories 1, 2, ...
    pub fn new(family: ItemFamily, slopes: Vec<f64>, intercepts: &[f64], lower_asymptote: f64) -> Self {
        Self {
            slopes,
            absent_category_bits: 0,
            model: dispatch!(family, type Model => Model::new(intercepts, lower_asymptote).into()),
        }
    }

    pub fn family(&self) -> ItemFamily {
        self.model.family()
    }

    #[inline(always)]
    pub fn intercepts(&self) -> &[f64] {
        dispatch!(&self.model, model => model.intercepts())
    }

    /// The 3PL parameter c; 0 for other models.
    pub fn lower_asymptote(&self) -> f64 {
        dispatch!(&self.model, model => model.lower_asymptote())
    }

    #[inline(always)]
    pub fn category_count(&self) -> usize {
        self.intercepts().len() + 1
    }

    /// Returns SIMD vector `k` of the linear predictor z. `nodes` has one row per slope.
    #[inline(always)]
    pub fn compute_linear_predictor<S: Simd>(&self, simd: S, nodes: &Table, k: usize) -> f64x8<S> {
        let mut z = f64x8::splat(simd, 0.0);
        for (row, &slope) in self.slopes.iter().enumerate() {
            z += nodes.row(row)[k].load(simd) * slope;
        }
        z
    }

    /// Writes the category probabilities at `nodes` to `category_table`.
    #[inline(always)]
    pub fn tabulate_probabilities<S: Simd>(
        &self,
        simd: S,
        nodes: &Table,
        category_table: &mut [AlignedVector],
    ) {
        dispatch!(&self.model, model => for k in 0..nodes.width() {
            let z = self.compute_linear_predictor(simd, nodes, k);
            model.compute_probabilities(z, &mut category_table[k..], nodes.width());
        })
    }

    /// See [`ItemModel::compute_probabilities`].
    #[inline(always)]
    pub fn compute_probabilities<S: Simd>(&self, z: f64x8<S>, output: &mut [AlignedVector], stride: usize) {
        dispatch!(&self.model, model => model.compute_probabilities(z, output, stride))
    }

    /// See [`ItemModel::compute_first_derivatives`].
    #[inline(always)]
    pub fn compute_first_derivatives<S: Simd>(
        &self,
        simd: S,
        probabilities: &[AlignedVector],
        first: &mut [AlignedVector],
    ) {
        dispatch!(&self.model, model => model.compute_first_derivatives(simd, probabilities, first))
    }

    /// See [`ItemModel::compute_second_derivatives`].
    #[inline(always)]
    pub fn compute_second_derivatives<S: Simd>(
        &self,
        simd: S,
        probabilities: &[AlignedVector],
        first: &[AlignedVector],
        second: &mut [AlignedVector],
    ) {
        dispatch!(&self.model, model => model.compute_second_derivatives(simd, probabilities, first, second))
    }

    /// Writes one category table of log-probability derivatives per item parameter to `output`.
    #[inline(always)]
    pub fn compute_parameter_scores<S: Simd>(
        &self,
        simd: S,
        nodes: &Table,
        probabilities: &[AlignedVector],
        output: &mut [AlignedVector],
    ) {
        let size = probabilities.len();
        let (slope_scores, non_slope_scores) = output.split_at_mut(self.slopes.len() * size);
        self.compute_first_derivatives(simd, probabilities, &mut non_slope_scores[..size]);
        for (row, category_table) in slope_scores.chunks_exact_mut(size).enumerate() {
            category_table.copy_from_slice(&non_slope_scores[..size]);
            for scores in category_table.chunks_exact_mut(nodes.width()) {
                multiply_vectors(simd, scores, nodes.row(row));
            }
        }
        dispatch!(&self.model, model => model.compute_non_slope_scores(simd, probabilities, non_slope_scores))
    }

    /// See [`ItemModel::compute_hessian_term`].
    #[inline(always)]
    pub fn compute_hessian_term<S: Simd>(
        &self,
        simd: S,
        nodes: &Table,
        [probabilities, counts, scores]: [&[AlignedVector]; 3],
        positions: [usize; 2],
    ) -> f64 {
        let tables = ExpectedTables { nodes, slope_count: self.slopes.len(), probabilities, counts, scores };
        dispatch!(&self.model, model => model.compute_hessian_term(simd, tables, positions))
    }

    /// Appends the item's information peaks on the trait of `slope_index` to `peaks`. They determine
    /// the node density of the quadrature grid.
    pub fn append_information_peaks(&self, slope_index: usize, peaks: &mut Vec<InformationPeak>) {
        let (slope, start_index) = (self.slopes[slope_index], peaks.len());
        dispatch!(&self.model, model => model.append_information_peaks(peaks));
        // For a multidimensional item, the peak location depends on the other traits and is unbounded.
        let location_factor = f64::from(self.slopes.len() == 1);
        for peak in &mut peaks[start_index..] {
            *peak = InformationPeak {
                slope: location_factor * peak.slope * slope,
                intercept: location_factor * peak.intercept,
                max_information: peak.max_information * slope * slope,
            };
        }
    }

    /// Returns a: the slope of a unidimensional item, or the Euclidean norm of the slopes (Reckase, 2009).
    pub fn compute_discrimination(&self) -> DerivedParameter {
        let value = match self.slopes[..] {
            [slope] => slope,
            _ => self.slopes.iter().map(|slope| slope * slope).sum::<f64>().sqrt(),
        };
        DerivedParameter {
            value,
            gradient: self.slopes.iter().map(|slope| slope / value).enumerate().collect(),
        }
    }

    /// Returns the difficulty b of `category`, which is at least 1.
    pub fn compute_difficulty(&self, category: usize) -> DerivedParameter {
        let DerivedParameter { value: a, gradient: slope_gradient } = self.compute_discrimination();
        let (index, baseline_index) =
            (category - 1, self.family().get_baseline_category(category).checked_sub(1));
        let d = self.intercepts()[index] - baseline_index.map_or(0.0, |index| self.intercepts()[index]);
        let intercept_gradient = std::iter::once((index, -1.0 / a))
            .chain(baseline_index.map(|index| (index, 1.0 / a)))
            .map(|(index, derivative)| (self.slopes.len() + index, derivative));
        let slope_gradient =
            slope_gradient.into_iter().map(|(position, derivative)| (position, derivative * d / (a * a)));
        DerivedParameter { value: -d / a, gradient: intercept_gradient.chain(slope_gradient).collect() }
    }

    /// Returns the mean of the item's difficulties on the line along which all of its traits are equal.
    pub fn compute_location(&self) -> f64 {
        let (sum, step_count) = self.sum_step_intercepts();
        -sum / (step_count * self.slopes.iter().sum::<f64>())
    }

    /// Returns -a times the mean of the item's difficulties, which is finite even if a is 0.
    pub fn compute_mean_step_intercept(&self) -> f64 {
        let (sum, step_count) = self.sum_step_intercepts();
        sum / step_count
    }

    /// Returns -a times the sum of the difficulties, and their number. Absent categories are skipped.
    fn sum_step_intercepts(&self) -> (f64, f64) {
        let (family, mut skipped_bits) = (self.family(), self.absent_category_bits);
        let (mut sum, mut step_count) = (0.0, 0.0);
        for category in (1..self.category_count()).rev() {
            if skipped_bits & (1 << category) != 0 {
                continue;
            }
            // An intercept already sums the difficulties of its chain of baseline categories.
            sum += self.intercepts()[category - 1];
            step_count += family.get_shift_multiplier(category);
            let mut baseline = category;
            while baseline > 0 {
                baseline = family.get_baseline_category(baseline);
                skipped_bits |= 1 << baseline;
            }
        }
        (sum, step_count)
    }

    /// Returns the same item as a function of a linear predictor that is smaller by `shift`.
    pub fn absorb_shift(self, shift: f64) -> Self {
        let (family, lower_asymptote) = (self.family(), self.lower_asymptote());
        let shift_intercept =
            |(category, d): (usize, &f64)| d + family.get_shift_multiplier(category) * shift;
        let intercepts: Vec<f64> = (1..).zip(self.intercepts()).map(shift_intercept).collect();
        Self {
            absent_category_bits: self.absent_category_bits,
            ..Self::new(family, self.slopes, &intercepts, lower_asymptote)
        }
    }

    /// Returns starting values for a normal trait with the given `mean` and `sd`. They keep this item's
    /// slopes and lower asymptote, except where those are NaN.
    pub fn estimate_initial_values(&self, statistics: &ItemStatistics, mean: f64, sd: f64) -> Self {
        let &ItemStatistics { category_counts, item_rest_correlation } = statistics;
        let slope = dispatch!(&self.model, model => model.estimate_slope(category_counts, item_rest_correlation))
            / (self.slopes.len() as f64).sqrt();
        let slopes: Vec<f64> = self
            .slopes
            .iter()
            .map(|&specified| if specified.is_nan() { slope / sd } else { specified })
            .collect();
        let (predictor_mean, predictor_variance) =
            (slopes[0] * mean, slopes.iter().map(|slope| (slope * sd).powi(2)).sum());
        let model = dispatch!(&self.model, model => model.match_category_counts(category_counts, predictor_variance).into());
        Self { slopes, model, ..*self }.absorb_shift(-predictor_mean)
    }
}
