//! Item fit, person fit and information functions for calibrated items.

mod curves;
mod items;
mod persons;

pub use curves::compute_item_curves;
pub use items::{BIN_COUNT, ResidualBin, compute_item_residuals};
pub use persons::compute_person_fit;
