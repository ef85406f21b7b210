//! Ability estimates from calibrated items. A person's score is independent of the other persons scored.

mod eap;
pub mod equations;
mod estimating_function;
pub(crate) mod evaluator;
mod grids;
mod intervals;
mod joint;
pub mod methods;
mod modal;
mod pending;
pub mod plausible;
mod polynomial;
pub(crate) mod posteriors;
mod prior;
pub mod problem;
mod reweighting;
pub mod score;
mod weighted_root;
