//! The marginal likelihood, its derivatives and the posteriors, by integration over the latent traits.
//!
//! [`integrator::Integrator`] is the interface, and [`selection`] chooses its implementation.

pub(crate) mod accuracy;
mod differences;
pub(crate) mod expectation;
mod grid_prior;
pub mod indexed_data;
pub mod information;
pub(crate) mod integrator;
pub(crate) mod likelihood;
pub(crate) mod posterior;
mod product_grid;
pub(crate) mod selection;
#[cfg(test)]
mod tests;
pub(crate) mod unidimensional;
