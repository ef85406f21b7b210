//! Incomplete data under a multivariate normal model: EM, data augmentation, inference and DIF.
//!
//! Column 0 of every row is the constant 1, so that one matrix holds sums and cross-products, and
//! another holds both the mean and the precision.

pub mod available;
mod cholesky;
mod conditional;
pub mod data;
pub mod dif;
pub mod em;
pub mod inference;
mod layout;
pub mod normal;
pub mod observed;
mod pattern;
pub mod sampler;
