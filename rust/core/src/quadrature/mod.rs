//! Quadrature nodes on one trait, and their products.

pub(crate) mod adaptive_grid;
pub(crate) mod grid;
pub(crate) mod product_grid;
pub(crate) mod refinement;
