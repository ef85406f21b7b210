//! Parameter tables as records of column arrays. In an index column, -1 means "none".

use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rgfast_core::parameters::prior::Prior;
use rgfast_core::parameters::table::{Parameter, ParameterKind};

use crate::responses::build_matrix;

type KindConstructor = fn(usize) -> ParameterKind;
type PriorConstructor = fn(f64, f64) -> Prior;

/// The dictionary of the column `kind`, with a constructor from the column `subscript`.
const KINDS: [(&str, KindConstructor); 7] = [
    ("slope", ParameterKind::Slope),
    ("intercept", ParameterKind::Intercept),
    ("lower_asymptote", |_| ParameterKind::LowerAsymptote),
    ("mean", ParameterKind::Mean),
    ("variance", ParameterKind::Variance),
    ("correlation", ParameterKind::Correlation),
    ("process", ParameterKind::Process),
];
/// The dictionary of the column `prior`, with a constructor from the column `hyperparameters`.
const PRIORS: [(&str, PriorConstructor); 3] =
    [("flat", |_, _| Prior::Flat), ("normal", Prior::Normal), ("beta", Prior::Beta)];

#[pyfunction]
pub fn list_parameter_kinds() -> [&'static str; KINDS.len()] {
    KINDS.map(|(name, _)| name)
}

#[pyfunction]
pub fn list_prior_families() -> [&'static str; PRIORS.len()] {
    PRIORS.map(|(name, _)| name)
}

fn encode_kind(kind: ParameterKind) -> (u8, i64) {
    use ParameterKind::*;
    let index = match kind {
        Slope(index) | Intercept(index) | Mean(index) | Variance(index) | Correlation(index)
        | Process(index) => index,
        LowerAsymptote => 0,
    };
    let code = KINDS.iter().position(|(_, build_kind)| build_kind(index) == kind);
    (code.expect("KINDS lists every kind") as u8, index as i64)
}

/// The fields of `rgfast.irt.parameter_table.ParameterTable`.
#[derive(FromPyObject)]
pub struct ParameterTableInput<'py> {
    group: PyReadonlyArray1<'py, i64>,
    item: PyReadonlyArray1<'py, i64>,
    kind: PyReadonlyArray1<'py, u8>,
    subscript: PyReadonlyArray1<'py, i64>,
    value: PyReadonlyArray1<'py, f64>,
    is_free: PyReadonlyArray1<'py, bool>,
    bounds: PyReadonlyArray2<'py, f64>,
    prior: PyReadonlyArray1<'py, u8>,
    hyperparameters: PyReadonlyArray2<'py, f64>,
    equality_class: PyReadonlyArray1<'py, i64>,
}

impl ParameterTableInput<'_> {
    pub fn to_rows(&self) -> PyResult<Vec<Parameter>> {
        let (group, item, class) =
            (self.group.as_slice()?, self.item.as_slice()?, self.equality_class.as_slice()?);
        let (kind, index, prior) =
            (self.kind.as_slice()?, self.subscript.as_slice()?, self.prior.as_slice()?);
        let (value, is_free) = (self.value.as_slice()?, self.is_free.as_slice()?);
        let (bounds, hyperparameters) = (self.bounds.as_array(), self.hyperparameters.as_array());
        if value.len() != kind.len() {
            return Err(PyValueError::new_err("value must have one element per row"));
        }
        let build_row = |row: usize| Parameter {
            group: group[row].try_into().ok(),
            item: item[row].try_into().ok(),
            kind: KINDS[usize::from(kind[row])].1(index[row] as usize),
            value: value[row],
            is_free: is_free[row],
            bounds: [bounds[[row, 0]], bounds[[row, 1]]],
            prior: PRIORS[usize::from(prior[row])].1(hyperparameters[[row, 0]], hyperparameters[[row, 1]]),
            equality_class: class[row].try_into().ok(),
        };
        Ok((0..kind.len()).map(build_row).collect())
    }
}

/// The columns of a new table that depend on the structure of the model.
#[pyclass(frozen, get_all, module = "rgfast._core")]
pub struct ParameterRows {
    group: Py<PyArray1<i64>>,
    item: Py<PyArray1<i64>>,
    kind: Py<PyArray1<u8>>,
    subscript: Py<PyArray1<i64>>,
    bounds: Py<PyArray2<f64>>,
}

impl ParameterRows {
    pub fn new(py: Python, rows: &[Parameter]) -> PyResult<Self> {
        let encode_index = |index: Option<usize>| index.map_or(-1, |index| index as i64);
        let (kinds, indices) = rows.iter().map(|row| encode_kind(row.kind)).unzip();
        Ok(Self {
            group: PyArray1::from_iter(py, rows.iter().map(|row| encode_index(row.group))).unbind(),
            item: PyArray1::from_iter(py, rows.iter().map(|row| encode_index(row.item))).unbind(),
            kind: PyArray1::from_vec(py, kinds).unbind(),
            subscript: PyArray1::from_vec(py, indices).unbind(),
            bounds: build_matrix(py, rows.iter().flat_map(|row| row.bounds).collect(), [rows.len(), 2])?
                .unbind(),
        })
    }
}
