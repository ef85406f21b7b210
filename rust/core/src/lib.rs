//! The numerical core of rgfast: all loops over persons, items, quadrature nodes and random draws.

pub mod calibrated_model;
pub mod diagnostics;
pub mod error;
pub mod estimation;
#[cfg(test)]
mod fixtures;
pub mod generation;
pub mod integration;
pub mod items;
pub mod latent;
pub mod linalg;
pub mod memory;
pub mod missing;
pub mod optimize;
pub mod parameters;
pub mod process;
pub mod quadrature;
pub mod reliability;
pub mod responses;
pub mod runtime;
pub mod scoring;
pub mod simd;

pub use error::{Error, Result};
