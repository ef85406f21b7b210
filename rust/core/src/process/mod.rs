//! Response processes: how a person's responses arise from the item probabilities.
//!
//! A new process implements [`response_process::ResponseProcess`] and is added to [`registry`].

pub(crate) mod independent;
pub(crate) mod indexed_responses;
pub(crate) mod information;
pub mod parameter;
pub(crate) mod probability_tables;
pub mod registry;
pub(crate) mod response_process;
mod time_mixture;
