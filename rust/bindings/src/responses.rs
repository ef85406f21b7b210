//! Packed responses as a Python object.

use std::hash::Hash;

use numpy::{
    Element, PyArray1, PyArray2, PyArray3, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};
use rgfast_core::responses::{MemoryOrder, RecodeRule, ResponseValue, RestScores};
use rgfast_core::{memory, responses};

use crate::runtime::run_without_gil;

pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;

#[derive(FromPyObject)]
enum Keys<'py> {
    U8(PyReadonlyArray1<'py, u8>),
    U16(PyReadonlyArray1<'py, u16>),
    U32(PyReadonlyArray1<'py, u32>),
    U64(PyReadonlyArray1<'py, u64>),
}

#[pyclass(frozen, eq, module = "rgfast._core")]
#[derive(PartialEq)]
pub struct Responses(pub responses::Responses);

#[pyclass(frozen, get_all, module = "rgfast._core")]
struct Cells {
    person_indices: Py<PyArray1<u32>>,
    item_indices: Py<PyArray1<u32>>,
    categories: Py<PyArray1<u8>>,
}

#[pyclass(frozen, get_all, module = "rgfast._core")]
struct Factorization {
    first_rows: Py<PyArray1<u32>>,
    key_indices: Py<PyArray1<u32>>,
}

#[pyclass(frozen, get_all, module = "rgfast._core")]
struct PackedLog {
    responses: Py<Responses>,
    source_rows: Py<PyArray1<u32>>,
    duplicate_rows: Py<PyArray1<u32>>,
}

#[pyclass(frozen, get_all, module = "rgfast._core")]
struct TimeSums {
    counts: Py<PyArray1<f64>>,
    sums: Py<PyArray1<f64>>,
}

#[pyclass(frozen, get_all, module = "rgfast._core")]
struct RestScoreSums {
    counts: Py<PyArray2<f64>>,
    sums: Py<PyArray2<f64>>,
    sums_of_squares: Py<PyArray2<f64>>,
}

type Packer<T> = fn(&[T], [usize; 2], MemoryOrder, u8) -> rgfast_core::Result<responses::Responses>;

fn pack_matrix<T: Element + Sync>(
    matrix: &PyReadonlyArray2<T>,
    max_score: u8,
    pack_values: Packer<T>,
) -> PyResult<Responses> {
    let (values, person_count, item_count) = (matrix.as_slice()?, matrix.shape()[0], matrix.shape()[1]);
    let order = if matrix.is_c_contiguous() { MemoryOrder::ByPerson } else { MemoryOrder::ByItem };
    run_without_gil(matrix.py(), 1, |_| pack_values(values, [person_count, item_count], order, max_score))
        .map(Responses)
}

/// Returns `None` unless `values` is a two-dimensional array of `T`.
fn try_pack_matrix<T: ResponseValue + Element + Sync>(
    values: &Bound<PyAny>,
    max_score: u8,
) -> Option<PyResult<Responses>> {
    let matrix = values.cast::<PyArray2<T>>().ok()?;
    Some(pack_matrix(&matrix.readonly(), max_score, responses::Responses::from_dense))
}

fn factorize_key_array<T: Element + Copy + Eq + Hash + Sync>(
    keys: &PyReadonlyArray1<T>,
) -> PyResult<(Vec<u32>, Vec<u32>)> {
    let (py, keys) = (keys.py(), keys.as_slice()?);
    Ok(py.detach(|| responses::factorize_keys(keys)))
}

fn to_array<T: Element>(py: Python, values: Vec<T>) -> Py<PyArray1<T>> {
    PyArray1::from_vec(py, values).unbind()
}

/// Reshapes row-major `values` to a matrix.
pub fn build_matrix<T: Element>(
    py: Python<'_>,
    values: Vec<T>,
    shape: [usize; 2],
) -> PyResult<Bound<'_, PyArray2<T>>> {
    PyArray1::from_vec(py, values).reshape(shape)
}

#[pymethods]
impl Responses {
    #[new]
    #[pyo3(signature = (values, max_score = responses::MAX_SCORE))]
    fn new(values: &Bound<PyAny>, max_score: u8) -> PyResult<Self> {
        // A derived enum would construct an exception per rejected dtype, which costs more than packing a
        // small matrix.
        [
            try_pack_matrix::<f64>,
            try_pack_matrix::<i64>,
            try_pack_matrix::<i8>,
            try_pack_matrix::<u8>,
            try_pack_matrix::<i32>,
            try_pack_matrix::<f32>,
        ]
        .iter()
        .find_map(|try_pack| try_pack(values, max_score))
        .unwrap_or_else(|| {
            Err(PyTypeError::new_err(
                "values must be a 2-D array of float64, float32, int64, int32, int8 or uint8",
            ))
        })
    }

    /// Packs a byte matrix in which `MISSING` encodes a missing cell.
    #[staticmethod]
    fn from_coded(values: PyReadonlyArray2<u8>, max_score: u8) -> PyResult<Self> {
        pack_matrix(&values, max_score, responses::Responses::from_coded)
    }

    /// The inverse of `to_cells`. Cells may be in any order, and the first of any duplicates is kept.
    #[classmethod]
    fn from_cells(
        class: &Bound<PyType>,
        person_indices: PyReadonlyArray1<u32>,
        item_indices: PyReadonlyArray1<u32>,
        categories: PyReadonlyArray1<u8>,
        shape: (usize, usize),
    ) -> PyResult<Py<Self>> {
        Ok(Self::from_log(class.py(), person_indices, item_indices, categories, shape)?.responses)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let Cells { person_indices, item_indices, categories } = self.to_cells(py);
        (
            py.get_type::<Self>().getattr("from_cells")?,
            (person_indices, item_indices, categories, self.shape()),
        )
            .into_pyobject(py)
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.0.person_count(), self.0.item_count())
    }

    fn to_dense<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let values = run_without_gil(py, 1, |_| {
            let bytes = self.0.person_count() * self.0.item_count() * size_of::<f64>();
            memory::ensure_available(
                bytes,
                "The dense response matrix",
                "Use operations on the observed cells only, such as fit and score.",
            )?;
            Ok(self.0.to_dense())
        })?;
        build_matrix(py, values, self.shape().into())
    }

    fn count_by_item<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        build_matrix(py, self.0.category_counts().to_vec(), [self.0.item_count(), self.0.category_count()])
    }

    /// The number of responses by group and item, given each person's group index.
    fn count_by_group_and_item<'py>(
        &self,
        py: Python<'py>,
        group_indices: PyReadonlyArray1<i64>,
        group_count: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let group_indices = group_indices.as_slice()?;
        let counts = py.detach(|| self.0.count_by_group_and_item(group_indices, group_count));
        build_matrix(py, counts, [group_count, self.0.item_count()])
    }

    fn count_by_person<'py>(&self, py: Python<'py>, category: usize) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_vec(py, py.detach(|| self.0.sum_by_person(|_, y| f64::from(y == category))))
    }

    /// Each person's sum, over their responses, of `values[item, category]`.
    fn sum_by_person<'py>(&self, py: Python<'py>, values: PyReadonlyArray2<f64>) -> Vector<'py, f64> {
        let values = values.as_array();
        PyArray1::from_vec(py, py.detach(|| self.0.sum_by_person(|item, y| values[[item, y]])))
    }

    /// The sums of `values[person]` over the responses, by item and category.
    fn sum_by_item<'py>(
        &self,
        py: Python<'py>,
        values: PyReadonlyArray1<f64>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let values = values.as_slice()?;
        let sums = py.detach(|| self.0.sum_by_item(|person| values[person]));
        build_matrix(py, sums, [self.0.item_count(), self.0.category_count()])
    }

    /// Each person's number of responses to the items selected by `item_mask`.
    fn count_responses_to_items<'py>(&self, py: Python<'py>, item_mask: Vec<bool>) -> Vector<'py, f64> {
        PyArray1::from_vec(py, py.detach(|| self.0.sum_by_person(|item, _| f64::from(item_mask[item]))))
    }

    fn compute_respondent_mask<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<bool>> {
        PyArray1::from_iter(py, (0..self.0.person_count()).map(|person| !self.0.get_row(person).is_empty()))
    }

    #[staticmethod]
    fn factorize_keys(py: Python, keys: Keys) -> PyResult<Factorization> {
        let (first_rows, key_indices) = match &keys {
            Keys::U8(keys) => factorize_key_array(keys),
            Keys::U16(keys) => factorize_key_array(keys),
            Keys::U32(keys) => factorize_key_array(keys),
            Keys::U64(keys) => factorize_key_array(keys),
        }?;
        Ok(Factorization { first_rows: to_array(py, first_rows), key_indices: to_array(py, key_indices) })
    }

    #[staticmethod]
    fn from_log(
        py: Python,
        person_indices: PyReadonlyArray1<u32>,
        item_indices: PyReadonlyArray1<u32>,
        categories: PyReadonlyArray1<u8>,
        shape: (usize, usize),
    ) -> PyResult<PackedLog> {
        let (person_indices, item_indices, categories) =
            (person_indices.as_slice()?, item_indices.as_slice()?, categories.as_slice()?);
        let packed =
            py.detach(|| responses::Responses::from_log(person_indices, item_indices, categories, shape));
        Ok(PackedLog {
            responses: Py::new(py, Self(packed.responses))?,
            source_rows: to_array(py, packed.source_rows),
            duplicate_rows: to_array(py, packed.duplicate_rows),
        })
    }

    fn to_cells(&self, py: Python) -> Cells {
        let (person_indices, item_indices, categories) = py.detach(|| self.0.to_cells());
        Cells {
            person_indices: to_array(py, person_indices),
            item_indices: to_array(py, item_indices),
            categories: to_array(py, categories),
        }
    }

    fn with_categories(&self, py: Python, categories: PyReadonlyArray1<u8>) -> PyResult<Self> {
        let categories = categories.as_slice()?;
        Ok(Self(py.detach(|| self.0.with_categories(categories))))
    }

    fn look_up_categories<'py>(&self, py: Python<'py>, other: &Self) -> Vector<'py, u8> {
        PyArray1::from_vec(py, py.detach(|| self.0.look_up_categories(&other.0)))
    }

    fn flag_times_below(
        &self,
        py: Python,
        times: PyReadonlyArray1<f64>,
        thresholds: Vec<f64>,
    ) -> PyResult<Self> {
        let times = times.as_slice()?;
        Ok(Self(py.detach(|| self.0.flag_times_below(times, &thresholds))))
    }

    fn sum_times_above(
        &self,
        py: Python,
        times: PyReadonlyArray1<f64>,
        thresholds: Vec<f64>,
    ) -> PyResult<TimeSums> {
        let times = times.as_slice()?;
        let rows = py.detach(|| self.0.sum_times_above(times, &thresholds));
        let (counts, sums) = rows.into_iter().map(|[count, sum]| (count, sum)).unzip();
        Ok(TimeSums { counts: to_array(py, counts), sums: to_array(py, sums) })
    }

    fn compute_time_histograms<'py>(
        &self,
        py: Python<'py>,
        times: PyReadonlyArray1<f64>,
        bin_edges: Vec<f64>,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let times = times.as_slice()?;
        let counts = py.detach(|| self.0.compute_time_histograms(times, &bin_edges));
        PyArray1::from_vec(py, counts).reshape([
            self.0.item_count(),
            bin_edges.len() + 1,
            self.0.category_count(),
        ])
    }

    fn compute_rest_scores<'py>(&self, py: Python<'py>, score_ranges: Vec<f64>) -> Vector<'py, f64> {
        PyArray1::from_vec(py, py.detach(|| RestScores::new(&self.0, None, &score_ranges).compute_by_cell()))
    }

    #[pyo3(signature = (score_ranges, reference = None))]
    fn sum_rest_scores(
        &self,
        py: Python,
        score_ranges: Vec<f64>,
        reference: Option<&Self>,
    ) -> PyResult<RestScoreSums> {
        let rows = py.detach(|| {
            RestScores::new(&self.0, reference.map(|reference| &reference.0), &score_ranges).sum_by_category()
        });
        let shape = [self.0.item_count(), self.0.category_count()];
        let [counts, sums, sums_of_squares] = [0, 1, 2].map(|power| {
            build_matrix(py, rows.iter().map(|row| row[power]).collect(), shape).map(Bound::unbind)
        });
        Ok(RestScoreSums { counts: counts?, sums: sums?, sums_of_squares: sums_of_squares? })
    }

    fn select_persons(&self, py: Python, person_indices: PyReadonlyArray1<u32>) -> PyResult<Self> {
        let person_indices = person_indices.as_slice()?;
        Ok(Self(py.detach(|| self.0.select_persons(person_indices))))
    }

    fn to_missing_indicator(&self, py: Python) -> Self {
        Self(py.detach(|| self.0.to_missing_indicator()))
    }

    fn select_items(&self, py: Python, columns: Vec<u32>) -> Self {
        Self(py.detach(|| self.0.select_items(&columns)))
    }

    fn drop_flagged(&self, py: Python, flags: &Self) -> Self {
        Self(py.detach(|| self.0.recode_flagged(&flags.0, RecodeRule::DropFlagged)))
    }

    fn select_flagged(&self, py: Python, flags: &Self) -> Self {
        Self(py.detach(|| self.0.recode_flagged(&flags.0, RecodeRule::SelectFlagged)))
    }

    fn zero_flagged(&self, py: Python, flags: &Self) -> Self {
        Self(py.detach(|| self.0.recode_flagged(&flags.0, RecodeRule::ZeroFlagged)))
    }

    fn to_flag_indicator(&self, py: Python, flags: &Self) -> Self {
        Self(py.detach(|| self.0.recode_flagged(&flags.0, RecodeRule::FlagIndicator)))
    }

    fn to_omission_indicator(&self, py: Python, flags: &Self) -> Self {
        Self(py.detach(|| self.0.recode_flagged(&flags.0, RecodeRule::OmissionIndicator)))
    }
}
