//! Vectors, and small, block-diagonal and damped symmetric matrices.

pub mod block_diagonal;
pub mod curvature;
pub mod small_matrix;
pub mod vector;
