//! Estimation and imputation for incomplete data. Matrices are C-contiguous, with NaN for missing cells.

use pyo3::prelude::*;

#[pymodule]
pub mod missing {
    use std::sync::Arc;

    use numpy::{
        PyArray1, PyArray2, PyArray3, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
        PyUntypedArrayMethods,
    };
    use pyo3::prelude::*;
    use rgfast_core::missing::em::{EmFit, StopReason, run_em};
    use rgfast_core::missing::normal::create_streams;
    use rgfast_core::missing::{available, data, dif, inference, observed, sampler};

    use crate::responses::build_matrix;
    use crate::runtime::run_without_gil;

    type InputMatrix<'py> = PyReadonlyArray2<'py, f64>;
    type Vector = Py<PyArray1<f64>>;
    type Matrix = Py<PyArray2<f64>>;

    fn build_square_matrix(py: Python, values: Vec<f64>) -> PyResult<Matrix> {
        let size = values.len().isqrt();
        Ok(build_matrix(py, values, [size; 2])?.unbind())
    }

    #[pyclass(frozen, get_all, module = "rgfast._core.missing")]
    struct Moments {
        mean: Vector,
        covariance: Matrix,
    }

    #[pyclass(frozen, get_all, module = "rgfast._core.missing")]
    struct FitStatistics {
        log_likelihood: f64,
        little_statistic: f64,
        little_df: usize,
        pattern_count: usize,
        mean_covariance: Matrix,
    }

    #[pyclass(frozen, get_all, module = "rgfast._core.missing")]
    struct ObservedStandardErrors {
        mean_covariance: Matrix,
        covariance_standard_errors: Matrix,
    }

    #[pyclass(frozen, get_all, module = "rgfast._core.missing")]
    struct ImputationDraws {
        values: Matrix,
        traces: Matrix,
    }

    #[pyclass(frozen, get_all, module = "rgfast._core.missing")]
    struct AvailableCaseMoments {
        mean: Vector,
        covariance: Matrix,
        total_mean_se: f64,
        total_variance_se: f64,
        variance_ratio_se: f64,
    }

    #[pyclass(frozen)]
    struct IncompleteData(Arc<data::IncompleteData>);

    #[pymethods]
    impl IncompleteData {
        #[new]
        fn new(py: Python, matrix: InputMatrix) -> PyResult<Self> {
            let (values, variable_count) = (matrix.as_slice()?, matrix.shape()[1]);
            Ok(Self(Arc::new(run_without_gil(py, 1, |runtime| {
                data::IncompleteData::new(values, variable_count, runtime)
            })?)))
        }

        fn compute_mean_square(&self, py: Python, imputed: PyReadonlyArray1<f64>) -> PyResult<f64> {
            let imputed = imputed.as_slice()?;
            Ok(py.detach(|| self.0.compute_mean_square(imputed)))
        }

        fn run_em(
            &self,
            py: Python,
            ridge: f64,
            tolerance: f64,
            max_iterations: usize,
            thread_count: usize,
        ) -> PyResult<EmEstimate> {
            let fit = run_without_gil(py, thread_count, |runtime| {
                run_em(&self.0, ridge, tolerance, max_iterations, runtime)
            })?;
            Ok(EmEstimate { data: self.0.clone(), fit, ridge, thread_count })
        }
    }

    #[pyclass(frozen)]
    struct EmEstimate {
        data: Arc<data::IncompleteData>,
        fit: EmFit,
        ridge: f64,
        thread_count: usize,
    }

    #[pymethods]
    impl EmEstimate {
        #[getter]
        fn iteration_count(&self) -> usize {
            self.fit.iteration_count
        }

        #[getter]
        fn stop_reason(&self) -> &'static str {
            match self.fit.stop_reason {
                StopReason::Converged => "converged",
                StopReason::IterationLimit => "iteration_limit",
                StopReason::ApproachingSingularity => "approaching_singularity",
                StopReason::Singular(_) => "singular",
            }
        }

        #[getter]
        fn collinear_variable_index(&self) -> Option<usize> {
            match self.fit.stop_reason {
                StopReason::Singular(variable) => Some(variable),
                _ => None,
            }
        }

        fn compute_moments(&self, py: Python) -> PyResult<Moments> {
            let (mean, covariance) = self.fit.normal.compute_moments(&self.data);
            Ok(Moments {
                mean: PyArray1::from_vec(py, mean).unbind(),
                covariance: build_square_matrix(py, covariance)?,
            })
        }

        fn compute_fit_statistics(&self, py: Python) -> PyResult<FitStatistics> {
            let result = run_without_gil(py, self.thread_count, |runtime| {
                inference::compute_fit_statistics(&self.data, &self.fit.normal, runtime)
            })?;
            Ok(FitStatistics {
                log_likelihood: result.log_likelihood,
                little_statistic: result.little_statistic,
                little_df: result.little_df,
                pattern_count: result.pattern_count,
                mean_covariance: build_square_matrix(py, result.mean_covariance)?,
            })
        }

        fn compute_observed_standard_errors(
            &self,
            py: Python,
            pair_counts: InputMatrix,
            min_pair_count: f64,
        ) -> PyResult<Option<ObservedStandardErrors>> {
            let pair_counts = pair_counts.as_slice()?;
            let result = run_without_gil(py, self.thread_count, |runtime| {
                observed::compute_standard_errors(
                    &self.data,
                    &self.fit.normal,
                    pair_counts,
                    min_pair_count,
                    runtime,
                )
            })?;
            let Some(errors) = result else { return Ok(None) };
            Ok(Some(ObservedStandardErrors {
                mean_covariance: build_square_matrix(py, errors.mean_covariance)?,
                covariance_standard_errors: build_square_matrix(py, errors.covariance_standard_errors)?,
            }))
        }

        fn impute_missing(&self, py: Python, seed: Option<u64>) -> PyResult<Vector> {
            let mut stream = seed.and_then(|seed| create_streams(seed, 0).next());
            let imputed = run_without_gil(py, 1, |runtime| {
                self.fit.normal.impute_missing(&self.data, stream.as_mut(), runtime)
            })?;
            Ok(PyArray1::from_vec(py, imputed).unbind())
        }

        fn draw_imputations(
            &self,
            py: Python,
            chain_count: usize,
            step_count: usize,
            seed: u64,
            group_index: usize,
        ) -> PyResult<Option<ImputationDraws>> {
            let streams: Vec<_> = create_streams(seed, group_index).take(chain_count).collect();
            let draws = run_without_gil(py, self.thread_count, |runtime| {
                sampler::draw_imputations(&self.data, &self.fit, self.ridge, step_count, &streams, runtime)
            })?;
            let Some(sampler::Imputations { values, traces }) = draws else { return Ok(None) };
            Ok(Some(ImputationDraws {
                values: build_matrix(py, values, [chain_count, self.data.missing_count()])?.unbind(),
                traces: build_matrix(py, traces, [chain_count, step_count])?.unbind(),
            }))
        }
    }

    #[pyfunction]
    fn count_pairwise_cases(py: Python, matrix: InputMatrix, thread_count: usize) -> PyResult<Matrix> {
        let (values, variable_count) = (matrix.as_slice()?, matrix.shape()[1]);
        let counts = run_without_gil(py, thread_count, |runtime| {
            available::count_pairwise_cases(values, variable_count, runtime)
        })?;
        build_square_matrix(py, counts)
    }

    #[pyfunction]
    fn compute_available_case_moments(
        py: Python,
        matrix: InputMatrix,
        thread_count: usize,
    ) -> PyResult<AvailableCaseMoments> {
        let (values, variable_count) = (matrix.as_slice()?, matrix.shape()[1]);
        let result = run_without_gil(py, thread_count, |runtime| {
            available::compute_available_case_moments(values, variable_count, runtime)
        })?;
        Ok(AvailableCaseMoments {
            mean: PyArray1::from_vec(py, result.mean).unbind(),
            covariance: build_square_matrix(py, result.covariance)?,
            total_mean_se: result.total_mean_se,
            total_variance_se: result.total_variance_se,
            variance_ratio_se: result.variance_ratio_se,
        })
    }

    /// One test of every item. The axes are the item, the imputation and the term.
    #[pyclass(frozen, get_all, module = "rgfast._core.missing")]
    struct DifTest {
        estimates: Py<PyArray3<f64>>,
        standard_errors: Py<PyArray3<f64>>,
        chi_squares: Matrix,
    }

    impl DifTest {
        fn from_tests<'a, const TERM_COUNT: usize>(
            py: Python,
            tests: impl Iterator<Item = &'a dif::DifTest<TERM_COUNT>> + Clone,
            [item_count, imputation_count]: [usize; 2],
        ) -> PyResult<Py<Self>> {
            let stack_terms = |get_terms: fn(&dif::DifTest<TERM_COUNT>) -> [f64; TERM_COUNT]| {
                PyArray1::from_iter(py, tests.clone().flat_map(get_terms)).reshape([
                    item_count,
                    imputation_count,
                    TERM_COUNT,
                ])
            };
            let chi_squares = tests.clone().map(|test| test.chi_square).collect();
            let record = Self {
                estimates: stack_terms(|test| test.estimates)?.unbind(),
                standard_errors: stack_terms(|test| test.standard_errors)?.unbind(),
                chi_squares: build_matrix(py, chi_squares, [item_count, imputation_count])?.unbind(),
            };
            Py::new(py, record)
        }
    }

    #[pyclass(frozen, get_all, module = "rgfast._core.missing")]
    struct DifStatistics {
        uniform: Py<DifTest>,
        nonuniform: Py<DifTest>,
        mantel_haenszel: Py<DifTest>,
    }

    #[pyfunction]
    fn compute_dif_statistics(
        py: Python,
        responses: InputMatrix,
        focal_mask: PyReadonlyArray1<bool>,
        totals: InputMatrix,
        thread_count: usize,
    ) -> PyResult<DifStatistics> {
        let shape = [responses.shape()[1], totals.shape()[0]];
        let (responses, focal_mask, totals) =
            (responses.as_slice()?, focal_mask.as_slice()?, totals.as_slice()?);
        let rows = run_without_gil(py, thread_count, |runtime| {
            dif::compute_dif_statistics(responses, focal_mask, totals, runtime)
        })?;
        Ok(DifStatistics {
            uniform: DifTest::from_tests(py, rows.iter().map(|row| &row.uniform), shape)?,
            nonuniform: DifTest::from_tests(py, rows.iter().map(|row| &row.nonuniform), shape)?,
            mantel_haenszel: DifTest::from_tests(py, rows.iter().map(|row| &row.mantel_haenszel), shape)?,
        })
    }
}
