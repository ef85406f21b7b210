//! The rows of a parameter table, on the scale that users read.

use crate::parameters::prior::Prior;

/// Identifies a parameter within its item, group or response process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ParameterKind {
    /// An item's slope on the trait with this index in its measurement model.
    Slope(usize),
    /// An item's intercept for this category, counted from 1.
    Intercept(usize),
    LowerAsymptote,
    /// A group's mean of the trait with this index, counted over all measurement models.
    Mean(usize),
    Variance(usize),
    /// A group's correlation of the trait pair with this index in `iter_trait_pairs`.
    Correlation(usize),
    /// The response process's parameter with this index.
    Process(usize),
}

/// One row of a parameter table.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// The group of a latent parameter. Other parameters are common to all groups.
    pub group: Option<usize>,
    /// The response column of an item parameter.
    pub item: Option<usize>,
    pub kind: ParameterKind,
    /// The fixed value or the starting value. NaN lets the estimator compute the starting value.
    pub value: f64,
    pub is_free: bool,
    /// The [lower, upper] bounds of the estimate. Those of a correlation apply to its partial
    /// correlation given the earlier traits, which keeps the matrix positive definite.
    pub bounds: [f64; 2],
    pub prior: Prior,
    /// Rows of one table with the same class are a single parameter, which the first of them specifies.
    pub equality_class: Option<usize>,
}

impl Parameter {
    /// Returns a free parameter with no group, item, starting value, prior or equality class.
    pub fn new(kind: ParameterKind, bounds: [f64; 2]) -> Self {
        Self {
            group: None,
            item: None,
            kind,
            value: f64::NAN,
            is_free: true,
            bounds,
            prior: Prior::Flat,
            equality_class: None,
        }
    }
}
