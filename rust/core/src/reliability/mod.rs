//! Reliability of the sum score, from pairwise available cases.

mod marginal;
mod normal;
mod omega;
mod polychoric;
mod sum_score;
mod tables;

pub use omega::{Omega, compute_omega};
pub use sum_score::{SumScoreVariance, compute_sum_score_variance};
pub use tables::{MAX_ITEM_COUNT, UncoveredPairs};
