//! What may end a run early: a signal whose handler raises, and the caller's `RunOptions`.

use std::time::{Duration, Instant};

use pyo3::intern;
use pyo3::prelude::*;

use crate::errors::exception;

/// A look takes the GIL, for which a busy interpreter makes us wait 5 ms.
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Watch {
    options: Option<Py<PyAny>>,
    timeout: Option<(Instant, f64)>,
    next_look: Option<Instant>,
    raised: Option<PyErr>,
}

impl Watch {
    pub fn new(options: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let Some(options) = options else { return Ok(Self::default()) };
        refuse_if_terminated(options)?;
        let timeout: Option<f64> = options.getattr(intern!(options.py(), "timeout"))?.extract()?;
        let timeout = timeout.map(|seconds| (Instant::now(), seconds));
        Ok(Self { options: Some(options.clone().unbind()), timeout, ..Self::default() })
    }

    /// Called without the GIL, on the thread that started the run.
    pub fn stops(&mut self) -> bool {
        let now = Instant::now();
        let overrun = self.timeout.filter(|&(start, seconds)| (now - start).as_secs_f64() > seconds);
        if overrun.is_none() && now < *self.next_look.get_or_insert(now + BETWEEN_LOOKS) {
            return false;
        }
        let Some(verdict) = Python::try_attach(|py| self.look(py, overrun.map(|(_, seconds)| seconds))) else {
            // The interpreter is ending, and nobody will see the result.
            return true;
        };
        (self.raised, self.next_look) = (verdict.err(), None);
        self.raised.is_some()
    }

    fn look(&self, py: Python<'_>, overrun: Option<f64>) -> PyResult<()> {
        if let Some(seconds) = overrun {
            let message = format_args!("the run was cancelled: it took longer than the timeout of {seconds} s");
            return Err(exception(py, "Cancelled", message));
        }
        py.check_signals()?;
        self.options.iter().try_for_each(|options| refuse_if_terminated(options.bind(py)))
    }

    /// An exception stands even if the run got to its end first, or a `KeyboardInterrupt` would be lost.
    pub fn finish<T>(self, result: PyResult<T>) -> PyResult<T> {
        self.raised.map_or(result, Err)
    }
}

fn refuse_if_terminated(options: &Bound<'_, PyAny>) -> PyResult<()> {
    if options.getattr(intern!(options.py(), "terminate"))?.is_truthy()? {
        return Err(exception(options.py(), "Cancelled", "the run was cancelled: the terminate flag is set"));
    }
    Ok(())
}
