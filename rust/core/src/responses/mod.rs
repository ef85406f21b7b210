//! Scored responses, packed in blocks of four items so that only observed cells use memory.

mod cells;
mod dense;
mod log;
mod packed;
mod recode;
mod rest_scores;
mod single_item_blocks;
mod times;

pub use dense::{MemoryOrder, ResponseValue};
pub use log::{PackedLog, factorize_keys};
pub use packed::{BLOCK_SIZE, MAX_SCORE, MISSING, Pattern, Responses, ResponsesBuilder};
pub use recode::RecodeRule;
pub use rest_scores::RestScores;
