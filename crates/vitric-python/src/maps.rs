//! Maps as Python's dictionaries.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use vitric::{Map, Tensor};

use crate::{arrays, strings};

fn objects(py: Python<'_>, tensor: &Tensor<'_>) -> PyResult<Vec<Py<PyAny>>> {
    match (tensor.as_slice::<f32>(), strings::objects(py, tensor)) {
        (Ok(floats), _) => floats.iter().map(|float| float.into_py_any(py)).collect(),
        (_, Some(strings)) => Ok(strings),
        _ => arrays::copy(py, tensor)?.call_method0("ravel")?.call_method0("tolist")?.extract(),
    }
}

/// One, or a list of them.
pub fn dictionaries<'py>(py: Python<'py>, map: &Map<'_>) -> PyResult<Bound<'py, PyAny>> {
    let (keys, mut values) = (objects(py, map.keys())?, objects(py, map.values())?.into_iter());
    let mut next = || {
        let dictionary = PyDict::new(py);
        keys.iter().zip(&mut values).try_for_each(|(key, value)| dictionary.set_item(key, value)).map(|()| dictionary)
    };
    if !map.is_sequence() {
        return Ok(next()?.into_any());
    }
    Ok(PyList::new(py, (0..map.values().shape()[0]).map(|_| next()).collect::<PyResult<Vec<_>>>()?)?.into_any())
}
