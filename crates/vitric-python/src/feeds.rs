//! One call's inputs, and the outputs that it asks for. Plain arrays pass through here alone; all else goes by way of `vitric._feeds`.

use std::collections::HashMap;

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyMapping, PyString, PyTuple};
use vitric::{ElementType, Map, Model, Port, Tensor, Value};

use crate::arrays::Loans;
use crate::errors::{exception, refusal};
use crate::model::describe;
use crate::strings;

/// A model's inputs and outputs, by name.
pub struct Signature {
    model: Model,
    inputs: HashMap<String, usize>,
    outputs: HashMap<String, usize>,
}

/// `None` for an array that must be converted first.
fn plain<'a, 'py>(
    port: &Port,
    array: &Bound<'py, PyUntypedArray>,
    loans: &'a Loans<'py>,
) -> PyResult<Option<Tensor<'a>>> {
    let takes_strings = port.key_type().is_some() || port.element_type().is_none_or(|it| it == ElementType::String);
    match loans.borrow(array) {
        None if takes_strings => strings::tensor(port.name(), array),
        numbers => Ok(numbers),
    }
}

fn value<'a, 'py>(port: &Port, given: &Bound<'py, PyAny>, loans: &'a Loans<'py>) -> PyResult<Value<'a>> {
    let wants_scalar = port.shape().is_some_and(<[_]>::is_empty);
    let array = given.cast::<PyUntypedArray>().ok().filter(|it| !(port.is_sequence() || wants_scalar && it.ndim() > 0));
    if let Some(tensor) = array.map_or(Ok(None), |array| plain(port, array, loans))? {
        return Ok(tensor.into());
    }
    let py = given.py();
    let made = py.import("vitric._feeds")?.call_method1("convert", (describe(py, port)?, given))?;
    let tensor = |array: Bound<'py, PyAny>| {
        let too_large =
            || exception(py, "Value", format_args!("input {:?} has a shape that is too large", port.name()));
        plain(port, array.cast()?, loans)?.ok_or_else(too_large)
    };
    match made.cast::<PyList>() {
        Ok(list) => list.iter().map(tensor).collect::<PyResult<_>>().map(Value::Sequence),
        Err(_) if let Ok(parts) = made.cast::<PyTuple>() => {
            let map = Map::new(tensor(parts.get_item(0)?)?, tensor(parts.get_item(1)?)?);
            map.map(Value::Map).map_err(|error| refusal(py, error))
        }
        Err(_) if made.is_none() => Ok(Value::Optional(None)),
        Err(_) => tensor(made).map(Value::Tensor),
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

    pub fn feeds<'a, 'py>(
        &'a self,
        given: &Bound<'py, PyAny>,
        loans: &'a Loans<'py>,
    ) -> PyResult<Vec<(&'a str, Value<'a>)>> {
        // Converting a value runs Python code, which might change the dict.
        let items: Vec<(Bound<'py, PyAny>, Bound<'py, PyAny>)> = match given.cast::<PyDict>() {
            Ok(dict) => dict.iter().collect(),
            Err(_) => given.cast::<PyMapping>()?.items()?.extract()?,
        };
        let feed = |(name, given)| {
            let port = &self.model.inputs()[find(&name, &self.inputs, self.model.inputs(), "input", "takes")?];
            Ok((port.name(), value(port, &given, loans)?))
        };
        items.into_iter().map(feed).collect()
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
