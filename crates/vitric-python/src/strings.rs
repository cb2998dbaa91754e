//! Python's strings as tensors, and back. NumPy holds them as objects.

use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyBytes, PyString};
use vitric::Tensor;

use crate::errors::{exception, refusal};

/// As in onnxruntime, any other object stands for what `str` makes of it. But bytes are UTF-8.
fn text(item: &Bound<'_, PyAny>) -> PyResult<PyBackedStr> {
    match item.cast::<PyString>() {
        Ok(string) => string.clone(),
        Err(_) if item.is_instance_of::<PyBytes>() => PyString::from_encoded_object(item, None, None)?,
        Err(_) => item.str()?,
    }
    .try_into()
}

/// `None` unless the array holds objects, in row-major order.
pub fn tensor(name: &str, array: &Bound<'_, PyUntypedArray>) -> PyResult<Option<Tensor<'static>>> {
    let py = array.py();
    let Some(objects) = array.cast::<PyArrayDyn<Py<PyAny>>>().ok().filter(|it| it.is_c_contiguous()) else {
        return Ok(None);
    };
    // `str` may run code that changes the array, so the objects are taken out first.
    let (shape, objects) = (objects.shape().to_vec(), objects.to_vec()?);
    let read = |(number, item): (usize, &Py<PyAny>)| {
        let unread =
            |cause| exception(py, "Value", format_args!("string {number} of input {name:?} is not UTF-8: {cause}"));
        text(item.bind(py)).map_err(unread)
    };
    let strings = objects.iter().enumerate().map(read).collect::<PyResult<Vec<_>>>()?;
    Tensor::from_strings(&shape, &strings).map(Some).map_err(|error| refusal(py, error))
}

/// `None` unless it is of strings.
pub fn objects(py: Python<'_>, tensor: &Tensor<'_>) -> Option<Vec<Py<PyAny>>> {
    Some(tensor.strings().ok()?.map(|string| PyString::new(py, string).into_any().unbind()).collect())
}

pub fn array<'py>(py: Python<'py>, objects: Vec<Py<PyAny>>, shape: &[usize]) -> PyResult<Bound<'py, PyAny>> {
    let vector = PyArray1::from_vec(py, objects);
    Ok(if shape.len() == 1 { vector.into_any() } else { vector.reshape(shape)?.into_any() })
}
