//! Category probabilities and their derivatives in the linear predictor z, for scoring and diagnostics.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::items::item::ItemParameters;
use crate::simd::{AlignedVector, Table};

/// Category tables of P, P' / P and P'' / P for one item.
#[derive(Default)]
pub struct ItemDerivatives {
    pub probabilities: Vec<AlignedVector>,
    pub first: Vec<AlignedVector>,
    pub second: Vec<AlignedVector>,
    width: usize,
}

impl ItemDerivatives {
    #[inline(always)]
    pub fn tabulate_item<S: Simd>(&mut self, simd: S, item: &ItemParameters, nodes: &Table) {
        self.width = nodes.width();
        for category_table in [&mut self.probabilities, &mut self.first, &mut self.second] {
            category_table.resize(item.category_count() * self.width, AlignedVector::ZERO);
        }
        item.tabulate_probabilities(simd, nodes, &mut self.probabilities);
        item.compute_first_derivatives(simd, &self.probabilities, &mut self.first);
        item.compute_second_derivatives(simd, &self.probabilities, &self.first, &mut self.second);
    }

    /// Returns SIMD vector `k` of the sum over categories of P' times `category_table`. Passing `first`
    /// gives the Fisher information, and passing `second` gives Warm's (1989) J.
    #[inline(always)]
    pub fn sum_derivative_products<S: Simd>(
        &self,
        simd: S,
        category_table: &[AlignedVector],
        k: usize,
    ) -> f64x8<S> {
        let mut sum = f64x8::splat(simd, 0.0);
        for index in (k..category_table.len()).step_by(self.width) {
            sum += self.probabilities[index].load(simd)
                * self.first[index].load(simd)
                * category_table[index].load(simd);
        }
        sum
    }
}
