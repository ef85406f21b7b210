//! Bindings for the formulas of the item models. Matrices have a row per item.

use numpy::{PyArray1, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use rgfast_core::items::conversion::{CompletedParameters, complete_parameters};
use rgfast_core::items::registry::ItemFamily;

use crate::responses::build_matrix;
use crate::runtime::to_python_error;

pub fn parse_family(name: &str) -> PyResult<ItemFamily> {
    ItemFamily::from_name(name).map_err(to_python_error)
}

/// Returns the shift multiplier of each item's categories 1 to `max_category`.
#[pyfunction]
pub fn list_shift_multipliers(
    py: Python<'_>,
    families: Vec<PyBackedStr>,
    max_category: usize,
) -> PyResult<Bound<'_, PyArray2<f64>>> {
    let mut multipliers = Vec::with_capacity(families.len() * max_category);
    for name in &families {
        let family = parse_family(name)?;
        multipliers.extend((1..=max_category).map(|category| family.get_shift_multiplier(category)));
    }
    build_matrix(py, multipliers, [families.len(), max_category])
}

/// The fields of [`CompletedParameters`], with a column per score from 1.
#[pyclass(frozen, get_all, module = "rgfast._core")]
pub struct CompletedItems {
    discriminations: Py<PyArray1<f64>>,
    intercepts: Py<PyArray2<f64>>,
    difficulties: Py<PyArray2<f64>>,
    discrepancies: Py<PyArray2<f64>>,
    has_valid_order: Py<PyArray1<bool>>,
}

/// `intercepts` and `difficulties` have a column per score from 1. Results are NaN outside `score_ranges`.
#[pyfunction]
pub fn complete_item_parameters(
    py: Python,
    families: Vec<PyBackedStr>,
    score_ranges: PyReadonlyArray2<i64>,
    slopes: PyReadonlyArray2<f64>,
    intercepts: PyReadonlyArray2<f64>,
    difficulties: PyReadonlyArray2<f64>,
) -> PyResult<CompletedItems> {
    let (ranges, slopes) = (score_ranges.as_array(), slopes.as_array());
    let (intercepts, difficulties) = (intercepts.as_array(), difficulties.as_array());
    let get_columns = |row: usize| ranges[[row, 0]] as usize..ranges[[row, 1]] as usize;
    let complete_item = |(row, family): (usize, &PyBackedStr)| {
        let [d, b] = [&intercepts, &difficulties]
            .map(|matrix| get_columns(row).map(|column| matrix[[row, column]]).collect::<Vec<_>>());
        Ok(complete_parameters(parse_family(family)?, &slopes.row(row).to_vec(), &d, &b))
    };
    let items = families.iter().enumerate().map(complete_item).collect::<PyResult<Vec<_>>>()?;
    let build_table = |get_values: fn(&CompletedParameters) -> &[f64]| {
        let (width, mut entries) = (intercepts.ncols(), vec![f64::NAN; intercepts.len()]);
        for (row, item) in items.iter().enumerate() {
            entries[row * width..][get_columns(row)].copy_from_slice(get_values(item));
        }
        build_matrix(py, entries, [items.len(), width]).map(Bound::unbind)
    };
    Ok(CompletedItems {
        discriminations: PyArray1::from_iter(py, items.iter().map(|item| item.discrimination)).unbind(),
        intercepts: build_table(|item| &item.intercepts)?,
        difficulties: build_table(|item| &item.difficulties)?,
        discrepancies: build_table(|item| &item.discrepancies)?,
        has_valid_order: PyArray1::from_iter(py, items.iter().map(|item| item.has_valid_order)).unbind(),
    })
}
