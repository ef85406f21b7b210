//! Distributions of the latent traits.

pub mod correlations;
pub(crate) mod normal;
