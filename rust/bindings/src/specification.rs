//! Model specifications and their data. Input records are read by attribute name from `rgfast.irt`.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use rgfast_core::parameters::defaults;
use rgfast_core::parameters::derived::{self, DerivedEstimate};
use rgfast_core::parameters::partition::ModelData;
use rgfast_core::parameters::specification::{ItemSpec, MeasurementModel, ModelSpec};
use rgfast_core::parameters::table::ParameterKind;
use rgfast_core::process::registry::Process;

use crate::items::parse_family;
use crate::parameter_table::{ParameterRows, ParameterTableInput};
use crate::responses::Responses;
use crate::runtime::parse_option;

#[derive(FromPyObject)]
pub struct ItemsInput<'py> {
    families: Vec<PyBackedStr>,
    /// The minimum and the maximum score of each item.
    score_ranges: PyReadonlyArray2<'py, i64>,
    chance: PyReadonlyArray1<'py, f64>,
}

impl ItemsInput<'_> {
    fn to_specs(&self) -> PyResult<Vec<ItemSpec>> {
        let (ranges, chance) = (self.score_ranges.as_array(), self.chance.as_array());
        let build_spec = |(column, family): (usize, &PyBackedStr)| {
            Ok(ItemSpec {
                family: parse_family(family)?,
                min_score: ranges[[column, 0]] as usize,
                category_count: (ranges[[column, 1]] - ranges[[column, 0]] + 1) as usize,
                guess_probability: chance[column],
            })
        };
        self.families.iter().enumerate().map(build_spec).collect()
    }
}

#[derive(FromPyObject)]
pub struct MeasurementModelInput<'py> {
    items: ItemsInput<'py>,
    trait_count: usize,
    parameters: ParameterTableInput<'py>,
}

impl MeasurementModelInput<'_> {
    pub fn to_model(&self) -> PyResult<MeasurementModel> {
        let (items, parameters) = (self.items.to_specs()?, self.parameters.to_rows()?);
        Ok(MeasurementModel { trait_count: self.trait_count, items, parameters })
    }
}

#[derive(FromPyObject)]
struct LatentInput<'py> {
    group_count: usize,
    parameters: ParameterTableInput<'py>,
}

#[derive(FromPyObject)]
struct ProcessInput<'py> {
    name: PyBackedStr,
    parameters: ParameterTableInput<'py>,
}

fn parse_process(name: &str) -> PyResult<Process> {
    parse_option(name, Process::NAMES)
}

#[derive(FromPyObject)]
pub struct ModelSpecInput<'py> {
    measurement_models: Vec<MeasurementModelInput<'py>>,
    latent: LatentInput<'py>,
    process: ProcessInput<'py>,
}

impl ModelSpecInput<'_> {
    pub fn to_spec(&self) -> PyResult<ModelSpec> {
        Ok(ModelSpec {
            measurement_models: (self.measurement_models.iter().map(MeasurementModelInput::to_model))
                .collect::<PyResult<_>>()?,
            group_count: self.latent.group_count,
            latent_parameters: self.latent.parameters.to_rows()?,
            process: parse_process(&self.process.name)?,
            process_parameters: self.process.parameters.to_rows()?,
        })
    }
}

#[derive(FromPyObject)]
pub struct ModelDataInput<'py> {
    responses: Vec<Bound<'py, Responses>>,
    group_indices: Option<PyReadonlyArray1<'py, i64>>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    centered_log_times: Option<PyReadonlyArray1<'py, f64>>,
}

impl ModelDataInput<'_> {
    pub fn to_data(&self) -> PyResult<ModelData<'_>> {
        Ok(ModelData {
            responses: self.responses.iter().map(|responses| &responses.get().0).collect(),
            group_indices: self.group_indices.as_ref().map(|array| array.as_slice()).transpose()?,
            weights: self.weights.as_ref().map(|array| array.as_slice()).transpose()?,
            centered_log_times: self.centered_log_times.as_ref().map(|array| array.as_slice()).transpose()?,
        })
    }
}

/// Which parameters exist, by item and then by trait or by score from 1.
#[derive(FromPyObject)]
pub struct ItemMaskInput<'py> {
    slopes: PyReadonlyArray2<'py, bool>,
    intercepts: PyReadonlyArray2<'py, bool>,
    lower_asymptotes: PyReadonlyArray1<'py, bool>,
}

/// Lists the parameters that `mask` selects, within each item's score range. An item without a slope has none.
#[pyfunction]
pub fn list_item_parameters(py: Python, items: ItemsInput, mask: ItemMaskInput) -> PyResult<ParameterRows> {
    let (slopes, intercepts) = (mask.slopes.as_array(), mask.intercepts.as_array());
    let (asymptotes, mut rows) = (mask.lower_asymptotes.as_array(), Vec::new());
    for (column, item) in items.to_specs()?.iter().enumerate() {
        let traits = (0..slopes.ncols()).filter(|&t| slopes[[column, t]]);
        if traits.clone().next().is_some() {
            let categories =
                (1..item.category_count).filter(|k| intercepts[[column, item.min_score + k - 1]]);
            let kinds = (traits.map(ParameterKind::Slope))
                .chain(categories.map(ParameterKind::Intercept))
                .chain(asymptotes[column].then_some(ParameterKind::LowerAsymptote));
            rows.extend(kinds.map(|kind| defaults::build_item_row(column, item, kind)));
        }
    }
    ParameterRows::new(py, &rows)
}

#[pyfunction]
pub fn list_latent_parameters(py: Python, trait_count: usize, group_count: usize) -> PyResult<ParameterRows> {
    ParameterRows::new(py, &defaults::list_latent_rows(trait_count, group_count))
}

/// The parameters of a response process.
#[pyclass(frozen, get_all, module = "rgfast._core")]
pub struct ProcessParameters {
    names: Vec<&'static str>,
    rows: Py<ParameterRows>,
}

#[pyfunction]
pub fn list_process_parameters(py: Python, process: &str) -> PyResult<ProcessParameters> {
    let process = parse_process(process)?;
    let names = process.list_parameters().iter().map(|parameter| parameter.name).collect();
    let rows = ParameterRows::new(py, &defaults::list_process_rows(process))?;
    Ok(ProcessParameters { names, rows: Py::new(py, rows)? })
}

/// Discriminations by item, and difficulties by row of the parameter table.
#[pyclass(frozen, get_all, module = "rgfast._core")]
pub struct DerivedParameters {
    discriminations: Py<PyArray1<f64>>,
    difficulties: Py<PyArray1<f64>>,
}

impl DerivedParameters {
    pub fn new(
        py: Python,
        estimates: &derived::DerivedEstimates,
        get_field: fn(&DerivedEstimate) -> f64,
    ) -> Self {
        let [discriminations, difficulties] = [&estimates.discriminations, &estimates.difficulties]
            .map(|estimates| PyArray1::from_iter(py, estimates.iter().map(get_field)).unbind());
        Self { discriminations, difficulties }
    }
}

#[pyfunction]
pub fn compute_derived_parameters(py: Python, model: MeasurementModelInput) -> PyResult<DerivedParameters> {
    let estimates = derived::compute_derived_estimates(&model.to_model()?, |_| f64::NAN);
    Ok(DerivedParameters::new(py, &estimates, |estimate| estimate.value))
}
