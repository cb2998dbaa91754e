//! One call's inputs and outputs. Plain arrays pass through here alone; all else goes by way of `vitric._feeds`.
#![allow(unsafe_code)]

use std::collections::HashMap;

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyMapping, PyString};
use vitric::{Model, Port, Tensor, Value};

use crate::arrays;
use crate::errors::exception;
use crate::model::describe;

/// A model's inputs and outputs, by name.
pub struct Signature {
    model: Model,
    inputs: HashMap<String, usize>,
    outputs: HashMap<String, usize>,
}

/// Values that lie in arrays, with the references that keep those alive whatever other threads do to the caller's dict.
pub struct Feeds<'a, 'py> {
    values: Vec<(&'a str, Value<'a>)>,
    arrays: Vec<Bound<'py, PyUntypedArray>>,
}

impl<'a, 'py> Feeds<'a, 'py> {
    pub fn values(&self) -> &[(&str, Value<'_>)] {
        &self.values
    }

    fn borrow(&mut self, array: &Bound<'py, PyUntypedArray>) -> Option<Tensor<'a>> {
        self.arrays.push(array.clone());
        // SAFETY: the tensor ends up in `values`, which is lent out for no longer than the arrays live.
        unsafe { arrays::borrow(array) }
    }

    fn value(&mut self, port: &Port, given: &Bound<'py, PyAny>) -> PyResult<Value<'a>> {
        let wants_scalar = port.shape().is_some_and(<[_]>::is_empty);
        let plain =
            given.cast::<PyUntypedArray>().ok().filter(|it| !(port.is_sequence() || wants_scalar && it.ndim() > 0));
        if let Some(tensor) = plain.and_then(|array| self.borrow(array)) {
            return Ok(tensor.into());
        }
        let py = given.py();
        let made = py.import("vitric._feeds")?.call_method1("convert", (describe(py, port)?, given))?;
        let mut tensor = |array: Bound<'py, PyAny>| {
            let too_large =
                || exception(py, "Value", format_args!("input {:?} has a shape that is too large", port.name()));
            self.borrow(array.cast()?).ok_or_else(too_large)
        };
        match made.cast::<PyList>() {
            Ok(list) => list.iter().map(tensor).collect::<PyResult<_>>().map(Value::Sequence),
            Err(_) if made.is_none() => Ok(Value::Optional(None)),
            Err(_) => tensor(made).map(Value::Tensor),
        }
    }
}

impl Signature {
    pub fn new(model: Model) -> Self {
        let numbers = |ports: &[Port]| ports.iter().map(|port| port.name().into()).zip(0..).collect();
        Self { inputs: numbers(model.inputs()), outputs: numbers(model.outputs()), model }
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn feeds<'py>(&self, given: &Bound<'py, PyAny>) -> PyResult<Feeds<'_, 'py>> {
        // Converting a value runs Python code, which might change the dict.
        let items: Vec<(Bound<'py, PyAny>, Bound<'py, PyAny>)> = match given.cast::<PyDict>() {
            Ok(dict) => dict.iter().collect(),
            Err(_) => given.cast::<PyMapping>()?.items()?.extract()?,
        };
        let mut feeds = Feeds { values: Vec::with_capacity(items.len()), arrays: Vec::with_capacity(items.len()) };
        for (name, value) in items {
            let port = &self.model.inputs()[find(&name, &self.inputs, self.model.inputs(), "input", "takes")?];
            let value = feeds.value(port, &value)?;
            feeds.values.push((port.name(), value));
        }
        Ok(feeds)
    }

    /// The numbers of the named outputs. To name none is to ask for all.
    pub fn wanted(&self, names: Option<&Bound<'_, PyAny>>) -> PyResult<Vec<usize>> {
        let mut numbers = Vec::new();
        if let Some(names) = names {
            if names.is_instance_of::<PyString>() {
                return Err(PyTypeError::new_err("output_names must be a list of names, or None"));
            }
            for name in names.try_iter()? {
                numbers.push(find(&name?, &self.outputs, self.model.outputs(), "output", "has")?);
            }
        }
        if numbers.is_empty() {
            numbers.extend(0..self.model.outputs().len());
        }
        Ok(numbers)
    }
}

fn find(
    name: &Bound<'_, PyAny>,
    numbers: &HashMap<String, usize>,
    ports: &[Port],
    role: &str,
    verb: &str,
) -> PyResult<usize> {
    let text = name.cast::<PyString>()?.to_str()?;
    numbers.get(text).copied().ok_or_else(|| {
        let known = Vec::from_iter(ports.iter().filter(|it| !it.has_default()).map(|it| format!("{:?}", it.name())));
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        exception(name.py(), "Value", format_args!("the model has no {role} {text:?}; it {verb} {known}"))
    })
}

/// The `wanted` outputs of a run, each in memory of its own.
pub fn results<'py>(py: Python<'py>, outputs: vitric::Outputs, wanted: &[usize]) -> PyResult<Bound<'py, PyList>> {
    let mut values = Vec::from_iter(outputs.into_values().into_iter().map(|value| (value, 0)));
    wanted.iter().for_each(|&number| values[number].1 += 1);
    let result = |&number: &usize| {
        let (value, uses) = &mut values[number];
        *uses -= 1;
        match (*uses == 0).then(|| std::mem::replace(value, Value::Optional(None))) {
            // SAFETY: a run gives each tensor output a block of its own, and this was the last use of this one.
            Some(Value::Tensor(tensor)) => unsafe { arrays::adopt(py, tensor) },
            last => copy(py, last.as_ref().unwrap_or(value)),
        }
    };
    PyList::new(py, wanted.iter().map(result).collect::<PyResult<Vec<_>>>()?)
}

fn copy<'py>(py: Python<'py>, value: &Value<'_>) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Tensor(tensor) => arrays::copy(py, tensor),
        Value::Sequence(tensors) => {
            let arrays = tensors.iter().map(|tensor| arrays::copy(py, tensor)).collect::<PyResult<Vec<_>>>()?;
            Ok(PyList::new(py, arrays)?.into_any())
        }
        Value::Optional(Some(content)) => copy(py, content),
        _ => Ok(py.None().into_bound(py)),
    }
}
