//! The two inner loops: a posterior as a product of table rows, and its scatter-add into table rows.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u64x8};

use crate::simd::table::{AlignedVector, Table};

/// Every factor is at most 1, so a node that underflowed is negligible if the total exceeds this value.
const MIN_UNSCALED_TOTAL: f64 = 1e-280;
/// With more patterns than this, the unscaled product is almost always below `MIN_UNSCALED_TOTAL`.
const MAX_UNSCALED_PATTERN_COUNT: usize = 350;
/// Nodes below this proportion of a posterior's total are omitted from the expected counts.
const MIN_RELATIVE_WEIGHT: f64 = 1e-14;
/// Patterns between two rescalings. A node that underflows within one interval remains negligible.
const RESCALE_INTERVAL: usize = 3;
/// The fraction bits of an `f64`.
const FRACTION_MASK: u64 = (1 << 52) - 1;

/// Calls a const-generic function on tiles of at most 6 vectors, which fit in registers.
macro_rules! dispatch_tiles {
    ($width:expr, $tile:ident $arguments:tt, $first:ident) => {{
        let mut $first = 0;
        while $width - $first > 6 {
            $tile::<S, 4> $arguments;
            $first += 4;
        }
        match $width - $first {
            1 => $tile::<S, 1> $arguments,
            2 => $tile::<S, 2> $arguments,
            3 => $tile::<S, 3> $arguments,
            4 => $tile::<S, 4> $arguments,
            5 => $tile::<S, 5> $arguments,
            _ => $tile::<S, 6> $arguments,
        }
    }};
}

/// A positive number as `fraction` x 2^`exponent`, for products that would underflow.
#[derive(Clone, Copy)]
pub struct ScaledFloat {
    fraction: f64,
    exponent: i64,
}

impl ScaledFloat {
    pub const ONE: Self = Self { fraction: 1.0, exponent: 0 };

    #[inline(always)]
    pub fn new(value: f64) -> Self {
        Self::ONE.multiply_by(Self { fraction: value, exponent: 0 })
    }

    #[inline(always)]
    pub fn multiply_by(self, other: Self) -> Self {
        let (fraction, exponent) = split_float(self.fraction * other.fraction);
        Self { fraction, exponent: exponent + self.exponent + other.exponent }
    }

    pub fn ln(self) -> f64 {
        self.fraction.ln() + self.exponent as f64 * std::f64::consts::LN_2
    }
}

/// Splits a positive normal `value` into a fraction in [1, 2) and a base-2 exponent.
#[inline(always)]
fn split_float(value: f64) -> (f64, i64) {
    let bits = value.to_bits();
    (f64::from_bits(bits & FRACTION_MASK | 1.0f64.to_bits()), (bits >> 52) as i64 - 1023)
}

/// A weighted sum of log-likelihoods. Terms with weight 1 are multiplied, which avoids a logarithm each.
pub struct LogLikelihoodSum {
    product: ScaledFloat,
    sum: f64,
}

impl LogLikelihoodSum {
    pub const ZERO: Self = Self { product: ScaledFloat::ONE, sum: 0.0 };

    #[inline(always)]
    pub fn add_likelihood(&mut self, weight: f64, likelihood: ScaledFloat) {
        if weight == 1.0 {
            self.product = self.product.multiply_by(likelihood);
        } else {
            self.sum += weight * likelihood.ln();
        }
    }

    pub fn compute_total(&self) -> f64 {
        self.product.ln() + self.sum
    }
}

/// Writes the product of `prior` and the rows `pattern_indices` of `table` to `out`, scaled to sum to
/// `weight`. Returns the sum before scaling, which is the marginal likelihood.
#[inline(always)]
pub fn compute_posterior<S: Simd>(
    simd: S,
    table: &Table,
    pattern_indices: &[u32],
    prior: &[AlignedVector],
    weight: f64,
    out: &mut [AlignedVector],
) -> ScaledFloat {
    let (mut sum, mut exponent) = (f64x8::splat(simd, 0.0), 0);
    if pattern_indices.len() <= MAX_UNSCALED_PATTERN_COUNT {
        dispatch_tiles!(
            out.len(),
            multiply_tile(simd, table, pattern_indices, prior, out, first, &mut sum),
            first
        );
    }
    let mut total = sum.reduce_sum();
    if total < MIN_UNSCALED_TOTAL {
        (total, exponent) = simd.vectorize(
            #[inline(always)]
            || compute_scaled_product(simd, table, pattern_indices, prior, 0, out),
        );
    }
    let scale = weight / total;
    for vector in out {
        vector.store(vector.load(simd) * scale);
    }
    ScaledFloat::ONE.multiply_by(ScaledFloat { fraction: total, exponent })
}

#[inline(always)]
fn multiply_tile<S: Simd, const N: usize>(
    simd: S,
    table: &Table,
    pattern_indices: &[u32],
    prior: &[AlignedVector],
    out: &mut [AlignedVector],
    first: usize,
    sum: &mut f64x8<S>,
) {
    let mut product: [f64x8<S>; N] = load_tile(simd, &prior[first..]);
    let (vectors, width) = (table.vectors(), out.len());
    for &pattern_index in pattern_indices {
        let start = pattern_index as usize * width + first;
        let row = &vectors[start..start + N];
        for k in 0..N {
            product[k] *= row[k].load(simd);
        }
    }
    for (vector, value) in out[first..first + N].iter_mut().zip(product) {
        vector.store(value);
        *sum += value;
    }
}

#[inline(always)]
fn load_tile<S: Simd, const N: usize>(simd: S, vectors: &[AlignedVector]) -> [f64x8<S>; N] {
    let mut tile = [f64x8::splat(simd, 0.0); N];
    for (value, vector) in tile.iter_mut().zip(&vectors[..N]) {
        *value = vector.load(simd);
    }
    tile
}

/// Computes the product of [`compute_posterior`] with one exponent per node, for long tests on which it
/// may underflow. A common exponent would lose nodes whose partial product is small but whose final
/// product is not. `prior` and `out` start at vector `offset` of `table`.
#[inline(always)]
pub fn compute_scaled_product<S: Simd>(
    simd: S,
    table: &Table,
    pattern_indices: &[u32],
    prior: &[AlignedVector],
    offset: usize,
    out: &mut [AlignedVector],
) -> (f64, i64) {
    let mut exponents = vec![AlignedVector::ZERO; out.len()];
    dispatch_tiles!(
        out.len(),
        multiply_scaled_tile(
            simd,
            table,
            pattern_indices,
            &prior[first..],
            &mut out[first..],
            &mut exponents[first..],
            offset + first
        ),
        first
    );
    let (out, exponents): (&mut [f64], &[i64]) =
        (bytemuck::cast_slice_mut(out), bytemuck::cast_slice(&exponents));
    let max_exponent = exponents.iter().copied().max().unwrap_or(0);
    for (value, exponent) in out.iter_mut().zip(exponents) {
        // The cutoff 2^-600 is far above the subnormal range, where arithmetic is slow.
        *value *= if exponent - max_exponent > -600 {
            f64::from_bits(((exponent - max_exponent + 1023) as u64) << 52)
        } else {
            0.0
        };
    }
    (out.iter().sum(), max_exponent - 1023 * pattern_indices.len().div_ceil(RESCALE_INTERVAL) as i64)
}

/// Writes fractions to `out`, and sums of biased exponents to the bits of `exponents`.
#[inline(always)]
fn multiply_scaled_tile<S: Simd, const N: usize>(
    simd: S,
    table: &Table,
    pattern_indices: &[u32],
    prior: &[AlignedVector],
    out: &mut [AlignedVector],
    exponents: &mut [AlignedVector],
    first: usize,
) {
    let (mut fractions, mut sums) = (load_tile::<S, N>(simd, prior), [u64x8::splat(simd, 0); N]);
    for batch in pattern_indices.chunks(RESCALE_INTERVAL) {
        for &pattern_index in batch {
            let row = &table.row(pattern_index as usize)[first..first + N];
            for k in 0..N {
                fractions[k] *= row[k].load(simd);
            }
        }
        for k in 0..N {
            let bits: u64x8<S> = fractions[k].to_bits();
            sums[k] += bits >> 52;
            fractions[k] = f64x8::from_bits(bits & FRACTION_MASK | 1.0f64.to_bits());
        }
    }
    for k in 0..N {
        out[k].store(fractions[k]);
        exponents[k].store(f64x8::<S>::from_bits(sums[k]));
    }
}

/// Adds `weights` to the rows `pattern_indices` of `table`.
#[inline(always)]
pub fn scatter_weights<S: Simd>(
    simd: S,
    table: &mut Table,
    pattern_indices: &[u32],
    weights: &[AlignedVector],
) {
    let support = find_support(simd, weights);
    dispatch_tiles!(
        support.len(),
        scatter_tile(simd, table, pattern_indices, weights, support.start + first),
        first
    );
}

/// Returns the range of vectors with non-negligible `weights`, which is short relative to a large grid.
#[inline(always)]
pub fn find_support<S: Simd>(simd: S, weights: &[AlignedVector]) -> Range<usize> {
    let (mut start, mut end, mut total) = (0, weights.len(), f64x8::splat(simd, 0.0));
    if end > 4 {
        for vector in weights {
            total += vector.load(simd);
        }
        let threshold = MIN_RELATIVE_WEIGHT * total.reduce_sum();
        while start + 1 < end && weights[start].load(simd).simd_le(threshold).all_true() {
            start += 1;
        }
        while start + 1 < end && weights[end - 1].load(simd).simd_le(threshold).all_true() {
            end -= 1;
        }
    }
    start..end
}

#[inline(always)]
fn scatter_tile<S: Simd, const N: usize>(
    simd: S,
    table: &mut Table,
    pattern_indices: &[u32],
    weights: &[AlignedVector],
    first: usize,
) {
    let (vectors, width) = (table.vectors_mut(), weights.len());
    let weights: [f64x8<S>; N] = load_tile(simd, &weights[first..]);
    for &pattern_index in pattern_indices {
        let start = pattern_index as usize * width + first;
        let row = &mut vectors[start..start + N];
        for k in 0..N {
            row[k].add_vector(weights[k]);
        }
    }
}

/// Writes the sum of the rows `pattern_indices` of `table` to `out`, starting at vector `offset`.
#[inline(always)]
pub fn gather_rows<S: Simd>(
    simd: S,
    table: &Table,
    pattern_indices: &[u32],
    offset: usize,
    out: &mut [AlignedVector],
) {
    dispatch_tiles!(
        out.len(),
        gather_tile(simd, table, pattern_indices, offset + first, &mut out[first..]),
        first
    );
}

#[inline(always)]
fn gather_tile<S: Simd, const N: usize>(
    simd: S,
    table: &Table,
    pattern_indices: &[u32],
    first: usize,
    out: &mut [AlignedVector],
) {
    let mut sum = [f64x8::splat(simd, 0.0); N];
    let (vectors, width) = (table.vectors(), table.width());
    for &pattern_index in pattern_indices {
        let start = pattern_index as usize * width + first;
        let row = &vectors[start..start + N];
        for k in 0..N {
            sum[k] += row[k].load(simd);
        }
    }
    out[..N].iter_mut().zip(sum).for_each(|(vector, value)| vector.store(value));
}
