//! A state, which one thread at a time may use.

use std::sync::{Mutex, MutexGuard, TryLockError};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::arrays::{Loans, copy};
use crate::errors::{exception, refusal};
use crate::session::Session;

#[pyclass(frozen, module = "vitric._native")]
pub struct State(Mutex<vitric::State<'static>>);

/// To wait would deadlock, since the other thread needs the GIL to finish.
pub fn exclusive<'a, T>(py: Python<'_>, shared: &'a Mutex<T>, what: &str) -> PyResult<MutexGuard<'a, T>> {
    match shared.try_lock() {
        Ok(guard) => Ok(guard),
        Err(TryLockError::Poisoned(poisoned)) => Ok(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => {
            Err(exception(py, "Value", format_args!("another thread is using the {what}")))
        }
    }
}

#[pymethods]
impl State {
    #[new]
    fn new(session: &Session) -> Self {
        Self(Mutex::new(vitric::State::new(session.signature().model())))
    }

    fn carry(&self, session: &Session, input: &str, output: &str, initial: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, loans) = (initial.py(), Loans::default());
        let feed = PyDict::new(py);
        feed.set_item(input, initial)?;
        let values = session.signature().feeds(&feed, &loans)?;
        let no_tensor = || exception(py, "Value", format_args!("a state keeps only tensors, and {input:?} is none"));
        let tensor = values[0].1.as_tensor().ok_or_else(no_tensor)?;
        self.lock(py)?.carry(input, output, tensor).map_err(|error| refusal(py, error))
    }

    fn run<'py>(
        &self,
        session: &Session,
        names: Option<Vec<String>>,
        feeds: &Bound<'py, PyAny>,
        options: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyList>> {
        session.run_with(&mut *self.lock(feeds.py())?, names, feeds, options)
    }

    fn get<'py>(&self, py: Python<'py>, output: &str) -> PyResult<Bound<'py, PyAny>> {
        copy(py, &self.lock(py)?.tensor(output).map_err(|error| refusal(py, error))?)
    }

    fn truncate(&self, py: Python<'_>, output: &str, axis: usize, length: usize) -> PyResult<()> {
        self.lock(py)?.truncate(output, axis, length).map_err(|error| refusal(py, error))
    }
}

impl State {
    fn lock(&self, py: Python<'_>) -> PyResult<MutexGuard<'_, vitric::State<'static>>> {
        exclusive(py, &self.0, "state")
    }
}
