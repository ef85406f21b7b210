//! The errors that abort a computation. Non-convergence is reported in a fit's result, not as an error.

/// The cause of a failed computation. `row` and `column` are indices, which callers map to names.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the value {value} at row {row}, column {column} is not a valid item score")]
    InvalidScore { row: usize, column: usize, value: f64 },
    /// The data or an argument cannot be used.
    #[error("{0}")]
    Input(String),
    /// This machine cannot allocate the memory or the threads for the job.
    #[error("{0}")]
    MemoryLimit(String),
    /// The job exceeds a limit on quadrature nodes or size, which is the same on every machine.
    #[error("{0}")]
    ResourceLimit(String),
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;
