//! The normal distribution in one and two dimensions.

use std::f64::consts::{PI, SQRT_2, TAU};

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::simd::{exp, vectorized};

pub fn compute_density(x: f64) -> f64 {
    (-0.5 * x * x).exp() / TAU.sqrt()
}

pub fn compute_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x / SQRT_2)
}

/// The inverse of [`compute_cdf`]. Newton's method converges monotonically from zero.
pub fn compute_quantile(p: f64) -> f64 {
    let mut x = 0.0;
    loop {
        let step = (p - compute_cdf(x)) / compute_density(x);
        x += step;
        if step.abs() < 1e-8 {
            return x;
        }
    }
}

/// The standard bivariate normal density with correlation `r`.
pub fn compute_bivariate_density(h: f64, k: f64, r: f64) -> f64 {
    let residual_variance = 1.0 - r * r;
    ((r * h * k - 0.5 * (h * h + k * k)) / residual_variance).exp() / (TAU * residual_variance.sqrt())
}

/// P(X < h, Y < k) - P(X < h) P(Y < k) for standard normals with correlation |r| < 1: the
/// covariance of two dichotomous items.
///
/// It is the integral of the joint density over the correlation (Plackett, 1954). The substitution
/// r = 2t / (1 + t^2) removes the singularity at 1, and each subinterval covers half the distance to 1.
pub fn compute_indicator_covariance(h: f64, k: f64, r: f64) -> f64 {
    const NODES: [f64; 4] =
        [0.183_434_642_495_649_8, 0.525_532_409_916_329, 0.796_666_477_413_626_7, 0.960_289_856_497_536_3];
    const WEIGHTS: [f64; 4] =
        [0.362_683_783_378_362, 0.313_706_645_877_887_3, 0.222_381_034_453_374_5, 0.101_228_536_290_376_3];
    let (product, squares) = (h * k * r.signum(), 0.5 * (h * h + k * k));
    let end = r.abs() / (1.0 + (1.0 - r * r).sqrt());
    vectorized!(simd => {
        let nodes =
            f64x8::simd_from(simd, std::array::from_fn(|i| if i < 4 { -NODES[i] } else { NODES[i - 4] }));
        let weights = f64x8::simd_from(simd, std::array::from_fn(|i| WEIGHTS[i % 4]));
        let (mut low, mut sum) = (0.0, 0.0);
        while low < end {
            let half_width = 0.5 * (end.min(0.5 * (1.0 + low)) - low);
            let t = nodes * half_width + (low + half_width);
            let scale = (t * t + 1.0).recip();
            let (sine, cosine) = (t * scale * 2.0, scale * 2.0 - 1.0);
            let exponent = (sine * product - squares) / (cosine * cosine);
            sum += half_width * (exp(exponent.max(-600.0)) * scale * weights).reduce_sum();
            low = 0.5 * (1.0 + low);
        }
        r.signum() * sum / PI
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indicator_covariance_matches_arcsine_law_at_zero_thresholds() {
        for r in [-0.999, -0.4, 0.0, 0.2, 0.8, 0.999] {
            assert!((compute_indicator_covariance(0.0, 0.0, r) - f64::asin(r) / TAU).abs() < 1e-12);
        }
    }

    #[test]
    fn indicator_covariance_matches_numerical_integration() {
        for (h, k, r) in [(0.5, -1.2, 0.6), (1.0, 1.1, 0.995), (-2.0, 0.3, -0.9)] {
            let compute_integrand =
                |x: f64| compute_density(x) * compute_cdf((k - r * x) / f64::sqrt(1.0 - r * r));
            let joint =
                (0..200_000).map(|i| compute_integrand(h - (f64::from(i) + 0.5) * 5e-5)).sum::<f64>() * 5e-5;
            assert!(
                (compute_indicator_covariance(h, k, r) - (joint - compute_cdf(h) * compute_cdf(k))).abs()
                    < 1e-8
            );
        }
    }

    #[test]
    fn quantile_inverts_cdf() {
        for p in [1e-7, 0.02, 0.5, 0.9, 1.0 - 1e-7] {
            assert!((compute_cdf(compute_quantile(p)) / p - 1.0).abs() < 1e-9);
        }
    }
}
