//! The caller's specification of a model: its items, its response process and their parameter tables.

use std::ops::Range;

use crate::items::item::ItemParameters;
use crate::items::model::AbsentIntercept;
use crate::items::registry::ItemFamily;
use crate::parameters::prior::Prior;
use crate::parameters::table::{Parameter, ParameterKind};
use crate::process::registry::Process;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub struct ItemSpec {
    pub family: ItemFamily,
    /// The score that corresponds to category 0.
    pub min_score: usize,
    pub category_count: usize,
    /// The probability that a rapid guess receives credit. Used only by the time mixture.
    pub guess_probability: f64,
}

/// The model of one response matrix, on traits that no other matrix measures.
#[derive(Clone, Debug)]
pub struct MeasurementModel {
    pub trait_count: usize,
    /// One element per response column.
    pub items: Vec<ItemSpec>,
    /// Sorted by item, and then as slopes, intercepts and lower asymptote. The rows define the structure:
    /// an item loads on the traits of its slopes, a category without an intercept has probability 0,
    /// and an item without rows is excluded.
    pub parameters: Vec<Parameter>,
}

/// A modelled item and its rows of the parameter table.
#[derive(Clone)]
pub struct ItemRows<'a> {
    pub column: usize,
    pub spec: &'a ItemSpec,
    pub rows: &'a [Parameter],
    /// The indices of `rows` in the measurement model's table.
    pub row_indices: Range<usize>,
}

impl MeasurementModel {
    pub fn iter_items(&self) -> impl Iterator<Item = ItemRows<'_>> {
        let mut end = 0;
        self.parameters.chunk_by(|left, right| left.item == right.item).map(move |rows| {
            let column = rows[0].item.expect("an item parameter has an item index");
            end += rows.len();
            ItemRows { column, spec: &self.items[column], rows, row_indices: end - rows.len()..end }
        })
    }
}

impl ItemRows<'_> {
    /// Iterates over the trait indices and rows of the slopes.
    pub fn iter_slopes(&self) -> impl Iterator<Item = (usize, &Parameter)> + Clone {
        self.rows.iter().map_while(|row| match row.kind {
            ParameterKind::Slope(t) => Some((t, row)),
            _ => None,
        })
    }

    pub fn find_row(&self, kind: ParameterKind) -> Option<&Parameter> {
        self.rows.iter().find(|row| row.kind == kind)
    }

    /// Returns the values of the rows, with [`Self::fill_absent_intercept`] for absent categories.
    pub fn to_parameters(&self) -> ItemParameters {
        let intercepts: Vec<f64> = (1..self.spec.category_count).map(|k| self.get_intercept(k)).collect();
        ItemParameters::new(
            self.spec.family,
            self.iter_slopes().map(|(_, row)| row.value).collect(),
            &intercepts,
            self.find_row(ParameterKind::LowerAsymptote).map_or(0.0, |row| row.value),
        )
    }

    fn get_intercept(&self, category: usize) -> f64 {
        match self.find_row(ParameterKind::Intercept(category)) {
            Some(row) => row.value,
            None => match self.fill_absent_intercept(category) {
                AbsentIntercept::Fixed(value) => value,
                AbsentIntercept::EqualTo(other) => self.get_intercept(other),
            },
        }
    }

    /// Returns the intercept of a `category` that has no row.
    pub fn fill_absent_intercept(&self, category: usize) -> AbsentIntercept {
        let intercepts = self.rows.iter().filter_map(|row| match row.kind {
            ParameterKind::Intercept(k) => Some((k, if row.is_free { f64::NAN } else { row.value })),
            _ => None,
        });
        self.spec.family.fill_absent_intercept(category, &intercepts.collect::<Vec<_>>())
    }
}

#[derive(Clone, Debug)]
pub struct ModelSpec {
    /// The first one measures the reported traits.
    pub measurement_models: Vec<MeasurementModel>,
    pub group_count: usize,
    /// Each group's means, variances and correlations, in that order.
    pub latent_parameters: Vec<Parameter>,
    pub process: Process,
    pub process_parameters: Vec<Parameter>,
}

impl ModelSpec {
    /// Iterates over the tables of the measurement models, the latent distribution and the process.
    /// Row indices and flat results refer to the concatenation of these tables.
    pub fn iter_tables(&self) -> impl Iterator<Item = &[Parameter]> {
        let item_tables = self.measurement_models.iter().map(|model| &model.parameters[..]);
        item_tables.chain([&self.latent_parameters[..], &self.process_parameters[..]])
    }

    pub fn iter_rows(&self) -> impl Iterator<Item = &Parameter> {
        self.iter_tables().flatten()
    }

    /// Returns an error for a constraint that the estimator cannot impose.
    pub fn validate_constraints(&self) -> Result<()> {
        use ParameterKind::{Correlation, LowerAsymptote, Mean, Variance};
        for table in self.iter_tables() {
            for (index, row) in table.iter().enumerate() {
                let is_latent = matches!(row.kind, Mean(_) | Variance(_) | Correlation(_));
                let reason = match (row.kind, row.prior) {
                    _ if row.group.is_some() != is_latent => {
                        "only latent parameters have a group, and all do"
                    }
                    _ if !row.is_free && !row.value.is_finite() => "a fixed value must be finite",
                    (LowerAsymptote | Variance(_) | Correlation(_), Prior::Normal(..)) => {
                        "a normal prior requires an unbounded scale"
                    }
                    (kind, Prior::Beta(..)) if kind != LowerAsymptote => {
                        "a beta prior requires a lower asymptote"
                    }
                    (Correlation(_), _) if row.equality_class.is_some() => {
                        "correlations have no equality classes"
                    }
                    (Correlation(1..), _) if !row.is_free && table[index - 1].is_free => {
                        "a fixed correlation must precede the free ones"
                    }
                    _ => continue,
                };
                return Err(Error::Input(format!("The parameter {row:?} is invalid: {reason}.")));
            }
        }
        Ok(())
    }
}
