//! Trait-by-trait matrices. They are stack-allocated because they are created once per person.

pub const MAX_TRAIT_COUNT: usize = 8;

/// One value per trait, padded with zeros.
pub type TraitVector = [f64; MAX_TRAIT_COUNT];

#[derive(Clone, Copy, Debug)]
pub struct SmallMatrix {
    pub size: usize,
    pub rows: [TraitVector; MAX_TRAIT_COUNT],
}

impl SmallMatrix {
    #[inline(always)]
    pub fn zeros(size: usize) -> Self {
        Self { size, rows: [[0.0; MAX_TRAIT_COUNT]; MAX_TRAIT_COUNT] }
    }

    #[inline(always)]
    pub fn from_fn(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut matrix = Self::zeros(size);
        for (row, entries) in matrix.rows[..size].iter_mut().enumerate() {
            (0..size).for_each(|column| entries[column] = entry(row, column));
        }
        matrix
    }

    /// Adds `coefficient` * x x'.
    #[inline(always)]
    pub fn add_outer_product(&mut self, coefficient: f64, x: &TraitVector) {
        for (row, scale) in self.rows.iter_mut().zip(x).take(self.size) {
            *row = std::array::from_fn(|k| row[k] + coefficient * scale * x[k]);
        }
    }

    /// Returns A' x, where A is `self`.
    #[inline(always)]
    pub fn multiply_transposed(&self, x: &TraitVector) -> TraitVector {
        let terms = self.rows.iter().zip(x).take(self.size);
        terms.fold([0.0; MAX_TRAIT_COUNT], |sum, (row, scale)| {
            std::array::from_fn(|k| sum[k] + scale * row[k])
        })
    }

    /// Returns x' A x, where A is `self`.
    #[inline(always)]
    pub fn compute_quadratic_form(&self, x: &TraitVector) -> f64 {
        self.multiply_transposed(x).iter().zip(x).map(|(a, b)| a * b).sum()
    }

    /// Returns the upper triangular U with U' U = `self`, or `None` if `self` is not positive definite.
    #[inline(always)]
    pub fn compute_cholesky(&self) -> Option<Self> {
        let mut factor = Self::zeros(self.size);
        for k in 0..self.size {
            for j in k..self.size {
                let residual =
                    self.rows[k][j] - (0..k).map(|i| factor.rows[i][k] * factor.rows[i][j]).sum::<f64>();
                factor.rows[k][j] = if j == k {
                    Some(residual).filter(|pivot| *pivot > 0.0)?.sqrt()
                } else {
                    residual / factor.rows[k][k]
                };
            }
        }
        Some(factor)
    }

    /// Solves U' z = x for z by forward substitution, where `self` is the Cholesky factor U.
    #[inline(always)]
    pub fn solve_transposed(&self, x: &TraitVector) -> TraitVector {
        let mut z = *x;
        for k in 0..self.size {
            z[k] = (z[k] - (0..k).map(|j| self.rows[j][k] * z[j]).sum::<f64>()) / self.rows[k][k];
        }
        z
    }

    /// Returns the inverse, or `None` if `self` is not positive definite.
    pub fn compute_inverse(&self) -> Option<Self> {
        let (factor, mut columns) = (self.compute_cholesky()?, Self::zeros(self.size));
        (0..self.size).for_each(|k| {
            columns.rows[k] = factor.solve_transposed(&std::array::from_fn(|j| f64::from(j == k)))
        });
        Some(Self::from_fn(self.size, |i, j| {
            columns.rows[i].iter().zip(columns.rows[j]).map(|(a, b)| a * b).sum()
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inverse_round_trips_vector_and_is_none_for_indefinite_matrix() {
        let build_matrix = |r: f64| SmallMatrix::from_fn(3, |i, j| if i == j { 1.0 + i as f64 } else { r });
        let x = [1.0, -2.0, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0];
        let round_trip = build_matrix(0.7)
            .compute_inverse()
            .unwrap()
            .multiply_transposed(&build_matrix(0.7).multiply_transposed(&x));
        assert!(round_trip.iter().zip(x).all(|(a, b)| (a - b).abs() < 1e-12));
        assert!(build_matrix(1.5).compute_inverse().is_none());
    }
}
