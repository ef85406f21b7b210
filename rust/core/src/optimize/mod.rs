//! Bound-constrained maximization of an [`objective::Objective`] by damped Newton and L-BFGS steps.

pub mod objective;
pub mod optimizer;
mod secants;
mod step;
#[cfg(test)]
mod tests;
