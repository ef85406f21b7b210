//! Polynomial interpolation on [-1, 1] at one SIMD vector of Chebyshev points.

use std::sync::LazyLock;

use faer::Mat;
use faer::linalg::solvers::DenseSolveCore;
use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::simd::{AlignedVector, LANES};

/// Returns the Chebyshev-Lobatto points in ascending order from -1 to 1.
pub fn compute_chebyshev_points() -> [f64; LANES] {
    std::array::from_fn(|k| -(std::f64::consts::PI * k as f64 / (LANES - 1) as f64).cos())
}

/// Per Chebyshev point, the coefficients of the polynomial that is 1 there and 0 at the other points.
static LAGRANGE_BASIS: LazyLock<[AlignedVector; LANES]> = LazyLock::new(|| {
    let inverse =
        Mat::from_fn(LANES, LANES, |point, power| compute_chebyshev_points()[point].powi(power as i32))
            .full_piv_lu()
            .inverse();
    std::array::from_fn(|point| AlignedVector(std::array::from_fn(|power| inverse[(power, point)])))
});

/// Monomial coefficients in ascending order of degree.
pub struct Polynomial([f64; LANES]);

impl Polynomial {
    #[inline(always)]
    pub fn from_values<S: Simd>(simd: S, values: &AlignedVector) -> Self {
        let mut sum = f64x8::splat(simd, 0.0);
        for (basis, value) in LAGRANGE_BASIS.iter().zip(values.0) {
            sum += basis.load(simd) * value;
        }
        Self(*sum)
    }

    /// Returns the value and the derivative at `t`, by Horner's method.
    #[inline(always)]
    pub fn evaluate_with_derivative(&self, t: f64) -> (f64, f64) {
        self.0
            .iter()
            .rev()
            .fold((0.0, 0.0), |(value, slope), coefficient| (value * t + coefficient, slope * t + value))
    }

    /// Returns the integral from -1 to `t`.
    #[inline(always)]
    pub fn compute_integral(&self, t: f64) -> f64 {
        let antiderivative = |t: f64| {
            self.0
                .iter()
                .enumerate()
                .rev()
                .fold(0.0, |sum, (power, c)| (sum + c * (1.0 / (power + 1) as f64)) * t)
        };
        antiderivative(t) - antiderivative(-1.0)
    }

    /// Returns a root and the derivative there, by Newton's method safeguarded with bisection. `values`
    /// holds the values at the Chebyshev points; the first must be positive and the last non-positive.
    #[inline(always)]
    pub fn find_descending_root(&self, values: &AlignedVector) -> (f64, f64) {
        let (first, last) = (values.0[0], values.0[LANES - 1]);
        let (mut low, mut high, mut t) = (-1.0, 1.0, 2.0 * first / (first - last) - 1.0);
        let mut derivative = f64::NAN;
        for _ in 0..60 {
            let (value, slope) = self.evaluate_with_derivative(t);
            (low, high) = if value > 0.0 { (t, high) } else { (low, t) };
            let step = -value / slope;
            derivative = slope;
            if step.abs() < 1e-7 {
                return (t + step, slope);
            }
            t = if low < t + step && t + step < high { t + step } else { 0.5 * (low + high) };
        }
        (t, derivative)
    }
}
