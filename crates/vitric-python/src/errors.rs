//! Refusals and panics become the exceptions of `vitric._errors`.

use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use pyo3::prelude::*;

/// `kind` is the name of a [`vitric::ErrorKind`].
pub fn exception(py: Python<'_>, kind: &str, message: impl Display) -> PyErr {
    let made = py.import("vitric._errors").and_then(|it| it.call_method1("from_kind", (kind, message.to_string())));
    made.map_or_else(|error| error, PyErr::from_value)
}

pub fn refusal(py: Python<'_>, error: impl Into<vitric_chat::Error>) -> PyErr {
    let error = error.into();
    exception(py, &format!("{:?}", error.kind()), error)
}

/// Works without the GIL. A panic would otherwise arrive as an exception that `except Exception` does not catch.
pub fn detached<T: Send, E: Into<vitric_chat::Error> + Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, E> + Send,
) -> PyResult<T> {
    match py.detach(|| panic::catch_unwind(AssertUnwindSafe(work))) {
        Ok(result) => result.map_err(|error| refusal(py, error)),
        Err(payload) => {
            let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            Err(exception(py, "Internal", format_args!("internal error: {}", text.unwrap_or("a panic"))))
        }
    }
}
