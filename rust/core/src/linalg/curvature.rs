//! Damped curvature matrices, and linear solves restricted to the free parameters.

use faer::linalg::solvers::{DenseSolveCore, Llt, Solve};
use faer::{ColMut, Mat, Side};

use crate::linalg::block_diagonal::BlockDiagonal;

/// A symmetric matrix, stored densely or, for large models, as its diagonal blocks.
pub enum SymmetricMatrix {
    Blocks(BlockDiagonal),
    Dense(Mat<f64>),
}

impl SymmetricMatrix {
    pub fn as_curvature(&self) -> Curvature<'_> {
        match self {
            Self::Blocks(blocks) => Curvature::Blocks(blocks),
            Self::Dense(matrix) => Curvature::Dense(matrix),
        }
    }

    /// Returns A B A, where A is `self` and B is `middle`. Both must use the same storage variant.
    pub fn compute_sandwich(&self, middle: &Self) -> Self {
        match (self, middle) {
            (Self::Blocks(outer), Self::Blocks(middle)) => Self::Blocks(outer.compute_sandwich(middle)),
            (Self::Dense(outer), Self::Dense(middle)) => Self::Dense(outer * middle * outer),
            _ => unreachable!("sandwich operands must both be Blocks or both be Dense"),
        }
    }

    /// Returns the entry at (`row`, `column`), which is zero outside the stored blocks.
    pub fn get_entry(&self, row: usize, column: usize) -> f64 {
        match self {
            Self::Blocks(blocks) => blocks.get_entry(row, column),
            Self::Dense(matrix) => matrix[(row, column)],
        }
    }
}

/// A borrowed approximation of the negative Hessian.
#[derive(Clone, Copy)]
pub enum Curvature<'a> {
    Blocks(&'a BlockDiagonal),
    Dense(&'a Mat<f64>),
}

/// A factorization of the damped curvature, restricted to the free parameters.
pub enum Solver {
    Blocks(BlockDiagonal),
    Dense { free_indices: Vec<usize>, factor: Llt<f64> },
}

impl Curvature<'_> {
    /// Adds `coefficient` times column `index` to `sum`.
    pub fn add_column(&self, index: usize, coefficient: f64, sum: &mut [f64]) {
        match self {
            Self::Blocks(blocks) => {
                blocks.iter_row(index).for_each(|(row, value)| sum[row] += coefficient * value)
            }
            Self::Dense(matrix) => sum
                .iter_mut()
                .zip(matrix.col_as_slice(index))
                .for_each(|(sum, value)| *sum += coefficient * value),
        }
    }

    /// Adds `ridge` to the diagonal and factorizes the submatrix selected by `free_mask`. Returns
    /// `None` if that submatrix is not positive definite.
    pub fn factorize_damped(&self, free_mask: &[bool], ridge: &[f64]) -> Option<Solver> {
        match self {
            Self::Blocks(blocks) => {
                let mut damped = (*blocks).clone();
                ridge.iter().enumerate().for_each(|(index, &value)| damped.add_entry(index, index, value));
                damped.compute_inverse(free_mask).map(Solver::Blocks)
            }
            Self::Dense(matrix) => {
                let free_indices: Vec<usize> = find_true_indices(free_mask);
                let mut submatrix = extract_submatrix(matrix, &free_indices);
                free_indices.iter().enumerate().for_each(|(k, &index)| submatrix[(k, k)] += ridge[index]);
                Some(Solver::Dense { factor: submatrix.llt(Side::Lower).ok()?, free_indices })
            }
        }
    }
}

fn find_true_indices(mask: &[bool]) -> Vec<usize> {
    (0..mask.len()).filter(|&index| mask[index]).collect()
}

/// Returns the ascending eigenvalues of the `free_mask` submatrix of `matrix` in units of `scales`,
/// and the eigenvectors as directions in the full, unscaled parameter space.
pub fn compute_eigendecomposition(
    matrix: &Mat<f64>,
    free_mask: &[bool],
    scales: &[f64],
) -> Option<(Vec<f64>, Mat<f64>)> {
    let free_indices = find_true_indices(free_mask);
    let scaled = Mat::from_fn(free_indices.len(), free_indices.len(), |i, j| {
        matrix[(free_indices[i], free_indices[j])] * scales[free_indices[i]] * scales[free_indices[j]]
    });
    let eigen = scaled.self_adjoint_eigen(Side::Lower).ok()?;
    let mut eigenvectors = Mat::zeros(free_mask.len(), free_indices.len());
    for (i, &index) in free_indices.iter().enumerate() {
        eigenvectors.row_mut(index).copy_from(eigen.U().row(i) * scales[index]);
    }
    Some((eigen.S().column_vector().iter().copied().collect(), eigenvectors))
}

fn extract_submatrix(matrix: &Mat<f64>, indices: &[usize]) -> Mat<f64> {
    let mut submatrix = Mat::zeros(indices.len(), indices.len());
    for (k, &index) in indices.iter().enumerate() {
        let column = matrix.col_as_slice(index);
        submatrix.col_as_slice_mut(k).iter_mut().zip(indices).for_each(|(entry, &row)| *entry = column[row]);
    }
    submatrix
}

impl Solver {
    /// Returns the `size` x `size` inverse, with zero rows and columns for parameters that are not free.
    pub fn into_inverse(self, size: usize) -> SymmetricMatrix {
        match self {
            Self::Blocks(inverse) => SymmetricMatrix::Blocks(inverse),
            Self::Dense { free_indices, factor } => {
                let (submatrix, mut inverse) = (factor.inverse(), Mat::zeros(size, size));
                for (j, &column) in free_indices.iter().enumerate() {
                    free_indices
                        .iter()
                        .enumerate()
                        .for_each(|(i, &row)| inverse[(row, column)] = submatrix[(i, j)]);
                }
                SymmetricMatrix::Dense(inverse)
            }
        }
    }

    /// Solves for the right-hand side `vector`. Entries of parameters that are not free are zero.
    pub fn solve_system(&self, vector: &[f64]) -> Vec<f64> {
        match self {
            Self::Blocks(inverse) => inverse.multiply_vector(vector),
            Self::Dense { free_indices, factor } => {
                let mut subvector: Vec<f64> = free_indices.iter().map(|&index| vector[index]).collect();
                factor.solve_in_place(ColMut::from_slice_mut(&mut subvector).as_mat_mut());
                let mut solution = vec![0.0; vector.len()];
                free_indices.iter().zip(subvector).for_each(|(&index, value)| solution[index] = value);
                solution
            }
        }
    }
}

/// Returns the diagonal `damping / scale^2` that Levenberg damping adds to the curvature.
pub fn compute_ridge(scales: &[f64], damping: f64) -> Vec<f64> {
    scales.iter().map(|scale| damping / (scale * scale)).collect()
}
