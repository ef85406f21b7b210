//! The result of scoring one person on one trait.

/// An estimate with a standard error of at least this value is a rounding artifact of a flat function.
pub const MAX_STANDARD_ERROR: f64 = 1e5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok,
    NoResponses,
    /// The estimate is at the lower bound of the search range; `AboveRange` is at the upper bound.
    BelowRange,
    AboveRange,
}

/// `theta` and `standard_error` are NaN unless the status is `Ok`.
#[derive(Clone, Copy, Debug)]
pub struct Score {
    pub theta: f64,
    pub standard_error: f64,
    pub status: Status,
}

impl Score {
    pub fn new(theta: f64, standard_error: f64) -> Self {
        Self { theta, standard_error, status: Status::Ok }
    }

    pub fn from_status(status: Status) -> Self {
        Self { theta: f64::NAN, standard_error: f64::NAN, status }
    }
}
