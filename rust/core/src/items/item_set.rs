//! Sets of items that load on the same traits, with their indices in the parameter vector and the tables.

use std::ops::Range;

use crate::items::dichotomous::{decode_lower_asymptote, encode_lower_asymptote};
use crate::items::item::ItemParameters;
use crate::items::registry::ItemFamily;

/// An item's indices in the parameter vector and its row ranges in the probability tables.
#[derive(Clone, Debug)]
pub struct Item {
    pub column: usize,
    pub family: ItemFamily,
    pub parameter_indices: Vec<usize>,
    pub(crate) slope_count: usize,
    pub(crate) min_score: usize,
    /// See [`ItemParameters::absent_category_bits`].
    pub(crate) absent_category_bits: u32,
    pub guess_probability: f64,
    /// The item's rows in a table with one row per item and category.
    pub category_rows: Range<usize>,
    /// The item's rows in a table with one row per item, parameter and category.
    pub score_rows: Range<usize>,
}

impl Item {
    #[inline(always)]
    pub fn category_count(&self) -> usize {
        self.category_rows.len()
    }

    /// Returns the category index of `score`, clamped to the item's calibrated score range.
    #[inline(always)]
    pub fn get_category(&self, score: usize) -> usize {
        score.saturating_sub(self.min_score).min(self.category_count() - 1)
    }

    /// Returns the parameter indices of the slopes, the intercepts and the lower asymptote.
    pub fn split_parameter_indices(&self) -> (&[usize], &[usize], Option<usize>) {
        let (slopes, remaining_indices) = self.parameter_indices.split_at(self.slope_count);
        let (intercepts, lower_asymptote) = remaining_indices.split_at(self.category_count() - 1);
        (slopes, intercepts, lower_asymptote.first().copied())
    }

    pub fn read_parameters(&self, parameters: &[f64]) -> ItemParameters {
        let (slopes, intercepts, lower_asymptote) = self.split_parameter_indices();
        let gather_values =
            |indices: &[usize]| indices.iter().map(|&index| parameters[index]).collect::<Vec<_>>();
        let lower_asymptote = lower_asymptote.map_or(0.0, |index| decode_lower_asymptote(parameters[index]));
        let mut item = ItemParameters::new(
            self.family,
            gather_values(slopes),
            &gather_values(intercepts),
            lower_asymptote,
        );
        item.absent_category_bits = self.absent_category_bits;
        item
    }

    /// Writes `item_parameters` into `parameters`; the inverse of [`Item::read_parameters`].
    pub fn write_parameters(&self, item_parameters: &ItemParameters, parameters: &mut [f64]) {
        let encoded = item_parameters
            .slopes
            .iter()
            .chain(item_parameters.intercepts())
            .copied()
            .chain([encode_lower_asymptote(item_parameters.lower_asymptote())]);
        self.parameter_indices.iter().zip(encoded).for_each(|(&index, value)| parameters[index] = value);
    }
}

/// The modelled items of one measurement model that load on the same traits.
#[derive(Clone, Debug)]
pub struct ItemSet {
    pub measurement_index: usize,
    /// The columns of the measurement model that form this set's responses, or `None` for all of them.
    pub source_columns: Option<Vec<u32>>,
    pub traits: Vec<usize>,
    pub items: Vec<Item>,
    /// Maps each response column to its index in `items`, or to `None` if it is excluded.
    pub(crate) item_index_by_column: Vec<Option<usize>>,
    /// The index range of this item set's parameters.
    pub parameter_indices: Range<usize>,
    /// Whether every item is a dichotomous Rasch item, so that the sum score is a sufficient statistic.
    pub has_sufficient_sum_score: bool,
}

impl ItemSet {
    #[inline(always)]
    pub fn get_item_index(&self, column: usize) -> Option<usize> {
        self.item_index_by_column[column]
    }

    #[inline(always)]
    pub fn get_item(&self, column: usize) -> Option<&Item> {
        self.get_item_index(column).map(|index| &self.items[index])
    }

    /// Returns the column of `item` in the responses of its measurement model.
    pub fn get_source_column(&self, item: &Item) -> usize {
        self.source_columns.as_ref().map_or(item.column, |columns| columns[item.column] as usize)
    }

    pub fn category_row_count(&self) -> usize {
        self.items.last().map_or(0, |item| item.category_rows.end)
    }

    pub fn read_item_parameters(&self, parameters: &[f64]) -> Vec<ItemParameters> {
        self.items.iter().map(|item| item.read_parameters(parameters)).collect()
    }
}
