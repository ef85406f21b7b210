//! Blocked inversion of a large Cholesky factor, with an interrupt check between blocks.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, Par, Side};

use crate::Result;
use crate::runtime::Runtime;

const BLOCK_SIZE: usize = 256;

/// Overwrites the lower triangle of the symmetric `matrix` with the inverse of its Cholesky factor.
/// Returns `None` if `matrix` is not positive definite.
pub(super) fn compute_inverse_cholesky(mut matrix: Mat<f64>, runtime: Runtime) -> Result<Option<Mat<f64>>> {
    let order = matrix.nrows();
    let blocks = (0..order).step_by(BLOCK_SIZE).map(|first| (first, BLOCK_SIZE.min(order - first)));
    for (first, size) in blocks.clone() {
        runtime.check_interrupt()?;
        let (mut diagonal_block, _, mut subdiagonal_block, trailing_block) =
            matrix.get_mut(first.., first..).split_at_mut(size, size);
        let Ok(factor) = diagonal_block.llt(Side::Lower) else { return Ok(None) };
        diagonal_block.copy_from(factor.L());
        diagonal_block.solve_lower_triangular_in_place(subdiagonal_block.rb_mut().transpose_mut());
        let (lower, full, subdiagonal_block) =
            (BlockStructure::TriangularLower, BlockStructure::Rectangular, subdiagonal_block.rb());
        matmul(
            trailing_block,
            lower,
            Accum::Add,
            subdiagonal_block,
            full,
            subdiagonal_block.transpose(),
            full,
            -1.0,
            Par::Seq,
        );
    }
    // A column block of the inverse is independent of the factor's earlier columns, so it is stored in place.
    for (first, size) in blocks {
        runtime.check_interrupt()?;
        let mut columns = Mat::identity(order - first, size);
        matrix.get(first.., first..).solve_lower_triangular_in_place(&mut columns);
        matrix.get_mut(first.., first..first + size).copy_from(columns);
    }
    Ok(Some(matrix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inverse_cholesky_whitens_multi_block_matrix() {
        let order = 2 * BLOCK_SIZE + 7;
        let mut matrix = Mat::from_fn(order, order, |i, j| 1.0 / (1 + i.abs_diff(j)) as f64);
        let inverse = compute_inverse_cholesky(matrix.clone(), Runtime::SERIAL).unwrap().unwrap();
        let inverse_factor = Mat::from_fn(order, order, |i, j| if j <= i { inverse[(i, j)] } else { 0.0 });
        assert!(
            (&inverse_factor * &matrix * inverse_factor.transpose() - Mat::<f64>::identity(order, order))
                .norm_max()
                < 1e-12
        );
        matrix[(order - 1, order - 1)] = 0.0;
        assert!(compute_inverse_cholesky(matrix, Runtime::SERIAL).unwrap().is_none());
    }
}
