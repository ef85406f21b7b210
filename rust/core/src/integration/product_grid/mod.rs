//! Quadrature over a product grid of all traits, which supports every model.

mod e_step;
mod information;
pub(super) mod integrator;
pub(super) mod item_blocks;
mod posteriors;
mod sparse_posterior;
