//! The vector functions that the kernels share.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u64x8};

use crate::simd::table::{AlignedVector, LANES};

#[inline(always)]
pub fn add_vectors<S: Simd>(simd: S, sum: &mut [AlignedVector], term: &[AlignedVector]) {
    for (sum, term) in sum.iter_mut().zip(term) {
        sum.add_vector(term.load(simd));
    }
}

#[inline(always)]
pub fn add_scaled_vectors<S: Simd>(simd: S, sum: &mut [AlignedVector], scale: f64, term: &[AlignedVector]) {
    for (sum, term) in sum.iter_mut().zip(term) {
        sum.add_vector(term.load(simd) * scale);
    }
}

#[inline(always)]
pub fn multiply_vectors<S: Simd>(simd: S, product: &mut [AlignedVector], factor: &[AlignedVector]) {
    for (product, factor) in product.iter_mut().zip(factor) {
        product.store(product.load(simd) * factor.load(simd));
    }
}

#[inline(always)]
pub fn compute_dot_product<S: Simd>(simd: S, left: &[AlignedVector], right: &[AlignedVector]) -> f64 {
    let mut sum = f64x8::splat(simd, 0.0);
    for (left, right) in left.iter().zip(right) {
        sum += left.load(simd) * right.load(simd);
    }
    sum.reduce_sum()
}

/// Returns the sum of the elementwise product of `weights`, `left` and `right`.
#[inline(always)]
pub fn compute_weighted_dot_product<S: Simd>(
    simd: S,
    weights: &[AlignedVector],
    left: &[AlignedVector],
    right: &[AlignedVector],
) -> f64 {
    let mut sum = f64x8::splat(simd, 0.0);
    for ((weight, left), right) in weights.iter().zip(left).zip(right) {
        sum += weight.load(simd) * left.load(simd) * right.load(simd);
    }
    sum.reduce_sum()
}

/// Transposes a `LANES` x `LANES` matrix.
#[inline(always)]
pub fn transpose_block<S: Simd>(mut block: [f64x8<S>; LANES]) -> [f64x8<S>; LANES] {
    for _ in 0..LANES.ilog2() {
        let previous = block;
        for k in 0..LANES / 2 {
            (block[2 * k], block[2 * k + 1]) = previous[k].interleave(previous[k + LANES / 2]);
        }
    }
    block
}

/// Computes e^x for |x| < 700, with a relative error of about 1e-15. It uses no fused multiply-add, so
/// the result is bit-identical at every SIMD level.
#[inline(always)]
pub fn exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    // Adding 1.5 * 2^52 rounds to an integer, which is then stored in the low bits.
    const ROUNDING_OFFSET: f64 = 6_755_399_441_055_744.0;
    const LN_2: (f64, f64) = (0.693_145_751_953_125, 1.428_606_820_309_417_3e-6);
    const TAYLOR: [f64; 13] = {
        let (mut terms, mut k) = ([1.0; 13], 1);
        while k < terms.len() {
            terms[k] = terms[k - 1] / k as f64;
            k += 1;
        }
        terms
    };
    let shifted = x * std::f64::consts::LOG2_E + ROUNDING_OFFSET;
    let exponent = shifted - ROUNDING_OFFSET;
    let remainder = x - exponent * LN_2.0 - exponent * LN_2.1;
    // Even and odd powers form two independent Horner chains, for instruction-level parallelism.
    let square = remainder * remainder;
    let (mut even, mut odd) = (f64x8::splat(x.simd, TAYLOR[12]), f64x8::splat(x.simd, 0.0));
    for k in (0..6).rev() {
        even = even * square + TAYLOR[2 * k];
        odd = odd * square + TAYLOR[2 * k + 1];
    }
    let power: u64x8<S> = (shifted.to_bits() + 1023) << 52;
    (even + odd * remainder) * f64x8::from_bits(power)
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;

    use super::*;
    use crate::simd::level::{LEVELS, set_level};

    #[test]
    fn exp_matches_std_and_is_bit_identical_across_levels() {
        for step in -2000..2000 {
            let x = f64::from(step) * 0.3471;
            let evaluate_exp =
                |level: Level| fearless_simd::dispatch!(level, simd => exp(f64x8::splat(simd, x))[0]);
            let actual = evaluate_exp(LEVELS[0].1);
            assert!((actual / x.exp() - 1.0).abs() < 2e-15, "exp({x})");
            assert!(LEVELS.iter().all(|(_, level)| evaluate_exp(*level) == actual));
        }
    }

    #[test]
    fn set_level_rejects_unknown_name() {
        assert!(set_level("unknown").is_err());
    }
}
