//! Scores and diagnostics from a specification whose parameters are all known.

use numpy::{PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;
use rgfast_core::diagnostics::{self, BIN_COUNT};
use rgfast_core::parameters::partition::ModelData;
use rgfast_core::runtime::Runtime;
use rgfast_core::scoring::methods::METHODS;
use rgfast_core::scoring::score::Status;
use rgfast_core::{Result, calibrated_model};

use crate::responses::{Vector, build_matrix};
use crate::runtime::{parse_option, run_without_gil};
use crate::specification::{MeasurementModelInput, ModelDataInput, ModelSpecInput};

#[pyclass(frozen, get_all, module = "rgfast._core")]
pub struct ScoringMethod {
    name: &'static str,
    /// Whether the scores depend on the population distribution.
    uses_prior: bool,
}

#[pyfunction]
pub fn list_scoring_methods() -> Vec<ScoringMethod> {
    METHODS.iter().map(|method| ScoringMethod { name: method.name, uses_prior: method.uses_prior }).collect()
}

/// Returns the dictionary of `Scores.statuses`, in increasing order of severity.
#[pyfunction]
pub fn list_score_statuses() -> [&'static str; 4] {
    let mut names = [""; 4];
    names[Status::Ok as usize] = "ok";
    names[Status::NoResponses as usize] = "no-responses";
    names[Status::BelowRange as usize] = "below-range";
    names[Status::AboveRange as usize] = "above-range";
    names
}

/// Arrays by person and trait.
#[pyclass(frozen, get_all, module = "rgfast._core")]
pub struct Scores {
    theta: Py<PyArray2<f64>>,
    standard_errors: Py<PyArray2<f64>>,
    statuses: Py<PyArray2<u8>>,
}

/// Arrays by person.
#[pyclass(frozen, get_all, module = "rgfast._core")]
pub struct PersonFit {
    lz: Py<PyArray1<f64>>,
    lz_star: Py<PyArray1<f64>>,
    infit: Py<PyArray1<f64>>,
    outfit: Py<PyArray1<f64>>,
}

/// Weighted sums by item and bin of ability.
#[pyclass(frozen, get_all, module = "rgfast._core")]
pub struct ResidualBins {
    weights: Py<PyArray2<f64>>,
    theta: Py<PyArray2<f64>>,
    observed: Py<PyArray2<f64>>,
    expected: Py<PyArray2<f64>>,
    variances: Py<PyArray2<f64>>,
}

/// Arrays by modelled item and ability value.
#[pyclass(frozen, get_all, module = "rgfast._core")]
pub struct ItemCurves {
    expected_categories: Py<PyArray2<f64>>,
    information: Py<PyArray2<f64>>,
}

/// A specification bound to its data, which are partitioned once for all later calls.
#[pyclass(frozen, module = "rgfast._core")]
pub struct BoundModel {
    model: calibrated_model::CalibratedModel,
    data: Py<PyAny>,
}

impl BoundModel {
    /// Runs `task` without the GIL. The data have no weights unless `is_weighted` is true.
    fn run_task<T: Send>(
        &self,
        py: Python,
        is_weighted: bool,
        thread_count: usize,
        task: impl FnOnce(&ModelData, Runtime) -> Result<T> + Send,
    ) -> PyResult<T> {
        let input: ModelDataInput = self.data.bind(py).extract()?;
        let mut data = input.to_data()?;
        data.weights = data.weights.filter(|_| is_weighted);
        run_without_gil(py, thread_count, |runtime| task(&data, runtime))
    }
}

#[pymethods]
impl BoundModel {
    #[new]
    fn new(spec: ModelSpecInput, data: Bound<PyAny>) -> PyResult<Self> {
        let (spec, input) = (spec.to_spec()?, data.extract::<ModelDataInput>()?);
        let model_data = input.to_data()?;
        let model = data.py().detach(|| calibrated_model::CalibratedModel::new(spec, &model_data));
        Ok(Self { model, data: data.clone().unbind() })
    }

    fn score_persons(&self, py: Python, method: &str, thread_count: usize) -> PyResult<Scores> {
        let method =
            parse_option(method, &METHODS.iter().map(|method| (method.name, *method)).collect::<Vec<_>>())?;
        let scores = self.run_task(py, false, thread_count, |data, runtime| {
            self.model.score_persons(data, method, runtime)
        })?;
        let trait_count = self.model.reported_trait_count();
        let shape = [scores.len() / trait_count, trait_count];
        Ok(Scores {
            theta: build_matrix(py, scores.iter().map(|score| score.theta).collect(), shape)?.unbind(),
            standard_errors: build_matrix(
                py,
                scores.iter().map(|score| score.standard_error).collect(),
                shape,
            )?
            .unbind(),
            statuses: build_matrix(py, scores.iter().map(|score| score.status as u8).collect(), shape)?
                .unbind(),
        })
    }

    fn compute_log_likelihood(&self, py: Python, thread_count: usize) -> PyResult<f64> {
        self.run_task(py, true, thread_count, |data, runtime| {
            self.model.compute_log_likelihood(data, runtime)
        })
    }

    fn draw_plausible_values<'py>(
        &self,
        py: Python<'py>,
        latent_values: PyReadonlyArray1<f64>,
        uniforms: PyReadonlyArray1<f64>,
        thread_count: usize,
    ) -> PyResult<Vector<'py, f64>> {
        let (latent_values, uniforms) = (latent_values.as_slice()?, uniforms.as_slice()?);
        let draws = self.run_task(py, false, thread_count, |data, runtime| {
            self.model.draw_plausible_values(data, latent_values, uniforms, runtime)
        })?;
        Ok(PyArray1::from_vec(py, draws))
    }

    fn compute_guess_probabilities<'py>(
        &self,
        py: Python<'py>,
        thread_count: usize,
    ) -> PyResult<Vector<'py, f64>> {
        let probabilities = self.run_task(py, false, thread_count, |data, runtime| {
            self.model.compute_guess_probabilities(data, runtime)
        })?;
        Ok(PyArray1::from_vec(py, probabilities))
    }

    fn compute_item_residuals(&self, py: Python, thread_count: usize) -> PyResult<ResidualBins> {
        let bins = self.run_task(py, true, thread_count, |data, runtime| {
            self.model.compute_item_residuals(data, runtime)
        })?;
        let [weights, theta, observed, expected, variances] = std::array::from_fn(|k| {
            let sums = bins.as_flattened().iter().map(|bin| bin[k]).collect();
            build_matrix(py, sums, [bins.len(), BIN_COUNT]).map(Bound::unbind)
        });
        Ok(ResidualBins {
            weights: weights?,
            theta: theta?,
            observed: observed?,
            expected: expected?,
            variances: variances?,
        })
    }

    fn compute_person_fit(&self, py: Python, thread_count: usize) -> PyResult<PersonFit> {
        let statistics = self.run_task(py, false, thread_count, |data, runtime| {
            self.model.compute_person_fit(data, runtime)
        })?;
        let [lz, lz_star, infit, outfit] =
            std::array::from_fn(|k| PyArray1::from_iter(py, statistics.iter().map(|row| row[k])).unbind());
        Ok(PersonFit { lz, lz_star, infit, outfit })
    }
}

#[pyfunction]
pub fn compute_item_curves(
    py: Python,
    model: MeasurementModelInput,
    trait_index: usize,
    means: Vec<f64>,
    theta: Vec<f64>,
) -> PyResult<ItemCurves> {
    let curves = diagnostics::compute_item_curves(&model.to_model()?, trait_index, &means, &theta);
    let shape = [curves[0].len() / theta.len(), theta.len()];
    let [expected_categories, information] = curves.map(|values| build_matrix(py, values, shape));
    Ok(ItemCurves { expected_categories: expected_categories?.unbind(), information: information?.unbind() })
}
