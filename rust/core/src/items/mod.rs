//! Item response models: category probabilities, their derivatives and derived parameters.
//!
//! To add a model, implement [`model::ItemModel`] in a new module and list it in [`registry`].

pub mod conversion;
pub mod derivatives;
pub mod dichotomous;
pub mod graded;
pub mod item;
pub mod item_set;
pub mod model;
pub mod partial_credit;
pub mod registry;
pub mod statistics;
#[cfg(test)]
mod tests;
