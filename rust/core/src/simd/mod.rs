//! Portable SIMD: aligned tables, vector functions, and dispatch on the CPU's level.

mod arithmetic;
pub(crate) mod kernel;
pub(crate) mod level;
mod table;

pub use arithmetic::{
    add_scaled_vectors, add_vectors, compute_dot_product, compute_weighted_dot_product, exp,
    multiply_vectors, transpose_block,
};
pub use level::{get_level, list_level_names, set_level};
pub(crate) use level::{unrolled, vectorized};
pub use table::{AlignedVector, LANES, Table};
