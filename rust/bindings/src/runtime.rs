//! Running core computations from Python: the GIL, Ctrl-C, errors and the SIMD level.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use rgfast_core::runtime::Runtime;
use rgfast_core::{Error, simd};

pyo3::import_exception!(rgfast.errors, InputError);
pyo3::import_exception!(rgfast.errors, InvalidScoreError);
pyo3::import_exception!(rgfast.errors, MemoryLimitError);
pyo3::import_exception!(rgfast.errors, ResourceLimitError);

/// The interval at which a long computation acquires the GIL to check for signals.
const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(100);

thread_local! {
    static THREAD_TOKEN: RefCell<Option<CancellationToken>> = const { RefCell::new(None) };
}

/// Cancels computations on worker threads, because Python delivers signals only to the main thread.
#[pyclass(frozen)]
#[derive(Clone, Default)]
pub struct CancellationToken(Arc<AtomicBool>);

#[pymethods]
impl CancellationToken {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Makes this thread's later computations raise `KeyboardInterrupt` once cancellation is requested.
    fn bind_to_thread(&self) {
        THREAD_TOKEN.set(Some(self.clone()));
    }

    fn request_cancellation(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

pub fn to_python_error(error: Error) -> PyErr {
    match error {
        Error::InvalidScore { row, column, value } => InvalidScoreError::new_err((row, column, value)),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        Error::Input(message) => InputError::new_err(message),
        Error::MemoryLimit(message) => MemoryLimitError::new_err(message),
        Error::ResourceLimit(message) => ResourceLimitError::new_err(message),
    }
}

/// Runs `task` without the GIL. An exception from a signal handler interrupts `task` and is propagated.
pub fn run_without_gil<T: Send>(
    py: Python,
    thread_count: usize,
    task: impl FnOnce(Runtime) -> rgfast_core::Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| {
        let (last_poll, signal_error) = (Cell::new(Instant::now()), Cell::new(None));
        let token = THREAD_TOKEN.with_borrow(Clone::clone);
        let is_interrupted = || {
            // A thread with a token receives no signals, so it need not acquire the GIL to check for them.
            if let Some(token) = &token {
                return token.is_cancelled();
            }
            if last_poll.get().elapsed() < SIGNAL_POLL_INTERVAL {
                return false;
            }
            last_poll.set(Instant::now());
            Python::attach(|py| py.check_signals()).map_err(|error| signal_error.set(Some(error))).is_err()
        };
        task(Runtime { thread_count, is_interrupted: &is_interrupted })
            .map_err(|error| signal_error.take().unwrap_or_else(|| to_python_error(error)))
    })
}

/// Looks up `name` in `options`. Python validates user input, so an unknown name is a bug in the caller.
pub fn parse_option<T: Copy>(name: &str, options: &[(&str, T)]) -> PyResult<T> {
    let option = options.iter().find(|(option_name, _)| *option_name == name);
    option.map(|(_, value)| *value).ok_or_else(|| PyValueError::new_err(format!("unknown option '{name}'")))
}

#[pyfunction]
pub fn get_simd_levels() -> Vec<&'static str> {
    simd::list_level_names()
}

#[pyfunction]
pub fn get_simd_level() -> &'static str {
    simd::get_level().0
}

#[pyfunction]
pub fn set_simd_level(name: &str) -> PyResult<()> {
    simd::set_level(name).map_err(to_python_error)
}
