//! The parameters of a model: their specification, indices, bounds, priors and standardization.

pub mod bounds;
pub mod constraints;
pub mod defaults;
pub mod derived;
pub mod model;
pub mod ordering;
pub mod parameter_map;
pub mod partition;
pub mod prior;
pub mod specification;
pub mod table;
